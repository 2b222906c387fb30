"""A bilinear score xᵀ W a, learned under a ranking loss. The loss is what sets methods apart."""

from collections.abc import Callable
from functools import reduce
from typing import ClassVar

import torch
from torch import Tensor, nn

from zslkit.estimator.parameters import BatchSize, Count, Positive, Rate
from zslkit.maths.dropout import dropout
from zslkit.methods.baselines.shared.networks import NeuralBaseline
from zslkit.training.loop import Terms


class Bilinear(NeuralBaseline):
    """A subclass names its `_ranking` loss.

    The papers use SGD, and stop early. Here it is Adam for a fixed number of epochs, with dropout.

    Parameters:
        margin: How far the score of the true class should be above that of a wrong one.
        dropout: The share of features that is dropped in training.
    """

    margin: Positive = 1.0
    dropout: Rate = 0.6
    epochs: Count = 45
    batch_size: BatchSize = 256
    lr: Positive = 0.01

    search_space = {"lr": (3e-4, 3e-2), "epochs": (10, 80), "dropout": (0.0, 0.8)}
    _ranking: ClassVar[Callable[[Tensor, Tensor, float], Tensor]]
    """One of `maths.losses`, which take the scores negated."""

    def _networks(self, features: int, attributes: int) -> dict[str, nn.Module]:
        layer = nn.Linear(attributes, features, bias=False)
        nn.init.normal_(layer.weight, std=1e-3)
        return {"classes": layer}

    def _loss_terms(self, X: Tensor, y: Tensor, descriptions: Tensor, progress: float) -> Terms:
        scores = self._scores(dropout(X, self.dropout), descriptions)
        return {"ranking": type(self)._ranking(-scores, y, self.margin)}

    def _scores(self, X: Tensor, descriptions: Tensor) -> Tensor:
        """For rows of about unit length. With several maps, the best one counts."""
        count, width = descriptions.shape
        by_attribute = width < count  # then xᵀW is the cheaper product to start with
        inputs = torch.eye(width, device=X.device) if by_attribute else descriptions
        maps = self.networks_("classes", inputs).split(self.n_features_in_, dim=1)
        scores = [X @ own.T @ descriptions.T if by_attribute else X @ own.T for own in maps]
        return reduce(torch.maximum, scores) / self.n_features_in_**0.5
