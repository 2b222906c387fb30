"""Accuracies, all in percent. Classes are the integers 0 to c - 1."""

import numpy as np


def per_class_accuracy(correct: np.ndarray, true: np.ndarray) -> dict[int, float]:
    """The share of correct rows in each class that has any rows."""
    rows, hits = np.bincount(true), np.bincount(true, weights=correct)
    return {int(c): float(100 * hits[c] / rows[c]) for c in np.flatnonzero(rows)}


def mean_class_accuracy(correct: np.ndarray, true: np.ndarray) -> float:
    """The mean over classes, so that a large class counts no more than a small one."""
    return float(np.mean(list(per_class_accuracy(correct, true).values())))


def harmonic_mean(unseen: float, seen: float) -> float:
    """H, DETC Eq. 9."""
    return 2 * unseen * seen / (unseen + seen) if unseen + seen else 0.0


def chance_ceiling(true: np.ndarray, candidates: int) -> float:
    """The highest mean class accuracy that is still no evidence of learning.

    That is chance plus three standard deviations of guessing row by row. An untrained model
    errs class by class and so varies more: the band is therefore never narrower than chance
    itself, or than a tenth of the way from chance to 100, whichever is less. With very few rows
    that can pass 100, so it is never wider than half of that way.
    """
    chance = 1 / candidates
    rows = np.unique(true, return_counts=True)[1]
    sd = np.sqrt(chance * (1 - chance) * (1 / rows).sum()) / len(rows)
    band = max(3 * sd, min(chance, (1 - chance) / 10))
    return float(100 * (chance + min(band, (1 - chance) / 2)))


def best(scores: np.ndarray, count: int) -> np.ndarray:
    """Each row's `count` best columns, in order, without sorting all. Ties go to the earlier."""
    left, places = scores.copy(), []
    for _ in range(min(count, scores.shape[1])):
        places.append(left.argmax(1))
        left[np.arange(len(left)), places[-1]] = -np.inf
    return np.stack(places, axis=1)
