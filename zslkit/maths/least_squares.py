"""Least squares from rows to their classes, for many penalties at the price of one.

Shapes: n rows, d features, s classes, m attributes. Y [n, s] is one-hot.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from zslkit.maths.class_means import class_sums


class Moments(NamedTuple):
    """XᵀX = vectors diag(values) vectorsᵀ, and XᵀY in the same basis."""

    values: Tensor
    vectors: Tensor
    sums: Tensor
    """[d, s]"""
    counts: Tensor

    @classmethod
    def of(cls, X: Tensor, y: Tensor, classes: int) -> "Moments":
        values, vectors = torch.linalg.eigh(X.T @ X)
        sums = vectors.T @ class_sums(X, y, classes).T
        return cls(values.clamp(min=0), vectors, sums, y.bincount(minlength=classes).to(X))

    def ridge(self, penalty: float) -> Tensor:
        """(XᵀX + penalty I)⁻¹ XᵀY, [d, s]: a linear classifier of each class against the rest."""
        return self.vectors @ (self.sums / (self.values + penalty)[:, None])

    def autoencoder(self, descriptions: Tensor, weight: float) -> Tensor:
        """The W [d, m] that minimises ‖X - S Wᵀ‖² + weight ‖X W - S‖², where S = Y descriptions.

        That is the Sylvester equation weight XᵀX W + W SᵀS = (1 + weight) XᵀS, which is diagonal
        in the two eigenbases. Directions that no description has are left at zero.
        """
        _, spread, basis = torch.linalg.svd(
            descriptions * self.counts.sqrt()[:, None], full_matrices=False
        )
        kept = spread > 1e-4 * spread[0]
        spread, basis = spread[kept], basis[kept]
        right = (1 + weight) * self.sums @ (descriptions @ basis.T)
        return self.vectors @ (right / (weight * self.values[:, None] + spread.square())) @ basis


def solve_ridge(gram: Tensor, penalty: float, right: Tensor) -> Tensor:
    """(gram + penalty I)⁻¹ right, worked in float64."""
    shifted = gram.to(torch.float64, copy=True)
    shifted.diagonal().add_(penalty)
    return torch.linalg.solve(shifted, right.double()).to(right)
