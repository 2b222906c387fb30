"""Which rows of the novel classes `TextGaussian` learns from, and how much each one counts.

Near-copies count as one row. An unlabelled row counts for less if it matches no name well, and
for nothing if it belongs to the background: the rows of no listed class. Rows have unit length.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslkit.estimator.inputs import Novel
from zslkit.maths import copies
from zslkit.maths.class_means import CHUNK, class_sums

FULL_MATCH = 0.5  # a row counts in full if its match is this share of the best row's


class Evidence(NamedTuple):
    novel: Novel
    """With one row for each group of near-copies, and without the background."""
    weights: Tensor
    """What each of those unlabelled rows counts for, above 0 and up to 1."""
    places: Tensor
    """For each unlabelled row that was given, the row that stands for it, or else -1."""

    @classmethod
    def of(cls, given: Novel, text: Tensor, seen: Tensor, seen_y: Tensor) -> "Evidence":
        """`seen` are the rows of the seen classes, if there are any."""
        cosine = copies.near_cosine(given.X, given.y)
        if len(seen) and copies.are_tight(seen, seen_y):
            cosine = copies.SAME_COSINE
        guesses = [(rows @ text.T).argmax(1) for rows in given.unlabeled.split(CHUNK)]
        group = copies.groups(
            torch.cat([given.X, given.unlabeled]), torch.cat([given.y, *guesses]), cosine
        )
        of_shots, of_pool = group[: len(given.X)], group[len(given.X) :]

        # Two shots with different labels stay apart, however alike they are.
        pairs, shots, _ = _means(given.X, of_shots * len(text) + given.y)
        groups, pool, places = _means(given.unlabeled, of_pool)
        # With seen classes, calibration finds the outsiders, and better than the names do.
        weights = torch.ones_like(pool[:, 0]) if len(seen) else match_weights(pool @ text.T)
        weights.masked_fill_(torch.isin(groups, of_shots), 0)
        kept = weights > 0
        novel = Novel(given.descriptions, shots, pairs % len(text), pool[kept])
        return cls(novel, weights[kept], (kept.cumsum(0) - 1).where(kept, -1)[places])


def match_weights(cosines: Tensor) -> Tensor:
    """From the cosines [rows, names], what each row counts for, from 0 to 1.

    A row's match is its best cosine, less the cosine that a member has to a wrong name. Members are
    not known, so that level is averaged over all rows, and then again with weights for their match.
    """
    if not len(cosines):
        return cosines.sum(1)
    best = cosines.amax(1)
    wrong = (cosines.sum(1) - best) / (cosines.shape[1] - 1)
    weights = (best - wrong.mean()).clamp(min=1e-6).square()
    match = best - weights @ wrong / weights.sum()
    return (match / (FULL_MATCH * match.max().clamp(min=1e-6))).clamp(0, 1)


def _means(rows: Tensor, group: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The groups, the mean of each at unit length, and each row's place among them."""
    groups, places = group.unique(return_inverse=True)
    return groups, normalize(class_sums(rows, places, len(groups))), places
