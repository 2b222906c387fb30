"""How features and descriptions are scaled. Neither paper says; this was chosen on validation.

Each row is scaled using only itself and statistics of the training data, so no score depends on
which other rows or candidate classes are passed.
"""

from collections.abc import Iterator
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslkit.estimator.rows import Rows

CHUNK = 1024  # rows that go through a network at once
PIECE = 128  # rows that are scaled at once, and stay in the cache meanwhile
MOST_COPIED = 2**26  # values. Beyond it, a method that can do without a scaled copy gets none

Statistics = dict[str, Tensor]


def fit(X: Rows, seen: np.ndarray, device: torch.device) -> Statistics:
    """Statistics of the seen rows and seen descriptions, in one pass."""
    # Sums are taken about a first guess at the mean, or the variance would be lost to rounding.
    guess = _compress(X.take(slice(PIECE))).mean(0)
    total, squares = torch.zeros(X.width, dtype=torch.float64), 0.0
    for piece in X.chunks(PIECE):
        deviations = _compress(piece).sub_(guess)
        total += deviations.sum(0)
        squares += float(deviations.square_().sum())
    shift = total / len(X)
    # One deviation for all columns: one each would magnify the units that rarely fire.
    variance = squares / (len(X) * X.width) - shift.square().mean()
    return {
        "feature_mean": (guess + shift).float().to(device),
        "feature_sd": variance.clamp(min=1e-16).sqrt().float().to(device),
        "description_mean": normalize(torch.tensor(seen, device=device)).mean(0),
    }


def features(X: Rows, statistics: Statistics) -> Tensor:
    """Signed square root, unit length, centred, and divided by the overall deviation."""
    mean = statistics["feature_mean"]
    scaled = mean.new_empty(len(X), X.width)
    for piece, target in zip(X.chunks(PIECE), scaled.split(PIECE), strict=False):
        torch.div(_compress(piece).to(mean.device).sub_(mean), statistics["feature_sd"], out=target)
    return scaled


def for_training(X: Rows, statistics: Statistics, streams: bool) -> Tensor:
    """`features`, or a `Stream` of them if they are many and the method `streams`."""
    if streams and len(X) * X.width > MOST_COPIED and statistics["feature_mean"].is_cpu:
        return cast(Tensor, Stream(X, statistics))
    return features(X, statistics)


def descriptions(table: np.ndarray, statistics: Statistics) -> Tensor:
    """Unit length, centred, and unit length again."""
    mean = statistics["description_mean"]
    return normalize(normalize(torch.tensor(table, device=mean.device)) - mean)


class Stream:
    """Stands in for the tensor of scaled rows, with the same values, and scales what is read."""

    device, dtype = torch.device("cpu"), torch.float32

    def __init__(self, rows: Rows, statistics: Statistics) -> None:
        self._rows, self._statistics = rows, statistics
        self.shape = len(rows), rows.width

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, positions: Tensor) -> Tensor:
        return features(self._rows.take(positions.numpy()), self._statistics)

    def split(self, size: int) -> Iterator[Tensor]:
        return (features(chunk, self._statistics) for chunk in self._rows.chunks(size))


def _compress(X: Rows) -> Tensor:
    values = X.copy()
    # In NumPy, since torch's square root is twenty times slower on zeros, which features abound in.
    roots = torch.from_numpy(np.sqrt(np.abs(values))).copysign_(torch.from_numpy(values))
    return normalize(roots, out=roots)
