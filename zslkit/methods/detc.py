"""DETC: distribution embeddings learned from triplet constraints.

Chalumuri and Nguyen, "A Simple Approach for Zero-Shot Learning based on Triplet Distribution
Embeddings", 2021. This is Eq. 2-8 with the networks of Section 3.4. The defaults are this kit's;
the paper's settings are in params/detc_paper.yaml.
"""

from dataclasses import dataclass

from torch import Tensor, nn

from zslkit.maths.gaussians import Gaussian
from zslkit.maths.losses import all_triplets, hardest_triplet
from zslkit.methods.embedding import Divergence, GaussianEmbedding
from zslkit.methods.settings import BatchSize, Count, Positive, Rate


@dataclass(kw_only=True, repr=False, eq=False)
class DETC(GaussianEmbedding):
    """Gaussian embeddings under a hardest-negative triplet loss (Chalumuri and Nguyen, 2021).

    `dropout` and `class_dropout` are the shares of hidden units dropped in the image and the
    class network, and `input_dropout` the share of features. `margin` is ε in Eq. 8.
    `warmup` is the share of training that uses all negatives (Eq. 5); the paper's is 0.
    """

    hidden: Count = 1024
    latent: Count = 256
    dropout: Rate = 0.6
    input_dropout: Rate = 0.1
    class_dropout: Rate = 0.1
    margin: Positive = 1.0
    warmup: Rate = 0.2
    divergence: Divergence = "wasserstein"
    epochs: Count = 15
    batch_size: BatchSize = 64
    lr: Positive = 4e-4
    class_lr_factor: Positive = 1.0

    def _networks(self, features: int, attributes: int) -> dict[str, nn.Module]:
        """Every step embeds all seen classes, as Eq. 7 needs, so their batch norm sees them all."""
        return {
            "images": self._mlp(features, self.dropout).insert(0, nn.Dropout(self.input_dropout)),
            "classes": self._mlp(attributes, self.class_dropout),
        }

    def _mlp(self, inputs: int, dropout: float) -> nn.Sequential:
        return nn.Sequential(
            nn.Linear(inputs, self.hidden),
            nn.BatchNorm1d(self.hidden),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(self.hidden, 2 * self.latent),
        )

    def _loss_terms(
        self, X: Tensor, y: Tensor, images: Gaussian, divergences: Tensor, progress: float
    ) -> dict[str, Tensor]:
        # At first the hardest negative is nearly always nearer than the true class, and Eq. 8
        # falls fastest by making all distances equal. Among many classes it may never recover.
        loss = all_triplets if progress < self.warmup else hardest_triplet
        return {"triplet": loss(divergences, y, self.margin)}
