"""The trade-off between seen and unseen accuracy as an offset lowers the seen classes' scores.

Chao, Changpinyo, Gong and Sha, "An Empirical Study and Analysis of Generalized Zero-Shot Learning
for Object Recognition in the Wild", 2016. Accuracies are means over classes, in percent.
"""

from typing import NamedTuple

import numpy as np


def best_seen_and_unseen(scores: np.ndarray, is_seen: np.ndarray) -> np.ndarray:
    """[rows, 3]: the best seen class, the best unseen class, and the lead of the first."""
    seen, unseen = np.where(is_seen, scores, -np.inf), np.where(is_seen, -np.inf, scores)
    lead = seen.max(1).astype(np.float64) - unseen.max(1)
    return np.column_stack([seen.argmax(1), unseen.argmax(1), lead])


class Curve(NamedTuple):
    """One point for each range of offsets within which no prediction changes."""

    offsets: np.ndarray
    unseen: np.ndarray
    seen: np.ndarray

    def area(self) -> float:
        """AUSUC, as a percentage of the unit square."""
        return float(np.diff(self.unseen) @ (self.seen[1:] + self.seen[:-1]) / 200)

    def best_offset(self) -> float:
        """The one with the highest H. Of several, the middle one."""
        harmonic = self.unseen * self.seen / np.maximum(self.unseen + self.seen, 1e-12)
        best = np.flatnonzero(np.isclose(harmonic, harmonic.max(), rtol=1e-9))
        return float(self.offsets[best[len(best) // 2]])

    def thinned(self, points: int = 101) -> dict[str, list[float]]:
        """Points at even steps along the curve, for drawing."""
        along = self.unseen - self.seen
        at = np.unique(np.searchsorted(along, np.linspace(along[0], along[-1], points)))
        return {name: getattr(self, name)[at].round(2).tolist() for name in ("unseen", "seen")}


def curve(best: np.ndarray, true: np.ndarray, unseen: np.ndarray) -> Curve:
    """From each row's `best_seen_and_unseen`, its true class, and whether that class is unseen."""
    leads, step = np.unique(best[:, 2], return_inverse=True)

    def gained(part: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        sizes = np.bincount(true[part])
        points = 100 * (predicted == true)[part] / (sizes[true[part]] * np.count_nonzero(sizes))
        return np.append(0, np.bincount(step[part], points, len(leads)).cumsum())

    lost = gained(~unseen, best[:, 0])
    edges = np.concatenate([[leads[0] - 1], leads, [leads[-1] + 1]])
    return Curve((edges[1:] + edges[:-1]) / 2, gained(unseen, best[:, 1]), lost[-1] - lost)


def area_by_row(best: np.ndarray, true: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """Each row's part in the area, from 0 to 1. The arguments are those of `curve`.

    A row that is right within its own kind counts the other kind's accuracy at the offset where
    its prediction changes. The mean class value is the area, over the seen or the unseen classes.
    """
    points, step = curve(best, true, unseen), np.unique(best[:, 2], return_inverse=True)[1]
    seen_there, unseen_there = ((v[step] + v[step + 1]) / 200 for v in (points.seen, points.unseen))
    return np.where(unseen, (best[:, 1] == true) * seen_there, (best[:, 0] == true) * unseen_there)
