"""What is passed to `fit` and `predict`: checked, and sorted into the forms that methods take."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from zslkit.errors import ZslkitError, suggest


class Lesson(NamedTuple):
    """The arguments of `fit`, sorted into seen and novel. `y` and `shot_y` index their tables."""

    X: np.ndarray
    y: np.ndarray
    seen: pd.DataFrame
    shots: np.ndarray
    shot_y: np.ndarray
    novel: pd.DataFrame
    unlabeled: np.ndarray


class Novel(NamedTuple):
    """What `_adapt` is told of the novel classes, scaled. One kind of row may be empty."""

    descriptions: Tensor
    X: Tensor
    """The shots."""
    y: Tensor
    """Indexes `descriptions`."""
    unlabeled: Tensor


class Candidates(NamedTuple):
    """A class table at `predict`."""

    labels: list[str]
    descriptions: Tensor
    seen: Tensor
    """True where both the label and the description are those of a seen class."""


def matches(labels: list[str], table: Tensor, known: list[str], known_table: Tensor) -> Tensor:
    """For each class, the known one with both its label and its description, or else -1."""
    places = {label: row for row, label in enumerate(known)}
    rows = torch.tensor([places.get(label, -1) for label in labels], device=table.device)
    if not known:
        return rows
    return rows.where(torch.isclose(table, known_table[rows], atol=1e-5).all(1), -1)


def lesson(
    X: Any, y: Iterable[Any], classes: pd.DataFrame, unlabeled: Any, novel: Iterable[Any] | None
) -> Lesson:
    rows, _ = matrix(X, "X"), descriptions(classes)
    labels = positions(y, classes, "y")
    if len(labels) != len(rows):
        raise ZslkitError(f"X has {len(rows)} rows, but y has {len(labels)} labels.")
    if novel is None:
        new = np.setdiff1d(np.arange(len(classes)), labels)
    else:
        listed = novel if isinstance(novel, str | torch.Tensor) else [*novel]
        new = np.unique(positions(listed, classes, "novel"))
    # Neither order depends on that of the table, so sorting a class table changes no result.
    new = new[np.argsort([str(label) for label in classes.index[new]], kind="stable")]
    is_shot = np.isin(labels, new)
    seen_y, seen = pd.factorize(labels[~is_shot])
    if len(seen) < 2:
        raise ZslkitError("y must hold at least two classes that are not novel.")
    extra = rows[:0] if unlabeled is None else matrix(unlabeled, "unlabeled")
    if extra.shape[1] != rows.shape[1]:
        raise ZslkitError(f"unlabeled has {extra.shape[1]} columns, but X has {rows.shape[1]}.")
    if len(extra) and len(new) < 2:
        raise ZslkitError(
            f"unlabeled rows need at least two novel classes to come from, not {len(new)}. "
            "Describe them in classes, and name them in novel if they have rows in y."
        )
    return Lesson(
        X=rows[~is_shot] if is_shot.any() else rows,
        y=seen_y,
        seen=classes.iloc[seen],
        shots=rows[is_shot],
        shot_y=pd.Index(new).get_indexer(labels[is_shot]),
        novel=classes.iloc[new],
        unlabeled=extra,
    )


def matrix(values: Any, name: str) -> np.ndarray:
    """A 2-D float32 array of finite numbers, copied only where it must be."""
    if isinstance(values, torch.Tensor):
        values = values.detach().to("cpu", torch.float32)
    try:
        with np.errstate(over="ignore"):
            array = np.ascontiguousarray(np.asarray(values), dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise ZslkitError(f"{name} must hold only numbers: {error}.") from error
    if array.ndim != 2 or array.size == 0:
        raise ZslkitError(f"{name} must have rows and columns, but its shape is {array.shape}.")
    if len(bad := np.flatnonzero(~np.isfinite(array).all(axis=1))):
        raise ZslkitError(f"{name} has a missing or infinite value in row {bad[0]} (from 0).")
    return array


def descriptions(classes: Any, columns: list[str] | None = None) -> np.ndarray:
    """A class table's numbers, with its columns matched by name to `columns`."""
    if not isinstance(classes, pd.DataFrame):
        raise ZslkitError(
            "classes must be a pandas DataFrame with one row per class, indexed by label, "
            f"not a {type(classes).__name__}."
        )
    table = classes.rename(columns=str)
    for kind, axis in (("rows", table.index), ("columns", table.columns)):
        if axis.has_duplicates:
            raise ZslkitError(f'classes has two {kind} named "{axis[axis.duplicated()][0]}".')
    if columns is not None:
        if len(missing := pd.Index(columns).difference(table.columns)):
            raise ZslkitError(f'classes has no column "{missing[0]}", which the fit had.')
        if len(extra := table.columns.difference(columns)):
            raise ZslkitError(f'classes has a column "{extra[0]}", which the fit did not have.')
        table = table[columns]
    return matrix(table, "classes")


def positions(labels: Iterable[Any], classes: pd.DataFrame, name: str) -> np.ndarray:
    """The row of `classes` that describes each label."""
    values = np.asarray(labels.cpu() if isinstance(labels, torch.Tensor) else labels, dtype=object)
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
