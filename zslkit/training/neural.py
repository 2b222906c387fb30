"""What the methods that learn by gradient descent share: networks, precision and the fit."""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from zslkit.estimator.base import Method
from zslkit.estimator.parameters import BatchSize, Count, Positive, Seed
from zslkit.maths.gaussians import Gaussian
from zslkit.training.layers import Dropout
from zslkit.training.loop import shuffled, train

# A triplet loss hardly resists one huge variance, as it moves all distances alike. Past this
# limit fp32 loses their differences, the gradient is rounding error, and the variance overflows.
LOG_VAR_LIMIT = 20.0


@dataclass(kw_only=True, repr=False, eq=False)
class Neural(Method):
    """A subclass writes `_networks`, `_labelled_terms`, and `_scores` or `_scorer`."""

    epochs: Count
    batch_size: BatchSize
    lr: Positive
    schedule: Literal["cosine", "constant"] = "cosine"
    calibrate: bool = False
    seed: Seed = 0
    device: str = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    threads: Count = 1

    def _networks(self, features: int, attributes: int) -> dict[str, nn.Module]:
        raise NotImplementedError

    def _labelled_terms(
        self, X: Tensor, y: Tensor, descriptions: Tensor, progress: float
    ) -> dict[str, Tensor]:
        """The named parts of one batch's loss. `progress` runs from 0 to 1."""
        raise NotImplementedError

    def _groups(self, lr: float) -> list[dict[str, Any]]:
        """Adam's parameter groups, one for each network."""
        reduced = self.precision_ == "bf16"
        return [
            {"params": network.parameters(), "lr": lr * self._lr_factor(name), "reduced": reduced}
            for name, network in self.networks_.items()
        ]

    def _lr_factor(self, network: str) -> float:
        return 1.0

    def _build(self) -> None:
        self.networks_ = nn.ModuleDict(self._networks(self.n_features_in_, len(self.columns_)))

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        def loss_terms(rows: Tensor, progress: float) -> dict[str, Tensor]:
            return self._labelled_terms(X[rows], y[rows], descriptions, progress)

        self.history_ = train(
            self._groups(self.lr),
            loss_terms,
            lambda: shuffled(len(X), self.batch_size, X.device),
            epochs=self.epochs,
            schedule=self.schedule,
            name=f"{self._title()}, seed {self.seed}",
        )

    def _forward(self, network: str, *inputs: Tensor) -> Tensor:
        """A network's output for the inputs, side by side.

        Only the networks run in bfloat16, and only in training. What they return is fp32.
        """
        rows = inputs[0] if len(inputs) == 1 else torch.cat(inputs, dim=1)
        reduced = self.networks_.training and self.precision_ == "bf16"
        with torch.autocast(rows.device.type, torch.bfloat16, reduced, cache_enabled=False):
            return self.networks_[network](rows).float()

    def _embed(self, network: str, *inputs: Tensor) -> Gaussian:
        """For a network that ends in a mean and a log-variance."""
        mean, log_var = self._forward(network, *inputs).chunk(2, dim=1)
        return Gaussian(mean, log_var.clamp(-LOG_VAR_LIMIT, LOG_VAR_LIMIT))


def mlp(inputs: int, hidden: int, outputs: int, dropout: float) -> nn.Sequential:
    """One hidden layer."""
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(), Dropout(dropout), nn.Linear(hidden, outputs)
    )
