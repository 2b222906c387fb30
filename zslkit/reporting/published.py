"""Our figures beside the papers', each with the conditions under which it was measured."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from zslkit import files
from zslkit.errors import ZslkitError
from zslkit.protocol.result import INDUCTIVE, NOT_RUN, Outcome, Result, require_metric
from zslkit.protocol.sources import Source
from zslkit.reporting.tables import Panel

CONDITIONS = ["features", "embeddings", "split", "averaging"]
LABELS = ["dataset", "method", "source", *CONDITIONS]
OURS, PUBLISHED = "this kit", "published"
NOT_RERUN = "published, not rerun"
AVERAGED = ("vzsl_table2", "vzsl_table3", "vzsl_table4")  # these print a mean over their datasets

Row = dict[str, Any]
"""`LABELS`, and for each metric its value and optionally METRIC_sd and METRIC_difference."""


def read(table: str | None = None) -> pd.DataFrame:
    """params/published.csv, or one table of it: a row per cell, with its value as printed."""
    cells = pd.read_csv(files.shipped("params") / "published.csv", dtype=str, na_filter=False)
    return cells if table is None else cells[cells["table"] == table]


def scores(table: str, method: str, metric: str) -> pd.Series:
    """One published row, by dataset."""
    cells = read(table)
    cells = cells[(cells["method"] == method) & (cells["metric"] == metric)]
    if cells.empty:
        raise ZslkitError(f'No published table "{table}" has the {metric} of "{method}".')
    return cells.set_index("dataset")["value"].astype(float)


def used(paper: str, data: Source) -> bool:
    """Whether the paper ran its own method on these features, embeddings and split."""
    cells = read()
    own = cells[cells["table"].str.startswith(paper.lower()) & (cells["method"] == paper)]
    conditions = own[["dataset", "features", "embeddings", "split"]].to_numpy().tolist()
    return [data.name, data.features, data.embeddings, data.split] in conditions


def our_row(data: Source, method: str, values: Mapping[str, Any]) -> Row:
    """With no method, the values are facts about the dataset, and nothing is averaged."""
    conditions = [data.features, data.embeddings, data.split, "over classes" if method else ""]
    return dict(zip(LABELS, [data.name, method, OURS, *conditions], strict=True)) | dict(values)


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


def compare(
    table: str, caption: str, ours: list[Row], metrics: Mapping[str, str], notes: Sequence[str]
) -> tuple[pd.DataFrame, list[Panel]]:
    """All the numbers, and the panels: our rows beside theirs, and any whole published `table`.

    `metrics` maps each metric to its heading. A difference is taken only between figures that
    agree in dataset, method, metric and every one of `CONDITIONS`.
    """
    cells = read(table)
    cells = cells[cells["metric"].isin(metrics)]
    theirs = _rows(cells)
    if table in AVERAGED and len(cells):
        datasets, [metric] = sorted(set(cells["dataset"])), set(cells["metric"])
        ours = [*ours, *_averages(ours, datasets, metric)]
        for row in _averages(list(theirs.values()), datasets, metric):
            theirs[row["dataset"], row["method"]] = row | {metric: f"{row[metric]:.2f}"}
    rerun = {row["method"] for row in ours if NOT_RUN not in row.values()}
    for row in theirs.values():
        row["status"] = _status(row["method"], rerun)
    lines, cautions = [], []
    for row in ours:
        lines.append(_line(row, metrics))
        if (other := theirs.get((row["dataset"], row["method"]))) is None:
            continue
        lines.append(_line(other, metrics))
        if NOT_RUN in row.values():
            continue
        if unlike := [name for name in CONDITIONS if row[name] != other[name]]:
            cautions.append(_caution(row, other, unlike))
        else:
            gaps = {name: row[name] - float(other[name]) for name in metrics if name in other}
            row |= {f"{name}_difference": gap for name, gap in gaps.items()}
            signed = {name: f"{gap:+.1f}" for name, gap in gaps.items()}
            labels = {name: row[name] for name in LABELS} | {"source": "difference"}
            lines.append(_line(labels | signed, metrics))

    beside = pd.DataFrame(lines)
    beside = beside.loc[:, (beside != "").any()]
    panels = [Panel(caption, beside, list(dict.fromkeys([*notes, *cautions])))]
    if theirs:
        panels.append(_as_printed(table, cells, theirs, metrics))
    values = pd.DataFrame([*ours, *theirs.values()], dtype=object)
    return values.loc[:, (values != "").any()], panels


def _status(method: str, rerun: set[str]) -> str:
    if not method:
        return ""
    if method in rerun:
        return "published, and rerun"
    return "published, rerun as inductive" if method + INDUCTIVE in rerun else NOT_RERUN


def _rows(cells: pd.DataFrame) -> dict[tuple[str, str], Row]:
    rows: dict[tuple[str, str], Row] = {}
    for cell in cells.assign(source=PUBLISHED).to_dict("records"):
        row = rows.setdefault((cell["dataset"], cell["method"]), {k: cell[k] for k in LABELS})
        row[cell["metric"]] = cell["value"]
        if cell["sd"]:
            row[f"{cell['metric']}_sd"] = cell["sd"]
    return rows


def _averages(rows: list[Row], datasets: list[str], metric: str) -> list[Row]:
    """For each method that has exactly one figure on each of `datasets`, their mean."""
    averages = []
    for method in dict.fromkeys(row["method"] for row in rows):
        own = [row for row in rows if row["method"] == method and row["dataset"] in datasets]
        if sorted(row["dataset"] for row in own if row[metric] != NOT_RUN) == datasets:
            labels = {name: " / ".join(dict.fromkeys(r[name] for r in own)) for name in LABELS}
            mean = sum(float(row[metric]) for row in own if row[metric] != NOT_RUN) / len(datasets)
            averages.append(labels | {"dataset": "Average", metric: mean})
    return averages


def _line(row: Row, metrics: Mapping[str, str]) -> dict[str, str]:
    """The figures come before their conditions, where a narrow screen still shows them."""
    line = {name.capitalize(): row[name] for name in LABELS if name not in CONDITIONS}
    for name, heading in metrics.items():
        line[heading] = figure(row.get(name), row.get(f"{name}_sd"))
    return line | {name.capitalize(): row[name] for name in CONDITIONS}


def figure(value: object, sd: object) -> str:
    parts = [f"{x:.1f}" if isinstance(x, float) else str(x) for x in (value, sd) if x is not None]
    return " ± ".join(filter(None, parts)) or "–"


def _caution(row: Row, other: Row, unlike: list[str]) -> str:
    text = f"{row['dataset']}: the published figures differ from ours in {', '.join(unlike)}, "
    text += "so the two cannot be ranked and no difference is given."
    if "features" in unlike:
        text += f" The {row['features']} features are a stand-in for {other['features']}."
    return text


def _as_printed(
    table: str, cells: pd.DataFrame, rows: dict[tuple[str, str], Row], metrics: Mapping[str, str]
) -> Panel:
    """The paper's layout. A condition that varies within a dataset gets a column of its own."""
    paper, number = re.findall(r"(.*)_table(\d+)", table)[0]
    caption = f"As published in {paper.upper()}, Table {number}. Not computed by this kit."
    if not any(cells["method"]):
        lines = pd.DataFrame([_line(row, metrics) for row in rows.values()])
        return Panel(caption, lines.drop(columns=["Method", "Averaging"]), [])

    grid = {"Method": {method: method for method in cells["method"]}}
    datasets_by_conditions: dict[str, list[str]] = {}
    for dataset, block in cells.groupby("dataset"):
        fixed = [name for name in CONDITIONS if block[name].nunique() == 1]
        conditions = ", ".join(f"{name} {block[name].iloc[0]}" for name in fixed)
        datasets_by_conditions.setdefault(conditions, []).append(dataset)
        for cell in block.to_dict("records"):
            texts = {name: cell[name] for name in CONDITIONS if name not in fixed}
            texts[metrics[cell["metric"]]] = figure(cell["value"], cell["sd"])
            for heading, text in texts.items():
                grid.setdefault(f"{dataset} {heading}", {})[cell["method"]] = text
    for (dataset, method), row in rows.items():
        if dataset == "Average":
            grid.setdefault("Average, recomputed", {})[method] = row[cells["metric"].iloc[0]]
    grid["Status"] = {method: row["status"] for (_, method), row in rows.items()}
    printed = pd.DataFrame(grid, index=list(grid["Method"])).fillna("–")
    notes = [f"{', '.join(names)}: {text}." for text, names in datasets_by_conditions.items()]
    return Panel(caption, printed, [*notes, *filter(None, cells["note"].unique())])
