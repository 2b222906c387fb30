"""The offset that removes the bias toward seen classes, chosen without a test row."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np
import torch

from zslkit.errors import warn
from zslkit.estimator import holdout
from zslkit.estimator.inputs import FitData
from zslkit.maths import seen_unseen

TESTED = 0.2  # the share of a kept class's rows that is scored, and not trained on

MapScores = Callable[..., list[np.ndarray]]
"""The `map_scores` of a fitted model."""


def offset(data: FitData, fit: Callable[[FitData], MapScores], folds: int) -> float:
    """The offset with the best H over up to that many folds. `fit` trains a new model."""
    parts = []
    for part, rows, held in islice(splits(data), folds):
        best = partial(seen_unseen.best_seen_and_unseen, is_seen=~held)
        chunks = fit(part)(best, data.X.take(rows), data.seen)
        parts.append((np.concatenate(chunks), data.y[rows], held[data.y[rows]]))
    if not parts:
        warn(
            "Calibration needs four seen classes, with three rows each, so the model is not "
            "calibrated. Set calibrate to false to do without it."
        )
        return 0.0
    return seen_unseen.curve(*map(np.concatenate, zip(*parts, strict=True))).best_offset()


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
