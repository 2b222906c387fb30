"""Losses over a matrix of divergences.

Throughout, divergences: [batch, classes]; labels: [batch], each the column of the true class.
"""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy


def soft_margin(divergences: Tensor, labels: Tensor, weight: float) -> Tensor:
    """VZSL Eq. 6 without its reconstruction term, negated: KL to the true class, minus λ R.

    R (Eq. 4) is a soft minimum over all seen classes, the true one included. The true
    class's KL minus R is softmax cross-entropy on the logits -KL, which is quicker to compute.
    """
    own = divergences.gather(1, labels[:, None]).squeeze(1)
    return (1 - weight) * own.mean() + weight * cross_entropy(-divergences, labels)


def all_triplets(divergences: Tensor, labels: Tensor, margin: float) -> Tensor:
    """DETC Eq. 5: a hinge that wants every wrong class `margin` beyond the true one."""
    return _hinges(divergences, labels, margin).sum(1).mean() / (divergences.shape[1] - 1)


def hardest_triplet(divergences: Tensor, labels: Tensor, margin: float) -> Tensor:
    """DETC Eq. 7-8: a hinge that wants the nearest wrong class `margin` beyond the true one."""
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
