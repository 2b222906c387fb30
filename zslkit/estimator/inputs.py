"""What is passed to `fit` and `predict`, sorted into the forms that methods take."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy.stats import ks_2samp
from sklearn.exceptions import NotFittedError
from torch import Tensor
from torch.nn.functional import normalize

from zslkit import checks
from zslkit.errors import Unsupported, ZslkitError, warn
from zslkit.estimator.rows import Rows
from zslkit.maths import copies

MOST_FEATURES = 8192
SAMPLE, MOST_UNLIKE = 128, 0.2  # rows, and the Kolmogorov-Smirnov distance between their values
CERTAIN = 1e30  # a score that no other comes near

Features = ArrayLike | Tensor | Rows
Scorer = Callable[[Tensor], Tensor]
"""Scaled rows [n, d] -> their scores for one class table, [n, c]."""


class NotFitted(ZslkitError, NotFittedError):
    """Caught by code that expects either the kit's error or scikit-learn's."""


class FitData(NamedTuple):
    """The arguments of `fit`, sorted into seen and novel. `y` and `shot_y` index their tables."""

    X: Rows
    y: np.ndarray
    seen: pd.DataFrame
    shots: Rows
    shot_y: np.ndarray
    novel: pd.DataFrame
    unlabeled: Rows
    feature_names: list[str] | None = None
    origin: Mapping[str, str | None] = {}
    """What made the rows and the descriptions. The model keeps it, to treat new ones alike."""

    @classmethod
    def of(
        cls,
        X: Any,
        y: Any,
        classes: pd.DataFrame,
        unlabeled: Any = None,
        novel: Any = None,
        needs_seen: bool = True,
    ) -> "FitData":
        rows, names = Rows.of(X, "X", may_be_empty=not needs_seen), checks.names(X)
        labels = checks.labels(y, classes, len(rows))
        if novel is None:
            new = np.setdiff1d(np.arange(len(classes)), labels)
        else:
            new = np.unique(checks.positions(checks.listed(novel), classes, "novel"))
        # Classes are numbered by name, so the order of neither the rows nor the table matters.
        by_name = np.argsort([str(label) for label in classes.index], kind="stable")
        new, is_shot = by_name[np.isin(by_name, new)], np.isin(labels, new)
        seen = by_name[np.isin(by_name, labels[~is_shot])]
        seen_y = pd.Index(seen).get_indexer(labels[~is_shot])
        if needs_seen and len(seen) < 2:
            raise ZslkitError("y must hold at least two classes that are not novel.")
        pool = rows.take(slice(0)) if unlabeled is None else unlabeled
        pool = Rows.like(pool, rows.width, names, "unlabeled")
        if len(pool) and len(new) < 2:
            raise ZslkitError(
                f"unlabeled rows need at least two novel classes to come from, not {len(new)}. "
                "Describe them in classes, and name them in novel if they have rows in y."
            )
        shots = rows.take(is_shot), pd.Index(new).get_indexer(labels[is_shot]), classes.iloc[new]
        origin = classes.attrs.get("origin", {})
        return cls(rows.take(~is_shot), seen_y, classes.iloc[seen], *shots, pool, names, origin)

    def warn_of_unlike_pool(self) -> None:
        """Other classes have other rows, but over all columns their values are much the same."""
        if not (len(self.X) and len(self.unlabeled)):
            return
        samples = (
            rows.take(slice(None, None, 1 + len(rows) // SAMPLE)).copy().ravel()
            for rows in (self.X, self.unlabeled)
        )
        if ks_2samp(*samples, method="asymp").statistic > MOST_UNLIKE:
            warn(
                "The values of unlabeled are not on the scale of X. Prepare both in the same way. "
                'A Pipeline transforms only X, unless it has transform_input=["unlabeled"].'
            )

    def sorted(self) -> "FitData":
        """With the rows in an order that does not depend on the order in which they were given."""
        seen, shots = self.X.order(self.y), self.shots.order(self.shot_y)
        pool = self.unlabeled.take(self.unlabeled.order())
        labelled = self._replace(X=self.X.take(seen), y=self.y[seen], unlabeled=pool)
        return labelled._replace(shots=self.shots.take(shots), shot_y=self.shot_y[shots])


class Novel(NamedTuple):
    """What `_adapt` gets of the novel classes, scaled. One kind of row may be empty."""

    descriptions: Tensor
    X: Tensor
    """The shots."""
    y: Tensor
    """Indexes `descriptions`."""
    unlabeled: Tensor

    def as_seen(self, X: Tensor, y: Tensor, descriptions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The arguments of `_fit`, with the classes of the shots among the seen ones.

        The shots are repeated until their classes weigh as much as the others.
        """
        present, shot_y = self.y.unique(return_inverse=True)
        repeats = max(1, round(len(X) / len(descriptions) * len(present) / len(shot_y)))
        return (
            torch.cat([X, self.X.repeat(repeats, 1)]),
            torch.cat([y, shot_y.repeat(repeats) + len(descriptions)]),
            torch.cat([descriptions, self.descriptions[present]]),
        )


class Candidates(NamedTuple):
    """A class table at `predict`."""

    labels: list[str]
    descriptions: Tensor
    as_seen: Tensor
    """Each one's place among the seen classes of the fit, or -1."""
    as_novel: Tensor
    """Each one's place among the novel classes that the model was adapted to, or -1."""

    @property
    def seen(self) -> Tensor:
        return self.as_seen >= 0

    def take(self, order: list[int]) -> "Candidates":
        labels = [self.labels[place] for place in order]
        return Candidates(labels, *(part[order] for part in self[1:]))


def given_classes(rows: Rows, examples: Rows, y: np.ndarray) -> np.ndarray:
    """For each row, its `y` if it is one of the examples, or else -1."""
    if not len(examples):
        return np.full(len(rows), -1)
    unit = (normalize(torch.from_numpy(part.copy())) for part in (rows, examples))
    return np.append(y, -1)[copies.originals(*unit).numpy()]


def overruled(scores: np.ndarray, given: np.ndarray) -> np.ndarray:
    """`scores`, changed in place so that each `given` class has a probability of 1."""
    rows = np.flatnonzero(given >= 0)
    scores[rows, given[rows]] = CERTAIN
    return scores


def refuse_wide(X: Tensor, method: str) -> None:
    """For the methods that hold several matrices of features by features."""
    if X.shape[1] > MOST_FEATURES:
        raise Unsupported(
            f"{method} takes at most {MOST_FEATURES} features, not {X.shape[1]}. "
            "Reduce them first, with PCA for example."
        )
