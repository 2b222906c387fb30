"""What the page shows: its sections, and the items in each."""

import base64
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd

from zslkit import files
from zslkit.own_data.images import labels, pictures
from zslkit.own_data.inputs import Items

# These keep the page under 20 MB.
MOST_IN_CLASSES, MOST_IN_SECTION, MOST_CLASSES = 600, 60, 2000
PICTURE_SIDE, MOST_PICTURE_BYTES, JPEG_QUALITY = 384, 15_000, 65
LEAST_SURE = 24  # items in the list over all classes
MOST_CHARACTERS = 2000  # of a text
PAIRS, ITEMS_IN_PAIR, ATTRIBUTES_IN_PAIR = 8, 20, 4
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


def render(
    answers: pd.DataFrame,
    items: Items,
    classes: pd.DataFrame,
    method: str,
    rate: float | None,
    command: str | None = None,
    corrections: dict[str, str] | None = None,
) -> str:
    """`answers` may also have "before": the best class without the user's latest examples.

    The `command` classifies the items again, with the corrections from the page.
    """
    classes = classes.rename(index=str)
    names, rows = classes.index, _rows(answers, items)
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
    pairs, pair_count = _pairs(own[~own["rejected"]], classes, items.X.shape[1], bool(truth))
    every = [*sections.values(), *by_class.values(), *(section for _, _, section, _ in pairs)]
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
        method=method,
        rate=rate,
        given_count=int(rows["given"].sum()),
        has_before="before" in answers,
        by_class=by_class,
        hidden=len(rows) - len(shown),
        truth=truth,
        pairs=pairs,
        pair_count=pair_count,
        command=command,
        most_classes=MOST_CLASSES,
        data={  # the browser keeps the marks under the key, for a rerun on the same input
            "key": files.digest(
                [str(Path(path).absolute()) for path in items.arguments] or items.ids
            ),
            "contents": [*zip(rows["id"].sort_index(), _contents(items), strict=True)],
            "classes": list(names),
            "corrections": list((corrections or {}).items()),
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


def _rows(answers: pd.DataFrame, items: Items) -> pd.DataFrame:
    """By its number, each item, with every column filled. The least sure come first."""
    renamed = {"predicted": "best", "predicted_2": "second", "confidence_2": "second_confidence"}
    rows = answers.rename(columns=renamed)
    absent = {"second": "", "second_confidence": 0.0, "true": "", "membership": 1.0}
    absent |= {"before": rows["best"], "id": "row " + rows.index.astype(str)}
    rows = rows.assign(**{name: value for name, value in absent.items() if name not in rows})
    rows["text"] = [text[:MOST_CHARACTERS] for text in items.texts] if items.texts else ""
    rows = rows.astype(dict.fromkeys(["best", "second", "before"], str))
    return rows.sort_values("confidence", kind="stable")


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


def _pairs(
    rows: pd.DataFrame, classes: pd.DataFrame, width: int, from_truth: bool
) -> tuple[list[Any], int]:
    """The commonest confusions, and the number of pairs. Without labels they are close calls."""
    if from_truth:
        rows = rows[rows["true"].isin(classes.index) & (rows["true"] != rows["best"])]
        keys = list(zip(rows["true"], rows["best"], strict=True))
    else:
        rows = rows[rows["second_confidence"] >= CLOSE_SECOND]
        keys = [(min(pair), max(pair)) for pair in zip(rows["best"], rows["second"], strict=True)]
    counts, pairs = Counter(keys), []
    for pair, _ in counts.most_common(PAIRS):
        section = Section.of(rows[np.array([key == pair for key in keys])], ITEMS_IN_PAIR)
        pairs.append((*pair, section, differences(classes, *pair, width)))
    return pairs, len(counts)


def _contents(items: Items) -> Iterator[str]:
    """A mark belongs to an item's content: to all its copies, and to no later file of its name."""
    for row, vector in enumerate(items.X):
        content = items.texts[row] if items.texts else vector.tobytes().hex()
        with suppress(Exception):  # the file has gone since its features were made
            content = pictures.content_hash(items.images[row]) if items.images else content
        yield files.digest(content)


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
