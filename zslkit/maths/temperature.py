"""The temperature that turns scores into probabilities."""

import math

from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn.functional import cross_entropy

Scored = list[tuple[Tensor, Tensor]]
"""Scores [rows, classes] and true classes [rows], for each fold of held-out classes."""


def fit(scored: Scored, lowest: float = math.exp(-1)) -> tuple[float, float]:
    """The temperature with the lowest log loss, and that loss. Each class counts equally."""

    def loss(log_temperature: float) -> float:
        scale = math.exp(-log_temperature)
        return sum(float(cross_entropy(s * scale, y, w)) for s, y, w in weighted) / len(scored)

    scored = [(s.cpu(), y.cpu()) for s, y in scored]  # or a GPU would wait at every evaluation
    weighted = [(s, y, 1 / y.bincount(minlength=s.shape[1]).clamp(min=1)) for s, y in scored]
    bounds = (math.log(lowest), 8)
    best = minimize_scalar(loss, bounds=bounds, method="bounded", options={"xatol": 0.02})
    return math.exp(best.x), best.fun
