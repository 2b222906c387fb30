"""What the page shows: its sections, and the items in each."""

import base64
import io
import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd

from zslkit import files
from zslkit.applying.inputs import Items
from zslkit.data.images import labels, pictures

if TYPE_CHECKING:
    from zslkit.applying.answers import Answers

# These keep the page under 20 MB.
MOST_IN_CLASSES, MOST_IN_SECTION, MOST_CLASSES = 600, 60, 2000
PICTURE_SIDE, MOST_PICTURE_BYTES, JPEG_QUALITY = 384, 16_000, 65
LEAST_SURE = 24  # items in the list over all classes
MOST_CHARACTERS = 2000  # of a text
PAIRS, ITEMS_IN_PAIR, ATTRIBUTES_IN_PAIR = 8, 6, 4
CLOSE_SECOND = 0.1  # from this confidence in the second class, the model hesitates between two
LOW_MEMBERSHIP = 0.05  # below it, an item is a likely outsider if no rate was given
EMBEDDING = re.compile(r"(sent|word2vec|w2v|text|siglip|minilm|clip)_\d+")


class Section(NamedTuple):
    """Some items, of which the page may show only the first."""

    rows: list[Any]
    total: int

    @classmethod
    def of(cls, rows: pd.DataFrame, most: int = MOST_IN_SECTION) -> "Section":
        return cls(list(rows.iloc[:most].itertuples()), len(rows))


class Pair(NamedTuple):
    first: str
    second: str
    items: Section
    attributes: list[tuple[str, float, float]]


def render(answers: "Answers", rate: float | None) -> str:
    items, names = answers.items, answers.classes.index.astype(str)
    rows = _rows(answers)
    own = rows[~rows["given"]]
    is_outsider = own["rejected"] if rate else own["membership"] < LOW_MEMBERSHIP
    sections = {
        "outsiders": Section.of(own[is_outsider].sort_values("membership", kind="stable")),
        "least_sure": Section.of(own[~own["rejected"]], LEAST_SURE),
        "changed": Section.of(own[(own["before"] != own["best"]) & ~own["rejected"]]),
        "marked_none": Section.of(rows[rows["given"] & rows["rejected"]]),
    }
    by_class = _by_class(rows[~rows["rejected"]])
    truth = _against_truth(own, names)
    pairs, pair_count = _pairs(own[~own["rejected"]], answers, from_truth=truth is not None)
    every = [*sections.values(), *by_class.values(), *(pair.items for pair in pairs)]
    shown = {row.Index: row for section in every for row in section.rows}

    folder = Path(__file__).parent
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder), autoescape=True, undefined=jinja2.StrictUndefined
    )
    text = pages.get_template("page.html.j2").render(
        total=len(rows),
        unit="image" if items.images else "text" if items.texts else "row",
        candidates=len(names),
        unused=names.difference(list(by_class)),
        unmatched=items.unmatched,
        method=answers.method,
        rate=rate,
        can_reject=answers.membership is not None,
        given_count=int(answers.given.sum()),
        has_before=answers.before is not None,
        by_class=by_class,
        hidden=len(rows) - len(shown),
        truth=truth,
        pairs=pairs,
        pair_count=pair_count,
        command=answers.command,
        most_classes=MOST_CLASSES,
        data={
            "key": files.digest(_identity(items)),
            "ids": list(rows["id"]),
            "classes": list(names),
            "corrections": list((answers.corrections or {}).items()),
            "items": {number: _item(row, items) for number, row in shown.items()},
        },
        **sections,
    )
    return labels.printable(text)


def differences(classes: pd.DataFrame, first: str, second: str, width: int) -> list[Any]:
    """The attributes in which two classes differ most for their range, and the values."""
    shared = classes.attrs.get("origin", {}).get("shared_space")
    table = classes.iloc[:, width:] if shared else classes
    table = table.loc[:, [not EMBEDDING.fullmatch(str(column)) for column in table]]
    gaps = (table.loc[first] - table.loc[second]).abs()
    # Of equal shares of the range, as with two candidates, the larger difference comes first.
    order = pd.DataFrame({"share": gaps / (table.max() - table.min()), "gap": gaps})[gaps > 0]
    order = order.sort_values(["share", "gap"], ascending=False, kind="stable")
    names = order.index[:ATTRIBUTES_IN_PAIR]
    return [(name, table.loc[first, name], table.loc[second, name]) for name in names]


def _rows(answers: "Answers") -> pd.DataFrame:
    """By its number, each item. The least sure come first."""
    items, names = answers.items, answers.classes.index.astype(str)
    best, second = answers.ranks[:, 0], min(1, len(names) - 1)
    return pd.DataFrame(
        {
            "id": items.ids or [f"row {row}" for row in range(len(items.X))],
            "text": [text[:MOST_CHARACTERS] for text in items.texts] if items.texts else "",
            "best": names[best],
            "confidence": answers.confidences[:, 0],
            "second": names[answers.ranks[:, second]] if second else "",
            "second_confidence": answers.confidences[:, second] if second else 0.0,
            "before": names[best if answers.before is None else answers.before],
            "true": items.true or "",
            "membership": 1.0 if answers.membership is None else answers.membership,
            "rejected": answers.rejected,
            "given": answers.given,
        }
    ).sort_values("confidence", kind="stable")


def _by_class(rows: pd.DataFrame) -> dict[str, Section]:
    """Each class shows equally many, so that a small class is seen whole. Examples come first."""
    among_own_kind = rows.groupby(["best", "given"]).cumcount()
    is_shown = among_own_kind.rank(method="first") <= MOST_IN_CLASSES
    found = {}
    for name, group in rows.groupby("best"):
        shown = group[is_shown[group.index]].sort_values("given", ascending=False, kind="stable")
        found[str(name)] = Section(list(shown.itertuples()), len(group))
    return found


def _against_truth(rows: pd.DataFrame, names: pd.Index) -> dict[str, Any] | None:
    """A rejected row counts as wrong. A row whose true class is no candidate is an outsider."""
    members = rows[rows["true"].isin(names)]
    outsiders = rows[(rows["true"] != "") & ~rows["true"].isin(names)]
    if members.empty:
        return None
    right = (members["best"] == members["true"]) & ~members["rejected"]
    by_class = right.groupby(members["true"]).agg(["sum", "size", "mean"])
    return {
        "right": int(right.sum()),
        "members": len(members),
        "over_classes": by_class["mean"].mean(),
        "members_rejected": int(members["rejected"].sum()),
        "outsiders": len(outsiders),
        "outsiders_rejected": int(outsiders["rejected"].sum()),
        "by_class": Section.of(by_class.sort_values("mean", kind="stable"), MOST_CLASSES),
    }


def _pairs(rows: pd.DataFrame, answers: "Answers", from_truth: bool) -> tuple[list[Pair], int]:
    """The commonest confusions, and the number of pairs. Without labels they are close calls."""
    classes = answers.classes.rename(index=str)
    if from_truth:
        rows = rows[rows["true"].isin(classes.index) & (rows["true"] != rows["best"])]
        keys = list(zip(rows["true"], rows["best"], strict=True))
    else:
        rows = rows[rows["second_confidence"] >= CLOSE_SECOND]
        keys = [(min(pair), max(pair)) for pair in zip(rows["best"], rows["second"], strict=True)]
    counts, width = Counter(keys), answers.items.X.shape[1]
    pairs = []
    for pair, _ in counts.most_common(PAIRS):
        items = Section.of(rows[np.array([key == pair for key in keys])], ITEMS_IN_PAIR)
        pairs.append(Pair(*pair, items, differences(classes, *pair, width)))
    return pairs, len(counts)


def _identity(items: Items) -> object:
    """The browser keeps the marks under it, so that a rerun on the same input finds them."""
    return [str(Path(path).absolute()) for path in items.arguments] or items.ids or len(items.X)


def _item(row: Any, items: Items) -> dict[str, str]:
    """What the page's script needs of one."""
    item = {"id": row.id, "best": "" if row.rejected else row.best, "text": row.text}
    item["second"] = row.best if row.rejected else row.second
    if items.images:
        image = items.images[row.Index]
        item["picture"] = _picture(image)
        if isinstance(image, Path):
            item |= {"path": str(image.absolute()), "link": image.absolute().as_uri()}
    return item


def _picture(source: pictures.Source) -> str:
    """A JPEG as base 64. It is empty if the file has gone since its features were made."""
    try:
        image = pictures.thumbnail(source, PICTURE_SIDE)
    except Exception:  # of any type, from Pillow. It must not cost the answers
        return ""
    while True:
        buffer = io.BytesIO()
        image.save(buffer, "JPEG", quality=JPEG_QUALITY, icc_profile=None, comment=b"")
        if buffer.tell() <= MOST_PICTURE_BYTES:
            return base64.b64encode(buffer.getvalue()).decode()
        side = int(0.8 * max(image.size))
        image.thumbnail((side, side))
