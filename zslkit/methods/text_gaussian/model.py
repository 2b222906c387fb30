"""The class Gaussians of `TextGaussian`: one covariance, and means with a prior from the text.

Shapes: c classes, n rows, d features. Rows and texts have unit length.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslkit.maths import class_means
from zslkit.maths.class_means import CHUNK, Regression, Whitening

POWER = 0.7  # on the attributes, as in `KernelGaussian`
SPHERE, SPHERE_IF_FEW = 2.7, 2.3  # weight of the identity in the covariance: always, and per d / n
TEXT_RIDGE = 0.1  # keeps the slope on the text low until a class or two have rows
HALF_TRUST = 1.0  # labelled rows for each novel class, at which the Gaussians count half
MOST_GAIN, MANY_SHOTS = (
    6.0,
    12.0,
)  # the weight's gain from ever more shots, and where it is a quarter
RELIABLE_ROWS = 4.0  # with this many rows, a class counts half in the prior of the others


class Parameters(NamedTuple):
    """Those of `TextGaussian` that its parts read."""

    weight: float
    prior_rows: float
    width: float
    ridge: float
    attribute_weight: float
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

    def with_shares(self, rows: Tensor, shares: Tensor, weight: float) -> "Totals":
        """Adds `rows`, each divided among the last classes by its `shares` [n, last]."""
        counts, sums, last = self.counts.clone(), self.sums.clone(), shares.shape[1]
        counts[-last:] += weight * shares.sum(0)
        sums[-last:] += weight * (shares.T @ rows)
        return Totals(counts, sums)

    def means(self) -> Tensor:
        return self.sums / (self.counts[:, None] + 1e-6)


def whitening_of(totals: Totals, products: Tensor, free_rows: float) -> Whitening:
    """From the rows' `products` XᵀX. `free_rows` counts the rows, less one for each mean."""
    within = products - totals.means().T @ totals.sums
    sphere = SPHERE + SPHERE_IF_FEW * len(within) / max(free_rows, 1e-3)
    # The floor keeps rounding errors from being taken for variation, where rows are identical.
    within /= within.diagonal().mean().clamp(min=1e-4 * float(totals.counts.sum()) / len(within))
    centre = totals.sums.sum(0) / totals.counts.sum()
    return Whitening.fit(within, sphere / (1 + sphere), centre, centre[None])


def whitened(whitening: Whitening, X: Tensor) -> Tensor:
    """At unit length, or an unusual row would look unlike every class."""
    return torch.cat([normalize(whitening.means(rows)) for rows in X.split(CHUNK)])


class Classes(NamedTuple):
    """Descriptions, in the two forms that the prior takes."""

    text: Tensor
    described: Tensor
    """The text beside any attributes, which the kernel compares."""

    @classmethod
    def of(cls, descriptions: Tensor, features: int, attribute_scale: float) -> "Classes":
        text = normalize(descriptions[:, :features])
        attributes = class_means.compress(descriptions[:, features:], POWER)
        return cls(text, torch.cat([text, attribute_scale * attributes], dim=1))


def attribute_scale(descriptions: Tensor, features: int, weight: float) -> float:
    """The factor under which the attributes vary `weight` times as much as the text."""
    variances = Classes.of(descriptions, features, 1).described.var(0, correction=0)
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

    @classmethod
    def fit(
        cls, whitening: Whitening, classes: Classes, totals: Totals, chosen: Parameters
    ) -> tuple["Prior", Tensor]:
        """From whitened `totals`. Also each class's prior mean, predicted from the others."""
        means, text = totals.means(), whitening.means(classes.text)
        weights = totals.counts / (totals.counts + RELIABLE_ROWS) + 1e-6
        centre = weights @ text / weights.sum()
        squares = (text := text - centre).square().sum(1)
        spread = weights @ squares + TEXT_RIDGE * squares.mean()
        slope = (weights @ (text * means).sum(1) / spread.clamp(min=1e-6)).clamp(min=0)
        rest, ridges = means - slope * text, chosen.ridge / weights
        regression = Regression.fit(classes.described, rest, chosen.width, ridges)
        return cls(whitening, slope, centre, regression), slope * text + regression.left_out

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
    """A row z scores  bias + weight × (1 - |z - mean|²)  on top of the plain model's score."""

    prior: Prior
    means: Tensor
    biases: Tensor
    weight: float

    @classmethod
    def fit(
        cls,
        whitening: Whitening,
        classes: Classes,
        totals: Totals,
        weight: float,
        chosen: Parameters,
    ) -> "Gaussians":
        prior, expected = Prior.fit(whitening, classes, totals, chosen)
        means = class_means.updated(expected, chosen.prior_rows, totals.sums, totals.counts)
        return cls(prior, means, torch.zeros_like(totals.counts), weight)


def squared_distances(rows: Tensor, means: Tensor) -> Tensor:
    """[n, c], for rows of unit length."""
    return torch.addmm(1 + means.square().sum(1), rows, means.T, alpha=-2)


class Labelled:
    """The seen rows and the shots, with the sums over them that every refit needs."""

    def __init__(self, X: Tensor, y: Tensor, classes: int, novel: int) -> None:
        """The last `novel` of the classes are the novel ones."""
        self.X, self.y, self.novel, self.totals = X, y, novel, Totals.of(X, y, classes)
        self.products = X.T @ X
        self.free_rows = len(X) - int(self.totals.counts.count_nonzero())
        self.shots = float(self.totals.counts[-novel:].median()) if novel else 0.0

    def whitened_totals(self, whitening: Whitening) -> Totals:
        return Totals.of(whitened(whitening, self.X), self.y, len(self.totals.counts))

    def weight(self, chosen: Parameters, pool_trust: float = 0.0) -> float:
        """Of the Gaussians. A shot or two say little of where all the other classes lie."""
        trust = len(self.X) / (len(self.X) + HALF_TRUST * max(1, self.novel))
        trust = 1 - (1 - trust) * (1 - pool_trust)
        gain = MOST_GAIN * (self.shots / (self.shots + MANY_SHOTS)) ** 2
        return chosen.weight * trust * (1 + gain)

    def gaussians(self, classes: Classes, chosen: Parameters) -> Gaussians:
        whitening = whitening_of(self.totals, self.products, self.free_rows)
        totals = self.whitened_totals(whitening)
        return Gaussians.fit(whitening, classes, totals, self.weight(chosen), chosen)
