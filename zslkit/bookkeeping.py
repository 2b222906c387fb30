"""Columns that number the rows or the classes. Trained on, they add noise or leak the label."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from zslkit.errors import warn

NAMES = re.compile(
    r"(.*[\W_])?(id|idx|index|label|target)|row|no\.?|nr\.?|number|#|y", re.IGNORECASE
)
MOST = 4  # If more columns look like it, they are the data.
IN_ORDER, OF_ONE_LENGTH = 6, 8  # rows, below which those patterns may be chance


def find(X: np.ndarray, names: Sequence[str] | None, y: Any = None) -> dict[int, str]:
    """By position, what each such column is. `y` labels the rows, if a class has several."""
    if not len(X):
        return {}
    likely = np.flatnonzero((np.nan_to_num(X[:64].astype(float)) % 1 == 0).all(0)).tolist()
    whole = [column for column in likely if _is_whole(X[:, column].astype(float))]
    codes = None if y is None else pd.factorize(np.asarray(y, dtype=object))[0]
    kinds = {c: _kind(X[:, c], codes, bool(names and NAMES.fullmatch(names[c]))) for c in whole}
    found = {column: kind for column, kind in kinds.items() if kind}
    return found if len(found) <= MOST else {}


def notes(found: dict[int, str], names: Sequence[str] | None, place: object) -> list[str]:
    return [
        f"The column {_name(column, names)} of {place} {kind}, so it is left out. If it is a "
        "measurement, divide it so that its values are not whole numbers."
        for column, kind in found.items()
    ]


def without_in_rows(
    X: np.ndarray, names: list[str] | None, y: Any, place: object
) -> tuple[np.ndarray, list[str] | None, list[str]]:
    """The other columns, their names, and a note on each that is left out."""
    found = find(X, names, y)
    if not 0 < len(found) < X.shape[1]:
        return X, names, []
    left = names and [name for column, name in enumerate(names) if column not in found]
    return np.delete(X, list(found), axis=1), left, notes(found, names, place)


def without(classes: pd.DataFrame, place: object) -> tuple[pd.DataFrame, list[str]]:
    """The same for a class table."""
    names = list(map(str, classes.columns))
    _, left, lines = without_in_rows(classes.to_numpy(), names, None, place)
    return classes.loc[:, np.isin(names, left or [])], lines


def warn_of(classes: pd.DataFrame, X: np.ndarray, y: Any, names: list[str] | None) -> None:
    """For arrays given to `fit`, which uses what it is given."""
    tables = {
        "classes": (classes.to_numpy(float), list(map(str, classes)), None),
        "X": (X, names, y),
    }
    for place, (values, columns, labels) in tables.items():
        for column, kind in find(values, columns, labels).items():
            name = _name(column, columns)
            warn(f"The column {name} of {place} {kind}, and is trained on. Remove it.")


def _is_whole(values: np.ndarray) -> bool:
    return bool(np.isfinite(values).all() and (values == values.round()).all())


def _name(column: int, names: Sequence[str] | None) -> str:
    return f'"{names[column]}"' if names else f"{column} (from 0)"


def _kind(values: np.ndarray, y: np.ndarray | None, named: bool) -> str:
    values = values.astype(np.float64)
    distinct = np.unique(values)
    if len(distinct) < 2:
        return ""
    if y is not None and (classes := y.max() + 1) < len(y):
        one_each = len(distinct) == classes and len(np.unique(np.c_[y, values], axis=0)) == classes
        if one_each and (named or classes > 2):
            return "numbers the classes"
        as_many = len(distinct) == np.bincount(y).max() > 2 and len(y) >= OF_ONE_LENGTH
        if as_many and np.ptp(values - pd.Series(values).groupby(y).rank(method="first")) == 0:
            return "numbers the rows of each class"
    if values.min() >= 2**24 and y is not None:  # float32 has merged some ids
        return "holds ids"
    if len(distinct) < len(values):
        return ""
    steps = np.diff(values)
    counts = len(values) >= IN_ORDER and np.ptp(np.diff(distinct)) == 0
    in_order = len(values) >= IN_ORDER and ((steps > 0).all() or (steps < 0).all())
    digits = np.log10(distinct[[0, -1]].clip(1)).astype(int)
    one_length = len(values) >= OF_ONE_LENGTH and digits[0] == digits[1] >= 3
    return "holds row numbers or ids" if named or counts or in_order or one_length else ""
