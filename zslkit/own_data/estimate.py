"""The accuracy to expect of a model on classes that are new to it."""

import statistics
import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from zslkit.data.dataset import Dataset
from zslkit.data.splits import draw_classes, hold_out_rows, in_fixed_order
from zslkit.errors import ZslkitWarning
from zslkit.estimator.base import Method
from zslkit.protocol.task import Task

FOLDS = 4


def forecast(method: Method, data: Dataset) -> list[str]:
    """What to expect of the method on new classes, in sentences. The dataset's split plays no part.

    Each fold of classes is held out in turn from a whole fit, selection and calibration included.
    """
    labelled = data.classes.index[data.classes.index.isin(data.y)]
    if (folds := min(FOLDS, len(labelled) // 2)) < 2:
        return ["With under four classes, none can be held out to estimate accuracy."]

    rows = in_fixed_order(data.X)
    sizes, results = [len(part) for part in np.array_split(labelled, folds)], []
    for number, fold in enumerate(draw_classes(labelled, sizes), start=1):
        print(f"Estimating accuracy: fold {number} of {folds}", file=sys.stderr)
        is_new = pd.Index(data.y).isin(fold)
        train, held = hold_out_rows(rows[~is_new[rows]], data.y)
        split = replace(data, train=train, test_seen=held, test_unseen=np.flatnonzero(is_new))
        alone, mixed = (Task(split, split, setting, "test") for setting in ("zsl", "gzsl"))
        with warnings.catch_warnings(action="ignore", category=ZslkitWarning):
            trial = alone.fit(clone(method))
            results.append(alone.score(trial)["metrics"])
            if len(held):
                results[-1] |= mixed.score(mixed.adapt(trial))["metrics"]

    lines = []
    top1, size = [result["top1"] for result in results], len(labelled) / folds
    lines.append(
        f"Expected accuracy on new classes: {statistics.fmean(top1):.1f}% among about {size:.0f} "
        f"of them, where guessing gives {100 / size:.1f}%. That is the mean of {folds} folds of "
        f"held-out classes, which range from {min(top1):.1f}% to {max(top1):.1f}%. More candidates "
        "lower it."
    )
    if all("seen" in result for result in results):
        new, known = (statistics.fmean(r[name] for r in results) for name in ("unseen", "seen"))
        lines.append(
            f"With the known classes as candidates too: {new:.1f}% on new classes, and "
            f"{known:.1f}% on known ones."
        )
    return lines
