"""TransCLIP: a Gaussian mixture over the unlabelled rows, tied to the plain model and to a graph.

Zanella, Gérin and Ben Ayed, "Boosting Vision-Language Models with Transduction", NeurIPS 2024.
The mixture has one diagonal covariance. With the plain model's probabilities ŷ, and the cosines w
between each row and its nearest neighbours, a row's assignment is updated as

    z_i ∝ ŷ_i^λ ⊙ exp(log p(x_i | class) / temperature + Σ_j (w_ij + w_ji) z_j / (2 × neighbours))

The means have unit length, and start from the shots, or else from each class's surest rows.
Ours: the paper labels only the pool. Here any row is scored by one more such update, so **a saved
model holds the pool**. With no shots and no pool it is the plain model.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from zslkit.estimator.inputs import Candidates, Novel, Scorer
from zslkit.estimator.parameters import Count, Positive, Weight
from zslkit.maths.class_means import CHUNK
from zslkit.methods.shared_space import USUAL_SCALE, SharedSpace

ROUNDS, UPDATES, SUREST = 10, 5, 8  # rounds of the mixture, updates of z in each, and starting rows
ROUNDING = 1e-5  # of a cosine


class TransCLIP(SharedSpace):
    """The plain model with a mixture over a pool, in a shared space (Zanella et al., 2024).

    Parameters:
        scale: The factor on the cosine. None is the authors' 100, unless the rows show a scale of
            under half of that, as a sentence model's do.
        text_weight: λ, the weight of the plain model. None is the authors': 1, or 0.5 with shots.
        temperature: Divides the mixture's log-likelihoods.
        neighbours: Of each row in the graph.
        shot_weight: The weight of all the shots together, where all unlabelled rows have 1.

    Attributes:
        text_weight_: The λ that is used.
        rows_: The unlabelled rows and then the shots, at unit length.
        assignments_: z, each one's probabilities over the novel classes.
        reach_: Each one's cosine to the last of its neighbours.
        means_: The means of the novel classes.
        variances_: The shared variance of each feature.
    """

    text_weight: Positive | None = None
    temperature: Positive = 50.0
    neighbours: Count = 3
    shot_weight: Weight = 0.1

    search_space = {"text_weight": (0.1, 3.0), "temperature": (5.0, 200.0)}
    traits = replace(
        SharedSpace.traits,
        later_parameters=("text_weight", "temperature", "neighbours", "shot_weight"),
    )
    takes_seen_unlabeled = False

    def search_space_for(self, setting: str, shots: int) -> dict[str, Any]:
        return self.search_space | ({"shot_weight": (0.05, 10.0)} if shots else {})

    def _learn_scale(
        self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel | None = None
    ) -> None:
        super()._learn_scale(X, y, descriptions, novel)
        if self.scale is None and self.scale_ > USUAL_SCALE / 2:
            self.scale_ = USUAL_SCALE

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> None:
        self._learn_scale(X, y, descriptions, novel)
        self.text_weight_ = self.text_weight or (0.5 if len(novel.X) else 1.0)
        rows, count = normalize(torch.cat([novel.unlabeled, novel.X])), len(novel.unlabeled)
        plain = self._scores(rows[:count], novel.descriptions)
        z = torch.cat([plain.softmax(1), one_hot(novel.y, plain.shape[1])])
        most = min(self.neighbours, len(rows))
        nearest = [_cosines(chunk, rows).topk(most) for chunk in rows.split(CHUNK)]
        cosines, places = (torch.cat(parts) for parts in zip(*nearest, strict=True))
        weights = torch.full_like(z[:, :1], 1 / max(1, count))
        weights[count:] = self.shot_weight / max(1, len(novel.X)) + 1e-9

        sure, surest = z.topk(min(SUREST, len(z)), dim=0)
        means = normalize((sure[:, :, None] * rows[surest]).sum(0))
        shots = z[count:].T @ rows[count:]
        means = means.where(shots.eq(0).all(1, keepdim=True), shots)
        self.means_, self.variances_ = normalize(means), torch.full_like(rows[0], 1 / rows.shape[1])
        edges = cosines.clamp(min=0) / (2 * self.neighbours)
        for _ in range(ROUNDS):
            own = self.text_weight_ * plain + self._mixture(rows[:count], self.means_)
            for _ in range(UPDATES):
                votes = (edges[:, :, None] * z[places]).sum(1)
                votes.index_put_((places,), edges[:, :, None] * z[:, None], accumulate=True)
                z[:count] = (own + votes[:count]).softmax(1)
            shares = weights * z / weights.sum()
            sums = shares.T @ rows
            self.means_ = means = normalize(sums)
            squares = shares.sum(1) @ rows.square() + shares.sum(0) @ means.square()
            self.variances_ = (squares - 2 * (sums * means).sum(0)).clamp(min=0.01 / rows.shape[1])
        self.rows_, self.assignments_, self.reach_ = rows, z, cosines[:, -1]

    def _scorer(self, candidates: Candidates) -> Scorer:
        if not self.novel_labels_:
            return super()._scorer(candidates)
        rows = candidates.as_novel
        means = self.means_[rows].where(rows[:, None] >= 0, normalize(self.rows_.mean(0), dim=0))
        z = self.assignments_[:, rows] * (rows >= 0)

        def score(X: Tensor) -> Tensor:
            X = normalize(X)
            cosines = _cosines(X, self.rows_)
            last = cosines.topk(min(self.neighbours, len(z))).values[:, -1:]
            links = (cosines >= last).float() + (cosines >= self.reach_ - ROUNDING)
            votes = (links * cosines.clamp(min=0)) @ z / (2 * self.neighbours)
            plain = self._scores(X, candidates.descriptions)
            return self.text_weight_ * plain + self._mixture(X, means) + votes

        return score

    def _mixture(self, X: Tensor, means: Tensor) -> Tensor:
        """The log-likelihoods over the temperature, less the part that all classes share."""
        weights = means / (self.variances_ * self.temperature)
        return X @ weights.T - (weights * means).sum(1) / 2


def _cosines(X: Tensor, rows: Tensor) -> Tensor:
    """A row is not its own neighbour."""
    cosines = X @ rows.T
    return cosines.masked_fill_(cosines > 1 - ROUNDING, -1)
