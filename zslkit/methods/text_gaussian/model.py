"""The class Gaussians of `TextGaussian`: one covariance, and means with a prior from the text.

Shapes: c classes, n rows, d features. Rows and texts have unit length.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslkit.maths import class_means
from zslkit.maths.class_means import CHUNK, Regression, Whitening

SHRINKAGE = 3.0  # times (1 + d / n): the weight of the identity, where the covariance has 1
TEXT_RIDGE = 0.1  # keeps the slope on the text low until a class or two have rows
DOUBLING_SHOTS = 10.0  # with this many shots of each class, the Gaussians count twice as much
SOFTENING_WEIGHT = 12.0  # of the Gaussians, at which the scores are twice too sharp as logits
MOST_ANCHORS = 1024  # classes that the regression learns from. Its time is cubic in them


class Parameters(NamedTuple):
    """Those of `TextGaussian` that its parts read."""

    weight: float
    prior_rows: float
    width: float
    ridge: float
    pool_weight: float
    em_steps: int


class Totals(NamedTuple):
    """All that the Gaussians need to know of some rows, which may count as fractions."""

    counts: Tensor
    """[c]"""
    sums: Tensor
    """[c, d]"""

    @classmethod
    def of(cls, X: Tensor, y: Tensor, classes: int) -> "Totals":
        return cls(y.bincount(minlength=classes).to(X), class_means.class_sums(X, y, classes))

    def with_shares(self, rows: Tensor, shares: Tensor) -> "Totals":
        """Adds `rows`, each divided among the last classes by its `shares` [n, last]."""
        counts, sums, last = self.counts.clone(), self.sums.clone(), shares.shape[1]
        counts[-last:] += shares.sum(0)
        sums[-last:] += shares.T @ rows
        return Totals(counts, sums)

    def means(self) -> Tensor:
        return self.sums / (self.counts[:, None] + 1e-6)


def whitening_of(totals: Totals, products: Tensor, free_rows: float, centre: Tensor) -> Whitening:
    """From the rows' `products` XᵀX. `free_rows` counts the rows, less one for each mean."""
    within = products - totals.means().T @ totals.sums
    identity = SHRINKAGE * (1 + len(within) / max(free_rows, 1e-3))
    # The floor keeps rounding errors from being taken for variation, where rows are identical.
    floor = 1e-4 * (1 + float(totals.counts.sum())) / len(within)
    within /= within.diagonal().mean().clamp(min=floor)
    return Whitening.fit(within, identity / (1 + identity), centre, centre[None])


def whitened(whitening: Whitening, X: Tensor) -> Tensor:
    """At unit length, or an unusual row would look unlike every class."""
    return torch.cat([normalize(whitening.means(rows)) for rows in X.split(CHUNK)])


class Classes(NamedTuple):
    """Descriptions, in the two forms that the prior takes."""

    text: Tensor
    described: Tensor
    """The text beside any attributes, which the kernel compares."""

    @classmethod
    def of(cls, descriptions: Tensor, features: int, power: float, scale: float) -> "Classes":
        """`power` and `scale` apply to the attributes."""
        text = normalize(descriptions[:, :features])
        attributes = class_means.compress(descriptions[:, features:], power)
        return cls(text, torch.cat([text, scale * attributes], dim=1))

    def attribute_scale(self, weight: float) -> float:
        """The factor under which the attributes vary `weight` times as much as the text."""
        variances, features = self.described.var(0, correction=0), self.text.shape[1]
        text, attributes = float(variances[:features].sum()), float(variances[features:].sum())
        return (weight * text / attributes) ** 0.5 if attributes > 1e-9 else 0.0


class Prior(NamedTuple):
    """Where a description says that its class lies, in whitened coordinates.

    That is some way along its own text, plus a kernel regression for the rest. The first part is
    large for a sentence model. For a vision-language model, the second matters more.
    """

    whitening: Whitening
    slope: Tensor
    text_centre: Tensor
    regression: Regression

    def predict(self, classes: Classes) -> Tensor:
        text = self.whitening.means(classes.text) - self.text_centre
        return self.slope * text + self.regression.predict(classes.described)

    def state(self) -> dict[str, Any]:
        """In a form that a model file can hold."""
        parts = {"whitening": self.whitening._asdict(), "regression": self.regression._asdict()}
        return self._asdict() | parts

    @classmethod
    def of(cls, state: dict[str, Any]) -> "Prior":
        whitening, regression = Whitening(**state["whitening"]), Regression(**state["regression"])
        return cls(whitening, state["slope"], state["text_centre"], regression)


class Gaussians(NamedTuple):
    """Each mean is the average of its class's rows and of `prior_rows` rows at its prior mean."""

    prior: Prior
    means: Tensor
    counts: Tensor
    """[c]: the rows behind each mean, with those of the prior."""

    @classmethod
    def fit(
        cls, whitening: Whitening, classes: Classes, totals: Totals, chosen: Parameters
    ) -> "Gaussians":
        """From whitened `totals`. A class's prior mean is predicted from the other classes."""
        trust = totals.counts / (totals.counts + chosen.prior_rows) + 1e-6
        text, means = whitening.means(classes.text), totals.means()
        centre = trust @ text / trust.sum()
        text -= centre
        squares = text.square().sum(1)
        spread = trust @ squares + TEXT_RIDGE * squares.mean()
        slope = (trust @ (text * means).sum(1) / spread.clamp(min=1e-6)).clamp(min=0)

        anchors = trust.argsort(descending=True, stable=True)[:MOST_ANCHORS]
        rest, ridges = (means - slope * text)[anchors], chosen.ridge / trust[anchors]
        regression = Regression.fit(classes.described[anchors], rest, chosen.width, ridges)
        predicted = regression.predict(classes.described)
        predicted[anchors] = regression.left_out
        expected = slope * text + predicted
        return cls(
            Prior(whitening, slope, centre, regression),
            class_means.updated(expected, chosen.prior_rows, totals.sums, totals.counts),
            chosen.prior_rows + totals.counts,
        )

    def squared_error(self, labelled: Totals) -> float:
        """The sum of those rows' squared distances, each to its class's mean without it."""
        squares = labelled.counts * (1 + self.means.square().sum(1))
        squares -= 2 * (labelled.sums * self.means).sum(1)
        return float((squares / (1 - 1 / self.counts).square())[labelled.counts > 0].sum())


def squared_distances(rows: Tensor, means: Tensor) -> Tensor:
    """[n, c], for rows of unit length."""
    return torch.addmm(1 + means.square().sum(1), rows, means.T, alpha=-2)


def temperature(weight: float) -> float:
    """What turns scores into logits, if the Gaussians have that weight in them."""
    return 1 + weight / SOFTENING_WEIGHT


class Labelled:
    """The seen rows and the shots."""

    def __init__(self, X: Tensor, y: Tensor, classes: int, novel: int) -> None:
        """The last `novel` of the classes are the novel ones."""
        self.X, self.y, self.novel, self.totals = X, y, novel, Totals.of(X, y, classes)
        self.products = X.T @ X
        self.free_rows = len(X) - int(self.totals.counts.count_nonzero())
        self.shots = float(self.totals.counts[-novel:].median()) if novel else 0.0

    def whitened_totals(self, whitening: Whitening) -> Totals:
        return Totals.of(whitened(whitening, self.X), self.y, len(self.totals.counts))

    def weight(self, variance: float, chosen: Parameters) -> float:
        """The factor on the squared distances, if they have that mean within a class."""
        return chosen.weight * (1 + self.shots / DOUBLING_SHOTS) / (2 * max(variance, 1e-3))

    def gaussians(
        self, classes: Classes, chosen: Parameters, guessed: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Gaussians, float]:
        """Those of these rows, and their weight. Rows with `guessed` labels move the means alone.

        A covariance of fewer rows than features would show which rows it was made from.
        """
        X, y = self.X, self.y
        if guessed is not None:
            X, y = torch.cat([X, guessed[0]]), torch.cat([y, guessed[1]])
        whitening = whitening_of(self.totals, self.products, self.free_rows, X.mean(0))
        totals = Totals.of(whitened(whitening, X), y, len(self.totals.counts))
        gaussians = Gaussians.fit(whitening, classes, totals, chosen)
        weight = self.weight(gaussians.squared_error(totals) / len(X), chosen)
        # A few shots among many classes say little, above all if they are corrected mistakes.
        return gaussians, weight * len(X) / (len(X) + self.novel)
