"""GFZSL: a class is a diagonal Gaussian over the features, regressed on its description.

Verma and Rai, "A Simple Exponential Family Framework for Zero-Shot Learning", ECML PKDD 2017.
Kernel ridge regression, with the paper's quadratic kernel, predicts the mean and the log-variance.
Unlabelled rows refine them by EM, as a mixture of Gaussians, and shots by the same update.

Ours: a floor is added to every variance, since some features never vary within a class. EM moves
only the means, with the prediction as their prior: on validation classes, moving the variances
too lost what it gained. Seen classes are predicted like any other, to keep scores on one scale.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from zslkit.estimator import holdout
from zslkit.estimator.inputs import Candidates, Novel, Scorer
from zslkit.estimator.parameters import Count, Positive
from zslkit.maths.class_means import class_sums, updated
from zslkit.maths.gaussians import Gaussian, log_density
from zslkit.maths.least_squares import solve_ridge
from zslkit.methods.baselines.shared.closed_form import DECADES, ClosedForm, Solve


class GFZSL(ClosedForm):
    """Class Gaussians regressed on descriptions, also transductive (Verma and Rai, 2017).

    A parameter left at None is chosen inside `fit`, on held-out seen classes.

    Parameters:
        mean_penalty: The ridge penalty of the regression for the means.
        variance_penalty: The one for the log-variances.
        floor: Added to every variance.
        prior_rows: A predicted mean counts as this many rows, against shots and unlabelled rows.
        em_steps: Steps of EM on unlabelled rows.

    Attributes:
        anchors_: The scaled descriptions that the kernel compares a class with.
        mean_dual_: The coefficients of the regression for the means.
        variance_dual_: Those for the log-variances.
        usual_: The mean log-variance of the seen classes, which that regression adds to.
        novel_means_: The means of the novel classes, after shots or unlabelled rows.
    """

    mean_penalty: Positive | None = None
    variance_penalty: Positive | None = None
    floor: Positive | None = None
    prior_rows: Positive = 3.0
    em_steps: Count = 10

    _grid = {"mean_penalty": DECADES[1:5], "variance_penalty": DECADES[3:], "floor": DECADES[1:4]}
    takes_seen_unlabeled = False
    traits = replace(
        ClosedForm.traits, uses_unlabeled=True, later_parameters=("prior_rows", "em_steps")
    )

    def search_space_for(self, setting: str, shots: int) -> dict[str, Any]:
        adapts = shots > 0 or "transductive" in setting
        return self.search_space | ({"prior_rows": (0.5, 50.0)} if adapts else {})

    def _choose(self, X: Tensor, y: Tensor, descriptions: Tensor) -> dict[str, Any]:
        if len(descriptions) > holdout.MOST_CLASSES:
            classes, rows, labels = holdout.sample(y, len(descriptions))
            X, y, descriptions = X[rows], labels[rows], descriptions[classes]
        return super()._choose(X, y, descriptions)

    def _solver(self, X: Tensor, y: Tensor, descriptions: Tensor) -> Solve:
        counts = y.bincount()[:, None]
        means = class_sums(X, y, len(descriptions)) / counts
        variances = class_sums((X - means[y]).square(), y, len(descriptions)) / counts
        gram = _kernel(descriptions, descriptions)

        def solve(mean_penalty: float, variance_penalty: float, floor: float) -> None:
            log_vars = (variances + floor).log()
            self.anchors_, self.usual_ = descriptions, log_vars.mean(0)
            self.mean_dual_ = solve_ridge(gram, mean_penalty, means)
            self.variance_dual_ = solve_ridge(gram, variance_penalty, log_vars - self.usual_)
            self.novel_means_ = means[:0]

        return solve

    def _predicted(self, descriptions: Tensor) -> Gaussian:
        kernel = _kernel(descriptions, self.anchors_)
        return Gaussian(kernel @ self.mean_dual_, self.usual_ + kernel @ self.variance_dual_)

    def _scores(self, X: Tensor, descriptions: Tensor) -> Tensor:
        return log_density(X, self._predicted(descriptions))

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> None:
        prior = self._predicted(novel.descriptions)

        def refined(rows: Tensor, shares: Tensor) -> Gaussian:
            means = updated(prior.mean, self.prior_rows, shares.T @ rows, shares.sum(0))
            return prior._replace(mean=means)

        known = one_hot(novel.y, len(novel.descriptions)).float()
        classes, rows = refined(novel.X, known), torch.cat([novel.X, novel.unlabeled])
        for _ in range(self.em_steps if len(novel.unlabeled) else 0):
            guessed = log_density(novel.unlabeled, classes).softmax(1)
            classes = refined(rows, torch.cat([known, guessed]))
        self.novel_means_ = classes.mean

    def _scorer(self, candidates: Candidates) -> Scorer:
        classes = self._predicted(candidates.descriptions)
        rows = candidates.as_novel
        classes.mean[rows >= 0] = self.novel_means_[rows[rows >= 0]]
        return lambda X: log_density(X, classes)


def _kernel(a: Tensor, b: Tensor) -> Tensor:
    return (1 + a @ b.T).square()
