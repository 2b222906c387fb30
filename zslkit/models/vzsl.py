"""VZSL: a variational autoencoder whose prior is a Gaussian computed from the class description.

Wang, Pu, Verma, Fan, Zhang, Chen, Rai and Carin, "Zero-Shot Learning via Class-Conditioned Deep
Generative Models", AAAI 2018. Eq. 1-7 are the inductive model, and Eq. 8-11 add unlabelled rows.
The defaults are this kit's. The paper's values are in params/vzsl_paper.yaml.

Throughout, x is [batch, features], and descriptions is [classes, attributes]. y is [batch], and
holds row numbers of descriptions.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from zslkit.maths.dropout import Dropout
from zslkit.maths.gaussians import Gaussian, divergence_named

PRIOR_MEAN_LENGTH = 2.25  # before training, for a description of unit length


class VZSLModel(nn.Module):
    """The networks, losses and scores of VZSL. `help(zslkit.VZSL)` explains the arguments.

    The defaults suit centred features with a deviation near 1, and descriptions of unit length.
    """

    def __init__(
        self,
        features: int,
        attributes: int,
        hidden: int = 1000,
        latent: int = 256,
        dropout: float = 0.2,
        input_dropout: float = 0.4,
        margin_weight: float = 0.99,
        reconstruction: bool = True,
        reconstruction_weight: float = 1.0,
        divergence: str = "kl",
    ) -> None:
        super().__init__()
        self.margin_weight = margin_weight
        self.reconstruction_weight = reconstruction_weight
        self.divergence = divergence_named(divergence)

        prior = nn.Linear(attributes, 2 * latent, bias=False)  # W_μ above W_σ
        nn.init.normal_(prior.weight[:latent], std=PRIOR_MEAN_LENGTH / latent**0.5)
        nn.init.zeros_(prior.weight[latent:])
        encoder = _layers(features, hidden, 2 * latent, dropout)
        self.images = nn.Sequential(Dropout(input_dropout), *encoder)
        self.classes = prior
        self.decoder = None
        if reconstruction:
            self.decoder = nn.Sequential(*_layers(latent, hidden, features, dropout))

    def encode(self, x: Tensor) -> Gaussian:
        """q(z | x): a mean and a log-variance for each row, [batch, latent]."""
        return Gaussian.of(self.images(x))

    def encode_classes(self, descriptions: Tensor) -> Gaussian:
        """Eq. 1: p(z | a) = N(W_μ a, diag(exp(W_σ a))) for each class, [classes, latent]."""
        return Gaussian.of(self.classes(descriptions))

    def forward(self, x: Tensor, descriptions: Tensor) -> Tensor:
        """Eq. 7: the scores -KL(q(z | x) || p(z | a)), [batch, classes]. Higher is better."""
        return -self.divergence(self.encode(x), self.encode_classes(descriptions))

    def loss(self, x: Tensor, y: Tensor, descriptions: Tensor) -> dict[str, Tensor]:
        """Eq. 6, negated, as named terms. Minimise their sum."""
        images = self.encode(x)
        kl = self.divergence(images, self.encode_classes(descriptions))  # [batch, classes]
        own_kl = kl.gather(1, y[:, None]).mean()
        # Eq. 4 is the soft minimum R = -log Σ exp(-KL) over all classes, and own_kl - R is a
        # cross-entropy. So this is own_kl - λ R.
        weight = self.margin_weight
        terms = {"margin": (1 - weight) * own_kl + weight * cross_entropy(-kl, y)}
        if self.decoder is not None:
            terms["reconstruction"] = self.reconstruction_error(x, images)
        return terms

    def reconstruction_error(self, x: Tensor, images: Gaussian) -> Tensor:
        """-log p(x | z) of Eq. 2 and Eq. 8, up to a constant, with one sample of z.

        The paper gives no likelihood. A Gaussian one makes it a squared error. We average that
        over the features, and `reconstruction_weight` sets the variance. Features from a backbone
        get no gradient as the target, or the backbone could lower the error by shrinking them.
        """
        assert self.decoder is not None
        return self.reconstruction_weight * mse_loss(self.decoder(images.sample()), x.detach())

    def unlabeled_loss(
        self, x: Tensor, targets: Tensor | None, descriptions: Tensor, temperature: float = 1.0
    ) -> dict[str, Tensor]:
        """Eq. 11, negated, for unlabelled rows of the classes in `descriptions`.

        `targets` has these rows of `self.targets`. None leaves out Eq. 10, as the paper's VZSL*.
        """
        images = self.encode(x)
        terms = {}
        if targets is not None:
            kl = self.divergence(images, self.encode_classes(descriptions))
            log_q = (-kl / temperature).log_softmax(1)  # Eq. 9
            terms["sharpening"] = (targets.exp() * (targets - log_q)).sum(1).mean()  # Eq. 10
        if self.decoder is not None:
            terms["unlabelled reconstruction"] = self.reconstruction_error(x, images)  # Eq. 8
        return terms

    @staticmethod
    @torch.no_grad()
    def targets(scores: Tensor, temperature: float = 1.0) -> Tensor:
        """log P of Eq. 10: p ∝ q² / g, where g sums q over the rows. So pass all their scores."""
        log_q = (scores / temperature).log_softmax(1)
        return (2 * log_q - log_q.logsumexp(0)).log_softmax(1)


def _layers(inputs: int, hidden: int, outputs: int, dropout: float) -> list[nn.Module]:
    return [
        nn.Linear(inputs, hidden),
        nn.ReLU(inplace=True),
        Dropout(dropout),
        nn.Linear(hidden, hidden),
        nn.ReLU(inplace=True),
        Dropout(dropout),
        nn.Linear(hidden, outputs),
    ]
