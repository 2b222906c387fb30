"""How features and descriptions are scaled. Neither paper says; this was chosen on validation.

Each row is scaled using only itself and statistics of the training data, so no score depends on
which other rows or candidate classes are passed.
"""

from collections.abc import Iterator
from typing import Literal, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslkit.estimator.rows import Rows

CHUNK = 1024  # rows that go through a network at once
PIECE = 128  # rows that are scaled at once, and stay in the cache meanwhile
MOST_COPIED = 2**26  # values. Above it, a method that can stream its rows gets no scaled copy

Statistics = dict[str, Tensor]
FeatureScaling = Literal["standard", "none"]
DescriptionScaling = Literal["standard", "unit length", "none"]


def fit(X: Rows, seen: np.ndarray, device: torch.device, kind: FeatureScaling) -> Statistics:
    """Statistics of the seen descriptions and, if they are to be scaled, of the seen rows."""
    statistics = {
        "description_mean": normalize(torch.tensor(seen, device=device)).mean(0).nan_to_num()
    }
    if kind == "none":
        return statistics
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
    return statistics | {
        "feature_mean": (guess + shift).float().to(device),
        "feature_sd": variance.clamp(min=1e-16).sqrt().float().to(device),
    }


def features(X: Rows, statistics: Statistics) -> Tensor:
    """Signed square root, unit length, centred, and divided by the overall deviation."""
    if (mean := statistics.get("feature_mean")) is None:
        return torch.from_numpy(X.copy()).to(statistics["description_mean"].device)
    scaled = mean.new_empty(len(X), X.width)
    for piece, target in zip(X.chunks(PIECE), scaled.split(PIECE), strict=False):
        torch.div(_compress(piece).to(mean.device).sub_(mean), statistics["feature_sd"], out=target)
    return scaled


def for_training(X: Rows, statistics: Statistics, streams: bool) -> Tensor:
    """`features`, or a `Stream` of them if they are many and the method `streams`."""
    if streams and len(X) * X.width > MOST_COPIED and statistics["description_mean"].is_cpu:
        return cast(Tensor, Stream(X, statistics))
    return features(X, statistics)


def descriptions(table: np.ndarray, statistics: Statistics, kind: DescriptionScaling) -> Tensor:
    """The standard kind: unit length, centred, and unit length again."""
    mean = statistics["description_mean"]
    rows = torch.tensor(table, device=mean.device)
    if kind == "standard":
        rows = normalize(rows) - mean
    return rows if kind == "none" else normalize(rows)


class Stream:
    """Acts like the tensor of scaled rows, with the same values, but scales only what is read."""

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
    # In NumPy, since torch's square root is twenty times slower on zeros, and features have many.
    roots = torch.from_numpy(np.sqrt(np.abs(values))).copysign_(torch.from_numpy(values))
    return normalize(roots, out=roots)
