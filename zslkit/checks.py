"""Checks on the arrays, labels and class tables that a user passes."""

import math
from collections.abc import Iterable
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

from zslkit.errors import ZslkitError, suggest, warn

VALUES_AT_ONCE = 2**20
MOST_ROWS, MOST_COLUMNS = 20_000_000, 100_000
COPIES = 2  # a fit may hold the features, and the training rows scaled


def matrix(values: Any, name: str, may_be_empty: bool = False) -> np.ndarray:
    """A 2-D float32 array of finite numbers, copied only where it must be."""
    return np.ascontiguousarray(numbers(values, name, may_be_empty), dtype=np.float32)


def numbers(values: Any, name: str, may_be_empty: bool = False) -> np.ndarray:
    """A 2-D array of numbers that are finite in float32. A numeric one is not copied."""
    if hasattr(values, "detach"):  # a tensor
        values = values.detach().cpu().float()
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biuf":
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ZslkitError(f"{name} must hold only numbers: {error}.") from error
    if array.ndim != 2 or not array.shape[1] or not (len(array) or may_be_empty):
        raise ZslkitError(f"{name} must have rows and columns, but its shape is {array.shape}.")
    step = max(1, VALUES_AT_ONCE // array.shape[1])
    for start in range(0, len(array), step):
        with np.errstate(over="ignore"):
            finite = np.isfinite(array[start : start + step].astype(np.float32, copy=False)).all(1)
        if not finite.all():
            row = start + finite.argmin()
            raise ZslkitError(f"{name} has a missing or infinite value in row {row} (from 0).")
    return array


def size(
    path: object, shape: tuple[int, ...], itemsize: int = 4, columns: int | None = None
) -> None:
    """Refuse a matrix that is too large. Readers ask before they read one, from its header.

    `columns` is the axis of `shape` that holds the features. By default it is the shorter.
    """
    shape = (*shape, 1)[0], math.prod(shape[1:])
    axis = int(shape[1] <= shape[0]) if columns is None else columns
    rows, width = shape[1 - axis], shape[axis]
    if rows > MOST_ROWS or width > MOST_COLUMNS:
        raise ZslkitError(
            f"{path} is too large: about {rows:,} × {width:,} values, where the limit is "
            f"{MOST_ROWS:,} × {MOST_COLUMNS:,}."
        )
    needed = rows * width * max(itemsize + 4, 4 * COPIES)
    if needed > 2**30:
        import psutil  # not needed for training on anything smaller

        if needed > (memory := psutil.virtual_memory().total):
            raise ZslkitError(
                f"{path} is too large: its {rows:,} × {width:,} values need about "
                f"{needed / 2**30:.0f} GB of memory, and this machine has {memory / 2**30:.0f}."
            )


def row_hashes(values: np.ndarray, rows: Iterable[int]) -> np.ndarray:
    """A number for each of these rows that depends on its values, and not on its place.

    Its high half does not depend on the order of the columns either.
    """
    bits = (np.ascontiguousarray(values[row], np.float32).view(np.uint32) for row in rows)
    return np.array([int(b.sum(dtype=np.uint32)) << 32 | crc32(b.data) for b in bits], np.uint64)


def alike_when_scaled(classes: pd.DataFrame) -> pd.Index:
    """The classes whose description equals another's, up to rounding, once it has unit length."""
    table = np.nan_to_num(classes.to_numpy(np.float32), posinf=0, neginf=0)
    table /= np.sqrt(np.einsum("ij,ij->i", table, table)).clip(1e-12)[:, None]
    # Equal rows are neighbours along any direction, so only neighbours are compared.
    along = table @ np.random.default_rng(0).standard_normal(table.shape[1], np.float32)
    order = np.argsort(along)
    pairs = np.c_[order[:-1], order[1:]][np.diff(along[order]) < 1e-4]
    same = [row for pair in pairs if np.ptp(table[pair], axis=0).max() < 1e-6 for row in pair]
    return classes.index[sorted(set(same))]


def warn_of_alike(classes: pd.DataFrame) -> None:
    if len(labels := alike_when_scaled(classes)):
        warn(
            f"{len(labels)} classes have identical descriptions once these are scaled to unit "
            f"length, among them {', '.join(sorted(map(str, labels))[:4])}. A description cannot "
            "tell them apart. Add attributes in which they differ by more than a common factor."
        )


def descriptions(
    classes: Any, fitted: list[str] | None = None, may_be_empty: bool = False
) -> np.ndarray:
    """A class table's numbers, with its columns matched by name to the `fitted` ones."""
    if not isinstance(classes, pd.DataFrame):
        raise ZslkitError(
            "classes must be a pandas DataFrame with one row per class, indexed by label, "
            f"not a {type(classes).__name__}."
        )
    if classes.index.has_duplicates:
        label = classes.index[classes.index.duplicated()][0]
        raise ZslkitError(f'classes has two rows named "{label}".')
    return matrix(columns(classes, fitted, "classes"), "classes", may_be_empty)


def names(X: Any) -> list[str] | None:
    """The names of a DataFrame's columns."""
    return list(map(str, X.columns)) if isinstance(X, pd.DataFrame) else None


def columns(table: pd.DataFrame, fitted: list[str] | None, name: str) -> pd.DataFrame:
    """The table with its columns in the `fitted` order."""
    table = table.rename(columns=str)
    if table.columns.has_duplicates:
        column = table.columns[table.columns.duplicated()][0]
        raise ZslkitError(f'{name} has two columns named "{column}".')
    if fitted is None:
        return table
    missing, extra = pd.Index(fitted).difference(table.columns), table.columns.difference(fitted)
    widths = ""
    if table.shape[1] != len(fitted):
        widths = f" It has {table.shape[1]} columns, and the model takes {len(fitted)}."
    if len(missing):
        instead = f' It has "{extra[0]}", which was not in the training data.' if len(extra) else ""
        raise ZslkitError(
            f'{name} has no column "{missing[0]}", which was in the training data.{instead}{widths}'
        )
    if len(extra):
        raise ZslkitError(
            f'{name} has a column "{extra[0]}", which was not in the training data.{widths}'
        )
    return table[fitted]


def labels(y: Iterable[Any], classes: pd.DataFrame, rows: int) -> np.ndarray:
    """The position in `classes` of the label of each of that many `rows`."""
    descriptions(classes)
    found = positions(y, classes, "y")
    if len(found) != rows:
        raise ZslkitError(f"X has {rows} rows, but y has {len(found)} labels.")
    return found


def listed(labels: Iterable[Any]) -> Iterable[Any]:
    """A set or a generator of labels as a list. One string stays as it is, to be refused."""
    return labels if isinstance(labels, str) or hasattr(labels, "cpu") else [*labels]


def positions(labels: Iterable[Any], classes: pd.DataFrame, name: str) -> np.ndarray:
    """The row of `classes` that describes each label."""
    values = np.asarray(labels.cpu() if hasattr(labels, "cpu") else labels, dtype=object)
    if values.ndim != 1:
        raise ZslkitError(f"{name} must be a flat list of labels, but its shape is {values.shape}.")
    found = classes.index.get_indexer(values)
    if (found < 0).any():
        label = values[found < 0][0]
        hint = suggest(label, classes.index)
        if str(label) in classes.index.astype(str):
            hint = "One has it as text and the other as a number."
        raise ZslkitError(f"classes has no row for {label!r}, which is in {name}. {hint}")
    return found
