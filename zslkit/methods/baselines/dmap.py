"""DMaP: class prototypes among the features take the place of the descriptions.

Li, Wang, Hu, Lin and Zhuang, "Zero-Shot Recognition using Dual Visual-Semantic Mapping Paths",
CVPR 2017. This is its transductive form, as the authors' code has it. With descriptions K:

    V = (XᵀX + γ I)⁻¹ Xᵀ Y K (KᵀK + λ I)⁻¹,    score = cos(x V, k)

Each round then gives every class a new k: a seen class the mean of its rows, and a novel class the
mean of the best unlabelled rows that it has won. V is solved again for those.

Ours: γ and λ are chosen in the fit, and the rounds have a λ of their own. Only the novel classes
compete for an unlabelled row. A class that the fit has not met gets its prototype by ridge
regression on its description.
"""

from dataclasses import replace
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslkit.estimator.inputs import Candidates, Novel, Scorer
from zslkit.estimator.parameters import Count, Positive
from zslkit.maths.class_means import class_sums
from zslkit.maths.least_squares import solve_ridge
from zslkit.methods.baselines.shared.closed_form import DECADES, ClosedForm, Solve


class DMaP(ClosedForm):
    """Prototypes from unlabelled rows replace descriptions (Li et al., 2017). It is transductive.

    A parameter left at None is chosen inside `fit`, on held-out seen classes.

    Parameters:
        feature_penalty: γ, the ridge penalty on the side of the features.
        description_penalty: λ, the one on the side of the descriptions.
        prototype_penalty: λ in the rounds, where prototypes stand for the descriptions.
        rounds: How often the prototypes are made again.
        neighbours: The most unlabelled rows in one prototype.

    Attributes:
        classifiers_: (XᵀX + γ I)⁻¹ XᵀY, [features, seen classes].
        map_: The rest of V, from the seen classes to descriptions, or after rounds to prototypes.
        means_: The mean of each seen class.
        anchors_: The scaled descriptions of those classes.
        prototypes_: Those of the novel classes, after unlabelled rows.
    """

    feature_penalty: Positive | None = None
    description_penalty: Positive | None = None
    prototype_penalty: Positive = 0.03
    rounds: Count = 2
    neighbours: Count = 1000

    _grid = {"feature_penalty": DECADES, "description_penalty": DECADES}
    takes_seen_unlabeled = False
    traits = replace(
        ClosedForm.traits,
        uses_unlabeled=True,
        later_parameters=("prototype_penalty", "rounds", "neighbours"),
    )

    def search_space_for(self, setting: str, shots: int) -> dict[str, Any]:
        adapting = {"prototype_penalty": (1e-3, 10.0), "rounds": (1, 8)}
        return self.search_space | (adapting if "transductive" in setting else {})

    def _solver(self, X: Tensor, y: Tensor, descriptions: Tensor) -> Solve:
        classifiers = cache(self._moments(X, y, descriptions).ridge)
        means = self._unit(class_sums(X, y, len(descriptions)) / y.bincount()[:, None])

        def solve(feature_penalty: float, description_penalty: float) -> None:
            self.classifiers_ = classifiers(feature_penalty)
            self.map_ = _inverse(descriptions, description_penalty)
            self.means_, self.anchors_ = means, descriptions
            self.prototypes_ = means[:0]

        return solve

    def _scores(self, X: Tensor, descriptions: Tensor) -> Tensor:
        return normalize(X @ self.classifiers_ @ self.map_) @ normalize(descriptions).T

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> None:
        if len(novel.X):
            super()._adapt(X, y, descriptions, novel)
        if not len(novel.unlabeled):
            return
        scores = self._scores(novel.unlabeled, novel.descriptions)
        self.map_ = _inverse(self.means_, self.prototype_penalty)
        for _ in range(self.rounds):
            self.prototypes_ = _prototypes(self._unit(novel.unlabeled), scores, self.neighbours)
            scores = self._scores(novel.unlabeled, self.prototypes_)

    def _scorer(self, candidates: Candidates) -> Scorer:
        table = candidates.descriptions
        if not len(self.prototypes_):
            return lambda X: self._scores(X, table)
        regression = _inverse(self.anchors_, self.chosen_["description_penalty"])
        prototypes = table @ regression.T @ self.means_
        learned = [(candidates.as_seen, self.means_), (candidates.as_novel, self.prototypes_)]
        for places, known in learned:
            prototypes = known[places].where(places[:, None] >= 0, prototypes)
        return lambda X: self._scores(X, prototypes)


def _inverse(K: Tensor, penalty: float) -> Tensor:
    """K (KᵀK + penalty I)⁻¹, by a system whose size is the number of classes."""
    return solve_ridge(K @ K.T, penalty, K).contiguous()  # as it is after saving and loading


def _prototypes(rows: Tensor, scores: Tensor, most: int) -> Tensor:
    """The mean of the best rows that each class has won, or of its best rows if it has won none."""
    won = scores.argmax(1, keepdim=True) == torch.arange(scores.shape[1], device=scores.device)
    eligible = won | ~won.any(0)
    ranks = (
        scores.where(eligible, -torch.inf).argsort(dim=0, descending=True, stable=True).argsort(0)
    )
    kept = (eligible & (ranks < most)).to(rows)
    return kept.T @ rows / kept.sum(0)[:, None]
