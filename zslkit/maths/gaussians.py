"""Diagonal Gaussians, and divergences between every pair from two sets of them.

Every divergence has one shape: (images [n, k], classes [c, k]) -> [n, c]. The expanded forms
below subtract large, nearly equal numbers, so call them in fp32 or better, outside autocast.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

BROADCAST_ELEMENTS = 2**22  # the largest [rows, classes, k] block that is held at once


class Gaussian(NamedTuple):
    """One diagonal Gaussian per row."""

    mean: Tensor
    log_var: Tensor

    @property
    def var(self) -> Tensor:
        return self.log_var.exp()

    @property
    def std(self) -> Tensor:
        return (0.5 * self.log_var).exp()

    def sample(self) -> Tensor:
        """One draw per row, differentiable in the mean and the variance."""
        return self.mean + self.std * torch.randn_like(self.mean)


def kl(images: Gaussian, classes: Gaussian) -> Tensor:
    """KL(image || class), the score of VZSL Eq. 7, as one matrix product.

    2 KL = sum over k of (σq² + (μq - μp)²) / σp² + log σp² - log σq² - 1.
    """
    precision = (-classes.log_var).exp()
    moments = torch.cat([images.var + images.mean.square(), images.mean], dim=1)
    weights = torch.cat([precision, -2 * classes.mean * precision], dim=1)
    per_class = (classes.mean.square() * precision + classes.log_var - 1).sum(1)
    per_image = images.log_var.sum(1, keepdim=True)
    return 0.5 * (moments @ weights.T + per_class - per_image)


def wasserstein(images: Gaussian, classes: Gaussian) -> Tensor:
    """The 2-Wasserstein distance, DETC Eq. 2: d² = |μ₁ - μ₂|² + |σ₁ - σ₂|².

    The printed equation lacks the trace on its last term. This returns d, as Eq. 8 needs.
    """
    return _distances(
        torch.cat([images.mean, images.std], dim=1), torch.cat([classes.mean, classes.std], dim=1)
    )


def euclidean(images: Gaussian, classes: Gaussian) -> Tensor:
    """The distance between the means: the "vector embeddings" of DETC Table 3."""
    return _distances(images.mean, classes.mean)


def bhattacharyya(images: Gaussian, classes: Gaussian) -> Tensor:
    """The Bhattacharyya distance. It divides by σ₁² + σ₂², so no matrix product gives it."""
    rows = max(1, BROADCAST_ELEMENTS // classes.mean.numel())
    blocks = list(zip(images.mean.split(rows), images.var.split(rows), strict=True))
    if len(blocks) == 1 or not torch.is_grad_enabled():
        parts = [_pooled_terms(*block, classes.mean, classes.var) for block in blocks]
    else:  # recomputed on the way back, or autograd would keep every block alive at once
        parts = [
            checkpoint(_pooled_terms, *block, classes.mean, classes.var, use_reentrant=False)
            for block in blocks
        ]
    return torch.cat(parts) - (images.log_var.sum(1, keepdim=True) + classes.log_var.sum(1)) / 4


def _pooled_terms(mean: Tensor, var: Tensor, class_mean: Tensor, class_var: Tensor) -> Tensor:
    pooled = (var[:, None] + class_var) / 2
    return ((mean[:, None] - class_mean).square() / (8 * pooled) + pooled.log() / 2).sum(2)


def _distances(a: Tensor, b: Tensor) -> Tensor:
    squared = a.square().sum(1, keepdim=True) + b.square().sum(1) - 2 * (a @ b.T)
    return squared.clamp(min=1e-12).sqrt()  # the root has no gradient at 0


DIVERGENCES: dict[str, Callable[[Gaussian, Gaussian], Tensor]] = {
    "wasserstein": wasserstein,
    "kl": kl,
    "bhattacharyya": bhattacharyya,
    "euclidean": euclidean,
}
