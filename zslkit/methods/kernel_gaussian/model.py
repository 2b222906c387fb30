"""The parts of `KernelGaussian` that its fit and its selection share."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear

from zslkit.maths import class_means, self_training
from zslkit.maths.class_means import Metric, Regression, Whitening

SAMPLE = 512  # rows that measure the usual length
EM_COOLING, EM_COLDEST = 0.88, 0.4  # factors on the fitted temperature: by step, and its floor
EM_WEIGHT = 4.0  # of a row in EM, since `prior_rows` was chosen to resist a few noisy shots
# Estimated class sizes vary even when the true ones are equal. So they are ignored up to the
# first coefficient of variation, and have their full power from the second.
EVEN, UNEVEN, SIZE_POWER = 0.35, 0.8, 0.6


class Parameters(NamedTuple):
    """The parameters, each at the value that it has until it is chosen."""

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


class Statistics(NamedTuple):
    """All that the model needs to know of some classes and their rows."""

    descriptions: Tensor
    counts: Tensor
    means: Tensor
    within: Tensor
    """The covariance within classes, in its upper triangle."""
    sample: Tensor
    variance: Tensor | None = None
    """In a reduced space, the mean of that covariance's diagonal in the whole one."""

    @classmethod
    def of(
        cls, X: Tensor, y: Tensor, descriptions: Tensor, kept: Tensor | None = None
    ) -> "Statistics":
        """Of all classes, or of those that are `kept`."""
        counts = y.bincount()
        means = class_means.class_sums(X, y, len(descriptions)) / counts[:, None]
        if kept is None:
            kept = counts > 0
        rows = kept[y].nonzero()[:, 0]
        within = class_means.scatter(X, y, means, rows).div_(len(rows))
        sample = X[rows[:: max(1, len(rows) // SAMPLE)]]
        return cls(descriptions[kept], counts[kept], means[kept], within, sample)

    def whitening(self, shrinkage: float) -> Whitening:
        return Whitening.fit(self.within, shrinkage, self.means.mean(0), self.sample, self.variance)


class ClassModel(NamedTuple):
    """Where a class lies, in whitened coordinates, and how far a row is from it."""

    chosen: Parameters
    regression: Regression
    metric: Metric

    @classmethod
    def fit(cls, descriptions: Tensor, means: Tensor, chosen: Parameters) -> "ClassModel":
        compressed = class_means.compress(descriptions, chosen.power)
        regression = Regression.fit(compressed, means, chosen.width, chosen.ridge)
        errors = [
            (means - regression.left_out) * (chosen.error_weight / len(means)) ** 0.5,
            means * (chosen.between_weight / len(means)) ** 0.5,
        ]
        return cls(chosen, regression, Metric.of(torch.cat(errors)))

    def predict(self, descriptions: Tensor) -> Tensor:
        """Means from descriptions alone. None depends on the other descriptions."""
        means = self.regression.predict(class_means.compress(descriptions, self.chosen.power))
        usual = self.metric.lengths(self.regression.left_out).mean()
        return self.metric.even(means, self.chosen.evenness, usual)

    def seen(self, means: Tensor, counts: Tensor) -> Tensor:
        """The seen classes' means, treated like novel ones with many shots, so that both compete.

        With very few classes the regression explains nothing. So its share of a mean is at most
        the share of the variance that it explains.
        """
        predicted, prior_rows = self.regression.left_out, self.chosen.prior_rows
        explained = 1 - (means - predicted).square().sum() / means.square().sum().clamp(min=1e-12)
        share = (prior_rows / (prior_rows + counts[:, None])).minimum(explained.clamp(min=0))
        return means.lerp(predicted, share)

    def update(self, prior: Tensor, sums: Tensor, counts: Tensor) -> Tensor:
        """The novel classes' means, given the sum and the number of each one's rows.

        They keep the prior's ratios of length, since the noise of a few rows lengthens a mean.
        """
        means = class_means.updated(prior, self.chosen.prior_rows, sums, counts)
        before, after = self.metric.lengths(prior), self.metric.lengths(means)
        return means * (before / after * after.mean() / before.mean())[:, None]

    def em(
        self, prior: Tensor, sums: Tensor, counts: Tensor, rows: Tensor, balanced: bool = False
    ) -> Iterator[Tensor]:
        """The means after 0, 1, 2, ... steps of EM on unlabelled `rows`, on top of any shots."""
        means = self.update(prior, sums, counts)
        first = self.scores(rows, means) / self.chosen.temperature
        sizes = first.softmax(1).sum(0)
        for step in count():
            yield means
            cooling = max(EM_COLDEST, EM_COOLING**step)
            logits = self.scores(rows, means) / (self.chosen.temperature * cooling)
            if balanced:
                shares = self_training.balanced(logits.log_softmax(1)).exp()
            else:
                shares = _with_class_sizes(logits, first / cooling, sizes)
            sizes = shares.sum(0)
            totals = sums + shares.T @ rows, counts + sizes
            means = self.update(prior, *(EM_WEIGHT * total for total in totals))

    def scores(self, rows: Tensor, means: Tensor) -> Tensor:
        return linear(rows, *self.metric.classifier(means))


def _with_class_sizes(logits: Tensor, first: Tensor, sizes: Tensor) -> Tensor:
    """Probabilities [rows, classes] under class sizes that are re-estimated from these `sizes`.

    Without them, a rare class moves into a common neighbour and splits it. So the more the sizes
    differ, the more weight they get, and so do the `first` logits, from before any step of EM.
    """
    for _ in range(3):
        unevenness = ((sizes.std() / sizes.mean() - EVEN) / (UNEVEN - EVEN)).clamp(0, 1)
        prior = SIZE_POWER * unevenness * sizes.log1p()
        shares = (logits.lerp(first, unevenness) + prior).softmax(1)
        sizes = shares.sum(0)
    return shares
