"""DETC as an estimator, with DETC*'s softmax (Section 3.3). The rest is in `zslkit.models.detc`."""

import math
from dataclasses import replace
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn.functional import linear

from zslkit.estimator.inputs import Candidates, Scorer
from zslkit.estimator.parameters import BatchSize, Count, Positive, Rate
from zslkit.maths.gaussians import Gaussian
from zslkit.methods.embedding import Divergence, GaussianEmbedding
from zslkit.models.detc import DETCModel
from zslkit.training import softmax
from zslkit.training.loop import Terms

SOFTMAX_LR = 1e-3
ROWS_FOR_TRAINING_ACCURACY = 512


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

    model_class = DETCModel
    search_space = {
        "lr": (1e-4, 3e-3),
        "epochs": (5, 30),
        "dropout": (0.0, 0.7),
        "input_dropout": (0.0, 0.4),
        "margin": (0.25, 4.0),
    }
    traits = replace(
        GaussianEmbedding.traits,
        uses_unlabeled=False,
        later_parameters=(
            *GaussianEmbedding.traits.later_parameters,
            "classifier",
            "samples",
            "ratio",
        ),
    )

    def search_space_for(self, setting: str, shots: int) -> dict[str, Any]:
        space = super().search_space_for(setting, shots)
        if "gzsl" in setting and self.classifier == "softmax":
            return space | {"ratio": (1.0, 8.0)}
        return space

    def _loss_terms(self, X: Tensor, y: Tensor, descriptions: Tensor, progress: float) -> Terms:
        self.networks_.warming_up = progress < self.warmup
        return super()._loss_terms(X, y, descriptions, progress)

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        super()._fit(X, y, descriptions)
        self.networks_.warming_up = False
        step = max(1, len(X) // ROWS_FOR_TRAINING_ACCURACY)
        rows = torch.arange(0, len(X), step, device=y.device)
        with torch.no_grad():
            right = self.networks_.eval()(X[rows], descriptions).argmax(1) == y[rows]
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
        centre = self.networks_.encode_classes(candidates.descriptions).mean.mean(0)

        def sampler(table: Candidates) -> softmax.Draw:
            mean, log_var = self.networks_.encode_classes(table.descriptions)

            def draw(y: Tensor) -> Tensor:
                noise = softmax.send(torch.randn(len(y), mean.shape[1]), mean)
                y = softmax.send(y, mean)
                return Gaussian(mean[y] - centre, log_var[y]).sample(noise)

            return draw

        weight, bias = softmax.from_samples(self, candidates, sampler, SOFTMAX_LR)
        return lambda X: linear(self.networks_.encode(X).mean - centre, weight, bias)
