"""Diagonal Gaussians, and divergences between every pair from two sets of them.

Every divergence has one shape: (images [n, k], classes [c, k]) -> [n, c].
"""

from collections.abc import Callable
from functools import wraps
from typing import NamedTuple

import torch
from torch import Tensor

BROADCAST_ELEMENTS = 2**17  # a [rows, classes, k] block that fits a CPU's cache
# A triplet loss hardly resists one huge variance, as it moves all distances alike. Past this
# limit fp32 loses their differences, the gradient is rounding error, and the variance overflows.
LOG_VAR_LIMIT = 20.0


class Gaussian(NamedTuple):
    """One diagonal Gaussian per row."""

    mean: Tensor
    log_var: Tensor

    @classmethod
    def of(cls, outputs: Tensor, bound: float | None = None) -> "Gaussian":
        """From a network's outputs [n, 2k]: the means, and then the log-variances.

        `bound` keeps those within ±bound by a tanh. Unlike a clamp, it still passes a gradient.
        """
        at_least_fp32 = torch.promote_types(outputs.dtype, torch.float32)
        mean, log_var = outputs.to(at_least_fp32).chunk(2, dim=1)
        if bound is not None:
            log_var = bound * (log_var / bound).tanh()
        return cls(mean, log_var.clamp(-LOG_VAR_LIMIT, LOG_VAR_LIMIT))

    @property
    def var(self) -> Tensor:
        return self.log_var.exp()

    @property
    def std(self) -> Tensor:
        return (0.5 * self.log_var).exp()

    def sample(self, noise: Tensor | None = None) -> Tensor:
        """One draw per row, differentiable in the mean and the variance."""
        return self.mean + self.std * (torch.randn_like(self.mean) if noise is None else noise)


Divergence = Callable[[Gaussian, Gaussian], Tensor]


def _without_autocast(divergence: Divergence) -> Divergence:
    """An expanded square subtracts large, nearly equal numbers, which 16 bits cannot hold."""

    @wraps(divergence)
    def exact(images: Gaussian, classes: Gaussian) -> Tensor:
        with torch.autocast(images.mean.device.type, enabled=False):
            return divergence(images, classes)

    return exact


@_without_autocast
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


def kl_to_standard(q: Gaussian) -> Tensor:
    """KL(q || N(0, I)) for each row, [n]: the prior term of a variational autoencoder."""
    return (q.var + q.mean.square() - q.log_var - 1).sum(1) / 2


def log_density(X: Tensor, classes: Gaussian) -> Tensor:
    """log N(x; class) for points [n, k] -> [n, c], less the constant k log(2π) / 2."""
    precision = (-classes.log_var).exp()
    constant = (classes.mean.square() * precision + classes.log_var).sum(1)
    return X @ (classes.mean * precision).T - (X.square() @ precision.T + constant) / 2


@_without_autocast
def wasserstein(images: Gaussian, classes: Gaussian) -> Tensor:
    """The 2-Wasserstein distance, DETC Eq. 2: d² = |μ₁ - μ₂|² + |σ₁ - σ₂|².

    The printed equation lacks the trace on its last term. This returns d, as Eq. 8 needs.
    """
    return _distances(
        torch.cat([images.mean, images.std], dim=1), torch.cat([classes.mean, classes.std], dim=1)
    )


@_without_autocast
def euclidean(images: Gaussian, classes: Gaussian) -> Tensor:
    """The distance between the means: the "vector embeddings" of DETC Table 3."""
    return _distances(images.mean, classes.mean)


def bhattacharyya(images: Gaussian, classes: Gaussian) -> Tensor:
    """The Bhattacharyya distance. It divides by σ₁² + σ₂², so no matrix product gives it."""
    budget = BROADCAST_ELEMENTS * (64 if images.mean.is_cuda else 1)
    size = max(1, budget // classes.mean.numel())
    half_var, blocks = classes.var / 2, []
    for mean, var in zip(images.mean.split(size), images.var.split(size), strict=True):
        pooled = var[:, None] / 2 + half_var  # [rows, classes, k]
        gap = mean[:, None] - classes.mean
        blocks.append((gap.square() / pooled).sum(2) / 8 + pooled.log().sum(2) / 2)
    return torch.cat(blocks) - (images.log_var.sum(1, keepdim=True) + classes.log_var.sum(1)) / 4


def _distances(a: Tensor, b: Tensor) -> Tensor:
    squared = a.square().sum(1, keepdim=True) + b.square().sum(1) - 2 * (a @ b.T)
    return squared.clamp(min=1e-12).sqrt()  # the root has no gradient at 0


DIVERGENCES: dict[str, Divergence] = {
    "wasserstein": wasserstein,
    "kl": kl,
    "bhattacharyya": bhattacharyya,
    "euclidean": euclidean,
}


def divergence_named(name: str) -> Divergence:
    if name not in DIVERGENCES:
        raise ValueError(f"divergence must be one of {', '.join(DIVERGENCES)}, not {name!r}.")
    return DIVERGENCES[name]
