"""DETC: distribution embeddings learned from triplet constraints.

Chalumuri and Nguyen, "A Simple Approach for Zero-Shot Learning based on Triplet Distribution
Embeddings", 2021. This is Eq. 2-8 with the networks of Section 3.4.
The defaults are this kit's. The paper's values are in params/detc_paper.yaml.

Throughout, x is [batch, features], and descriptions is [classes, attributes]. y is [batch], and
holds row numbers of descriptions.
"""

import torch
from torch import Tensor, nn

from zslkit.maths.dropout import Dropout
from zslkit.maths.gaussians import Gaussian, divergence_named


class DETCModel(nn.Module):
    """The networks, loss and scores of DETC. `help(zslkit.DETC)` explains the arguments.

    The defaults suit centred features with a deviation near 1, and descriptions of unit length.

    At the start of training, the hardest negative is nearly always nearer than the true class.
    Eq. 8 then falls fastest by making all distances equal, and among many classes it may never
    recover. To avoid that, set `warming_up` to True for the first fifth of your steps.
    """

    def __init__(
        self,
        features: int,
        attributes: int,
        hidden: int = 1024,
        latent: int = 256,
        dropout: float = 0.6,
        input_dropout: float = 0.1,
        class_dropout: float = 0.1,
        margin: float = 1.0,
        negatives: str = "hardest",
        log_var_bound: float | None = 1.0,
        divergence: str = "wasserstein",
    ) -> None:
        super().__init__()
        if negatives not in ("hardest", "random", "all"):
            raise ValueError(f'negatives must be "hardest", "random" or "all", not {negatives!r}.')
        self.margin = margin
        self.negatives = negatives
        self.warming_up = False
        # Eq. 8 hardly resists a variance that moves all distances alike, so ours are bounded.
        self.log_var_bound = log_var_bound
        self.divergence = divergence_named(divergence)

        image_layers = _layers(features, hidden, 2 * latent, dropout)
        self.images = nn.Sequential(Dropout(input_dropout), *image_layers)
        self.classes = nn.Sequential(*_layers(attributes, hidden, 2 * latent, class_dropout))

    def encode(self, x: Tensor) -> Gaussian:
        """A mean and a log-variance for each row, [batch, latent]."""
        return Gaussian.of(self.images(x), self.log_var_bound)

    def encode_classes(self, descriptions: Tensor) -> Gaussian:
        """The same for each class, [classes, latent]. In training, pass all the seen classes."""
        return Gaussian.of(self.classes(descriptions), self.log_var_bound)

    def forward(self, x: Tensor, descriptions: Tensor) -> Tensor:
        """Eq. 6: the scores -d, [batch, classes]. Higher is better.

        By default d is the Wasserstein distance of Eq. 2: d² = |μ₁ - μ₂|² + |σ₁ - σ₂|².
        """
        return -self.divergence(self.encode(x), self.encode_classes(descriptions))

    def loss(self, x: Tensor, y: Tensor, descriptions: Tensor) -> dict[str, Tensor]:
        """Eq. 8, as one named term: a wrong class should be `margin` further than the true one."""
        distances = self.divergence(self.encode(x), self.encode_classes(descriptions))
        true, count = y[:, None], len(descriptions)
        own = distances.gather(1, true)  # [batch, 1]
        others = distances.scatter(1, true, torch.inf)  # the true class is no negative

        if self.warming_up or self.negatives == "all":  # Eq. 5, as a mean over the wrong classes
            return {"triplet": (own - others + self.margin).relu().sum(1).mean() / (count - 1)}
        if self.negatives == "hardest":  # Eq. 7
            negative = others.amin(1, keepdim=True)
        else:  # Section 3.2's alternative: one wrong class at random
            negative = distances.gather(1, (true + torch.randint_like(true, 1, count)) % count)
        return {"triplet": (own - negative + self.margin).relu().mean()}


def _layers(inputs: int, hidden: int, outputs: int, dropout: float) -> list[nn.Module]:
    return [
        nn.Linear(inputs, hidden),
        nn.BatchNorm1d(hidden),
        nn.ReLU(inplace=True),
        Dropout(dropout),
        nn.Linear(hidden, outputs),
    ]
