"""How features and descriptions are scaled. Neither paper says; this was chosen on validation.

Each row is scaled using only itself and statistics of the training data, so no score depends on
which other rows or candidate classes are passed.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

CHUNK = 4096  # rows


def fit(X: np.ndarray, seen: np.ndarray, device: torch.device) -> tuple[dict[str, Tensor], Tensor]:
    """Statistics of the seen rows and seen descriptions, and those rows scaled."""
    rows = torch.empty(X.shape, device=device)
    for start in range(0, len(X), CHUNK):
        rows[start : start + CHUNK] = _compress(X[start : start + CHUNK], device)
    mean = rows.mean(0)
    # One deviation for all columns: one each would magnify the units that rarely fire.
    sd = rows.sub_(mean).std(correction=0).clamp(min=1e-8)
    statistics = {
        "feature_mean": mean,
        "feature_sd": sd,
        "description_mean": normalize(torch.tensor(seen, device=device)).mean(0),
    }
    return statistics, rows.div_(sd)


def features(X: np.ndarray, statistics: dict[str, Tensor]) -> Tensor:
    """Signed square root, unit length, centred, and divided by the overall deviation."""
    mean = statistics["feature_mean"]
    return (_compress(X, mean.device) - mean) / statistics["feature_sd"]


def descriptions(table: np.ndarray, statistics: dict[str, Tensor]) -> Tensor:
    """Unit length, centred, and unit length again."""
    mean = statistics["description_mean"]
    return normalize(normalize(torch.tensor(table, device=mean.device)) - mean)


def chunks(X: np.ndarray, size: int = CHUNK) -> list[np.ndarray]:
    """Views of at most `size` rows. No rows give one empty view."""
    return np.split(X, range(size, len(X), size))


def _compress(X: np.ndarray, device: torch.device) -> Tensor:
    rows = torch.tensor(X, device=device)
    return normalize(rows.abs().sqrt_().copysign_(rows))
