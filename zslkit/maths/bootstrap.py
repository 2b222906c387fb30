"""An interval for a difference between methods, from a paired bootstrap over classes and seeds."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

RESAMPLES = 10_000


class Interval(NamedTuple):
    """An estimate, and the middle 95% of its resamples."""

    estimate: float
    low: float
    high: float


def interval(values: np.ndarray) -> Interval:
    """Of one of `resamples`, or of any function of several."""
    values = values.round(9)  # so that rounding error decides no verdict
    low, high = np.percentile(values[1:], [2.5, 97.5])
    return Interval(float(values[0]), float(low), float(high))


def resamples(
    sides: Sequence[np.ndarray],
    unseen: np.ndarray | None = None,
    combine: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
    sizes: Sequence[np.ndarray] | None = None,
) -> list[np.ndarray]:
    """Each side's score, and then its score in each resample. A side is [seeds, classes].

    Every resample draws the classes and the seeds with replacement, the same for all sides. A
    side's score is its mean over the classes, weighted by any `sizes` (one array for each side).
    Given the mask `unseen`, the unseen and the seen classes are drawn apart, and `combine` joins
    their two means. By default that gives H.
    """
    rng = np.random.default_rng(0)
    seeds, classes = sides[0].shape
    groups = [np.ones(classes, dtype=bool)] if unseen is None else [unseen, ~unseen]
    seed_weights = _weights(seeds, rng)
    class_weights = [_weights(group.sum(), rng) for group in groups]

    def score(side: np.ndarray, size: np.ndarray) -> np.ndarray:
        pairs = zip(class_weights, groups, strict=True)
        means = [w @ (side * size)[:, group].T / (w @ size[group])[:, None] for w, group in pairs]
        by_seed = means[0] if unseen is None else (combine or _harmonic)(*means)
        return (by_seed * seed_weights).sum(1)

    return list(map(score, sides, sizes or [np.ones(classes)] * len(sides)))


def _harmonic(unseen: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return 2 * unseen * seen / np.maximum(unseen + seen, 1e-12)


def _weights(count: int, rng: np.random.Generator) -> np.ndarray:
    """The share that each item has in each resample. Row 0 is the sample itself."""
    even = np.full(count, 1 / count)
    return np.vstack([even, rng.multinomial(count, even, RESAMPLES) / count])
