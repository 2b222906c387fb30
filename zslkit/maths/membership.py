"""Whether a row belongs to any of the candidates.

A softmax cannot tell: it only compares the candidates. The evidence here is the best candidate's
score, set against the scores of the seen classes, which serve as a sample of everything else.
"""

from typing import NamedTuple

import numpy as np
from scipy import special, stats
from sklearn.linear_model import LogisticRegression

LEVELS = special.expit(np.linspace(-7, 7, 141))  # of the quantiles that are kept
LEAST_EXCESS = 0.05  # of all rows
ENOUGH = 100  # rows. With fewer, the quantiles are those of a fitted distribution


class HeldOut(NamedTuple):
    """What a model that was fitted without some of the classes gave."""

    scores: np.ndarray
    """[rows, classes]"""
    true: np.ndarray
    held: np.ndarray
    """[classes]: true for a class that was held out."""


class Membership(NamedTuple):
    weights: np.ndarray
    """On the three columns of `evidence`."""
    novel: np.ndarray
    """The quantiles of that sum for rows that do belong, where the best candidate is novel."""
    seen: np.ndarray
    """The same where it is a seen class, whose rows score higher."""

    def p_values(self, scores: np.ndarray, best: np.ndarray, is_seen: np.ndarray) -> np.ndarray:
        """For each row, the share of true members that have less evidence."""
        values = evidence(scores, best, is_seen) @ self.weights
        novel, seen = (np.interp(values, table, LEVELS, 0, 1) for table in (self.novel, self.seen))
        return np.where(is_seen[best], seen, novel)


def evidence(scores: np.ndarray, best: np.ndarray, is_seen: np.ndarray) -> np.ndarray:
    """[rows, 3]: the score of the `best` column, the best other seen one, and their mean."""
    own = scores[np.arange(len(scores)), best].astype(np.float64)
    if is_seen.sum() < 2:
        return np.column_stack([own, 0 * own, 0 * own])
    others = np.where(is_seen & (np.arange(len(is_seen)) != best[:, None]), scores, -np.inf)
    return np.column_stack([own, others.max(1), scores[:, is_seen].mean(1)])


def fit(folds: list[HeldOut]) -> Membership:
    """Each half of a fold's held-out classes is the candidates, and the other half outsiders."""
    found, belongs, of_seen = [], [], []
    for scores, true, held in folds:
        new, odd = held[true], held.cumsum() % 2 == 1
        for candidates in (held & odd, held & ~odd):
            found.append(evidence(scores[new], _best(scores[new], candidates), ~held))
            belongs.append(candidates[true[new]])
        of_seen.append(evidence(scores[~new], _best(scores[~new], ~held), ~held))
    X, y = np.concatenate(found), np.concatenate(belongs)
    unit = X[:, 0].std() + 1e-12
    weights = LogisticRegression(max_iter=1000).fit((X - X.mean(0)) / unit, y).coef_[0] / unit
    return Membership(weights, *(quantiles(x @ weights) for x in (X[y], np.concatenate(of_seen))))


def of_best(scores: np.ndarray) -> Membership:
    """With no seen class, the evidence is the best score alone. These are of true members."""
    return Membership(np.array([1.0, 0.0, 0.0]), quantiles(scores), quantiles(scores))


def quantiles(values: np.ndarray) -> np.ndarray:
    """At `LEVELS`, of a further value. From few values, they are Student's prediction limits."""
    if (count := len(values)) >= ENOUGH or count < 2:
        return np.quantile(values, LEVELS)
    spread = values.std(ddof=1) * (1 + 1 / count) ** 0.5
    return values.mean() + spread * stats.t.ppf(LEVELS, count - 1)


def outsiders(p_values: np.ndarray) -> np.ndarray:
    """True for the rows up to the p-value at which members and outsiders are equally dense.

    The p-values of members are uniform. So without a clear excess of low ones, no row is marked.
    """
    ordered = np.sort(p_values)
    excess = np.arange(1, len(ordered) + 1) / len(ordered) - 2 * ordered
    if excess.max() < LEAST_EXCESS:
        return np.zeros(len(p_values), dtype=bool)
    return p_values <= ordered[excess.argmax()]


def _best(scores: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    return np.where(candidates, scores, -np.inf).argmax(1)
