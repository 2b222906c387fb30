"""ConSE: an image is the mean description of the seen classes that it resembles.

Norouzi, Mikolov, Bengio, Singer, Shlens, Frome, Corrado and Dean, "Zero-Shot Learning by Convex
Combination of Semantic Embeddings", ICLR 2014.

    f(x) = Σ p(c | x) a_c over the T likeliest seen classes,    score = cos(f(x), a)

The paper takes p from the network that made the features. Here it is a softmax, with a
temperature, over a least-squares classifier of the seen classes.
"""

from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslkit.estimator.parameters import Count, Positive
from zslkit.methods.baselines.shared.closed_form import DECADES, ClosedForm, Solve


class ConSE(ClosedForm):
    """A convex combination of the seen classes' descriptions (Norouzi et al., 2014).

    A parameter left at None is chosen inside `fit`, on held-out seen classes.

    Parameters:
        penalty: The ridge penalty of the classifier of the seen classes.
        temperature: Divides that classifier's scores before the softmax.
        top: T, the number of seen classes that are combined.

    Attributes:
        weights_: The classifier, already divided by the temperature.
        anchors_: The scaled descriptions of its classes.
    """

    penalty: Positive | None = None
    temperature: Positive | None = None
    top: Count = 10

    _grid = {"penalty": DECADES[2:], "temperature": [0.01, 0.03, 0.1, 0.3, 1.0]}

    def _solver(self, X: Tensor, y: Tensor, descriptions: Tensor) -> Solve:
        classifiers = cache(self._moments(X, y, descriptions).ridge)

        def solve(penalty: float, temperature: float) -> None:
            self.weights_, self.anchors_ = classifiers(penalty) / temperature, descriptions

        return solve

    def _scores(self, X: Tensor, descriptions: Tensor) -> Tensor:
        logits = self._unit(X) @ self.weights_
        best = logits.topk(min(self.top, len(self.anchors_)), dim=1)
        shares = torch.zeros_like(logits).scatter(1, best.indices, best.values.softmax(1))
        return normalize(shares @ self.anchors_) @ descriptions.T
