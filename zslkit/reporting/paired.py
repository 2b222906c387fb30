"""Results resampled in pairs. Claims, rankings, comparisons and marks in tables all rest on it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from zslkit.errors import ZslkitError
from zslkit.maths import bootstrap
from zslkit.protocol.result import Result, require_metric
from zslkit.reporting.tables import BELOW, BEST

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


def marks(results: Mapping[Any, Result], metric: str) -> dict[Any, str]:
    """Among one dataset's rows that share a task and seeds: the best, and those surely below it."""
    tasks: dict[tuple[Any, ...], dict[Any, Result]] = {}
    for label, result in results.items():
        task, classes = result.task, frozenset(result.runs[0]["per_class"])
        key = task.setting, task.shots, task.on, len(result.runs), classes
        tasks.setdefault(key, {})[label] = result
    found = {}
    for rows in (rows for rows in tasks.values() if len(rows) > 1):
        scores = resamples([[result] for result in rows.values()], metric)
        best = max(scores, key=lambda score: score[0])
        for label, score in zip(rows, scores, strict=True):
            gap = bootstrap.interval(best - score)
            found[label] = BEST if gap.estimate == 0 else BELOW if gap.low > 0 else ""
    return found


def _rows_of(classes: pd.Index, result: Result) -> np.ndarray:
    counts = Counter(map(str, result.data.y[result.task.rows]))
    return np.array([counts[name] for name in classes], dtype=float)
