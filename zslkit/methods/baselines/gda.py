"""GDA: the plain score, plus a linear discriminant of the shots.

Wang, Liang, Sheng, He, Wang and Tan, "A Hard-to-Beat Baseline for Training-free CLIP-based
Adaptation", ICLR 2024. With the shots' within-class scatter S = (n - 1) Σ over d features,

    P = d (S + tr(Σ) I)⁻¹,    score(x, c) = scale × cos(x, text_c) + α (xᵀ P μ_c - ½ μ_cᵀ P μ_c)

Ours: one shot a class has no scatter within classes, so the scatter about the mean of all shots is
used then. A class without shots is given that mean. With no shots it is the plain model.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslkit.estimator import inputs
from zslkit.estimator.inputs import Candidates, Novel, Scorer
from zslkit.estimator.parameters import Weight
from zslkit.maths.class_means import class_sums
from zslkit.maths.least_squares import solve_ridge
from zslkit.methods.shared_space import SharedSpace


class GDA(SharedSpace):
    """The plain model with a discriminant of the shots, in a shared space (Wang et al., 2024).

    Parameters:
        alpha: α, the weight of the discriminant. The paper tunes it for each number of shots. None
            takes what was best on validation classes: 0.002 × shots², or 0.02 for one shot.

    Attributes:
        weights_: α P μ for each novel class, and in the last row for any other class.
        biases_: -½ α μᵀ P μ, in the same order.
    """

    alpha: Weight | None = None

    search_space = {"alpha": (1e-4, 100.0)}
    traits = replace(SharedSpace.traits, uses_unlabeled=False, later_parameters=("alpha",))

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> None:
        self._learn_scale(X, y, descriptions, novel)
        inputs.refuse_wide(X, self.display_name)
        shots, classes = normalize(novel.X), len(novel.descriptions) + 1
        counts = novel.y.bincount(minlength=classes)[:, None]
        means = (class_sums(shots, novel.y, classes) / counts).where(counts > 0, shots.mean(0))
        deviations = shots - (means[novel.y] if counts.max() > 1 else means[-1])
        scatter = deviations.T @ deviations
        trace = max(1e-6, float(torch.trace(scatter)) / max(1, len(shots) - 1))
        each = len(shots) / int(counts.count_nonzero())
        alpha = (0.002 * each**2 if each > 1 else 0.02) if self.alpha is None else self.alpha
        self.weights_ = alpha * shots.shape[1] * solve_ridge(scatter, trace, means.T).T
        self.biases_ = -(self.weights_ * means).sum(1) / 2

    def _scorer(self, candidates: Candidates) -> Scorer:
        if not self.novel_labels_:
            return super()._scorer(candidates)
        rows = candidates.as_novel
        weights, biases = self.weights_[rows], self.biases_[rows]
        return lambda X: (
            self._scores(X, candidates.descriptions) + normalize(X) @ weights.T + biases
        )
