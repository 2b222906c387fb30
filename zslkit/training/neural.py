"""What the methods that learn by gradient descent share: their parameters, and the fit."""

from typing import Literal

from torch import Tensor

from zslkit.estimator.base import Method
from zslkit.estimator.parameters import BatchSize, Count, Positive, Seed
from zslkit.estimator.traits import Traits
from zslkit.training.loop import Objective, shuffled, train


class Neural(Method):
    """A subclass writes `_build`, `_objectives`, and `_scores` or `_scorer`.

    Parameters:
        epochs: Passes over the training rows. All are run: nothing stops early.
        batch_size: The most rows in one step.
        lr: Adam's learning rate.
        schedule: "cosine" lowers the rate to zero during training, and "constant" keeps it.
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

    traits = Traits(sorts_rows=True)

    def _objectives(self, X: Tensor, y: Tensor, descriptions: Tensor) -> list[Objective]:
        """What the loop minimises, given the row numbers of a batch."""
        raise NotImplementedError

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        self.history_ = train(
            self._objectives(X, y, descriptions),
            lambda: shuffled(len(X), self.batch_size, X.device),
            epochs=self.epochs,
            schedule=self.schedule,
            name=f"{self.display_name}, seed {self.seed}",
        )
