"""CADA-VAE: one autoencoder for images and one for descriptions, aligned in one latent space.

Schönfeld, Ebrahimi, Sinha, Darrell and Akata, "Generalized Zero- and Few-Shot Learning via Aligned
Variational Autoencoders", CVPR 2019.

    loss = reconstruction + β KL + γ cross-reconstruction + δ Wasserstein(image, description)

Errors are L1. The weights rise over the same shares of training as in the paper, which has 100
epochs. All hidden layers here have one width, and the softmax reads a real row's latent mean.
"""

import torch
from torch import Tensor, nn

from zslkit.estimator.parameters import BatchSize, Count, Positive, Rate, Weight
from zslkit.maths.gaussians import Gaussian, kl_to_standard
from zslkit.methods.baselines.shared.generator import Generator
from zslkit.methods.baselines.shared.networks import mlp
from zslkit.training.loop import Terms


class CADAVAE(Generator):
    """Latent codes from two aligned variational autoencoders (Schönfeld et al., 2019).

    Parameters:
        hidden: The width of each hidden layer.
        latent: The number of dimensions of the shared latent space.
        dropout: The share of the image encoder's hidden units that is dropped in training.
        prior_weight: The final β, on the KL terms.
        cross_weight: The final γ, on the cross-reconstruction.
        alignment_weight: The final δ, on the distance between the two Gaussians.
        feature_weight: The factor on the mean error of a feature. The paper sums over its 2,048
            features, which vary far less than scaled ones.
    """

    hidden: Count = 1024
    latent: Count = 64
    dropout: Rate = 0.0
    prior_weight: Weight = 0.25
    cross_weight: Weight = 2.37
    alignment_weight: Weight = 8.13
    feature_weight: Positive = 200.0
    epochs: Count = 50
    batch_size: BatchSize = 128
    lr: Positive = 1e-3
    samples: Count = 400
    ratio: Positive = 3.0
    softmax_lr: Positive = 0.005

    search_space = {
        "lr": (2e-4, 3e-3),
        "epochs": (20, 100),
        "feature_weight": (50.0, 2000.0),
        "alignment_weight": (1.0, 20.0),
    }
    display_name = "CADA-VAE"

    def _networks(self, features: int, attributes: int) -> dict[str, nn.Module]:
        return {
            "images": mlp(features, self.hidden, 2 * self.latent, self.dropout),
            "classes": mlp(attributes, self.hidden, 2 * self.latent, 0.0),
            "to_features": mlp(self.latent, self.hidden, features, 0.0),
            "to_descriptions": mlp(self.latent, self.hidden, attributes, 0.0),
        }

    def _loss_terms(self, X: Tensor, y: Tensor, descriptions: Tensor, progress: float) -> Terms:
        def ramp(start: float, end: float) -> float:
            return min(1.0, max(0.0, (progress - start) / (end - start)))

        own = descriptions[y]
        images, classes = (
            Gaussian.of(self.networks_("images", X)),
            Gaussian.of(self.networks_("classes", self._condition(own))),
        )
        codes = torch.cat([images.sample(), classes.sample()])
        # Each is a pair: the error when decoded from the image's code, and from the description's.
        x_errors = self.feature_weight * self._errors("to_features", codes, X) / X.shape[1]
        a_errors = self._errors("to_descriptions", codes, own)
        gaps = torch.cat([images.mean - classes.mean, images.std - classes.std], dim=1)
        prior = (kl_to_standard(images) + kl_to_standard(classes)).mean()
        return {
            "reconstruction": x_errors[0] + a_errors[1],
            "prior": self.prior_weight * ramp(0, 0.9) * prior,
            "cross": self.cross_weight * ramp(0.21, 0.75) * (x_errors[1] + a_errors[0]),
            "alignment": self.alignment_weight * ramp(0.06, 0.22) * gaps.norm(dim=1).mean(),
        }

    def _errors(self, decoder: str, codes: Tensor, target: Tensor) -> Tensor:
        decoded = self.networks_(decoder, codes).view(2, *target.shape)
        return (decoded - target).abs().sum(2).mean(1)

    def _represent(self, X: Tensor) -> Tensor:
        return Gaussian.of(self.networks_("images", X)).mean

    def _generate(self, descriptions: Tensor, noise: Tensor) -> Tensor:
        return Gaussian.of(self.networks_("classes", self._condition(descriptions))).sample(noise)
