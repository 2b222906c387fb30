"""What is learned from one set of held-out scores, without a test row.

The offset removes the bias toward seen classes, the temperature turns scores into probabilities,
and the membership tells whether a row belongs to any candidate.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import normalize

from zslkit.errors import warn
from zslkit.estimator import holdout
from zslkit.estimator.inputs import FitData
from zslkit.estimator.rows import Rows
from zslkit.maths import copies, membership, seen_unseen, temperature

TESTED = 0.2  # the share of a kept class's rows that is scored, and not trained on
MOST_SCORES = 2**24  # of one fold. Beyond that, its rows are a sample
SAMPLE = 1024  # rows that measure the scale of a model's scores
MOST_FEATURES_FOR_ALL_FOLDS = 2048  # the closed forms take time with the cube of the features
NO_THRESHOLD = (
    "To reject rows, a model must have learned how the rows that do belong score. Fit it again "
    "with calibrate set to true. With no seen class, that needs examples, or text-gaussian."
)

Score = Callable[[Rows, pd.DataFrame], np.ndarray]
"""The `decision_function` of a fitted model."""
Fit = Callable[[FitData], Score]
"""Trains a new model."""


class Calibration(NamedTuple):
    offset: float = 0.0
    temperature: float | None = None
    membership: dict[str, Any] | None = None


def affordable(folds: int, features: int) -> int:
    return folds if features <= MOST_FEATURES_FOR_ALL_FOLDS else min(folds, 2)


def on_classes(data: FitData, fit: Fit, folds: int, final: Score) -> Calibration:
    """From up to that many folds of seen classes. `final` is the model that they stand in for."""
    sample = np.arange(len(data.X))[:: 1 + len(data.X) // SAMPLE]
    usual, held_out, best = None, [], []
    for part, rows, held in islice(splits(data), folds):
        rows, score = rows[:: 1 + len(rows) * len(held) // MOST_SCORES], fit(part)
        both = score(data.X.take(np.concatenate([sample, rows])), data.seen)
        own, scores, true = both[: len(sample)], both[len(sample) :], data.y[rows]
        best.append((seen_unseen.best_seen_and_unseen(scores, ~held), true, held[true]))
        # The scale of a network's scores can differ twofold between two fits.
        usual = final(data.X.take(sample), data.seen) if usual is None else usual
        known = np.ix_(~held[data.y[sample]], ~held)
        factor = (usual[known].std(1).mean() + 1e-12) / (own[known].std(1).mean() + 1e-12)
        held_out.append(membership.HeldOut(factor * scores, true, held))
    if not best:
        warn(
            "Calibration needs four seen classes, with three rows each, so the model is not "
            "calibrated. Set calibrate to false to do without it."
        )
        return Calibration()
    offset = seen_unseen.curve(*map(np.concatenate, zip(*best, strict=True))).best_offset()
    return Calibration(offset, _temperature(held_out), membership.fit(held_out)._asdict())


def on_examples(data: FitData, fit: Fit) -> Calibration:
    """With no seen class, the shots are held out in turn. That gives the membership alone.

    A user labels the doubtful rows first, so a temperature from them would be too high.
    Near-copies count once, and are held out together, or each would vouch for the others.
    """
    rows, y = normalize(torch.from_numpy(data.shots.copy())), torch.as_tensor(data.shot_y)
    group = copies.groups(rows, y, copies.near_cosine(rows, y)).numpy()
    if len(set(group)) < 2:
        return Calibration()
    fold_of = pd.factorize(group)[0] % holdout.FOLDS
    is_first, best = ~pd.Index(group).duplicated(), []
    for fold in np.unique(fold_of[is_first]):
        kept = fold_of != fold
        score = fit(data._replace(shots=data.shots.take(kept), shot_y=data.shot_y[kept]))
        best.append(score(data.shots.take(is_first & ~kept), data.novel).max(1))
    counts = np.bincount(data.shot_y[is_first], minlength=len(data.novel))
    return Calibration(membership=membership.of_examples(np.concatenate(best), counts)._asdict())


def outsiders(p_values: np.ndarray) -> np.ndarray:
    """True for the unlabelled rows that the model should not learn from, by their membership."""
    if (outside := membership.outsiders(p_values)).any():
        warn(
            f"{outside.sum():,} of the {len(outside):,} unlabelled rows look like none of the "
            "novel classes, so the model does not learn from them."
        )
    return outside


def _temperature(folds: list[membership.HeldOut]) -> float:
    """For the rows of held-out classes, among those classes."""
    parts = [(s[held[y]][:, held], held.cumsum()[y[held[y]]] - 1) for s, y, held in folds]
    unit = float(np.mean([scores.std(1).mean() for scores, _ in parts])) + 1e-12
    scored = [(torch.tensor(scores / unit), torch.tensor(true)) for scores, true in parts]
    return unit * temperature.fit(scored, lowest=0.01)[0]


def splits(data: FitData) -> Iterator[tuple[FitData, np.ndarray, np.ndarray]]:
    """The generalized setting on the seen classes: data to fit, rows to score, held-out classes.

    One for each fold that has rows of both kinds to score. Its held-out classes get as many shots
    as the novel ones, and unlabelled rows if those have any.
    """
    folds = holdout.folds(torch.as_tensor(data.y), len(data.seen))
    rank, sizes = holdout.ranks(data.y).numpy(), np.bincount(data.y)[data.y]
    shots = np.minimum(round(len(data.shots) / max(1, len(data.novel))), sizes - 1)
    for held, novel, y in (map(np.asarray, fold) for fold in folds):
        scored = np.where(novel, rank >= shots, rank < np.round(TESTED * sizes))
        if (scored & ~novel).any():
            train, shot = ~novel & ~scored, novel & ~scored
            seen = data.X.take(train), y[train], data.seen[~held]
            pool = data.X.take(novel & scored & bool(len(data.unlabeled)))
            part = FitData(*seen, data.X.take(shot), y[shot], data.seen[held], pool)
            yield part, np.flatnonzero(scored), held
