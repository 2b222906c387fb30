"""How `KernelGaussian` chooses its settings: each fold of seen classes plays the unseen in turn."""

import warnings
from collections.abc import Callable
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
from torch import Tensor

from zslkit.errors import ZslkitWarning
from zslkit.estimator import holdout
from zslkit.maths import class_means, metrics, temperature
from zslkit.maths.temperature import Scored
from zslkit.methods.kernel_gaussian.model import Choice, Classes, Statistics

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
ROWS_PER_FOLD = 1600


def choose(statistics: Statistics, given: dict[str, Any]) -> Choice:
    """The `given` settings, with a value for each that is None."""
    choice = Choice(**{name: value for name, value in given.items() if value is not None})
    free = {name for name, value in given.items() if value is None}
    if not free:
        return choice
    if len(statistics.scatters) < 2:
        warnings.warn(
            "KernelGaussian needs four seen classes to choose its settings and the temperature of "
            "its probabilities. It uses fixed ones.",
            ZslkitWarning,
            stacklevel=2,
        )
        return choice
    folds = [_Fold(statistics, number) for number in range(len(statistics.scatters))]

    def zero_shot(choice: Choice) -> Scored:
        return [fold.zero_shot(choice) for fold in folds]

    choice = _descend(choice, {k: v for k, v in GRID.items() if k in free}, zero_shot)
    if "prior_rows" in free:
        tried = np.sum([fold.few_shot(choice) for fold in folds], axis=0)
        choice = choice._replace(prior_rows=PRIOR_ROWS[tried.argmin()])
    if "temperature" in free:
        choice = choice._replace(temperature=temperature.fit(zero_shot(choice))[0])
    if "em_steps" in free:  # on some data, EM drifts toward clusters that are not the classes
        by_step = np.mean([fold.transductive(choice) for fold in folds], axis=0)
        choice = choice._replace(em_steps=int(by_step.argmax()) + 1)
    return choice


def _descend(
    choice: Choice, grid: dict[str, tuple[Any, ...]], score: Callable[[Choice], Scored]
) -> Choice:
    """Step one setting at a time to a neighbouring value, until no such step lowers the loss."""

    @cache
    def loss(choice: Choice) -> float:
        return temperature.fit(score(choice))[1]

    while True:
        before = choice
        for name, values in grid.items():
            at = values.index(getattr(choice, name))
            steps = [choice._replace(**{name: v}) for v in values[max(0, at - 1) : at + 2]]
            choice = min([choice, *steps], key=loss)
        if choice == before:
            return choice


class _Fold:
    """Some classes held out from everything that is learned, the covariance included."""

    def __init__(self, statistics: Statistics, number: int) -> None:
        self.statistics, self.number = statistics, number
        self.held = statistics.fold_of == number
        rows = self.held[statistics.y].nonzero()[:, 0]
        ranks = holdout.ranks(statistics.y[rows].cpu()).to(rows.device)
        taken = ranks < max(2 * max(SHOTS), ROWS_PER_FOLD // int(self.held.sum()))
        self.rows, self.ranks = rows[taken], ranks[taken]
        self.y = statistics.y[self.rows].unique(return_inverse=True)[1]
        self._whitened: dict[float, tuple[Tensor, Tensor]] = {}

    def zero_shot(self, choice: Choice) -> tuple[Tensor, Tensor]:
        classes, X, means = self._fit(choice)
        return classes.scores(X, means), self.y

    def few_shot(self, choice: Choice) -> np.ndarray:
        """The loss under each of `PRIOR_ROWS`, summed over `SHOTS`."""
        classes, X, prior = self._fit(choice)
        losses = np.zeros(len(PRIOR_ROWS))
        for shots in SHOTS:
            if not (shot := self.ranks < shots).all():
                sums = class_means.class_sums(X[shot], self.y[shot], len(prior))
                for position, worth in enumerate(PRIOR_ROWS):
                    trial = classes._replace(choice=choice._replace(prior_rows=worth))
                    scores = trial.scores(X, trial.update(prior, sums, self.y[shot].bincount()))
                    losses[position] += temperature.fit([(scores[~shot], self.y[~shot])])[1]
        return losses

    def transductive(self, choice: Choice) -> list[float]:
        """The accuracy after each step of EM."""
        classes, X, prior = self._fit(choice)
        steps = islice(classes.em(prior, 0 * prior, 0 * prior[:, 0], X), 1, MOST_EM_STEPS + 1)
        hits = (classes.scores(X, means).argmax(1) == self.y for means in steps)
        return [metrics.mean_class_accuracy(h.cpu().numpy(), self.y.cpu().numpy()) for h in hits]

    def _fit(self, choice: Choice) -> tuple[Classes, Tensor, Tensor]:
        """The model of the other classes, the held rows, and their classes' predicted means."""
        statistics = self.statistics
        if choice.shrinkage not in self._whitened:
            whitening = statistics.whitening(choice.shrinkage, without=self.number)
            self._whitened[choice.shrinkage] = (
                whitening.means(statistics.means[~self.held]),
                whitening.rows(statistics.X[self.rows]),
            )
        means, X = self._whitened[choice.shrinkage]
        classes = Classes.fit(statistics.descriptions[~self.held], means, choice)
        return classes, X, classes.predict(statistics.descriptions[self.held])
