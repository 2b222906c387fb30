"""Seen classes that are held out inside a fit, as if unseen. The draws use torch's seeded state."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

FOLDS = 4
MOST_CLASSES = 400  # on which a method that is cubic in them chooses its parameters


class Fold(NamedTuple):
    """Some classes that are held out. The others are kept for training."""

    held: Tensor
    """[classes]: true for a class that is held out."""
    held_rows: Tensor
    """[rows]: true for a row of such a class."""
    y: Tensor
    """[rows]: each row's class, counted among the held-out classes or among the others."""

    @classmethod
    def of(cls, held: Tensor, y: Tensor) -> "Fold":
        return cls(held, held[y], torch.where(held, held.cumsum(0), (~held).cumsum(0))[y] - 1)


def folds(y: Tensor, classes: int) -> list[Fold]:
    """Each class is held out in one of them. Each holds two at least, so there may be just one."""
    count = max(1, min(FOLDS, classes // 2))
    fold_of = (torch.randperm(classes) % count).to(y.device)
    return [Fold.of(fold_of == number, y) for number in range(count)]


def sample(y: Tensor, classes: int) -> Fold:
    """Holds `MOST_CLASSES` of the classes, or all."""
    return Fold.of((torch.randperm(classes) < MOST_CLASSES).to(y.device), y)


def ranks(y: Tensor | np.ndarray) -> Tensor:
    """Each row's place, from 0, in a random order of the rows of its class."""
    shuffled = pd.Series(np.asarray(y)).iloc[torch.randperm(len(y)).numpy()]
    return torch.tensor(shuffled.groupby(shuffled).cumcount().sort_index().to_numpy())
