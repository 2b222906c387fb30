"""What VZSL and DETC share as estimators. Each wraps one module of `zslkit.models`."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Literal

import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from zslkit.estimator import scoring, state
from zslkit.estimator.inputs import Novel
from zslkit.estimator.parameters import Count, Positive
from zslkit.maths.gaussians import Gaussian, euclidean
from zslkit.training.loop import Objective, Terms, train
from zslkit.training.neural import Neural

Divergence = Literal["wasserstein", "kl", "bhattacharyya", "euclidean"]
ROUND_STEPS = 10  # steps of adaptation between two refreshes of the unlabelled rows' targets


class GaussianEmbedding(Neural):
    """Trains a `model_class`. Each parameter that its constructor takes is passed to it.

    Parameters:
        divergence: Between an image and a class: "kl", "wasserstein", "bhattacharyya", or
            "euclidean" between their means.
        class_lr_factor: The learning rate of the class network, as a multiple of `lr`.
        adapt_rounds: Rounds of ten steps on shots or unlabelled rows.
        adapt_lr_factor: The learning rate in those rounds, as a multiple of `lr`.
        predict_by: "divergence", or "means" for the distance between the means.

    Attributes:
        networks_: The trained module. It takes scaled rows and scaled descriptions.
    """

    divergence: Divergence
    class_lr_factor: Positive
    adapt_rounds: Count = 30
    adapt_lr_factor: Positive = 1.0
    predict_by: Literal["divergence", "means"] = "divergence"

    model_class: ClassVar[type[nn.Module]]
    takes_seen_unlabeled = False
    traits = replace(
        Neural.traits,
        streams=True,
        later_parameters=("adapt_rounds", "adapt_lr_factor", "predict_by"),
    )

    def encode(self, X: ArrayLike | Tensor) -> Gaussian:
        """Each row's Gaussian: `mean` and `log_var`, both [len(X), latent], on the CPU."""
        with scoring.inference(self):
            chunks = map(self.networks_.encode, scoring.scaled_chunks(self, X))
            means, log_vars = zip(*((q.mean.cpu(), q.log_var.cpu()) for q in chunks), strict=True)
            return Gaussian(torch.cat(means), torch.cat(log_vars))

    def encode_classes(self, classes: pd.DataFrame) -> Gaussian:
        """Each class's Gaussian, from its description alone, on the CPU."""
        with scoring.inference(self):
            gaussians = self.networks_.encode_classes(scoring.scaled_descriptions(self, classes))
            return Gaussian(gaussians.mean.cpu(), gaussians.log_var.cpu())

    def search_space_for(self, setting: str, shots: int) -> dict[str, Any]:
        adapts = shots > 0 or "transductive" in setting
        return self.search_space | ({"adapt_lr_factor": (0.1, 3.0)} if adapts else {})

    def _passed_parameters(self) -> set[str]:
        return _argument_names(self.model_class)

    def _build(self) -> None:
        taken = self._passed_parameters()
        arguments = {k: v for k, v in self.get_params(deep=False).items() if k in taken}
        self.networks_: Any = self.model_class(
            features=self.n_features_in_, attributes=len(self.columns_), **arguments
        )

    def _scores(self, X: Tensor, descriptions: Tensor) -> Tensor:
        if self.predict_by == "means":
            return -euclidean(self.networks_.encode(X), self.networks_.encode_classes(descriptions))
        return self.networks_(X, descriptions)

    def _objectives(self, X: Tensor, y: Tensor, descriptions: Tensor) -> list[Objective]:
        def terms(rows: Tensor, progress: float) -> Terms:
            return self._loss_terms(X[rows], y[rows], descriptions, progress)

        return [Objective(self._groups(self.lr), terms)]

    def _loss_terms(self, X: Tensor, y: Tensor, descriptions: Tensor, progress: float) -> Terms:
        with self._autocast():
            terms = self.networks_.loss(X, y, descriptions)
        return {name: term.float() for name, term in terms.items()}

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> None:
        """Continue training. A step has half a batch each of seen, shot and unlabelled rows.

        The seen rows keep the networks from forgetting how descriptions map to classes.
        """
        size = max(2, self.batch_size // 2)
        unlabeled_terms = None

        def start_round() -> list[Tensor]:
            nonlocal unlabeled_terms
            if len(novel.unlabeled):
                unlabeled_terms = self._unlabeled_loss(novel, labelled=len(X) + len(novel.X))
            sources = [X, novel.X, novel.unlabeled]
            draws = [torch.randint(max(1, len(rows)), (ROUND_STEPS, size)) for rows in sources]
            return list(torch.stack(draws, dim=2).to(X.device))

        def loss_terms(batch: Tensor, progress: float) -> Terms:
            seen, shots, unlabeled = batch.T
            if len(novel.X):
                drawn = novel._replace(X=novel.X[shots], y=novel.y[shots])
                terms = self._few_shot_terms(X[seen], y[seen], descriptions, drawn)
            else:
                terms = self._loss_terms(X[seen], y[seen], descriptions, 1.0)
            return terms | unlabeled_terms(unlabeled) if unlabeled_terms else terms

        self.adapt_history_ = train(
            [Objective(self._groups(self.lr * self.adapt_lr_factor), loss_terms)],
            start_round,
            epochs=self.adapt_rounds,
            schedule=self.schedule,
            name=f"{type(self).__name__} adapting, seed {self.seed}",
        )

    def _few_shot_terms(self, X: Tensor, y: Tensor, descriptions: Tensor, shots: Novel) -> Terms:
        """One loss for the seen rows and the shots, in which all classes compete."""
        rows = torch.cat([X, shots.X])
        labels = torch.cat([y, shots.y + len(descriptions)])
        return self._loss_terms(rows, labels, torch.cat([descriptions, shots.descriptions]), 1.0)

    def _unlabeled_loss(self, novel: Novel, labelled: int) -> Callable[[Tensor], Terms]:
        """For one round: from some row numbers of the pool to their loss."""
        raise NotImplementedError

    def _groups(self, lr: float) -> list[dict[str, Any]]:
        """Adam's parameter groups: all weights but those of the class network, and then those."""
        class_weights = dict.fromkeys(self.networks_.classes.parameters())
        others = [weight for weight in self.networks_.parameters() if weight not in class_weights]
        return [
            {"params": others, "lr": lr},
            {"params": list(class_weights), "lr": lr * self.class_lr_factor},
        ]

    def _autocast(self) -> torch.autocast:
        reduced = self.precision_ == "bf16"
        return torch.autocast(state.device(self).type, torch.bfloat16, reduced, cache_enabled=False)


def _argument_names(cls: type) -> set[str]:
    """Of its constructor, and of those of its bases to which that passes on `**options`."""
    names = set()
    for base in cls.__mro__:
        if "__init__" in vars(base):
            arguments = inspect.signature(vars(base)["__init__"]).parameters
            names |= set(arguments)
            if not any(one.kind is one.VAR_KEYWORD for one in arguments.values()):
                break
    return names
