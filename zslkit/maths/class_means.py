"""Class means predicted from descriptions, and the linear classifier that they give.

Shapes: s seen classes, c candidates, m attributes, d features.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.linalg import cholesky, solve_triangular
from torch.nn.functional import normalize, one_hot

CHUNK = 1024  # rows
BAND = 512  # features


def class_sums(X: Tensor, y: Tensor, classes: int) -> Tensor:
    """[classes, d]."""
    sums = torch.zeros(classes, X.shape[1], dtype=X.dtype, device=X.device)
    for rows, own in zip(X.split(CHUNK), y.split(CHUNK), strict=True):
        if sums.is_cpu or not classes:  # `one_hot` needs a class
            sums.index_add_(0, own, rows)
        else:  # where `index_add` sums in no fixed order
            sums.addmm_(one_hot(own, classes).T.to(rows), rows)
    return sums


def scatter(X: Tensor, y: Tensor, means: Tensor, rows: Tensor) -> Tensor:
    """The sum over `rows` of each one's outer product about its class mean, [d, d].

    It is symmetric, so only its upper triangle is sure to be filled. `Whitening` reads no more.
    """
    width = X.shape[1]
    total = means.new_zeros(width, width)
    for chunk in rows.split(CHUNK):
        deviations = X[chunk] - means[y[chunk]]
        for start in range(0, width, BAND):
            band = slice(start, start + BAND)
            total[band, start:].addmm_(deviations[:, band].T, deviations[:, start:])
    return total


class Whitening(NamedTuple):
    """Coordinates in which the shrunk within-class covariance is the identity."""

    centre: Tensor
    factor: Tensor
    radius: Tensor

    @classmethod
    def fit(
        cls,
        within: Tensor,
        shrinkage: float,
        centre: Tensor,
        sample: Tensor,
        variance: Tensor | None = None,
    ) -> "Whitening":
        """`sample` holds a few hundred rows, to measure their usual length by.

        It shrinks toward that `variance`, or else toward the mean one.
        """
        shrunk, variance = (
            (1 - shrinkage) * within,
            within.diagonal().mean() if variance is None else variance,
        )
        # The floor serves classes of one row each. Scaled features have a variance of 1.
        shrunk.diagonal().add_(shrinkage * variance.clamp(min=0.01))
        plain = cls(centre, cholesky(shrunk.T).T, centre.new_ones(()))  # LAPACK's own layout
        return plain._replace(radius=plain.means(sample).norm(dim=1).mean())

    def means(self, points: Tensor) -> Tensor:
        return solve_triangular(self.factor, points - self.centre, upper=True, left=False)

    def rows(self, X: Tensor) -> Tensor:
        """At one length, or an unusual image would look unlike every seen class."""
        return normalize(self.means(X)) * self.radius


class Regression(NamedTuple):
    """Kernel ridge regression from descriptions to class means, in float64."""

    anchors: Tensor
    bandwidth: Tensor
    dual: Tensor
    left_out: Tensor
    """[s, d]: each seen class's mean as predicted from all the others."""

    @classmethod
    def fit(
        cls, descriptions: Tensor, means: Tensor, width: float, ridge: float | Tensor
    ) -> "Regression":
        """The kernel is exp(-d² / (width × the mean d²)).

        A wider kernel varies less, so the penalty is ridge / width: then the two can be chosen
        one at a time. A ridge for each class lets the less certain means count for less.
        """
        anchors = descriptions.double()
        squares = torch.cdist(anchors, anchors).square()
        bandwidth = width * squares.mean().clamp(min=1e-12)
        gram = (-squares / bandwidth).exp()
        gram.diagonal().add_(ridge / width)
        inverse = torch.cholesky_inverse(cholesky(gram))
        dual = inverse @ means.double()
        return cls(anchors, bandwidth, dual, means - (dual / inverse.diagonal()[:, None]).to(means))

    def predict(self, descriptions: Tensor) -> Tensor:
        squares = torch.cdist(descriptions.double(), self.anchors).square()
        return ((-squares / self.bandwidth).exp() @ self.dual).to(descriptions)


def compress(descriptions: Tensor, power: float) -> Tensor:
    """A signed power, then unit length. Below 1, rare attributes count for more."""
    return normalize(descriptions.abs().pow(power).copysign(descriptions))


class Metric(NamedTuple):
    """The Mahalanobis distance of Σ = I + EᵀE, held as D with Σ⁻¹ = I - DᵀD (Woodbury)."""

    damping: Tensor

    @classmethod
    def of(cls, errors: Tensor) -> "Metric":
        if len(errors) > errors.shape[1]:  # the same EᵀE from fewer rows
            errors = torch.linalg.qr(errors, mode="r").R
        gram = (errors @ errors.T).double()
        gram.diagonal().add_(1)
        return cls(solve_triangular(cholesky(gram).to(errors), errors, upper=False))

    def solve(self, means: Tensor) -> Tensor:
        return means - (means @ self.damping.T) @ self.damping

    def lengths(self, means: Tensor) -> Tensor:
        return (self.solve(means) * means).sum(1).clamp(min=1e-12).sqrt()

    def even(self, means: Tensor, evenness: float, length: Tensor) -> Tensor:
        """Each mean moved that share of the way to `length`, on a log scale.

        Regression pulls a mean that it is unsure of toward the centre, where it would be near
        to every row.
        """
        return means * (length / self.lengths(means))[:, None] ** evenness

    def classifier(self, means: Tensor) -> tuple[Tensor, Tensor]:
        """Weights and biases of -½ (x - μ)ᵀ Σ⁻¹ (x - μ), less the part that all classes share."""
        weights = self.solve(means)
        return weights, -(weights * means).sum(1) / 2


def updated(prior: Tensor, prior_rows: float, sums: Tensor, counts: Tensor) -> Tensor:
    """The posterior means, where the `prior` ones count as `prior_rows` rows."""
    return (prior_rows * prior + sums) / (prior_rows + counts[:, None])
