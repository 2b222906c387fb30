"""Results resampled in pairs. Claims, rankings, comparisons and marks in tables all rest on it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from zslkit.errors import ZslkitError
from zslkit.maths import bootstrap
from zslkit.protocol.result import Result, require_metric

ENOUGH_SEEDS = 3
FEW_SEEDS = "So few seeds say little of the chance in training. Use three or more."


def resamples(sides: Sequence[Sequence[Result]], metric: str) -> list[np.ndarray]:
    """`bootstrap.resamples` of that metric. A side has one result for each split."""
    for side in sides:
        require_metric(side[0], metric)
    tables = [[result.by_class(metric) for result in side] for side in sides]
    if len({tuple((len(t), frozenset(t.columns)) for t in side) for side in tables}) > 1:
        raise ZslkitError("Results can be compared only on the same classes and seeds.")
    classes = pd.Index(sorted({name for table in tables[0] for name in table.columns}))
    scores = [np.stack([t.reindex(columns=classes, fill_value=0) for t in ts]) for ts in tables]
    scored = np.stack([classes.isin(table.columns) for table in tables[0]])
    unseen = np.stack([classes.isin(map(str, result.data.unseen)) for result in sides[0]])
    sizes = [scored * 1.0] * len(sides)
    match metric:
        case "unseen" | "seen":
            sizes = [size * (unseen == (metric == "unseen")) for size in sizes]
        case "top1_per_image":
            sizes = [np.stack([_rows_of(classes, result) for result in side]) for side in sides]
        case "harmonic":
            return bootstrap.resamples(scores, unseen, sizes=sizes)
        case "ausuc":  # Both means are the area, and leaving out a class of either kind scales it.
            return bootstrap.resamples(
                scores, unseen, lambda u, s: u * s / np.maximum(u[..., :1], 1e-12), sizes
            )
    return bootstrap.resamples(scores, sizes=sizes)


def _rows_of(classes: pd.Index, result: Result) -> np.ndarray:
    counts = Counter(map(str, result.data.y[result.task.rows]))
    return np.array([counts[name] for name in classes], dtype=float)
