"""A `Dataset` from labelled rows and a class table, with a seeded draw for what the split omits."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from zslkit import checks
from zslkit.data.dataset import Dataset, Origin, draw_val_classes, hold_out_rows
from zslkit.errors import ZslkitError


def from_arrays(
    X: Any,
    y: Iterable[Any],
    classes: pd.DataFrame,
    unseen: Iterable[Any] | None,
    val: Iterable[Any] | None,
    test: Any,
    name: str,
) -> Dataset:
    rows = checks.matrix(X, "X")
    labels = checks.labels(y, classes, len(rows))
    roles = None
    if unseen is not None:
        roles = pd.Series("seen", classes.index)
        for role, named in {"val": [] if val is None else val, "unseen": unseen}.items():
            chosen = checks.positions(checks.listed(named), classes, role)
            if (roles.iloc[chosen] != "seen").any():
                raise ZslkitError("No class can be in both val and unseen.")
            roles.iloc[chosen] = role
    elif val is not None:
        raise ZslkitError("Name the unseen classes too, if you name the val ones.")
    if test is not None:
        test = np.asarray(test)
        if test.dtype != bool or test.shape != labels.shape:
            raise ZslkitError("test must hold True or False for each row of X.")
    table = classes.astype(np.float64)
    data = assemble(name, rows, classes.index.to_numpy()[labels], table, roles, test)
    return replace(data, _origin=Origin(checks.names(X)))


def assemble(
    name: str,
    X: np.ndarray,
    y: np.ndarray,
    classes: pd.DataFrame,
    roles: pd.Series | None,
    is_test: np.ndarray | None,
) -> Dataset:
    """`roles` is "seen", "val" or "unseen" by class, and `is_test` marks rows."""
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
        shown = ", ".join(map(str, unseen[:8])) + ", ..." * (len(unseen) > 8)
        notes.append(
            f"No split is given, so {len(unseen)} of the {len(labelled)} classes were drawn as "
            f"unseen, with a fixed seed: {shown}"
        )
    is_unseen, seen = pd.Index(y).isin(unseen), labelled[~labelled.isin(unseen)]
    if is_test is None:
        is_test = is_unseen.copy()
        is_test[hold_out_rows(np.flatnonzero(~is_unseen), y)[1]] = True
    elif roles is None:
        is_test = is_test | is_unseen
    val = seen[seen.isin([] if roles is None else roles.index[roles == "val"])]
    return Dataset(
        name=name,
        features="own",
        embeddings="att",
        split="drawn" if roles is None and len(trained) == len(labelled) else "own",
        X=X,
        y=y,
        classes=classes,
        train=np.flatnonzero(~is_test),
        test_seen=np.flatnonzero(is_test & ~is_unseen),
        test_unseen=np.flatnonzero(is_test & is_unseen),
        val_classes=val if len(val) else draw_val_classes(seen),
        notes=tuple(notes),
    )
