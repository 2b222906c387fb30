"""Tip-Adapter: the plain score, plus a vote from each shot that is near.

Zhang et al., "Tip-Adapter: Training-free Adaption of CLIP for Few-shot Classification", ECCV 2022.

    score(x, c) = scale × cos(x, text_c) + α Σ exp(-β (1 - cos(x, s)))  over the shots s of c

This is the version without training. With no shots it is the plain model.
"""

from dataclasses import replace

from torch import Tensor
from torch.nn.functional import normalize

from zslkit.estimator.inputs import Candidates, Novel, Scorer
from zslkit.estimator.parameters import Positive, Weight
from zslkit.methods.shared_space import SharedSpace


class TipAdapter(SharedSpace):
    """The plain model with a cache of the shots, in a shared space (Zhang et al., 2022).

    Parameters:
        alpha: α, the weight of the shots. None takes what was best on validation classes:
            20 / √shots.
        beta: β, how fast a shot's vote falls with its distance.

    Attributes:
        shots_: The shots, at unit length.
        shot_classes_: The position of each one's class among the novel ones.
    """

    alpha: Weight | None = None
    beta: Positive = 2.0

    display_name = "Tip-Adapter"
    search_space = {"alpha": (0.1, 100.0), "beta": (0.5, 30.0)}
    traits = replace(SharedSpace.traits, uses_unlabeled=False, later_parameters=("alpha", "beta"))

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> None:
        self._learn_scale(X, y, descriptions, novel)
        self.shots_, self.shot_classes_ = normalize(novel.X), novel.y

    def _scorer(self, candidates: Candidates) -> Scorer:
        if not self.novel_labels_:
            return super()._scorer(candidates)
        rows = candidates.as_novel
        votes = (self.shot_classes_[:, None] == rows).float()
        alpha = self.alpha
        if alpha is None:
            alpha = 20 * (len(self.shot_classes_.unique()) / len(self.shots_)) ** 0.5

        def score(X: Tensor) -> Tensor:
            affinities = (-self.beta * (1 - normalize(X) @ self.shots_.T)).exp()
            return self._scores(X, candidates.descriptions) + alpha * affinities @ votes

        return score
