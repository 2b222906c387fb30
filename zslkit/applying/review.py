"""The review page: one HTML file on which someone who does not code can check the answers."""

import base64
import io
import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd

from zslkit.applying import suggestions
from zslkit.applying.inputs import Items
from zslkit.data.images import labels, pictures

# These keep the page under 20 MB: a thumbnail takes 4 kB as a rule, and 17 kB if it is pure noise.
SIDE, QUALITY, MOST_SHOWN, MOST_REJECTED = 160, 70, 600, 100
MOST_CLASSES, SUGGESTED, PAIRS, PER_PAIR, ATTRIBUTES = 2000, 12, 8, 4, 4
SURE = 0.95  # an image above this is not suggested, even if no other is left
EMBEDDING = re.compile(r"(sent|word2vec|w2v|text|siglip|minilm|clip)_\d+")


class Answers(NamedTuple):
    inputs: Items
    classes: pd.DataFrame
    ranks: np.ndarray
    """[rows, 2 or more]: the best classes, as positions in `classes`."""
    confidences: np.ndarray
    rejected: np.ndarray
    given: np.ndarray
    """True for a row that is one of the user's examples."""


def page(answers: Answers, method: str, rate: float | None) -> str:
    inputs, names = answers.inputs, answers.classes.index.astype(str)
    rows = pd.DataFrame(
        {
            "id": inputs.ids or [f"row {row}" for row in range(len(inputs.X))],
            "best": names[answers.ranks[:, 0]],
            "confidence": answers.confidences[:, 0],
            "second": names[answers.ranks[:, 1]] if len(names) > 1 else "",
            "second_confidence": answers.confidences[:, min(1, len(names) - 1)],
            "true": inputs.true or "",
            "rejected": answers.rejected,
            "given": answers.given,
        }
    ).sort_values("confidence", kind="stable")
    kept, rejected = rows[~rows["rejected"]], rows[rows["rejected"]]

    # Each class shows equally many, so that a small class is seen whole.
    sizes, places = kept["best"].value_counts(), kept.groupby("best").cumcount()
    shown = kept.loc[places.sort_values(kind="stable").index[:MOST_SHOWN]].groupby("best")
    template = Path(__file__).with_name("review.html.j2").read_text(encoding="utf-8")
    text = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        total=len(rows),
        unit="image" if inputs.images else "row",
        candidates=len(names),
        unused=names.difference(sizes.index)[:MOST_CLASSES],
        method=method,
        rate=rate,
        by_class=[(name, sizes[name], _cards(group)) for name, group in shown],
        hidden=max(0, len(kept) - MOST_SHOWN),
        rejected=_cards(rejected[:MOST_REJECTED]),
        given_count=int(answers.given.sum()),
        rejected_count=len(rejected),
        suggested=_cards(_suggested(kept[~kept["given"]], inputs.X, len(names))),
        truth=_against_truth(rows[~rows["given"]], answers) if inputs.true else None,
        thumbnail=cache(lambda row: inputs.images and _thumbnail(inputs.images[row])),
    )
    return labels.printable(text)


def _cards(rows: pd.DataFrame) -> list[Any]:
    return list(rows.itertuples())


def _suggested(kept: pd.DataFrame, X: np.ndarray, classes: int) -> pd.DataFrame:
    confidence = kept["confidence"].to_numpy()
    chosen = kept.iloc[suggestions.worth_labelling(X[kept.index], confidence, classes, SUGGESTED)]
    return chosen[chosen["confidence"] < SURE]


def _against_truth(rows: pd.DataFrame, answers: Answers) -> dict[str, Any] | None:
    """A rejected row counts as wrong. A row whose true class is no candidate is an outsider."""
    classes = answers.classes.rename(index=str)
    members = rows[rows["true"].isin(classes.index)]
    outsiders = rows[(rows["true"] != "") & ~rows["true"].isin(classes.index)]
    if members.empty:
        return None
    right = (members["best"] == members["true"]) & ~members["rejected"]
    by_class = right.groupby(members["true"]).agg(["sum", "size", "mean"])
    wrong = members[~right & ~members["rejected"]]
    pairs = Counter(zip(wrong["true"], wrong["best"], strict=True)).most_common(PAIRS)
    return {
        "right": int(right.sum()),
        "members": len(members),
        "over_classes": by_class["mean"].mean(),
        "members_rejected": int(members["rejected"].sum()),
        "outsiders": len(outsiders),
        "outsiders_rejected": int(outsiders["rejected"].sum()),
        "by_class": _cards(by_class.sort_values("mean", kind="stable")[:MOST_CLASSES]),
        "pairs": [
            {
                "true": true,
                "taken_for": taken_for,
                "count": count,
                "mistakes": _cards(
                    wrong[(wrong["true"] == true) & (wrong["best"] == taken_for)][-PER_PAIR:]
                ),
                "typical": _cards(members[right & (members["true"] == taken_for)][-2:]),
                "attributes": differences(classes, true, taken_for, answers.inputs.X.shape[1]),
            }
            for (true, taken_for), count in pairs
        ],
    }


def differences(classes: pd.DataFrame, first: str, second: str, width: int) -> list[Any]:
    """The attributes in which two classes differ most for their range, and the values."""
    shared = classes.attrs.get("origin", {}).get("shared_space")
    table = classes.iloc[:, width:] if shared else classes
    table = table.loc[:, [not EMBEDDING.fullmatch(str(column)) for column in table]]
    gaps = (table.loc[first] - table.loc[second]).abs()
    # Of equal shares of the range, as with two candidates, the larger difference comes first.
    order = pd.DataFrame({"share": gaps / (table.max() - table.min()), "gap": gaps})[gaps > 0]
    names = order.sort_values(["share", "gap"], ascending=False, kind="stable").index[:ATTRIBUTES]
    return [(name, table.loc[first, name], table.loc[second, name]) for name in names]


def _thumbnail(path: Path) -> str:
    """As base 64. It is empty if the file has gone since its features were made."""
    try:
        image = pictures.thumbnail(path, SIDE)
    except Exception:  # of any type, from Pillow. It must not cost the answers
        return ""
    image.save(buffer := io.BytesIO(), "JPEG", quality=QUALITY, optimize=True)
    return base64.b64encode(buffer.getvalue()).decode()
