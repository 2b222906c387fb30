"""`random:K`: the same dataset with other classes unseen, drawn with the seed K."""

import re
from dataclasses import replace

import numpy as np

from zslkit.data import splits
from zslkit.data.dataset import PARTS, Dataset
from zslkit.errors import ZslkitError

PREFIX = "random:"
CAUTION = (
    "The unseen classes were drawn at random, so they may have been in the training data of the "
    "backbone that made the features. Such figures can be too high: do not rank them with those "
    "of a benchmark's own split."
)


def seed_of(split: str | None) -> int | None:
    """The K that `split` names, or None for any other kind of split."""
    if not (split or "").strip().casefold().startswith("random"):
        return None
    if not (match := re.fullmatch(r"\s*random\s*:\s*([0-9]{1,9})\s*", split or "", re.IGNORECASE)):
        raise ZslkitError(f'A random split needs a whole number, as in "random:0", not "{split}".')
    return int(match[1])


def draw(data: Dataset, seed: int) -> Dataset:
    """It has as many unseen and validation classes as `data`, and test rows of every seen class.

    A class that stays seen keeps its test rows. Any other seen class gives a fifth of its rows.
    """
    if seed_of(data.split) is not None:
        raise ZslkitError(f"{data.label} is a random split already. Give the dataset's own split.")
    data.check()
    labelled = data.seen.append(data.unseen)
    by_name = labelled[np.argsort([str(label) for label in labelled])]
    drawn = by_name[np.random.default_rng(seed).permutation(len(by_name))]
    unseen, val = drawn[: len(data.unseen)], drawn[len(data.unseen) :][: len(data.val_classes)]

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
        split=f"{PREFIX}{seed}",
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
