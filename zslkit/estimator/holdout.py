"""Seen classes that play the unseen ones inside a fit. The draws use torch's seeded state."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from zslkit.estimator.inputs import Lesson

FOLDS = 4
TESTED = 0.2  # the share of a seen class's rows that a rehearsal scores


def folds(classes: int) -> Tensor:
    """Each class's fold. A fold has two classes at least, so under four classes there is one."""
    return torch.randperm(classes) % max(1, min(FOLDS, classes // 2))


def ranks(y: Tensor | np.ndarray) -> Tensor:
    """Each row's place, from 0, in a random order of the rows of its class."""
    shuffled = pd.Series(np.asarray(y)).iloc[torch.randperm(len(y)).numpy()]
    return torch.tensor(shuffled.groupby(shuffled).cumcount().sort_index().to_numpy())


class Rehearsal(NamedTuple):
    """The generalized setting, posed on the seen classes alone."""

    lesson: Lesson
    rows: np.ndarray
    """The rows of the whole lesson that are left to score."""
    held: np.ndarray
    """True for each of the whole lesson's seen classes that plays an unseen one."""


def rehearsals(whole: Lesson) -> Iterator[Rehearsal]:
    """One for each fold that has rows of both kinds to score.

    Its novel classes get as many shots as the real ones, and unlabelled rows if those have any.
    """
    fold_of, rank = folds(len(whole.seen)).numpy(), ranks(whole.y).numpy()
    sizes = np.bincount(whole.y)[whole.y]
    shots = np.minimum(round(len(whole.shots) / max(1, len(whole.novel))), sizes - 1)
    for fold in range(fold_of.max() + 1):
        held = fold_of == fold
        novel = held[whole.y]
        scored = np.where(novel, rank >= shots, rank < np.round(TESTED * sizes))
        if (scored & ~novel).any():
            train, shot = ~novel & ~scored, novel & ~scored
            lesson = Lesson(
                X=whole.X.take(train),
                y=np.cumsum(~held)[whole.y[train]] - 1,
                seen=whole.seen[~held],
                shots=whole.X.take(shot),
                shot_y=np.cumsum(held)[whole.y[shot]] - 1,
                novel=whole.seen[held],
                unlabeled=whole.X.take(novel & scored & bool(len(whole.unlabeled))),
            )
            yield Rehearsal(lesson, np.flatnonzero(scored), held)
