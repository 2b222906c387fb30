"""CVAE: a conditional variational autoencoder makes up features of the unseen classes.

Mishra, Reddy, Mittal and Murthy, "A Generative Model for Zero Shot Learning Using Conditional
Variational Autoencoders", CVPR Workshops 2018.

    loss = ‖x - decoder(z, a)‖² + KL(q(z | x, a) ‖ N(0, I))

The classifier is a softmax where the paper has an SVM, and its seen classes get real rows. The
encoder has one hidden layer, not two. `reconstruction_weight` sets the likelihood's variance.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from zslkit.estimator.parameters import BatchSize, Count, Positive, Rate
from zslkit.maths.gaussians import kl_to_standard
from zslkit.methods.baselines.shared.generator import Generator
from zslkit.training.neural import mlp


@dataclass(kw_only=True, repr=False, eq=False)
class CVAE(Generator):
    """Features made up by a conditional variational autoencoder (Mishra et al., 2018)."""

    hidden: Count = 512
    latent: Count = 64
    dropout: Rate = 0.1
    reconstruction_weight: Positive = 0.5
    epochs: Count = 15
    batch_size: BatchSize = 128
    lr: Positive = 1e-3
    softmax_lr: Positive = 1.5e-3

    search_space: ClassVar[dict[str, Any]] = {
        "lr": (1e-4, 3e-3),
        "epochs": (5, 40),
        "reconstruction_weight": (0.02, 2.0),
    }

    def _networks(self, features: int, attributes: int) -> dict[str, nn.Module]:
        return {
            "encoder": mlp(features + attributes, self.hidden, 2 * self.latent, self.dropout),
            "decoder": mlp(self.latent + attributes, self.hidden, features, 0.0),
        }

    def _labelled_terms(
        self, X: Tensor, y: Tensor, descriptions: Tensor, progress: float
    ) -> dict[str, Tensor]:
        condition = self._condition(descriptions[y])
        q = self._embed("encoder", X, condition)
        error = (self._forward("decoder", q.sample(), condition) - X).square().sum(1).mean()
        return {
            "reconstruction": self.reconstruction_weight * error,
            "prior": kl_to_standard(q).mean(),
        }

    def _generate(self, descriptions: Tensor) -> Tensor:
        noise = torch.randn(len(descriptions), self.latent, device=descriptions.device)
        return self._forward("decoder", noise, self._condition(descriptions))
