"""The same dataset with other classes unseen.

`random:K` draws them with the seed K. `fold:K/N` divides all classes into N folds, and tests the
K-th. So the N folds together test every class once.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from zslkit.data import splits
from zslkit.data.dataset import PARTS, Dataset
from zslkit.errors import Unsupported, ZslkitError

RANDOM = re.compile(r"(?i)\s*random\s*:\s*([0-9]{1,9})\s*")
FOLD = re.compile(r"(?i)\s*fold\s*:\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*")
CAUTION = (
    "The unseen classes were drawn at random, so they may have been in the training data of the "
    "backbone that made the features. Such figures can be too high: do not rank them with those "
    "of a benchmark's own split."
)


def is_drawn(split: str | None) -> bool:
    """Whether `split` names one of these two kinds."""
    text = split or ""
    if not text.strip().casefold().startswith(("random", "fold")):
        return False
    if not (RANDOM.fullmatch(text) or FOLD.fullmatch(text)):
        raise ZslkitError(
            f'A random split needs a whole number, as in "random:0" or "fold:1/4", not "{split}".'
        )
    return True


def named(data: Dataset, split: str) -> Dataset:
    if match := FOLD.fullmatch(split):
        return fold(data, int(match[1]), int(match[2]))
    return draw(data, int(split.partition(":")[2]))


def draw(data: Dataset, seed: int) -> Dataset:
    """It has as many unseen and validation classes as `data`."""
    drawn, count = _shuffled(data, seed), len(data.unseen)
    val = drawn[count:][: len(data.val_classes)]
    return _with_classes(data, f"random:{seed}", drawn[:count], val)


def fold(data: Dataset, number: int, count: int) -> Dataset:
    """`number` counts from 1. The validation classes are those that follow the unseen ones."""
    if count < 2 or not 1 <= number <= count:
        raise ZslkitError(f'There is no "fold:{number}/{count}". The first of four is "fold:1/4".')
    drawn = _shuffled(data, 0)
    if len(drawn) < 2 * count:
        raise Unsupported(
            f"{data.label} has {len(drawn)} classes, which is too few for {count} splits."
        )
    start, end = (len(drawn) * edge // count for edge in (number - 1, number))
    seen = drawn[end:].append(drawn[:start])
    val = seen[: len(seen) * len(data.val_classes) // len(data.seen)]
    return _with_classes(data, f"fold:{number}/{count}", drawn[start:end], val)


def for_claims(data: Dataset, count: int) -> list[Dataset]:
    """That many splits, each with about as many unseen classes as `data`: fewer are an easier task.

    The first are folds, which share no class. Once those have tested every class, the rest are
    drawn at random.
    """
    folds = round((len(data.seen) + len(data.unseen)) / len(data.unseen))
    first = [fold(data, number + 1, folds) for number in range(min(count, folds)) if folds > 1]
    return first + [draw(data, seed + 1) for seed in range(count - len(first))]


def _shuffled(data: Dataset, seed: int) -> pd.Index:
    if is_drawn(data.split):
        raise ZslkitError(f"{data.label} is a random split already. Give the dataset's own split.")
    data.check()
    labelled = data.seen.append(data.unseen)
    by_name = labelled[np.argsort([str(label) for label in labelled])]
    return by_name[np.random.default_rng(seed).permutation(len(by_name))]


def _with_classes(data: Dataset, split: str, unseen: pd.Index, val: pd.Index) -> Dataset:
    """A class that stays seen keeps its test rows. Any other gives a fifth of its rows."""
    # A benchmark's rows go by number, so that all its feature files get the same split.
    order = splits.in_fixed_order(data.X) if data.split in splits.OWN else np.arange(len(data.X))
    rows = order[np.isin(order, np.concatenate([getattr(data, part) for part in PARTS]))]
    codes = data.classes.index.get_indexer(data.y)
    is_unseen = np.isin(codes, data.classes.index.get_indexer(unseen))
    untested = rows[~np.isin(codes[rows], codes[data.test_seen])]
    is_test = np.zeros(len(data.X), dtype=bool)
    is_test[data.test_seen] = is_test[splits.hold_out_rows(untested, data.y)[1]] = True
    rows = np.sort(rows)
    return replace(
        data,
        split=split,
        train=rows[(~is_unseen & ~is_test)[rows]],
        test_seen=rows[(~is_unseen & is_test)[rows]],
        test_unseen=rows[is_unseen[rows]],
        val_classes=data.classes.index[data.classes.index.isin(val)],
        notes=(
            *(note for note in data.notes if not isinstance(note, splits.DrawnSplitNote)),
            CAUTION,
        ),
        release="",
    )
