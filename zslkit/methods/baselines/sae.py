"""SAE: a linear autoencoder whose code is the description.

Kodirov, Xiang and Gong, "Semantic Autoencoder for Zero-Shot Learning", CVPR 2017.

    W = argmin ‖X - S Wᵀ‖² + λ ‖X W - S‖²,    S holding each row's description

A row goes to the nearest class by cosine, in either space. The paper's supervised reduction of
the features beforehand is left out, as in the rerun of Xian et al. (2018).
"""

from functools import cache
from typing import Literal

from torch import Tensor
from torch.nn.functional import normalize

from zslkit.estimator.parameters import Positive
from zslkit.methods.baselines.shared.closed_form import DECADES, ClosedForm, Solve


class SAE(ClosedForm):
    """A linear autoencoder whose code is the description (Kodirov et al., 2017).

    A parameter left at None is chosen inside `fit`, on held-out seen classes.

    Parameters:
        code_weight: λ, on the error of the code.
        direction: "encoder" compares in the space of descriptions, and "decoder" in that of
            features.

    Attributes:
        weights_: The matrix W, [features, attributes].
        direction_: The direction that was used.
    """

    code_weight: Positive | None = None
    direction: Literal["encoder", "decoder"] | None = None

    _grid = {"code_weight": [*DECADES[2:], 1e4, 1e5], "direction": ["encoder", "decoder"]}

    def _solver(self, X: Tensor, y: Tensor, descriptions: Tensor) -> Solve:
        moments = self._moments(X, y, descriptions)
        weights = cache(lambda weight: moments.autoencoder(descriptions, weight))

        def solve(code_weight: float, direction: str) -> None:
            self.weights_, self.direction_ = weights(code_weight), direction

        return solve

    def _scores(self, X: Tensor, descriptions: Tensor) -> Tensor:
        if self.direction_ == "encoder":
            return normalize(X @ self.weights_) @ descriptions.T
        return normalize(X) @ normalize(descriptions @ self.weights_.T).T
