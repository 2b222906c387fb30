"""VZSL: a variational autoencoder whose prior is a Gaussian computed from the class description.

Wang, Pu, Verma, Fan, Zhang, Chen, Rai and Carin, "Zero-Shot Learning via Class-Conditioned Deep
Generative Models", AAAI 2018. Eq. 1-7 are the inductive model, and Eq. 8-11 add unlabelled rows.
The defaults are this kit's; the paper's settings are in params/vzsl_paper.yaml.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from zslkit.errors import Unsuited, ZslkitError
from zslkit.estimator import scaling
from zslkit.estimator.inputs import Novel
from zslkit.estimator.parameters import BatchSize, Count, Positive, Rate, Weight
from zslkit.maths import self_training
from zslkit.maths.gaussians import DIVERGENCES, Gaussian
from zslkit.maths.losses import soft_margin
from zslkit.methods.embedding import Divergence, GaussianEmbedding
from zslkit.training.layers import Dropout

PRIOR_SPREAD = 2.25  # the length of a class mean before training


@dataclass(kw_only=True, repr=False, eq=False)
class VZSL(GaussianEmbedding):
    """A class-conditioned variational autoencoder (Wang et al., 2018).

    `dropout` and `input_dropout` are the shares of hidden units and of features dropped.
    `margin_weight` is λ in Eq. 6, and `reconstruction=False` gives the paper's VZSL#.
    With unlabelled rows, `sharpen=False` gives its VZSL*. Two settings there are ours:
    `temperature` divides the KL in Eq. 9, and `balanced` gives each class an equal share of rows.
    """

    hidden: Count = 1000
    latent: Count = 256
    dropout: Rate = 0.2
    input_dropout: Rate = 0.4
    margin_weight: Weight = 0.99
    reconstruction: bool = True
    reconstruction_weight: Weight = 1.0
    divergence: Divergence = "kl"
    epochs: Count = 15
    batch_size: BatchSize = 256
    lr: Positive = 3e-4
    class_lr_factor: Positive = 15.0
    sharpen: bool = True
    temperature: Positive = 3.5
    balanced: bool = False

    search_space: ClassVar[dict[str, Any]] = {
        "lr": (1e-4, 3e-3),
        "epochs": (5, 30),
        "dropout": (0.0, 0.5),
        "input_dropout": (0.0, 0.6),
        "class_lr_factor": (1.0, 30.0),
    }
    _later_settings = (*GaussianEmbedding._later_settings, "sharpen", "temperature", "balanced")

    def reconstruct(self, X: ArrayLike | Tensor) -> Tensor:
        """Each row decoded from its latent mean, on the CPU, in the scaled space of training."""
        with self._inference():
            if "decoder" not in self.networks_:
                raise ZslkitError("This VZSL has no decoder: it was fitted without reconstruction.")
            codes = (self._embed("images", rows).mean for rows in self._scaled_chunks(X))
            return torch.cat([self._forward("decoder", z).cpu() for z in codes])

    def _space(self, setting: str, shots: int) -> dict[str, Any]:
        sharpens = setting == "transductive" and self.sharpen
        return super()._space(setting, shots) | ({"temperature": (1.0, 8.0)} if sharpens else {})

    def _check_use(self, shots: bool, unlabeled: bool) -> None:
        if unlabeled and not (self.sharpen or (self.reconstruction and self.reconstruction_weight)):
            raise Unsuited(
                "VZSL cannot use unlabeled rows with neither reconstruction nor sharpen."
            )

    def _networks(self, features: int, attributes: int) -> dict[str, nn.Module]:
        prior = nn.Linear(attributes, 2 * self.latent, bias=False)  # Eq. 1: W_μ above W_σ
        nn.init.normal_(prior.weight[: self.latent], std=PRIOR_SPREAD / self.latent**0.5)
        nn.init.zeros_(prior.weight[self.latent :])
        encoder = self._mlp(features, 2 * self.latent).insert(0, Dropout(self.input_dropout))
        networks: dict[str, nn.Module] = {"images": encoder, "classes": prior}
        if self.reconstruction:
            networks["decoder"] = self._mlp(self.latent, features)
        return networks

    def _mlp(self, inputs: int, outputs: int) -> nn.Sequential:
        return nn.Sequential(
            nn.Linear(inputs, self.hidden),
            nn.ReLU(inplace=True),
            Dropout(self.dropout),
            nn.Linear(self.hidden, self.hidden),
            nn.ReLU(inplace=True),
            Dropout(self.dropout),
            nn.Linear(self.hidden, outputs),
        )

    def _loss_terms(
        self, X: Tensor, y: Tensor, images: Gaussian, divergences: Tensor, progress: float
    ) -> dict[str, Tensor]:
        """Eq. 6, negated."""
        terms = {"margin": soft_margin(divergences, y, self.margin_weight)}
        if self.reconstruction:
            terms["reconstruction"] = self._reconstruction(X, images)
        return terms

    @torch.no_grad()
    def _targets(self, novel: Novel) -> Tensor:
        """P of Eq. 10. Its g(c) sums over all unlabelled rows, so it is not made batch by batch."""
        self.networks_.eval()
        chunks = (self._embed("images", rows) for rows in novel.unlabeled.split(scaling.CHUNK))
        log_q = torch.cat([self._log_q(images, novel.descriptions) for images in chunks])
        self.networks_.train()
        log_p = self_training.sharpened(log_q)
        return self_training.balanced(log_p) if self.balanced else log_p

    def _unlabeled_terms(
        self, X: Tensor, targets: Tensor, descriptions: Tensor
    ) -> dict[str, Tensor]:
        """Eq. 11, negated."""
        images, terms = self._embed("images", X), {}
        if self.sharpen:
            terms["sharpening"] = self_training.loss(targets, self._log_q(images, descriptions))
        if self.reconstruction:
            terms["unlabelled reconstruction"] = self._reconstruction(X, images)  # Eq. 8
        return terms

    def _log_q(self, images: Gaussian, descriptions: Tensor) -> Tensor:
        divergences = DIVERGENCES[self.divergence](images, self._embed("classes", descriptions))
        return self_training.assignments(divergences, self.temperature)

    def _reconstruction(self, X: Tensor, images: Gaussian) -> Tensor:
        """-log p(x|z), up to a constant.

        The paper gives no likelihood. A Gaussian one makes it a squared error; it is averaged
        over features, and `reconstruction_weight` sets its variance.
        """
        return self.reconstruction_weight * mse_loss(self._forward("decoder", images.sample()), X)
