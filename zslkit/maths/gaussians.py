"""Diagonal Gaussians, and divergences between every pair from two sets of them.

Every divergence has one shape: (images [n, k], classes [c, k]) -> [n, c]. The expanded forms
below subtract large, nearly equal numbers, so call them in fp32 or better, outside autocast.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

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
        mean, log_var = outputs.chunk(2, dim=1)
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
    pooled = _PooledTerms.apply(images.mean, images.var / 2, classes.mean, classes.var / 2)
    return pooled - (images.log_var.sum(1, keepdim=True) + classes.log_var.sum(1)) / 4


class _PooledTerms(torch.autograd.Function):
    """The sum over k of (μ₁ - μ₂)² / 8s + log(s) / 2, where s = (σ₁² + σ₂²) / 2, in row blocks.

    Autograd would keep every block alive, and would visit every class on the way back, though a
    triplet loss sends a gradient to only two in each row.
    """

    @staticmethod
    def forward(ctx: Any, mean: Tensor, half: Tensor, c_mean: Tensor, c_half: Tensor) -> Tensor:
        ctx.save_for_backward(mean, half, c_mean, c_half)
        parts = []
        for rows in _blocks(mean, c_mean):
            pooled, gap = half[rows, None] + c_half, mean[rows, None] - c_mean
            parts.append(gap.square_().div_(pooled).sum(2) + 4 * _sum_of_logs(pooled))
        return torch.cat(parts) / 8

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, weights: Tensor) -> tuple[Tensor, ...]:
        mean, half, c_mean, c_half = ctx.saved_tensors
        gradients = d_mean, d_half, d_c_mean, d_c_half = [*map(torch.zeros_like, ctx.saved_tensors)]
        for rows in _blocks(mean, c_mean):
            used = weights[rows].any(0).nonzero().squeeze(1)
            weight, inverse = weights[rows, used, None], 1 / (half[rows, None] + c_half[used])
            slope = (mean[rows, None] - c_mean[used]) * inverse
            by_mean, by_half = weight / 4 * slope, weight / 2 * (inverse - slope.square() / 4)
            d_mean[rows], d_half[rows] = by_mean.sum(1), by_half.sum(1)
            d_c_mean[used] -= by_mean.sum(0)
            d_c_half[used] += by_half.sum(0)
        return tuple(gradients)


def _sum_of_logs(variances: Tensor) -> Tensor:
    """Over the last axis. A log is slow, and within the limit a product of four fits fp32."""
    for _ in range(2):
        variances = variances if variances.shape[-1] % 2 else torch.mul(*variances.chunk(2, -1))
    return variances.log().sum(-1)


def _blocks(images: Tensor, classes: Tensor) -> list[slice]:
    size = max(1, BROADCAST_ELEMENTS * (64 if images.is_cuda else 1) // classes.numel())
    return [slice(start, start + size) for start in range(0, len(images), size)]


def _distances(a: Tensor, b: Tensor) -> Tensor:
    squared = a.square().sum(1, keepdim=True) + b.square().sum(1) - 2 * (a @ b.T)
    return squared.clamp(min=1e-12).sqrt()  # the root has no gradient at 0


DIVERGENCES: dict[str, Callable[[Gaussian, Gaussian], Tensor]] = {
    "wasserstein": wasserstein,
    "kl": kl,
    "bhattacharyya": bhattacharyya,
    "euclidean": euclidean,
}
