"""VZSL: a variational autoencoder whose prior is a Gaussian computed from the class description.

Wang, Pu, Verma, Fan, Zhang, Chen, Rai and Carin, "Zero-Shot Learning via Class-Conditioned Deep
Generative Models", AAAI 2018. Eq. 1-7 are the inductive model, and Eq. 8-11 add unlabelled rows.
The defaults are this kit's; the paper's values are in params/vzsl_paper.yaml.
"""

from typing import Any, Literal

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from zslkit.errors import Unsupported, ZslkitError
from zslkit.estimator import scaling
from zslkit.estimator.inputs import Novel
from zslkit.estimator.parameters import BatchSize, Count, Positive, Rate, Weight, estimator
from zslkit.maths import self_training
from zslkit.maths.gaussians import DIVERGENCES, Gaussian
from zslkit.maths.losses import soft_margin
from zslkit.methods.embedding import Divergence, GaussianEmbedding
from zslkit.training.layers import Dropout
from zslkit.training.loop import Terms

PRIOR_SPREAD = 2.25  # the length of a class mean before training


@estimator
class VZSL(GaussianEmbedding):
    """A class-conditioned variational autoencoder (Wang et al., 2018).

    Parameters:
        hidden: The width of each hidden layer.
        latent: The number of dimensions of the Gaussians.
        dropout: The share of hidden units that is dropped in training.
        input_dropout: The share of features that is dropped in training.
        margin_weight: λ in Eq. 6.
        reconstruction: False leaves out the decoder, which gives the paper's VZSL#.
        reconstruction_weight: The factor on the mean squared error of the reconstruction.
        sharpen: False leaves out Eq. 10, which gives the paper's VZSL*.
        temperature: Divides the KL in Eq. 9. The paper has 1.
        balanced: Gives each class an equal share of the unlabelled rows. It is not in the paper.
        unlabeled_weight: "equal" gives all unlabelled rows together the weight of all labelled
            ones. "per_row" gives every row the same weight, as the paper does.
        few_shot_classes: With shots, "all" keeps the seen rows and classes in training. "novel"
            trains on the novel classes alone, as the paper does.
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
    unlabeled_weight: Literal["equal", "per_row"] = "equal"
    few_shot_classes: Literal["all", "novel"] = "all"

    search_space = {
        "lr": (1e-4, 3e-3),
        "epochs": (5, 30),
        "dropout": (0.0, 0.5),
        "input_dropout": (0.0, 0.6),
        "class_lr_factor": (1.0, 30.0),
    }
    later_parameters = (
        *GaussianEmbedding.later_parameters,
        "sharpen",
        "temperature",
        "balanced",
        "unlabeled_weight",
        "few_shot_classes",
    )

    def reconstruct(self, X: ArrayLike | Tensor) -> Tensor:
        """Each row decoded from its latent mean, on the CPU, in the scaled space of training."""
        with self._inference():
            if "decoder" not in self.networks_:
                raise ZslkitError("This VZSL has no decoder: it was fitted without reconstruction.")
            codes = (
                Gaussian.of(self.networks_("images", rows)).mean for rows in self._scaled_chunks(X)
            )
            return torch.cat([self.networks_("decoder", z).cpu() for z in codes])

    def search_space_for(self, setting: str, shots: int) -> dict[str, Any]:
        sharpens = "transductive" in setting and self.sharpen
        return super().search_space_for(setting, shots) | (
            {"temperature": (1.0, 8.0)} if sharpens else {}
        )

    def check_task(self, shots: bool, unlabeled: bool, columns: tuple[str, ...] = ()) -> None:
        if unlabeled and not (self.sharpen or (self.reconstruction and self.reconstruction_weight)):
            raise Unsupported(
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

    def _loss_terms(self, X: Tensor, y: Tensor, descriptions: Tensor, progress: float) -> Terms:
        """Eq. 6, negated. X: [batch, features]; y: [batch]; descriptions: [classes, attributes]."""
        images, divergences = self._compare(X, descriptions)
        terms = {"margin": soft_margin(divergences, y, self.margin_weight)}
        if self.reconstruction:
            terms["reconstruction"] = self._reconstruction(X, images)
        return terms

    def _unlabeled_terms(
        self, X: Tensor, targets: Tensor, descriptions: Tensor, ratio: float
    ) -> Terms:
        """Eq. 11, negated: Eq. 10 and Eq. 8. targets: log P for these rows, [batch, classes]."""
        (images, divergences), terms = self._compare(X, descriptions), {}
        if self.sharpen:
            log_q = self_training.assignments(divergences, self.temperature)
            terms["sharpening"] = self_training.loss(targets, log_q)
        if self.reconstruction:
            terms["unlabelled reconstruction"] = self._reconstruction(X, images)
        # The paper sums over all rows. Beside the mean of Eq. 6, that gives this mean the `ratio`.
        weight = ratio if self.unlabeled_weight == "per_row" else 1.0
        return {name: weight * term for name, term in terms.items()}

    def _shots_train_alone(self) -> bool:
        """The paper's few-shot learning is Eq. 6 on the novel classes, with no seen class."""
        return self.few_shot_classes == "novel"

    def _compare(self, X: Tensor, descriptions: Tensor) -> tuple[Gaussian, Tensor]:
        """q(z|x), and its divergence from p(z|a) of Eq. 1 for each class, [batch, classes]."""
        images = Gaussian.of(self.networks_("images", X))
        classes = Gaussian.of(self.networks_("classes", descriptions))
        return images, DIVERGENCES[self.divergence](images, classes)

    def _reconstruction(self, X: Tensor, images: Gaussian) -> Tensor:
        """-log p(x|z), up to a constant.

        The paper gives no likelihood. A Gaussian one makes it a squared error; it is averaged
        over features, and `reconstruction_weight` sets its variance.
        """
        return self.reconstruction_weight * mse_loss(self.networks_("decoder", images.sample()), X)

    @torch.no_grad()
    def _targets(self, novel: Novel) -> Tensor:
        """P of Eq. 10. Its g(c) sums over all unlabelled rows, so it is not made batch by batch."""
        self.networks_.eval()
        chunks = novel.unlabeled.split(scaling.CHUNK)
        divergences = torch.cat([self._compare(rows, novel.descriptions)[1] for rows in chunks])
        self.networks_.train()
        log_p = self_training.sharpened(self_training.assignments(divergences, self.temperature))
        return self_training.balanced(log_p) if self.balanced else log_p
