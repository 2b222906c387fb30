"""The offset that stops seen classes from swallowing unseen ones, chosen without a test row."""

import warnings
from collections.abc import Callable
from itertools import islice

import numpy as np

from zslkit.errors import ZslkitWarning
from zslkit.estimator import holdout
from zslkit.estimator.inputs import Lesson
from zslkit.maths import seen_unseen


def offset(
    whole: Lesson, contests: Callable[[holdout.Rehearsal], np.ndarray], rehearsals: int
) -> float:
    """The offset with the best H over up to that many rehearsals, taken together.

    `contests` fits a fresh model on one, and gives `seen_unseen.contest` for its rows.
    """
    parts = [
        (contests(one), whole.y[one.rows], one.held[whole.y[one.rows]])
        for one in islice(holdout.rehearsals(whole), rehearsals)
    ]
    if not parts:
        warnings.warn(
            "Calibration needs four seen classes, with three rows each, so the model is not "
            "calibrated. Set calibrate to false to do without it.",
            ZslkitWarning,
            stacklevel=2,
        )
        return 0.0
    return seen_unseen.curve(*map(np.concatenate, zip(*parts, strict=True))).best_offset()
