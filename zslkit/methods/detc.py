"""DETC: distribution embeddings learned from triplet constraints.

Chalumuri and Nguyen, "A Simple Approach for Zero-Shot Learning based on Triplet Distribution
Embeddings", 2021. This is Eq. 2-8 with the networks of Section 3.4, and the softmax of Section 3.3.
The defaults are this kit's; the paper's values are in params/detc_paper.yaml.
"""

import math
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from zslkit.estimator.inputs import Candidates, Scorer
from zslkit.estimator.parameters import BatchSize, Count, Positive, Rate, estimator
from zslkit.maths.gaussians import DIVERGENCES, Gaussian
from zslkit.maths.losses import all_triplets, hardest_triplet, random_triplet
from zslkit.methods.embedding import Divergence, GaussianEmbedding
from zslkit.training import softmax
from zslkit.training.layers import Dropout, SparseLinear
from zslkit.training.loop import Terms

LOSSES = {"hardest": hardest_triplet, "random": random_triplet, "all": all_triplets}
SOFTMAX_LR = 1e-3
SAMPLE = 512  # rows


@estimator
class DETC(GaussianEmbedding):
    """Gaussian embeddings under a hardest-negative triplet loss (Chalumuri and Nguyen, 2021).

    Parameters:
        hidden: The width of each network's hidden layer.
        latent: The number of dimensions of the Gaussians.
        dropout: The share of the image network's hidden units that is dropped in training.
        input_dropout: The share of features that is dropped in training.
        class_dropout: `dropout` for the class network.
        margin: ε in Eq. 8.
        negatives: The wrong classes in the loss: "hardest" (Eq. 7), "random" or "all" (Eq. 5).
        warmup: The share of training, at its start, that uses all negatives. The paper has 0.
        log_var_bound: Keeps the log-variances smoothly within ± this. The paper has None.
        classifier: "nearest" class, or "softmax" for the paper's DETC*.
        samples: How many samples DETC* draws from each seen class.
        ratio: How many it draws from an unseen class, as a multiple of `samples`.

    Attributes:
        training_accuracy_: The share of a sample of the training rows that it classifies correctly.
    """

    hidden: Count = 1024
    latent: Count = 256
    dropout: Rate = 0.6
    input_dropout: Rate = 0.1
    class_dropout: Rate = 0.1
    margin: Positive = 1.0
    negatives: Literal["hardest", "random", "all"] = "hardest"
    warmup: Rate = 0.2
    log_var_bound: Positive | None = 1.0
    divergence: Divergence = "wasserstein"
    epochs: Count = 15
    batch_size: BatchSize = 64
    lr: Positive = 4e-4
    class_lr_factor: Positive = 1.0
    classifier: Literal["nearest", "softmax"] = "nearest"
    samples: Count = 400
    ratio: Positive = 3.0

    search_space = {
        "lr": (1e-4, 3e-3),
        "epochs": (5, 30),
        "dropout": (0.0, 0.7),
        "input_dropout": (0.0, 0.4),
        "margin": (0.25, 4.0),
    }
    uses_unlabeled = False
    later_parameters = (*GaussianEmbedding.later_parameters, "classifier", "samples", "ratio")

    def search_space_for(self, setting: str, shots: int) -> dict[str, Any]:
        samples = "gzsl" in setting and self.classifier == "softmax"
        return super().search_space_for(setting, shots) | ({"ratio": (1.0, 8.0)} if samples else {})

    def _networks(self, features: int, attributes: int) -> dict[str, nn.Module]:
        """Every step embeds all seen classes, as Eq. 7 needs, so their batch norm sees them all."""
        return {
            "images": self._mlp(features, self.dropout).insert(0, Dropout(self.input_dropout)),
            "classes": self._mlp(attributes, self.class_dropout),
        }

    def _mlp(self, inputs: int, dropout: float) -> nn.Sequential:
        return nn.Sequential(
            nn.Linear(inputs, self.hidden),
            nn.BatchNorm1d(self.hidden),
            nn.ReLU(inplace=True),
            Dropout(dropout),
            SparseLinear(self.hidden, 2 * self.latent),
        )

    def _gaussian(self, network: str, inputs: Tensor) -> Gaussian:
        """Eq. 8 hardly resists a variance that moves all distances alike, so ours are bounded."""
        return Gaussian.of(self.networks_(network, inputs), self.log_var_bound)

    def _loss_terms(self, X: Tensor, y: Tensor, descriptions: Tensor, progress: float) -> Terms:
        """Eq. 8. X: [batch, features]; y: [batch]; descriptions: [classes, attributes]."""
        images = self._gaussian("images", X)
        classes = self._gaussian("classes", descriptions)
        divergences = DIVERGENCES[self.divergence](images, classes)  # Eq. 2, [batch, classes]
        # At first the hardest negative is nearly always nearer than the true class, and Eq. 8
        # falls fastest by making all distances equal. Among many classes it may never recover.
        loss = LOSSES["all" if progress < self.warmup else self.negatives]
        return {"triplet": loss(divergences, y, self.margin)}

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        super()._fit(X, y, descriptions)
        rows = torch.arange(0, len(X), max(1, len(X) // SAMPLE), device=y.device)
        self.networks_.eval()
        with torch.no_grad():
            pair = self._gaussian("images", X[rows]), self._gaussian("classes", descriptions)
            right = DIVERGENCES[self.divergence](*pair).argmin(1) == y[rows]
        self.training_accuracy_ = float(right.float().mean())

    def training_failure(self) -> tuple[str, str] | None:
        """At equal distances the loss equals the margin. A short fit may pass that value too."""
        losses = self.history_.get("triplet")
        at_margin = losses and math.isclose(losses[-1], self.margin, rel_tol=0.02)
        if not at_margin or getattr(self, "training_accuracy_", 0) > 0.5:
            return None
        advice = "Try a lower lr, less dropout or a wider network."
        return "seems to have collapsed", f"its loss ends at the margin. {advice}"

    def _scorer(self, candidates: Candidates) -> Scorer:
        if self.classifier == "nearest":
            return super()._scorer(candidates)
        # Samples are centred for the softmax, which has too few steps to learn a large bias.
        centre = self._gaussian("classes", candidates.descriptions).mean.mean(0)

        def sampler(table: Candidates) -> softmax.Draw:
            mean, log_var = self._gaussian("classes", table.descriptions)

            def draw(y: Tensor) -> Tensor:
                y, noise = (
                    softmax.send(y, mean),
                    softmax.send(torch.randn(len(y), self.latent), mean),
                )
                return Gaussian(mean[y] - centre, log_var[y]).sample(noise)

            return draw

        weight, bias = softmax.from_samples(self, candidates, sampler, SOFTMAX_LR)
        return lambda X: linear(self._gaussian("images", X).mean - centre, weight, bias)
