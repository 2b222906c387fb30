"""The idea that both papers share: images and classes as Gaussians in one latent space."""

from typing import Any, ClassVar, Literal

import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from zslkit.estimator.inputs import Candidates, Novel, Scorer
from zslkit.estimator.parameters import Count, Positive, estimator
from zslkit.maths.gaussians import DIVERGENCES, Gaussian
from zslkit.training.loop import Objective, train
from zslkit.training.neural import Neural, Terms

Divergence = Literal["wasserstein", "kl", "bhattacharyya", "euclidean"]
ROUND_STEPS = 10  # steps of adaptation between two refreshes of the unlabelled rows' targets


@estimator
class GaussianEmbedding(Neural):
    """Two encoders and the nearest class. A subclass writes `_networks` and `_loss_terms`.

    The networks "images" and "classes" each end in a mean and a log-variance.

    Parameters:
        divergence: Between an image and a class: "kl", "wasserstein", "bhattacharyya", or
            "euclidean" between their means.
        class_lr_factor: The learning rate of the class network, as a multiple of `lr`.
        adapt_rounds: Rounds of ten steps on shots or unlabelled rows.
        adapt_lr_factor: The learning rate in those rounds, as a multiple of `lr`.
        predict_by: "divergence", or "means" for the distance between the means.
    """

    divergence: Divergence
    class_lr_factor: Positive
    adapt_rounds: Count = 30
    adapt_lr_factor: Positive = 1.0
    predict_by: Literal["divergence", "means"] = "divergence"

    takes_seen_unlabeled = False
    _streams = True
    later_parameters: ClassVar[tuple[str, ...]] = ("adapt_rounds", "adapt_lr_factor", "predict_by")

    def _gaussian(self, network: str, inputs: Tensor) -> Gaussian:
        return Gaussian.of(self.networks_(network, inputs))

    def _targets(self, novel: Novel) -> Tensor:
        """If it uses unlabelled rows: what each should be classified as, [rows, novel classes]."""
        raise NotImplementedError

    def _unlabeled_terms(
        self, X: Tensor, targets: Tensor, descriptions: Tensor, ratio: float
    ) -> Terms:
        """If it uses unlabelled rows: their loss. They are `ratio` times the labelled rows."""
        raise NotImplementedError

    def _shots_train_alone(self) -> bool:
        return False

    def encode(self, X: ArrayLike | Tensor) -> Gaussian:
        """Each row's Gaussian: `mean` and `log_var`, both [len(X), latent], on the CPU."""
        with self._inference():
            parts = (self._gaussian("images", rows) for rows in self._scaled_chunks(X))
            return Gaussian(*torch.cat([torch.cat(p, dim=1).cpu() for p in parts]).chunk(2, dim=1))

    def encode_classes(self, classes: pd.DataFrame) -> Gaussian:
        """Each class's Gaussian, from its description alone, on the CPU."""
        with self._inference():
            gaussians = self._gaussian("classes", self._scaled_descriptions(classes))
            return Gaussian(gaussians.mean.cpu(), gaussians.log_var.cpu())

    def search_space_for(self, setting: str, shots: int) -> dict[str, Any]:
        adapts = shots > 0 or "transductive" in setting
        return self.search_space | ({"adapt_lr_factor": (0.1, 3.0)} if adapts else {})

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> None:
        """Continue training. A step has half a batch each of seen, shot and unlabelled rows.

        The seen rows keep the networks from forgetting how descriptions map to classes.
        """
        if len(novel.X) and self._shots_train_alone():  # they take the place of the seen rows
            X, y, descriptions = novel.X, novel.y, novel.descriptions
            novel = novel._replace(X=novel.X[:0], y=novel.y[:0])
        shot_y, ratio = novel.y + len(descriptions), len(novel.unlabeled) / (len(X) + len(novel.X))
        if len(novel.X):  # labelled rows then compete among all classes
            descriptions = torch.cat([descriptions, novel.descriptions])
        size, sources = max(2, self.batch_size // 2), [X, novel.X, novel.unlabeled]
        targets = None

        def draw_batches() -> list[Tensor]:
            nonlocal targets
            if len(novel.unlabeled):
                targets = self._targets(novel)
            draws = [torch.randint(max(1, len(rows)), (ROUND_STEPS, size)) for rows in sources]
            return list(torch.stack(draws, dim=2).to(X.device))

        def loss_terms(batch: Tensor, progress: float) -> Terms:
            seen, shots, unlabeled = batch.T
            rows, labels = X[seen], y[seen]
            if len(novel.X):
                rows, labels = torch.cat([rows, novel.X[shots]]), torch.cat([labels, shot_y[shots]])
            terms = self._loss_terms(rows, labels, descriptions, 1.0)
            if targets is not None:
                terms |= self._unlabeled_terms(
                    novel.unlabeled[unlabeled], targets[unlabeled], novel.descriptions, ratio
                )
            return terms

        self.adapt_history_ = train(
            [Objective(self._groups(self.lr * self.adapt_lr_factor), loss_terms)],
            draw_batches,
            epochs=self.adapt_rounds,
            schedule=self.schedule,
            name=f"{type(self).__name__} adapting, seed {self.seed}",
        )

    def _adam_options(self, network: str, lr: float) -> dict[str, Any]:
        factor = self.class_lr_factor if network == "classes" else 1.0
        return super()._adam_options(network, lr * factor)

    def _scorer(self, candidates: Candidates) -> Scorer:
        """VZSL Eq. 7 and DETC Eq. 6: the nearest class wins."""
        divergence = DIVERGENCES["euclidean" if self.predict_by == "means" else self.divergence]
        classes = self._gaussian("classes", candidates.descriptions)
        return lambda X: -divergence(self._gaussian("images", X), classes)
