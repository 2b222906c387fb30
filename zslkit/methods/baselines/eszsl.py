"""ESZSL: a bilinear score from one regularised least-squares problem.

Romera-Paredes and Torr, "An Embarrassingly Simple Approach to Zero-Shot Learning", ICML 2015.

    V = (XᵀX + γ I)⁻¹ Xᵀ Y A (AᵀA + λ I)⁻¹,    score = xᵀ V a

This is the paper's linear version. Y holds 0 and 1 in place of -1 and 1, which for centred
features only halves V.
"""

from functools import cache

from torch import Tensor

from zslkit.estimator.parameters import Positive
from zslkit.maths.least_squares import solve_ridge
from zslkit.methods.baselines.shared.closed_form import DECADES, ClosedForm, Solve


class ESZSL(ClosedForm):
    """A bilinear score by least squares (Romera-Paredes and Torr, 2015).

    A parameter left at None is chosen inside `fit`, on held-out seen classes.

    Parameters:
        feature_penalty: γ, the ridge penalty on the side of the features.
        description_penalty: λ, the one on the side of the descriptions.

    Attributes:
        weights_: The matrix V, [features, attributes].
    """

    feature_penalty: Positive | None = None
    description_penalty: Positive | None = None

    _grid = {"feature_penalty": DECADES, "description_penalty": DECADES}

    def _solver(self, X: Tensor, y: Tensor, descriptions: Tensor) -> Solve:
        classifiers = cache(self._moments(X, y, descriptions).ridge)

        def solve(feature_penalty: float, description_penalty: float) -> None:
            # A (AᵀA + λ I)⁻¹ = (A Aᵀ + λ I)⁻¹ A, whose size is the number of classes.
            right = solve_ridge(descriptions @ descriptions.T, description_penalty, descriptions)
            self.weights_ = classifiers(feature_penalty) @ right

        return solve

    def _scores(self, X: Tensor, descriptions: Tensor) -> Tensor:
        return self._unit(X) @ (self.weights_ @ descriptions.T)
