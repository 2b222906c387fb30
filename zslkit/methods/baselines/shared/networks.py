"""Comparison methods that are made of some named networks."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from zslkit.estimator import state
from zslkit.estimator.inputs import Novel
from zslkit.maths.dropout import Dropout
from zslkit.training.loop import Objective, Terms
from zslkit.training.neural import Neural


class Networks(nn.ModuleDict):
    """A method's networks. `networks("decoder", z, a)` runs one on its inputs, side by side.

    With `in_bfloat16` they compute in it, but only in training. What they return is always fp32.
    """

    in_bfloat16 = False

    def forward(self, name: str, *inputs: Tensor) -> Tensor:
        rows = inputs[0] if len(inputs) == 1 else torch.cat(inputs, dim=1)
        reduced = self.training and self.in_bfloat16
        with torch.autocast(rows.device.type, torch.bfloat16, reduced, cache_enabled=False):
            return self[name](rows).float()


class NeuralBaseline(Neural):
    """A subclass writes `_networks`, `_loss_terms`, and `_scores` or `_scorer`.

    Attributes:
        networks_: The trained networks, by name.
    """

    traits = replace(Neural.traits, uses_unlabeled=False)

    def _networks(self, features: int, attributes: int) -> dict[str, nn.Module]:
        """New networks for inputs of these widths, by name."""
        raise NotImplementedError

    def _loss_terms(self, X: Tensor, y: Tensor, descriptions: Tensor, progress: float) -> Terms:
        """The named parts of one batch's loss. `progress` runs from 0 to 1."""
        raise NotImplementedError

    def _build(self) -> None:
        self.networks_ = Networks(self._networks(self.n_features_in_, len(self.columns_)))
        self.networks_.in_bfloat16 = self.precision_ == "bf16"

    def _objectives(self, X: Tensor, y: Tensor, descriptions: Tensor) -> list[Objective]:
        def terms(rows: Tensor, progress: float) -> Terms:
            return self._loss_terms(X[rows], y[rows], descriptions, progress)

        return [Objective([self._group(self.lr, *self.networks_)], terms)]

    def _group(self, lr: float, *names: str, **options: Any) -> dict[str, Any]:
        """A parameter group for Adam, with the weights of those networks."""
        weights = [weight for name in names for weight in self.networks_[name].parameters()]
        return {"params": weights, "lr": lr, **options}

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> None:
        """Their papers have no few-shot learning. So we fit again, with the shots as seen rows."""
        first_history = self.history_
        state.build(self)
        self._fit(*novel.as_seen(X, y, descriptions))
        self.history_, self.adapt_history_ = first_history, self.history_


def mlp(inputs: int, hidden: int, outputs: int, dropout: float) -> nn.Sequential:
    """One hidden layer."""
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(), Dropout(dropout), nn.Linear(hidden, outputs)
    )
