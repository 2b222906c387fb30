"""This kit's own method: class Gaussians in closed form.

It follows GFZSL (Verma and Rai, "A Simple Exponential Family Framework for Zero-Shot Learning",
2017), which regresses a class's Gaussian on its description, and EXEM (Changpinyo, Chao and Sha,
"Predicting Visual Exemplars of Unseen Classes for Zero-Shot Learning", 2017), which does so with
a kernel. Ours are the covariance, which includes the regression's own errors, and the selection.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import clone
from torch import Tensor
from torch.nn.functional import linear, normalize

from zslkit import checks
from zslkit.estimator import inputs
from zslkit.estimator.base import Method
from zslkit.estimator.inputs import Candidates, Novel
from zslkit.estimator.parameters import Count, Positive, Seed, Share, Shrinkage, Weight
from zslkit.maths import class_means
from zslkit.maths.class_means import Metric, Regression, Whitening
from zslkit.methods.kernel_gaussian import selection
from zslkit.methods.kernel_gaussian.model import Choice, Classes, Statistics


@dataclass(kw_only=True, repr=False, eq=False)
class KernelGaussian(Method):
    """Class Gaussians in closed form, for every setting (this kit's own). Try it first.

    A setting left at None is chosen inside `fit`, on held-out seen classes; `chosen_` has them
    all. `balanced` assumes that the novel classes have equally many unlabelled rows.
    """

    power: Positive | None = None
    width: Positive | None = None
    ridge: Positive | None = None
    shrinkage: Shrinkage | None = None
    error_weight: Weight | None = None
    between_weight: Weight | None = None
    evenness: Share | None = None
    prior_rows: Positive | None = None
    temperature: Positive | None = None
    em_steps: Count | None = None
    balanced: bool = False
    calibrate: bool = True
    seed: Seed = 0
    device: str = "auto"
    threads: Count = 1

    search_space: ClassVar[dict[str, Any]] = {
        "power": (0.4, 1.0),
        "width": (1.0, 64.0),
        "ridge": (0.01, 3.0),
        "shrinkage": (0.2, 0.95),
    }
    _later_settings = ("balanced",)
    _rehearsals = 4
    _streams = True

    def predict_proba(self, X: ArrayLike | Tensor, classes: pd.DataFrame) -> np.ndarray:
        """Each row's probability of each of `classes`, given that it belongs to one of them."""
        scores = self.decision_function(X, classes).astype(np.float64)
        return softmax(scores / self._temperature(), axis=1)

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        inputs.refuse_wide(X, self._title())
        statistics = Statistics(X, y, descriptions)
        given = {name: getattr(self, name) for name in Choice._fields}
        choice = selection.choose(statistics, given)
        whitening = statistics.whitening(choice.shrinkage)
        means = whitening.means(statistics.means)
        classes = Classes.fit(descriptions, means, choice)

        self.chosen_ = choice._asdict()
        self.whitening_ = whitening._asdict()
        self.regression_ = classes.regression._asdict()
        self.damping_ = classes.metric.damping
        self.seen_means_ = classes.seen(means, statistics.counts)
        self.novel_descriptions_, self.novel_means_ = descriptions[:0], means[:0]

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> None:
        """Move each predicted mean toward its shots, and by EM toward its unlabelled rows."""
        whitening, classes = Whitening(**self.whitening_), self._classes()
        prior, count = classes.predict(novel.descriptions), len(novel.descriptions)
        sums = class_means.class_sums(whitening.rows(novel.X), novel.y, count)
        counts = novel.y.bincount(minlength=count)
        rows = torch.cat([whitening.rows(r) for r in novel.unlabeled.split(class_means.CHUNK)])
        steps = classes.choice.em_steps if len(rows) else 0
        means = next(islice(classes.em(prior, sums, counts, rows, self.balanced), steps, None))
        self.novel_descriptions_, self.novel_means_ = novel.descriptions, means

    def _scorer(self, candidates: Candidates) -> Callable[[Tensor], Tensor]:
        whitening, classes = Whitening(**self.whitening_), self._classes()
        means = classes.predict(candidates.descriptions)
        for labels, descriptions, learned in [
            (self.seen_labels_, self.seen_descriptions_, self.seen_means_),
            (self.novel_labels_, self.novel_descriptions_, self.novel_means_),
        ]:
            rows = inputs.matches(candidates.labels, candidates.descriptions, labels, descriptions)
            means[rows >= 0] = learned[rows[rows >= 0]]
        weights, biases = classes.metric.classifier(means)
        return lambda X: linear(whitening.rows(X), weights, biases)

    def _classes(self) -> Classes:
        return Classes(
            Choice(**self.chosen_), Regression(**self.regression_), Metric(self.damping_)
        )

    def _scaled_descriptions(self, classes: pd.DataFrame) -> Tensor:
        """Not centred, since `power` acts on the values as they were given."""
        table = checks.descriptions(classes, self.columns_)
        return normalize(torch.tensor(table, device=self._device()))

    def _temperature(self) -> float:
        return self.chosen_["temperature"]

    def _understudy(self) -> Self:
        return clone(self).set_params(**self.chosen_)
