"""SYNC: a class's classifier is a blend of those of phantom classes.

Changpinyo, Chao, Gong and Sha, "Synthesized Classifiers for Zero-Shot Learning", CVPR 2016.

    w(a) = Σ_r s_r(a) v_r,    s(a) = softmax over r of -‖a - b_r‖² / σ²

As in the paper's main results, the phantoms b are the seen descriptions. The loss here is the
squared error, one class against the rest, in place of the squared hinge or the structured loss.
That gives the closed form. We also penalise the bases v: without that, a seen class's classifier
is far stronger than any blend, and in the generalized setting it takes nearly every row.
"""

from functools import cache

import torch
from torch import Tensor

from zslkit.estimator.parameters import Positive
from zslkit.methods.baselines.shared.closed_form import DECADES, ClosedForm, Solve


class SYNC(ClosedForm):
    """Classifiers blended from those of phantom classes (Changpinyo et al., 2016).

    A parameter left at None is chosen inside `fit`, on held-out seen classes.

    Parameters:
        penalty: The ridge penalty on the classifiers w.
        base_penalty: The one on the bases v, in units of the blends' median squared singular value.
        width: σ², for descriptions of unit length.

    Attributes:
        phantoms_: The descriptions b of the phantom classes.
        bases_: Their classifiers v.
        width_: The width that was used.
    """

    penalty: Positive | None = None
    base_penalty: Positive | None = None
    width: Positive | None = None

    _grid = {"penalty": DECADES[2:6], "base_penalty": DECADES[2:], "width": [0.25, 1.0, 4.0, 16.0]}

    def _solver(self, X: Tensor, y: Tensor, descriptions: Tensor) -> Solve:
        classifiers = cache(self._moments(X, y, descriptions).ridge)

        @cache
        def blended(width: float) -> tuple[Tensor, Tensor, Tensor]:
            self.phantoms_, self.width_ = descriptions, width
            return torch.linalg.svd(self._blend(descriptions))

        def solve(penalty: float, base_penalty: float, width: float) -> None:
            left, values, right = blended(width)
            self.phantoms_, self.width_ = descriptions, width
            gains = values / (values.square() + base_penalty * values.median().clamp(min=1e-6) ** 2)
            self.bases_ = (right.T * gains) @ (left.T @ classifiers(penalty).T.double())

        return solve

    def _blend(self, descriptions: Tensor) -> Tensor:
        """In float64, since under a wide kernel the blends of all classes are nearly the same."""
        squares = torch.cdist(descriptions.double(), self.phantoms_.double()).square()
        return (-squares / self.width_).softmax(1)

    def _scores(self, X: Tensor, descriptions: Tensor) -> Tensor:
        return self._unit(X) @ (self._blend(descriptions) @ self.bases_).float().T
