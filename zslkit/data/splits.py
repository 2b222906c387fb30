"""Which classes are unseen and which rows are tested, where the data does not say.

Every draw has a fixed seed, so a dataset always gets the same split.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from zslkit import checks
from zslkit.errors import ZslkitError

OWN = ("own", "drawn")  # the splits of a user's data: as given, or made here
CUSTOM = "custom"  # a split in a benchmark's layout whose sizes are not those of a published one


class DrawnSplitNote(str):
    """Says which classes were drawn as unseen. Whatever ignores that split leaves it out."""


def draw_classes(labels: pd.Index, sizes: Sequence[int]) -> list[pd.Index]:
    """Folds of those sizes that share no class, each in the order of `labels`."""
    order = np.random.default_rng(0).permutation(len(labels))
    return [labels[np.sort(fold)] for fold in np.split(order, np.cumsum(sizes, dtype=int))[:-1]]


def draw_val_classes(seen: pd.Index) -> pd.Index:
    """A quarter of the seen classes, and two at least."""
    return draw_classes(seen, [max(2, len(seen) // 4)])[0]


def hold_out_rows(rows: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split `rows` into those kept and a fifth of each class."""
    shuffled = np.random.default_rng(0).permutation(rows)
    by_class = pd.Series(shuffled).groupby(y[shuffled])
    held = (by_class.cumcount() < (by_class.transform("size") / 5).round()).to_numpy()
    return np.sort(shuffled[~held]), np.sort(shuffled[held])


def in_fixed_order(X: np.ndarray, ids: Sequence[str] | None = None) -> np.ndarray:
    """All row numbers, by any `ids` and then by content. A shuffled file gives the same rows."""
    return np.lexsort(
        [checks.row_hashes(X, range(len(X))), *([] if ids is None else [np.array(ids)])]
    )


def standard(y: np.ndarray, seen: pd.Index, unseen: pd.Index) -> dict[str, Any]:
    """The fields of a `Dataset` in which every row of a seen class trains."""
    train, test = (np.flatnonzero(pd.Index(y).isin(labels)) for labels in (seen, unseen))
    rows = {"train": train, "test_seen": train[:0], "test_unseen": test}
    return {"split": "standard", "y": y, "val_classes": draw_val_classes(seen), **rows}


def roles_of(
    classes: pd.DataFrame, unseen: Iterable[Any] | None, val: Iterable[Any] | None
) -> pd.Series | None:
    """Each class's role, "seen", "val" or "unseen", if a user has named the unseen ones."""
    if unseen is None:
        if val is not None:
            raise ZslkitError("Name the unseen classes too, if you name the val ones.")
        return None
    roles = pd.Series("seen", classes.index)
    for role, named in {"val": [] if val is None else val, "unseen": unseen}.items():
        chosen = checks.positions(checks.listed(named), classes, role)
        if (roles.iloc[chosen] != "seen").any():
            raise ZslkitError("No class can be in both val and unseen.")
        roles.iloc[chosen] = role
    return roles


def complete(
    y: np.ndarray,
    classes: pd.DataFrame,
    roles: pd.Series | None,
    is_test: np.ndarray | None,
    order: np.ndarray,
) -> dict[str, Any]:
    """The fields of a `Dataset` that hold its classes and its split.

    `is_test` marks rows. Without it, test rows are drawn from all rows in that `order`.
    """
    classes = classes.sort_index(key=lambda index: index.astype(str))  # so no draw depends on it
    labelled, notes = classes.index[classes.index.isin(y)], []
    trained = labelled if is_test is None else labelled[labelled.isin(y[~is_test])]
    if roles is not None:
        unseen = labelled[labelled.isin(roles.index[roles == "unseen"])]
    elif len(trained) < len(labelled):
        unseen = labelled.difference(trained)
        notes.append(f"The {len(unseen)} classes that have only test rows are the unseen ones.")
    else:
        unseen = draw_val_classes(labelled)
        shown = ", ".join(map(str, unseen[:8]))
        if len(unseen) > 8:
            shown += ", ..."
        notes.append(
            DrawnSplitNote(
                f"No split is given, so {len(unseen)} of the {len(labelled)} classes were drawn "
                f"as unseen, with a fixed seed: {shown}"
            )
        )
    is_unseen, seen = pd.Index(y).isin(unseen), labelled[~labelled.isin(unseen)]
    if is_test is None:
        is_test = is_unseen.copy()
        is_test[hold_out_rows(order[~is_unseen[order]], y)[1]] = True
    elif marked := int((is_unseen & ~is_test).sum()):
        is_test = is_test | is_unseen
        notes.append(f"{marked:,} rows of unseen classes are marked for training. They are tested.")
    val = seen[seen.isin([] if roles is None else roles.index[roles == "val"])]
    return {
        "split": "drawn" if roles is None and len(trained) == len(labelled) else "own",
        "y": y,
        "classes": classes,
        "train": np.flatnonzero(~is_test),
        "test_seen": np.flatnonzero(is_test & ~is_unseen),
        "test_unseen": np.flatnonzero(is_test & is_unseen),
        "val_classes": val if len(val) else draw_val_classes(seen),
        "notes": tuple(notes),
    }
