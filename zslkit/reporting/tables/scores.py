"""Scores as one tidy DataFrame, with a line for each row and metric. Each table is a pivot of it.

A line has the `LABELS`, the `metric`, its `value` and `sd`, and the `text` of its cell. `place` is
the position of its dataset in the study, and `block` is that dataset's label. Ours also have their
`result`, its `seeds`, and a `note` on a demonstration set. A value may be `NOT_RUN`.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from zslkit.data.dataset import Dataset
from zslkit.errors import ZslkitError
from zslkit.protocol.records import CALIBRATED, metric_name
from zslkit.protocol.result import NOT_RUN, Result, Results, by_dataset, records, require_metric
from zslkit.protocol.sources import Source
from zslkit.reporting import paired
from zslkit.reporting.tables.table import Bold

CONDITIONS = ["features", "embeddings", "split", "averaging"]
LABELS = ["dataset", "method", "source", *CONDITIONS]
ROW = ["place", "dataset", "method", "source"]
"""The lines that agree in these are one row of a table."""
COLUMNS = [*LABELS, "metric", "value", "sd", "text", "place", "block", "result", "seeds", "note"]
OURS = "this kit"
MARKS = (
    "Bold is the best of our rows that share a dataset and a setting. † is below that one, by a "
    "paired test that allows for comparing all the rows."
)


def tidy(results: Results, metrics: Sequence[str]) -> pd.DataFrame:
    """Dataset by dataset. A score with a seen-class offset has a metric of its own."""
    lines, names = [], columns_of(results, metrics)
    for place, _ in enumerate(by_dataset(results)):
        for label, row in results.items():
            start = our_labels(row[place].data, str(label), place)
            if isinstance(outcome := row[place], Result):
                lines += [start | _measured(outcome, metric) for metric in metrics]
            else:
                lines += [start | {"metric": name, "value": NOT_RUN} for name in names]
    return frame_of(lines)


def columns_of(results: Results, metrics: Sequence[str]) -> list[str]:
    """The names that those metrics have in those results: the plain ones, and then the others."""
    used = {metric_name(run, metric) for run in records(results.values()) for metric in metrics}
    names = dict.fromkeys([*metrics, *(CALIBRATED.get(metric, metric) for metric in metrics)])
    return [name for name in names if name in used] or list(metrics)


def our_labels(data: Source, method: str, place: int) -> dict[str, Any]:
    """With no method, the values are facts about the dataset, and nothing is averaged."""
    conditions = [data.features, data.embeddings, data.split, "over classes" if method else ""]
    labels = dict(zip(LABELS, [data.name, method, OURS, *conditions], strict=True))
    note = data.title if isinstance(data, Dataset) and data.demonstration else ""
    return labels | {"place": place, "block": data.label, "note": note}


def frame_of(lines: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    texts = [{**line, "text": figure(line["value"], line.get("sd"))} for line in lines]
    return pd.DataFrame(texts, columns=COLUMNS, dtype=object)


def figure(value: object, sd: object) -> str:
    parts = [f"{x:.1f}" if isinstance(x, float) else str(x) for x in (value, sd) if x is not None]
    return " ± ".join(filter(None, parts)) or "–"


def marked(scores: pd.DataFrame) -> pd.DataFrame:
    """Among the rows that share a task and seeds, the best is bold, and those surely below it †."""
    texts, ran = scores["text"].copy(), scores.dropna(subset="result")
    tasks = [
        (
            one.task.setting,
            one.task.shots,
            one.task.on,
            len(one.runs),
            *sorted(one.runs[0]["per_class"]),
        )
        for one in ran["result"]
    ]
    for _, lines in ran.assign(task=tasks).groupby(["place", "metric", "task"], sort=False):
        if len(lines) == 1:
            continue
        samples = resampled(lines)
        best, separated = max(samples, key=lambda line: samples[line][0]), paired.separated(samples)
        for line, sample in samples.items():
            if round(samples[best][0] - sample[0], 9) == 0:
                texts[line] = Bold(texts[line])
            elif {line, best} in separated:
                texts[line] += "†"
    return scores.assign(text=texts)


def resampled(lines: pd.DataFrame) -> dict[Any, Any]:
    """By its index, `paired.resamples` of each of some lines of one metric."""
    metric = lines["metric"].iloc[0].removesuffix("_calibrated")
    samples = paired.resamples([[result] for result in lines["result"]], metric)
    return dict(zip(lines.index, samples, strict=True))


def pivot(scores: pd.DataFrame, column: str, headings: Mapping[str, str]) -> pd.DataFrame:
    """A row for each of `ROW` in their order, and under each metric's heading, that `column`."""
    wide = scores.drop_duplicates([*ROW, "metric"]).pivot(
        index=ROW, columns="metric", values=column
    )
    wide = wide.reindex(index=rows(scores).index, columns=list(headings)).astype(object)
    return wide.rename(columns=headings).rename_axis(columns=None)


def rows(scores: pd.DataFrame) -> pd.DataFrame:
    """The first line of each row."""
    return scores.drop_duplicates(ROW).set_index(ROW, drop=False)


def cells(scores: pd.DataFrame, headings: Mapping[str, str]) -> pd.DataFrame:
    """The texts, after the columns "Dataset" and "Method"."""
    first = rows(scores)[["block", "method"]].set_axis(["Dataset", "Method"], axis=1)
    return pd.concat([first, pivot(scores, "text", headings).fillna("–")], axis=1)


def without_missing(scores: pd.DataFrame) -> pd.DataFrame:
    """For a table: one row stands for a dataset on which none of several methods was run."""
    blocks = scores.assign(absent=scores["value"] == NOT_RUN).groupby("place")
    is_missing = blocks["absent"].transform("all") & (blocks["method"].transform("nunique") > 1)
    shown = scores.copy()
    shown.loc[is_missing.astype(bool), ["method", "averaging"]] = ["Every method", ""]
    return shown


def for_csv(
    scores: pd.DataFrame, metrics: Sequence[str], more: pd.DataFrame | None = None
) -> pd.DataFrame:
    """A score that was not run is empty, and `outcome` says so. `more` comes before that column."""
    table = rows(scores)[LABELS]
    table["seeds"] = scores.groupby(ROW)["seeds"].first()
    values, sds = (pivot(scores, column, {m: m for m in metrics}) for column in ("value", "sd"))
    for metric in metrics:
        table[metric], table[f"{metric}_sd"] = (
            values[metric].mask(values[metric] == NOT_RUN),
            sds[metric],
        )
    outcome = pd.Series("measured", table.index)
    outcome[(values == NOT_RUN).any(axis=1)] = "partly run"
    outcome[table[list(metrics)].isna().all(axis=1)] = NOT_RUN
    table = pd.concat([table, more], axis=1).assign(
        outcome=outcome.where(table["source"] == OURS, "")
    )
    if "note" not in table and (notes := rows(scores)["note"].fillna("")).any():
        table["note"] = notes
    return table.reset_index(drop=True)


def _measured(result: Result, metric: str) -> dict[str, Any]:
    if result.task.peeks:
        raise ZslkitError("A run that was scored after every epoch is a diagnostic, for no table.")
    require_metric(result, metric)
    line = {"metric": metric_name(result.runs[0], metric), "result": result}
    line |= {"value": result.mean[metric], "sd": result.sd[metric], "seeds": len(result.runs)}
    if result.task.on == "validation":  # never comparable with a published figure
        line["split"] = f"{result.data.split}, validation classes"
    return line
