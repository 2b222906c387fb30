"""The parts of `KernelGaussian` that its fit and its selection share."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear

from zslkit.estimator import holdout
from zslkit.maths import class_means, self_training
from zslkit.maths.class_means import Metric, Regression, Whitening

SAMPLE = 512  # rows that measure the usual length
EM_COOLING, EM_COLDEST = 0.88, 0.4  # factors on the fitted temperature: by step, and its floor
EM_WEIGHT = 4.0  # of a row against the prior, whose worth was chosen to resist a few noisy shots


class Choice(NamedTuple):
    """The settings, each at the value that it has until it is chosen."""

    power: float = 0.7
    width: float = 16.0
    ridge: float = 0.3
    shrinkage: float = 0.7
    error_weight: float = 0.3
    between_weight: float = 0.03
    evenness: float = 0.5
    prior_rows: float = 1.0
    temperature: float = 4.0
    em_steps: int = 3


class Statistics:
    """One pass over the seen rows. The scatter is kept by fold, so any fold can be left out."""

    def __init__(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        self.X, self.y, self.descriptions = X, y, descriptions
        self.counts = y.bincount()
        self.means = class_means.class_sums(X, y, len(descriptions)) / self.counts[:, None]
        self.fold_of = holdout.folds(len(descriptions)).to(X.device)
        self.scatters = [
            class_means.scatter(X, y, self.means, (self.fold_of[y] == fold).nonzero()[:, 0])
            for fold in range(int(self.fold_of.max()) + 1)
        ]

    def whitening(self, shrinkage: float, without: int = -1) -> Whitening:
        kept = self.fold_of != without
        rows = kept[self.y].nonzero()[:, 0]
        total = sum(part for fold, part in enumerate(self.scatters) if fold != without)
        sample = self.X[rows[:: max(1, len(rows) // SAMPLE)]]
        within = torch.as_tensor(total) / len(rows)
        return Whitening.fit(within, shrinkage, self.means[kept].mean(0), sample)


class Classes(NamedTuple):
    """Where a class lies, in whitened coordinates, and how far a row is from it."""

    choice: Choice
    regression: Regression
    metric: Metric

    @classmethod
    def fit(cls, descriptions: Tensor, means: Tensor, choice: Choice) -> "Classes":
        compressed = class_means.compress(descriptions, choice.power)
        regression = Regression.fit(compressed, means, choice.width, choice.ridge)
        errors = [
            (means - regression.left_out) * (choice.error_weight / len(means)) ** 0.5,
            means * (choice.between_weight / len(means)) ** 0.5,
        ]
        return cls(choice, regression, Metric.of(torch.cat(errors)))

    def predict(self, descriptions: Tensor) -> Tensor:
        """Means from descriptions alone. None depends on the other descriptions."""
        means = self.regression.predict(class_means.compress(descriptions, self.choice.power))
        usual = self.metric.lengths(self.regression.left_out).mean()
        return self.metric.even(means, self.choice.evenness, usual)

    def seen(self, means: Tensor, counts: Tensor) -> Tensor:
        """The seen classes' means, as if they were novel ones with many shots: a fair contest.

        With a handful of classes the regression explains nothing, and so it gets no say. Its share
        is at most that of the variance which it explains.
        """
        predicted, worth = self.regression.left_out, self.choice.prior_rows
        explained = 1 - (means - predicted).square().sum() / means.square().sum().clamp(min=1e-12)
        share = (worth / (worth + counts[:, None])).minimum(explained.clamp(min=0))
        return means.lerp(predicted, share)

    def update(self, prior: Tensor, sums: Tensor, counts: Tensor) -> Tensor:
        """The novel classes' means, given the sum and the number of each one's rows.

        They keep the prior's ratios of length, since the noise of a few rows lengthens a mean.
        """
        means = class_means.updated(prior, self.choice.prior_rows, sums, counts)
        before, after = self.metric.lengths(prior), self.metric.lengths(means)
        return means * (before / after * after.mean() / before.mean())[:, None]

    def em(
        self, prior: Tensor, sums: Tensor, counts: Tensor, rows: Tensor, balanced: bool = False
    ) -> Iterator[Tensor]:
        """The means after 0, 1, 2, ... steps of EM on unlabelled `rows`, on top of any shots."""
        means = self.update(prior, sums, counts)
        first = self.scores(rows, means) / self.choice.temperature
        sizes = first.softmax(1).sum(0)
        for step in count():
            yield means
            cooling = max(EM_COLDEST, EM_COOLING**step)
            logits = self.scores(rows, means) / (self.choice.temperature * cooling)
            if balanced:
                shares = self_training.balanced(logits.log_softmax(1)).exp()
            else:
                shares = self_training.sized(logits, first / cooling, sizes)
            sizes = shares.sum(0)
            totals = sums + shares.T @ rows, counts + sizes
            means = self.update(prior, *(EM_WEIGHT * total for total in totals))

    def scores(self, rows: Tensor, means: Tensor) -> Tensor:
        return linear(rows, *self.metric.classifier(means))
