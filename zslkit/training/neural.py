"""What the methods that learn by gradient descent share: networks, precision and the fit."""

from typing import Any, Literal

import torch
from torch import Tensor, nn

from zslkit.estimator.base import Method
from zslkit.estimator.parameters import BatchSize, Count, Positive, Seed, estimator
from zslkit.training.layers import Dropout
from zslkit.training.loop import Objective, Terms, shuffled, train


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


@estimator
class Neural(Method):
    """A subclass writes `_networks`, `_loss_terms`, and `_scores` or `_scorer`.

    Parameters:
        epochs: Passes over the training rows. All are run: nothing stops early.
        batch_size: The most rows in one step.
        lr: Adam's learning rate.
        schedule: "cosine" lowers the rate to zero during training, and "constant" keeps it.

    Attributes:
        networks_: The trained networks, by name.
    """

    epochs: Count
    batch_size: BatchSize
    lr: Positive
    schedule: Literal["cosine", "constant"] = "cosine"
    calibrate: bool = False
    seed: Seed = 0
    device: str = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    threads: Count = 1

    _sorts_rows = True

    def _networks(self, features: int, attributes: int) -> dict[str, nn.Module]:
        """New networks for inputs of these widths, by name."""
        raise NotImplementedError

    def _loss_terms(self, X: Tensor, y: Tensor, descriptions: Tensor, progress: float) -> Terms:
        """The named parts of one batch's loss. `progress` runs from 0 to 1."""
        raise NotImplementedError

    def _adam_options(self, network: str, lr: float) -> dict[str, Any]:
        return {"lr": lr, "reduced": self.networks_.in_bfloat16}

    def _groups(self, lr: float, *names: str) -> list[dict[str, Any]]:
        """Adam's parameter groups, one for each of these networks, or else of all."""
        weights = {name: self.networks_[name].parameters() for name in names or self.networks_}
        return [{"params": own, **self._adam_options(name, lr)} for name, own in weights.items()]

    def _objectives(self, X: Tensor, y: Tensor, descriptions: Tensor) -> list[Objective]:
        """What the loop minimises, given the row numbers of a batch."""

        def terms(rows: Tensor, progress: float) -> Terms:
            return self._loss_terms(X[rows], y[rows], descriptions, progress)

        return [Objective(self._groups(self.lr), terms)]

    def _build(self) -> None:
        self.networks_ = Networks(self._networks(self.n_features_in_, len(self.columns_)))
        self.networks_.in_bfloat16 = self.precision_ == "bf16"

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        self.history_ = train(
            self._objectives(X, y, descriptions),
            lambda: shuffled(len(X), self.batch_size, X.device),
            epochs=self.epochs,
            schedule=self.schedule,
            name=f"{self.display_name}, seed {self.seed}",
        )


def mlp(inputs: int, hidden: int, outputs: int, dropout: float) -> nn.Sequential:
    """One hidden layer."""
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(), Dropout(dropout), nn.Linear(hidden, outputs)
    )
