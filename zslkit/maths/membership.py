"""Whether a row belongs to any of the candidates.

A softmax cannot tell: it only compares the candidates. The evidence here is the best candidate's
score, set against the scores of the seen classes, which serve as a sample of everything else.
"""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

MOST_STEPS = 1000  # that a model keeps of the ranks of members
LEAST_EXCESS = 0.05  # of all rows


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
    """The `rank_table` of that sum for rows that do belong, where the best candidate is novel."""
    seen: np.ndarray
    """The same where it is a seen class, whose rows score higher."""
    coverage: np.ndarray | None = None
    """If the members were examples: from 0 to 1, how well they cover each novel class."""

    def p_values(self, scores: np.ndarray, best: np.ndarray, is_seen: np.ndarray) -> np.ndarray:
        """For each row, the share of true members that have less evidence."""
        values = evidence(scores, best, is_seen) @ self.weights
        novel, seen = (np.interp(values, *table) for table in (self.novel, self.seen))
        return np.where(is_seen[best], seen, novel)

    def lowest(self) -> float:
        """The p-value of a row that has less evidence than all the members of novel classes."""
        return float(self.novel[1, 0])

    def with_names(
        self, p_values: np.ndarray, best: np.ndarray, by_names: np.ndarray | None
    ) -> np.ndarray:
        """Examples judge a row as far as they cover its `best` class, and the names do the rest.

        No rank can say how far a row lies below all the examples, so the names say that too.
        """
        by_names = np.ones_like(p_values) if by_names is None else by_names
        is_lowest = p_values <= self.lowest()
        by_examples = np.where(is_lowest, np.minimum(p_values, by_names), p_values)
        share = 1 if self.coverage is None else np.append(self.coverage, 0)[best]
        return by_examples**share * by_names ** (1 - share)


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
    return Membership(weights, *(rank_table(x @ weights) for x in (X[y], np.concatenate(of_seen))))


def of_examples(best: np.ndarray, counts: np.ndarray) -> Membership:
    """With no seen class, the evidence is the `best` score alone. `counts` is by novel class.

    A class is covered if it has half as many examples as the class of a typical example. Examples
    that cover few classes are probably corrections. They are no random sample, and so count less.
    """
    coverage = (2 * counts / np.average(counts, weights=counts)).clip(max=1)
    coverage *= coverage.mean()
    return Membership(np.array([1.0, 0.0, 0.0]), rank_table(best), rank_table(best), coverage)


def rank_table(values: np.ndarray) -> np.ndarray:
    """[2, points]: the steps of the conformal p-value, as points to interpolate between.

    A further value that is above k of these n has the p-value (k + 1) / (n + 1). If it comes from
    the same distribution, that is at most α with a probability of at most α.
    """
    ordered, count = np.sort(values.astype(np.float64)), len(values)
    ranks = np.unique(np.geomspace(1, count, MOST_STEPS).round()).astype(int)
    ranks = np.arange(1, count + 1) if count <= MOST_STEPS else ranks
    # A step that stands for several values takes the p-value of the highest of them.
    levels = np.append(ranks, count + 1) / (count + 1)
    return np.stack([ordered[ranks - 1].repeat(2), levels.repeat(2)[1:-1]])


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
