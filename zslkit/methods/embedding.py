"""The idea that both papers share: images and classes as Gaussians in one latent space."""

from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from zslkit.maths.gaussians import DIVERGENCES, Gaussian
from zslkit.methods.base import Method
from zslkit.methods.settings import BatchSize, Count, Positive, Seed
from zslkit.methods.training import train

Divergence = Literal["wasserstein", "kl", "bhattacharyya", "euclidean"]


@dataclass(kw_only=True, repr=False, eq=False)
class GaussianEmbedding(Method):
    """Two encoders and the nearest class. A subclass writes `_networks` and `_loss_terms`."""

    divergence: Divergence
    epochs: Count
    batch_size: BatchSize
    lr: Positive
    class_lr_factor: Positive
    schedule: Literal["cosine", "constant"] = "cosine"
    seed: Seed = 0
    device: str = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    threads: Count = 1

    def _networks(self, features: int, attributes: int) -> dict[str, nn.Module]:
        """At least "images" and "classes", each ending in a mean and a log-variance."""
        raise NotImplementedError

    def _loss_terms(
        self, X: Tensor, y: Tensor, images: Gaussian, divergences: Tensor, progress: float
    ) -> dict[str, Tensor]:
        """The named parts of one batch's loss. divergences: [batch, seen classes]."""
        raise NotImplementedError

    def encode(self, X: ArrayLike | Tensor) -> Gaussian:
        """Each row's Gaussian: `mean` and `log_var`, both [len(X), latent], on the CPU."""
        with self._inference():
            parts = [self._forward("images", rows).cpu() for rows in self._scaled_chunks(X)]
            return Gaussian(*torch.cat(parts).chunk(2, dim=1))

    def encode_classes(self, classes: pd.DataFrame) -> Gaussian:
        """Each class's Gaussian, from its description alone, on the CPU."""
        with self._inference():
            gaussians = self._embed("classes", self._scaled_descriptions(classes))
            return Gaussian(gaussians.mean.cpu(), gaussians.log_var.cpu())

    def _build(self) -> None:
        self.networks_ = nn.ModuleDict(self._networks(self.n_features_in_, len(self.columns_)))

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        def loss_terms(rows: Tensor, labels: Tensor, progress: float) -> dict[str, Tensor]:
            images, classes = self._embed("images", rows), self._embed("classes", descriptions)
            divergences = DIVERGENCES[self.divergence](images, classes)
            return self._loss_terms(rows, labels, images, divergences, progress)

        factors = {"classes": self.class_lr_factor}
        groups: list[dict[str, Any]] = [
            {"params": network.parameters(), "lr": self.lr * factors.get(name, 1)}
            for name, network in self.networks_.items()
        ]
        self.history_ = train(
            groups,
            loss_terms,
            X,
            y,
            epochs=self.epochs,
            batch_size=self.batch_size,
            schedule=self.schedule,
            name=f"{type(self).__name__}, seed {self.seed}",
        )

    def _scores(self, X: Tensor, descriptions: Tensor) -> Tensor:
        """VZSL Eq. 7 and DETC Eq. 6: the nearest class wins."""
        images, classes = self._embed("images", X), self._embed("classes", descriptions)
        return -DIVERGENCES[self.divergence](images, classes)

    def _embed(self, network: str, inputs: Tensor) -> Gaussian:
        return Gaussian(*self._forward(network, inputs).chunk(2, dim=1))

    def _forward(self, network: str, inputs: Tensor) -> Tensor:
        """Only the networks run in bfloat16, and only in training. What they return is fp32."""
        reduced = self.networks_.training and self.precision_ == "bf16"
        with torch.autocast(inputs.device.type, torch.bfloat16, reduced, cache_enabled=False):
            return self.networks_[network](inputs).float()
