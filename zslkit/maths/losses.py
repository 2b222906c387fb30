"""The comparison methods' ranking losses, over a matrix of divergences.

Throughout, divergences: [batch, classes]; labels: [batch], each the column of the true class.
"""

import torch
from torch import Tensor


def all_triplets(divergences: Tensor, labels: Tensor, margin: float) -> Tensor:
    """DeViSE's loss: a hinge that wants every wrong class `margin` beyond the true one."""
    return _hinges(divergences, labels, margin).sum(1).mean() / (divergences.shape[1] - 1)


def hardest_triplet(divergences: Tensor, labels: Tensor, margin: float) -> Tensor:
    """SJE's loss: a hinge that wants the nearest wrong class `margin` beyond the true one."""
    column = labels[:, None]
    own = divergences.gather(1, column).squeeze(1)
    nearest_other = divergences.scatter(1, column, torch.inf).amin(1)
    return (own - nearest_other + margin).relu().mean()


def rank_weighted_triplets(divergences: Tensor, labels: Tensor, margin: float) -> Tensor:
    """ALE's loss: the mean of the r hinges that are active, times 1 + 1/2 + ... + 1/r.

    So lifting the true class from second place to first counts most.
    """
    hinges = _hinges(divergences, labels, margin)
    rank = (hinges > 0).sum(1).clamp(min=1)
    harmonic = torch.ones_like(hinges[0]).cumsum(0).reciprocal().cumsum(0)
    return (harmonic[rank - 1] / rank * hinges.sum(1)).mean()


def _hinges(divergences: Tensor, labels: Tensor, margin: float) -> Tensor:
    """How far each wrong class is short of `margin` beyond the true one, whose own entry is 0."""
    column = labels[:, None]
    others = divergences.scatter(1, column, torch.inf)
    return (divergences.gather(1, column) - others + margin).relu()
