"""VZSL as an estimator. Its networks and losses are in `zslkit.models.vzsl`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from zslkit.errors import Unsupported, ZslkitError
from zslkit.estimator import scaling, scoring
from zslkit.estimator.inputs import Novel
from zslkit.estimator.parameters import BatchSize, Count, Positive, Rate, Weight
from zslkit.maths import self_training
from zslkit.methods.embedding import Divergence, GaussianEmbedding
from zslkit.models.vzsl import VZSLModel
from zslkit.training.loop import Terms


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
        few_shot_classes: The classes that compete for a shot: "all", or the "novel" ones, as in
            the paper. The seen rows stay in training either way.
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

    model_class = VZSLModel
    search_space = {
        "lr": (1e-4, 3e-3),
        "epochs": (5, 30),
        "dropout": (0.0, 0.5),
        "input_dropout": (0.0, 0.6),
        "class_lr_factor": (1.0, 30.0),
    }
    traits = replace(
        GaussianEmbedding.traits,
        later_parameters=(
            *GaussianEmbedding.traits.later_parameters,
            "sharpen",
            "temperature",
            "balanced",
            "unlabeled_weight",
            "few_shot_classes",
        ),
    )

    def reconstruct(self, X: ArrayLike | Tensor) -> Tensor:
        """Each row decoded from its latent mean, on the CPU, in the scaled space of training."""
        with scoring.inference(self):
            if self.networks_.decoder is None:
                raise ZslkitError("This VZSL has no decoder: it was fitted without reconstruction.")
            codes = (self.networks_.encode(rows).mean for rows in scoring.scaled_chunks(self, X))
            return torch.cat([self.networks_.decoder(z).cpu() for z in codes])

    def search_space_for(self, setting: str, shots: int) -> dict[str, Any]:
        space = super().search_space_for(setting, shots)
        if "transductive" in setting and self.sharpen:
            return space | {"temperature": (1.0, 8.0)}
        return space

    def check_task(self, shots: bool, unlabeled: bool, columns: tuple[str, ...] = ()) -> None:
        if unlabeled and not (self.sharpen or (self.reconstruction and self.reconstruction_weight)):
            raise Unsupported(
                "VZSL cannot use unlabeled rows with neither reconstruction nor sharpen."
            )

    def _few_shot_terms(self, X: Tensor, y: Tensor, descriptions: Tensor, shots: Novel) -> Terms:
        """The paper adds Eq. 6 on the novel classes to its objective on the seen ones."""
        if self.few_shot_classes == "all":
            return super()._few_shot_terms(X, y, descriptions, shots)
        seen = self._loss_terms(X, y, descriptions, 1.0)
        novel = self._loss_terms(shots.X, shots.y, shots.descriptions, 1.0)
        return seen | {f"{name} of the shots": term for name, term in novel.items()}

    def _unlabeled_loss(self, novel: Novel, labelled: int) -> Callable[[Tensor], Terms]:
        targets = self._targets(novel) if self.sharpen else None
        # The paper sums over all rows. Beside the mean of Eq. 6, that gives this mean a weight.
        weight = len(novel.unlabeled) / labelled if self.unlabeled_weight == "per_row" else 1.0

        def loss(rows: Tensor) -> Terms:
            own_targets = None if targets is None else targets[rows]
            with self._autocast():
                terms = self.networks_.unlabeled_loss(
                    novel.unlabeled[rows], own_targets, novel.descriptions, self.temperature
                )
            return {name: weight * term.float() for name, term in terms.items()}

        return loss

    @torch.no_grad()
    def _targets(self, novel: Novel) -> Tensor:
        self.networks_.eval()
        chunks = novel.unlabeled.split(scaling.CHUNK)
        scores = torch.cat([self.networks_(rows, novel.descriptions) for rows in chunks])
        self.networks_.train()
        targets = self.networks_.targets(scores, self.temperature)
        return self_training.balanced(targets) if self.balanced else targets
