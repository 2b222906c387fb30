"""Methods in order of a score, with the places that the bootstrap cannot tell apart."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import pandas as pd

from zslkit.maths import bootstrap
from zslkit.protocol.result import Result, Results, by_dataset
from zslkit.protocol.task import METRIC_NAMES
from zslkit.reporting import claims, published, remarks
from zslkit.reporting.tables import Panel

KEY = (
    "An interval is the middle 95% of a bootstrap over the test classes and the seeds. Two ranks "
    "are not separated if that of their paired difference includes zero, with no allowance for "
    "making many comparisons. The seconds are those of one fit, with its own choice of parameters."
)


def rank(results: Mapping[Any, Result], metric: str) -> list[dict[str, Any]]:
    """One dataset's rows, best first. Equal scores share a rank."""
    scores = dict(zip(results, claims.resamples(list(results.values()), metric), strict=True))
    places = pd.Series({k: round(v[0], 9) for k, v in scores.items()})
    places = places.rank(method="min", ascending=False).astype(int).sort_values(kind="stable")
    rows = []
    for label, place in places.items():
        gaps = {o: bootstrap.interval(scores[label] - scores[o]) for o in scores if o != label}
        near = sorted({int(places[o]) for o, gap in gaps.items() if gap.low <= 0 <= gap.high})
        own = bootstrap.interval(scores[label])
        rows.append(
            published.row_of(str(label), results[label], [metric])
            | {"rank": place, "low": own.low, "high": own.high, "not_separated_from": spans(near)}
            | {"fit_seconds": results[label].to_frame()["fit_seconds"].mean()}
        )
    return rows


def spans(numbers: Sequence[int]) -> str:
    """Ascending numbers as words that no spreadsheet takes for a date: "1 to 3, 5"."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    return ", ".join(f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs)


def build(caption: str, results: Results, metric: str) -> tuple[pd.DataFrame, Panel]:
    """The numbers and the table. Each dataset is ranked by itself."""
    rows, lines = [], []
    for data, ran in by_dataset(results):
        for row in rank(ran, metric) if ran else []:
            rows.append(row)
            score = f"{row[metric]:.1f} [{row['low']:.1f}, {row['high']:.1f}]"
            near, seconds = row["not_separated_from"] or "–", f"{row['fit_seconds']:.1f}"
            lines.append([data.label, str(row["rank"]), row["method"], score, near, seconds])
    headings = ["Dataset", "Rank", "Method", f"{METRIC_NAMES[metric]} [95%]"]
    table = pd.DataFrame(lines, columns=[*headings, "Not separated from", "Seconds"])
    few = [claims.FEW_SEEDS] if any(row["seeds"] < claims.ENOUGH_SEEDS for row in rows) else []
    notes = list(dict.fromkeys([KEY, *few, *remarks.on(results, spread=False)]))
    return pd.DataFrame(rows), Panel(caption, table, notes)
