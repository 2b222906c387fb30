"""How `KernelGaussian` chooses its parameters: each fold of seen classes is held out in turn."""

from collections.abc import Callable
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zslkit.errors import warn
from zslkit.estimator import holdout
from zslkit.maths import class_means, metrics, temperature
from zslkit.maths.temperature import Scored
from zslkit.methods.kernel_gaussian.model import ClassModel, Parameters, Statistics

GRID = {
    "ridge": (0.003, 0.03, 0.1, 0.3, 1.0),
    "power": (0.5, 0.7, 1.0),
    "width": (1.0, 4.0, 16.0, 64.0),
    "evenness": (0.0, 0.5, 1.0),
    "error_weight": (0.1, 0.3, 1.0, 3.0),
    "between_weight": (0.0, 0.03, 0.15),
    "shrinkage": (0.1, 0.3, 0.5, 0.7, 0.9),
}
PRIOR_ROWS = (1.0, 3.0, 8.0, 20.0, 50.0, 120.0)
SHOTS = (1, 2, 4)  # what prior_rows is tried with
MOST_EM_STEPS = 12
ROWS_PER_FOLD, MOST_ROWS = 1600, 20_000
WIDEST, DIRECTIONS = 2048, 512  # wider rows are reduced to that many directions


def choose(X: Tensor, y: Tensor, statistics: Statistics, given: dict[str, Any]) -> Parameters:
    """The `given` parameters, with a value for each that is None."""
    chosen = Parameters(**{name: value for name, value in given.items() if value is not None})
    free = {name for name, value in given.items() if value is None}
    if not free:
        return chosen
    if len(statistics.counts) < 4:
        warn(
            "KernelGaussian needs four seen classes to choose its parameters and the temperature "
            "of its probabilities. It uses fixed ones."
        )
        return chosen
    X, y, descriptions = _smaller(X, y, statistics)
    variance = statistics.within.diagonal().mean() if X.shape[1] < len(statistics.within) else None
    folds = [
        _FoldScorer(X, y, descriptions, f, variance) for f in holdout.folds(y, len(descriptions))
    ]

    def zero_shot(chosen: Parameters) -> Scored:
        return [fold.zero_shot(chosen) for fold in folds]

    chosen = _descend(chosen, {k: v for k, v in GRID.items() if k in free}, zero_shot)
    if "prior_rows" in free:
        tried = np.sum([fold.few_shot(chosen) for fold in folds], axis=0)
        chosen = chosen._replace(prior_rows=PRIOR_ROWS[tried.argmin()])
    if "temperature" in free:
        chosen = chosen._replace(temperature=temperature.fit(zero_shot(chosen))[0])
    if "em_steps" in free:  # on some data, EM drifts toward clusters that are not the classes
        by_step = np.mean([fold.transductive(chosen) for fold in folds], axis=0)
        # In the whole space, EM takes about twice the steps that it takes in a reduced one.
        steps = (int(by_step.argmax()) + 1) * (1 if variance is None else 2)
        chosen = chosen._replace(em_steps=min(steps, MOST_EM_STEPS))
    return chosen


def _smaller(X: Tensor, y: Tensor, statistics: Statistics) -> tuple[Tensor, Tensor, Tensor]:
    """A sample of the classes, and the rows' main directions: the choice is cubic in both."""
    descriptions, is_wide = statistics.descriptions, X.shape[1] > WIDEST
    if len(descriptions) <= holdout.MOST_CLASSES and not is_wide:
        return X, y, descriptions
    sample = holdout.sample(y, len(descriptions))
    most = max(2 * max(SHOTS), MOST_ROWS // int(sample.held.sum()))
    rows = (sample.held_rows & (holdout.ranks(y.cpu()) < most).to(y.device)).nonzero()[:, 0]
    chunks = (X[chunk] for chunk in rows.split(class_means.CHUNK))
    if is_wide:
        some = X[rows[:: 1 + len(rows) // (8 * DIRECTIONS)]]
        # Drawn on the CPU, so that a seed gives the same directions on every device.
        basis = torch.randn(X.shape[1], DIRECTIONS).to(some)
        for _ in range(2):
            basis = torch.linalg.qr(some.T @ (some @ basis)).Q
        chunks = (chunk @ basis for chunk in chunks)
    return torch.cat([*chunks]), sample.y[rows], descriptions[sample.held]


def _descend(
    chosen: Parameters, grid: dict[str, tuple[Any, ...]], score: Callable[[Parameters], Scored]
) -> Parameters:
    """Step one parameter at a time to a neighbouring value, until no such step lowers the loss."""

    @cache
    def loss(chosen: Parameters) -> float:
        return temperature.fit(score(chosen))[1]

    while True:
        before = chosen
        for name, values in grid.items():
            at = values.index(getattr(chosen, name))
            steps = [chosen._replace(**{name: v}) for v in values[max(0, at - 1) : at + 2]]
            chosen = min([chosen, *steps], key=loss)
        if chosen == before:
            return chosen


class _FoldScorer:
    """Scores one fold's classes, which are held out from everything, the covariance included."""

    def __init__(
        self,
        X: Tensor,
        y: Tensor,
        descriptions: Tensor,
        fold: holdout.Fold,
        variance: Tensor | None,
    ) -> None:
        self.kept = Statistics.of(X, y, descriptions, ~fold.held)._replace(variance=variance)
        rows = fold.held_rows.nonzero()[:, 0]
        ranks = holdout.ranks(y[rows].cpu()).to(rows.device)
        taken = ranks < max(2 * max(SHOTS), ROWS_PER_FOLD // int(fold.held.sum()))
        self.X, self.y, self.ranks = X[rows[taken]], fold.y[rows[taken]], ranks[taken]
        self.descriptions = descriptions[fold.held]
        self._whitened: dict[float, tuple[Tensor, Tensor]] = {}

    def zero_shot(self, chosen: Parameters) -> tuple[Tensor, Tensor]:
        classes, X, means = self._fit(chosen)
        return classes.scores(X, means), self.y

    def few_shot(self, chosen: Parameters) -> np.ndarray:
        """The loss under each of `PRIOR_ROWS`, summed over `SHOTS`."""
        classes, X, prior = self._fit(chosen)
        losses = np.zeros(len(PRIOR_ROWS))
        for shots in SHOTS:
            if not (shot := self.ranks < shots).all():
                sums = class_means.class_sums(X[shot], self.y[shot], len(prior))
                for position, rows in enumerate(PRIOR_ROWS):
                    trial = classes._replace(chosen=chosen._replace(prior_rows=rows))
                    scores = trial.scores(X, trial.update(prior, sums, self.y[shot].bincount()))
                    losses[position] += temperature.fit([(scores[~shot], self.y[~shot])])[1]
        return losses

    def transductive(self, chosen: Parameters) -> list[float]:
        """The accuracy after each step of EM."""
        classes, X, prior = self._fit(chosen)
        steps = islice(classes.em(prior, 0 * prior, 0 * prior[:, 0], X), 1, MOST_EM_STEPS + 1)
        hits = (classes.scores(X, means).argmax(1) == self.y for means in steps)
        return [metrics.mean_class_accuracy(h.cpu().numpy(), self.y.cpu().numpy()) for h in hits]

    def _fit(self, chosen: Parameters) -> tuple[ClassModel, Tensor, Tensor]:
        """The model of the other classes, the held rows, and their classes' predicted means."""
        if chosen.shrinkage not in self._whitened:
            whitening = self.kept.whitening(chosen.shrinkage)
            self._whitened[chosen.shrinkage] = (
                whitening.means(self.kept.means),
                whitening.rows(self.X),
            )
        means, X = self._whitened[chosen.shrinkage]
        classes = ClassModel.fit(self.kept.descriptions, means, chosen)
        return classes, X, classes.predict(self.descriptions)
