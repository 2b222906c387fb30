"""Our results as the rows of a table: their conditions, their scores and their marks."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from zslkit.data.dataset import Dataset
from zslkit.errors import ZslkitError
from zslkit.protocol.result import NOT_RUN, Outcome, Result, Results, by_dataset, require_metric
from zslkit.protocol.sources import Source
from zslkit.reporting import paired
from zslkit.reporting.tables.table import Bold

CONDITIONS = ["features", "embeddings", "split", "averaging"]
LABELS = ["dataset", "method", "source", *CONDITIONS]
OURS = "this kit"
BEST, BELOW = "best", "†"
MARKS = (
    "Bold is the best of our rows that share a dataset and a setting. † is below that one, by a "
    "paired test that allows for comparing all the rows."
)

Row = dict[str, Any]
"""`LABELS`, and for each metric its value and optionally METRIC_sd and METRIC_difference.

Ours also have what only a table shows: the dataset's `label`, a `demonstration` set's title, and
`marks`, by metric."""


def our_row(data: Source, method: str, values: Mapping[str, Any]) -> Row:
    """With no method, the values are facts about the dataset, and nothing is averaged."""
    conditions = [data.features, data.embeddings, data.split, "over classes" if method else ""]
    labels = dict(zip(LABELS, [data.name, method, OURS, *conditions], strict=True))
    note = data.title if isinstance(data, Dataset) and data.demonstration else ""
    return labels | dict(values) | {"label": data.label, "demonstration": note}


def row_of(label: str, outcome: Outcome, metrics: Sequence[str]) -> Row:
    if not isinstance(outcome, Result):
        return our_row(outcome.data, label, dict.fromkeys(metrics, NOT_RUN))
    if outcome.task.peeks:
        raise ZslkitError("A run that was scored after every epoch is a diagnostic, for no table.")
    values: dict[str, Any] = {"seeds": len(outcome.runs)}
    for metric in metrics:
        require_metric(outcome, metric)
        values |= {metric: outcome.mean[metric], f"{metric}_sd": outcome.sd[metric]}
    row = our_row(outcome.data, label, values)
    if outcome.task.on == "validation":  # never comparable with a published figure
        row["split"] += ", validation classes"
    return row


def rows_of(results: Results, metrics: Sequence[str]) -> list[Row]:
    """Dataset by dataset, with their marks."""
    rows = []
    for position, (_, ran) in enumerate(by_dataset(results)):
        own = {label: row_of(str(label), row[position], metrics) for label, row in results.items()}
        marks = {metric: _marks(ran, metric) for metric in metrics}
        rows += [
            row | {"marks": {metric: marks[metric].get(label, "") for metric in metrics}}
            for label, row in own.items()
        ]
    return rows


def _marks(results: Mapping[Any, Result], metric: str) -> dict[Any, str]:
    """Among one dataset's rows that share a task and seeds: the best, and those surely below it."""
    tasks: dict[tuple[Any, ...], dict[Any, Result]] = {}
    for label, result in results.items():
        task, classes = result.task, frozenset(result.runs[0]["per_class"])
        key = task.setting, task.shots, task.on, len(result.runs), classes
        tasks.setdefault(key, {})[label] = result
    found = {}
    for rows in (rows for rows in tasks.values() if len(rows) > 1):
        resampled = paired.resamples([[result] for result in rows.values()], metric)
        scores = dict(zip(rows, resampled, strict=True))
        best, separated = max(scores, key=lambda label: scores[label][0]), paired.separated(scores)
        for label, score in scores.items():
            if round(scores[best][0] - score[0], 9) == 0:
                found[label] = BEST
            else:
                found[label] = BELOW if {label, best} in separated else ""
    return found


def cell(row: Row, metric: str) -> Bold | str:
    text = figure(row.get(metric), row.get(f"{metric}_sd"))
    mark = row.get("marks", {}).get(metric, "")
    return Bold(text) if mark == BEST else text + mark


def figure(value: object, sd: object) -> str:
    parts = [f"{x:.1f}" if isinstance(x, float) else str(x) for x in (value, sd) if x is not None]
    return " ± ".join(filter(None, parts)) or "–"


def without_missing(rows: list[Row]) -> list[Row]:
    """For a table: one row stands for a dataset on which none of several methods was run."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.get("label") or row["dataset"], []).append(row)
    for label, own in groups.items():
        if own[1:] and all(NOT_RUN in row.values() and "seeds" not in row for row in own):
            groups[label] = [own[0] | {"method": "Every method", "averaging": ""}]
    return [row for own in groups.values() for row in own]


def for_csv(rows: Sequence[Row], last: Sequence[str] = ()) -> pd.DataFrame:
    """A score that was not run is empty, and the last column says so."""
    table = pd.DataFrame(list(rows), dtype=object)
    table = table.drop(columns=["label", "marks", "demonstration"], errors="ignore")
    table = table[[*(name for name in table if name not in last), *(n for n in last if n in table)]]
    absent = (table == NOT_RUN) & ~table.columns.isin(LABELS)
    return table.mask(absent).assign(outcome=[*map(_outcome, rows, absent.any(axis=1))])


def _outcome(row: Row, has_gaps: bool) -> str:
    if row["source"] != OURS:
        return ""
    if not has_gaps:
        return "measured"
    return "partly run" if row.get("seeds") else NOT_RUN
