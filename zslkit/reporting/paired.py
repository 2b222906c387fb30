"""Results resampled in pairs. Claims, rankings, comparisons and marks in tables all rest on it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from zslkit.errors import ZslkitError
from zslkit.maths import bootstrap
from zslkit.protocol.result import Result, require_metric

ENOUGH_SEEDS, ENOUGH_CLASSES, LEVEL = 3, 5, 0.05
FEW_CLASSES = (
    f"There are under {ENOUGH_CLASSES} test classes. That is too few classes to tell methods "
    "apart, so an interval says little."
)
FEW_SEEDS = "With under three seeds, an interval says little of the chance in training."


def resamples(
    sides: Sequence[Sequence[Result]], metric: str, sources: Sequence[str] = bootstrap.SOURCES
) -> list[np.ndarray]:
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
    resampled = partial(bootstrap.resamples, scores, sources=sources)
    match metric:
        case "unseen" | "seen":
            sizes = [size * (unseen == (metric == "unseen")) for size in sizes]
        case "top1_per_image":
            sizes = [np.stack([_rows_of(classes, result) for result in side]) for side in sides]
        case "harmonic":
            return resampled(unseen, sizes=sizes)
        case "ausuc":  # Both means are the area, and leaving out a class of either kind scales it.
            return resampled(unseen, lambda u, s: u * s / np.maximum(u[..., :1], 1e-12), sizes)
    return resampled(sizes=sizes)


def separated(scores: Mapping[Any, np.ndarray]) -> set[frozenset[Any]]:
    """The pairs of `resamples` that differ, at a false discovery rate of 5% over all pairs."""
    pairs = list(combinations(scores, 2))
    p_values = [bootstrap.p_value(scores[first] - scores[second]) for first, second in pairs]
    adjusted = stats.false_discovery_control(p_values)  # Benjamini and Hochberg's method
    return {frozenset(pair) for pair, p in zip(pairs, adjusted, strict=True) if p < LEVEL}


def count_classes(splits: Sequence[Result]) -> int:
    """The classes that are unseen in any of those results."""
    return len({label for result in splits for label in result.data.unseen})


def _rows_of(classes: pd.Index, result: Result) -> np.ndarray:
    counts = Counter(map(str, result.data.y[result.task.rows]))
    return np.array([counts[name] for name in classes], dtype=float)
