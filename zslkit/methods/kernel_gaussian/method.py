"""This kit's own method: class Gaussians in closed form.

It follows GFZSL (Verma and Rai, "A Simple Exponential Family Framework for Zero-Shot Learning",
2017), which regresses a class's Gaussian on its description, and EXEM (Changpinyo, Chao and Sha,
"Predicting Visual Exemplars of Unseen Classes for Zero-Shot Learning", 2017), which does so with
a kernel. Ours are the covariance, which includes the regression's own errors, and the selection.
"""

from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

from zslkit.estimator import inputs
from zslkit.estimator.base import Method
from zslkit.estimator.inputs import Candidates, Novel, Scorer
from zslkit.estimator.parameters import Count, Positive, Seed, Share, Shrinkage, Weight
from zslkit.estimator.traits import Traits
from zslkit.maths import class_means
from zslkit.maths.class_means import Metric, Regression, Whitening
from zslkit.methods.kernel_gaussian import selection
from zslkit.methods.kernel_gaussian.model import ClassModel, Parameters, Statistics


class KernelGaussian(Method):
    """Class Gaussians in closed form, for every setting (this kit's own). Try it first.

    A parameter left at None is chosen inside `fit`, on held-out seen classes.

    Parameters:
        power: The exponent on the descriptions. Below 1, rare attributes count for more.
        width: Of the RBF kernel, as a multiple of the mean squared distance between descriptions.
        ridge: The penalty of the regression from descriptions to class means.
        shrinkage: How far the within-class covariance moves toward a multiple of the identity.
        error_weight: The weight of the regression's errors in the covariance.
        between_weight: The weight of the spread of the class means in the covariance.
        evenness: How far the predicted means are moved to one common length.
        prior_rows: A predicted mean counts as this many rows, against shots and unlabelled rows.
        temperature: Divides the scores in EM. If it is given, also in `predict_proba`.
        em_steps: Steps of EM on unlabelled rows.
        balanced: Assumes that the novel classes have equally many unlabelled rows.

    Attributes:
        chosen_: The value used for each parameter that may be None.
        whitening_: The map to coordinates in which the within-class covariance is the identity.
        regression_: The kernel regression from descriptions to means in those coordinates.
        damping_: The matrix D for which the inverse of the covariance is I - DᵀD.
        seen_means_: The means of the seen classes.
        novel_means_: The means of the novel classes, after shots or unlabelled rows.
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

    search_space = {
        "power": (0.4, 1.0),
        "width": (1.0, 64.0),
        "ridge": (0.01, 3.0),
        "shrinkage": (0.2, 0.95),
    }
    takes_seen_unlabeled = False
    traits = Traits(
        tunes_itself=True,
        later_parameters=("balanced",),
        calibration_folds=4,
        sorts_rows=True,
        streams=True,
    )
    description_scaling = "unit length"  # not centred, since `power` acts on the values as given

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        inputs.refuse_wide(X, self.display_name)
        statistics = Statistics.of(X, y, descriptions)
        given = {name: getattr(self, name) for name in Parameters._fields}
        chosen = selection.choose(X, y, statistics, given)
        whitening = statistics.whitening(chosen.shrinkage)
        means = whitening.means(statistics.means)
        classes = ClassModel.fit(descriptions, means, chosen)

        self.chosen_ = chosen._asdict()
        self.whitening_ = whitening._asdict()
        self.regression_ = classes.regression._asdict()
        self.damping_ = classes.metric.damping
        self.seen_means_ = classes.seen(means, statistics.counts)
        self.novel_means_ = means[:0]

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> None:
        """Move each predicted mean toward its shots, and by EM toward its unlabelled rows."""
        whitening, classes = Whitening(**self.whitening_), self._classes()
        prior, count = classes.predict(novel.descriptions), len(novel.descriptions)
        sums = class_means.class_sums(whitening.rows(novel.X), novel.y, count)
        counts = novel.y.bincount(minlength=count)
        rows = torch.cat([whitening.rows(r) for r in novel.unlabeled.split(class_means.CHUNK)])
        steps = classes.chosen.em_steps if len(rows) else 0
        means = next(islice(classes.em(prior, sums, counts, rows, self.balanced), steps, None))
        self.novel_means_ = means

    def _scorer(self, candidates: Candidates) -> Scorer:
        whitening, classes = Whitening(**self.whitening_), self._classes()
        means = classes.predict(candidates.descriptions)
        for rows, learned in [
            (candidates.as_seen, self.seen_means_),
            (candidates.as_novel, self.novel_means_),
        ]:
            means[rows >= 0] = learned[rows[rows >= 0]]
        weights, biases = classes.metric.classifier(means)
        return lambda X: linear(whitening.rows(X), weights, biases)

    def _classes(self) -> ClassModel:
        return ClassModel(
            Parameters(**self.chosen_), Regression(**self.regression_), Metric(self.damping_)
        )

    def _logits(self, scores: np.ndarray) -> np.ndarray:
        return scores / (self.temperature or self.temperature_ or self.chosen_["temperature"])

    def _chosen_parameters(self) -> dict[str, Any]:
        return self.chosen_
