"""How far a score would move with other classes, seeds and splits: a multiplier bootstrap.

A jackknife measures how much each class, seed and split moves the score. A resample weighs those
deviations at random, as Student's t does. So with one source of chance, an interval is that of
the paired t-test. Drawing with replacement would be too sure of a few seeds or classes.

A class is left out of all splits at once, since random splits share classes and so are not
independent. The sources add up, which counts their interactions twice and errs on the safe side.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import stats

RESAMPLES = 10_000
SOURCES = ("splits", "seeds", "classes")


class Interval(NamedTuple):
    """An estimate, and the middle 95% of its resamples."""

    estimate: float
    low: float
    high: float

    def percent(self) -> "Interval":
        """Within what an accuracy can be."""
        return Interval(*np.clip(self, 0, 100).tolist())

    def points(self) -> "Interval":
        """Within what a difference of two accuracies can be."""
        return Interval(*np.clip(self, -100, 100).tolist())


def interval(values: np.ndarray, tests: int = 1) -> Interval:
    """Of one of `resamples`, or of any function of several.

    If the lowest upper limit of several `tests` will count, each is raised by Bonferroni's rule.
    """
    values = values.round(9)  # so that rounding error decides no verdict
    low, high = np.percentile(values[1:], [2.5, 100 - 2.5 / tests])
    return Interval(float(values[0]), float(low), float(high))


def over_folds(by_class: Interval, by_fold: Interval, folds: int, repeats: float = 1) -> Interval:
    """For splits that test a class `repeats` times on average, from the intervals for each source.

    The folds differ partly because their classes do, and a sum would count that twice. So only the
    variance between the folds that the classes do not explain is added, as in an analysis of
    variance. That is the chance in training, and in the choice of training classes.
    """
    widening = stats.t.ppf(0.975, folds - 1) / stats.norm.ppf(0.975)
    classes, between = (np.subtract(one[1:], one.estimate) ** 2 for one in (by_class, by_fold))
    below, above = np.sqrt(
        classes + (between - widening**2 * classes / repeats).clip(min=0)
    ).tolist()
    return Interval(by_class.estimate, by_class.estimate - below, by_class.estimate + above)


def p_value(difference: np.ndarray) -> float:
    """How often chance alone gives a difference this large, of either sign."""
    chance = np.abs(difference[1:] - difference[0]).round(9)
    return float(((chance >= abs(difference[0].round(9))).sum() + 1) / len(difference))


def adjusted(p_values: Sequence[float]) -> list[float]:
    """Holm's method: of all these tests together, a false finding is as rare as for one."""
    order = np.argsort(p_values)
    raised = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return raised.clip(max=1)[order.argsort()].tolist()


def resamples(
    sides: Sequence[np.ndarray],
    unseen: np.ndarray | None = None,
    combine: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
    sizes: Sequence[np.ndarray] | None = None,
    sources: Sequence[str] = SOURCES,
) -> list[np.ndarray]:
    """Each side's score, and then its score in each resample, which is the same for all sides.

    A side is [seeds, classes] or [splits, seeds, classes]. Its score is its mean over the classes,
    weighted by its `sizes` [splits, classes], where 0 leaves a class out of a split. Given the
    mask `unseen` [splits, classes], `combine` joins the means of the two kinds. The default is H.
    """
    found = []
    for number, side in enumerate(sides):
        side = side.reshape(-1, *side.shape[-2:])
        size = np.broadcast_to(1.0 if sizes is None else sizes[number], side[:, 0].shape)
        if unseen is None:
            scores, kinds = _means(side, size), [size.any(0)]
        else:
            both = _means(side, size * unseen), _means(side, size * ~unseen)
            ever = (size * unseen).any(0)
            scores, kinds = (combine or _harmonic)(*both), [ever, size.any(0) & ~ever]
        whole, without = scores[..., 0], scores[..., 1:].mean((0, 1))
        by_class = [without[kind] * (1 - kind.sum()) for kind in kinds]  # Tukey's pseudo-values
        spreads = [("splits", whole.mean(1)), ("seeds", whole.mean(0))]
        spreads += [("classes", values) for values in by_class]
        chance = [
            (values - values.mean()) @ _multipliers(len(values), stream)
            for stream, (source, values) in enumerate(spreads)
            if source in sources and len(values) > 1
        ]
        half = np.sum([np.zeros(RESAMPLES // 2), *chance], axis=0)
        found.append(whole.mean() + np.concatenate([[0], half, -half]))
    return found


def _means(side: np.ndarray, size: np.ndarray) -> np.ndarray:
    """[splits, seeds, 1 + classes]: the mean of all classes, and then of all but each one."""
    size = np.pad(size, [(0, 0), (1, 0)])[:, None]
    parts = np.pad(side, [(0, 0), (0, 0), (1, 0)]) * size
    rest = size.sum(2, keepdims=True) - size
    means = (parts.sum(2, keepdims=True) - parts) / np.where(rest > 0, rest, 1)
    return np.where(rest > 0, means, means[..., :1])  # a kind's only class cannot be left out


def _harmonic(unseen: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return 2 * unseen * seen / np.maximum(unseen + seen, 1e-12)


@lru_cache(maxsize=8)
def _multipliers(count: int, source: int) -> np.ndarray:
    """Deviations times these give their standard error times Student's t."""
    rng = np.random.default_rng(source)
    normal = rng.normal(size=(count, RESAMPLES // 2))
    return normal / np.sqrt(count * rng.chisquare(count - 1, RESAMPLES // 2))
