"""What is passed to `fit` and `predict`, sorted into the forms that methods take."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from zslkit import checks
from zslkit.errors import Unsuited, ZslkitError
from zslkit.estimator.rows import Rows

MOST_FEATURES = 8192


class Lesson(NamedTuple):
    """The arguments of `fit`, sorted into seen and novel. `y` and `shot_y` index their tables."""

    X: Rows
    y: np.ndarray
    seen: pd.DataFrame
    shots: Rows
    shot_y: np.ndarray
    novel: pd.DataFrame
    unlabeled: Rows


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


def refuse_wide(X: Tensor, method: str) -> None:
    """For the methods that hold several matrices of features by features."""
    if X.shape[1] > MOST_FEATURES:
        raise Unsuited(
            f"{method} takes at most {MOST_FEATURES} features, not {X.shape[1]}. "
            "Reduce them first, with PCA for example."
        )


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
    rows = Rows.of(X, "X")
    labels = checks.labels(y, classes, len(rows))
    if novel is None:
        new = np.setdiff1d(np.arange(len(classes)), labels)
    else:
        new = np.unique(checks.positions(checks.listed(novel), classes, "novel"))
    # Neither order depends on that of the table, so sorting a class table changes no result.
    new = new[np.argsort([str(label) for label in classes.index[new]], kind="stable")]
    is_shot = np.isin(labels, new)
    seen_y, seen = pd.factorize(labels[~is_shot])
    if len(seen) < 2:
        raise ZslkitError("y must hold at least two classes that are not novel.")
    if isinstance(unlabeled, pd.DataFrame):
        unlabeled = checks.columns(unlabeled, checks.names(X), "unlabeled")
    extra = rows.take(slice(0)) if unlabeled is None else Rows.of(unlabeled, "unlabeled")
    if extra.width != rows.width:
        raise ZslkitError(f"unlabeled has {extra.width} columns, but X has {rows.width}.")
    if len(extra) and len(new) < 2:
        raise ZslkitError(
            f"unlabeled rows need at least two novel classes to come from, not {len(new)}. "
            "Describe them in classes, and name them in novel if they have rows in y."
        )
    return Lesson(
        X=rows.take(~is_shot),
        y=seen_y,
        seen=classes.iloc[seen],
        shots=rows.take(is_shot),
        shot_y=pd.Index(new).get_indexer(labels[is_shot]),
        novel=classes.iloc[new],
        unlabeled=extra,
    )
