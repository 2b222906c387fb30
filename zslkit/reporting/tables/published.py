"""Our figures beside the papers', each with the conditions under which it was measured."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from zslkit import files
from zslkit.errors import ZslkitError
from zslkit.protocol.result import INDUCTIVE, NOT_RUN, TRANSDUCTIVE
from zslkit.protocol.sources import Missing, Source
from zslkit.reporting.tables.rows import (
    CONDITIONS,
    LABELS,
    MARKS,
    OURS,
    Row,
    cell,
    figure,
    for_csv,
    our_row,
    without_missing,
)
from zslkit.reporting.tables.table import Table

PUBLISHED, DIFFERENCE = "published", "difference"
NOT_RERUN = "published, not rerun"
AVERAGED = ("vzsl_table2", "vzsl_table3", "vzsl_table4")  # these print a mean over their datasets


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


def namesake(label: str) -> str:
    """The published row that ours reruns. One that we rerun as inductive has none."""
    return label.removesuffix(TRANSDUCTIVE)


def compare(
    table: str, caption: str, ours: list[Row], metrics: Mapping[str, str], notes: Sequence[str]
) -> tuple[pd.DataFrame, list[Table]]:
    """All the numbers, and the tables: our rows beside theirs, and any whole published `table`.

    `metrics` maps each metric to its heading. A difference is taken only between figures that
    agree in dataset, method, metric and every one of `CONDITIONS`.
    """
    ours = [row | {"note": row["demonstration"]} for row in ours]
    cells = read(table)
    cells = cells[cells["metric"].isin(metrics)]
    theirs = _rows(cells)
    if table in AVERAGED and len(cells):
        datasets, [metric] = sorted(set(cells["dataset"])), set(cells["metric"])
        ours = [*ours, *_averages(ours, datasets, metric)]
        for row in _averages(list(theirs.values()), datasets, metric):
            theirs[row["dataset"], row["method"]] = row | {metric: f"{row[metric]:.2f}"}
    rerun: dict[str, list[str]] = {}
    for row in (row for row in ours if NOT_RUN not in row.values() and "label" in row):
        rerun.setdefault(row["method"], []).append(row["label"])
    for row in theirs.values():
        row["status"] = _status(row["method"], rerun)
    shown, cautions = [], []
    for row in without_missing(ours):
        block = {"label": row.get("label", row["dataset"])}
        shown.append(row | block)
        if (other := theirs.get((row["dataset"], namesake(row["method"])))) is None:
            continue
        shown.append(other | block)
        if NOT_RUN in row.values():
            continue
        if unlike := [name for name in CONDITIONS if row[name] != other[name]]:
            cautions.append(_caution(row, other, unlike))
        else:
            gaps = {name: row[name] - float(other[name]) for name in metrics if name in other}
            row |= {f"{name}_difference": gap for name, gap in gaps.items()}
            signed = {name: f"{gap:+.1f}" for name, gap in gaps.items()}
            shown.append(
                {name: row[name] for name in LABELS} | block | signed | {"source": DIFFERENCE}
            )

    if any(any(row.get("marks", {}).values()) for row in ours):
        notes = [MARKS, *notes]
    tables = [_table(caption, shown, metrics, [*notes, *cautions])]
    if theirs:
        tables.append(_as_printed(table, cells, theirs, metrics))
    numbers = for_csv([*ours, *theirs.values()])
    return numbers.loc[:, (numbers != "").any()], tables


def of_counts(
    table: str, caption: str, sources: Sequence[Source], counts: Mapping[str, Sequence[int]]
) -> tuple[pd.DataFrame, list[Table]]:
    """`compare`, for counts that have one value for each source that is not missing."""
    columns = {name: iter(numbers) for name, numbers in counts.items()}
    rows, notes = [], []
    for data in sources:
        if isinstance(data, Missing):
            rows.append(our_row(data, "", dict.fromkeys(counts, NOT_RUN)))
            notes.append(f"Not run: {data.reason}")
            continue
        rows.append(our_row(data, "", {name: next(column) for name, column in columns.items()}))
        if data.demonstration:
            notes.append(f"Measured on {data.title}.")
    headings = {name: name.replace("_", " ").capitalize() for name in counts}
    return compare(table, caption, rows, headings, notes)


def _table(caption: str, rows: list[Row], metrics: Mapping[str, str], notes: list[str]) -> Table:
    """A block for each dataset. What its rows of one source share goes into a note."""
    labels = pd.DataFrame(rows, columns=["label", *LABELS])
    groups = labels[labels["source"] != DIFFERENCE].groupby(["label", "source"], sort=False)
    varying = [name for name in CONDITIONS if groups[name].nunique().max() > 1]
    conditions = [
        f"{label}{', as published' if source == PUBLISHED else ''}: {text}."
        for (label, source), group in groups
        if (text := _in_words(group.iloc[0].drop(varying)))
    ]
    first = []
    if any(labels["method"]):
        first.append("method")
    if any(labels["source"] != OURS):
        first.append("source")
    lines = [
        {"Dataset": row["label"]}
        | {name.capitalize(): row[name] for name in first}
        | {heading: cell(row, name) for name, heading in metrics.items()}
        | {name.capitalize(): row[name] for name in varying}
        for row in rows
    ]
    all_notes = list(dict.fromkeys([*notes, *conditions]))
    return Table(caption, pd.DataFrame(lines), all_notes, "Dataset" if lines else None)


def _in_words(conditions: Any) -> str:
    """Those of `CONDITIONS` that it has."""
    known = [name for name in CONDITIONS if conditions.get(name) not in (None, "", "own")]
    return ", ".join(f"{name} {conditions[name]}" for name in known)


def _status(method: str, rerun: Mapping[str, list[str]]) -> str:
    ways = {"": ", and rerun", TRANSDUCTIVE: ", and rerun", INDUCTIVE: ", rerun as inductive"}
    for suffix, how in ways.items():
        if method and (name := method + suffix) in rerun:
            return f"{PUBLISHED}{how} on {' and '.join(rerun[name])}"
    return method and NOT_RERUN


def _rows(cells: pd.DataFrame) -> dict[tuple[str, str], Row]:
    rows: dict[tuple[str, str], Row] = {}
    for one in cells.assign(source=PUBLISHED).to_dict("records"):
        row = rows.setdefault((one["dataset"], one["method"]), {k: one[k] for k in LABELS})
        row[one["metric"]] = one["value"]
        if one["sd"]:
            row[f"{one['metric']}_sd"] = one["sd"]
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


def _caution(row: Row, other: Row, unlike: list[str]) -> str:
    text = f"{row['dataset']}: the published figures differ from ours in {', '.join(unlike)}, "
    text += "so the two cannot be ranked and no difference is given."
    if "features" in unlike:
        text += f" The {row['features']} features are a stand-in for {other['features']}."
    return text


def _as_printed(
    table: str, cells: pd.DataFrame, rows: dict[tuple[str, str], Row], metrics: Mapping[str, str]
) -> Table:
    """The paper's layout. A condition that varies within a dataset gets a column of its own."""
    paper, number = re.findall(r"(.*)_table(\d+)", table)[0]
    caption = f"As published in {paper.upper()}, Table {number}: the paper's own figures"
    if not any(cells["method"]):
        return _table(
            caption, [row | {"label": row["dataset"]} for row in rows.values()], metrics, []
        )

    grid = {"Method": {method: method for method in cells["method"]}}
    datasets_by_conditions: dict[str, list[str]] = {}
    for dataset, block in cells.groupby("dataset"):
        fixed = [name for name in CONDITIONS if block[name].nunique() == 1]
        conditions = _in_words(block[fixed].iloc[0])
        datasets_by_conditions.setdefault(conditions, []).append(dataset)
        for one in block.to_dict("records"):
            texts = {name: one[name] for name in CONDITIONS if name not in fixed}
            texts[metrics[one["metric"]]] = figure(one["value"], one["sd"])
            for heading, text in texts.items():
                grid.setdefault(f"{dataset} {heading}", {})[one["method"]] = text
    for (dataset, method), row in rows.items():
        if dataset == "Average":
            grid.setdefault("Average, recomputed", {})[method] = row[cells["metric"].iloc[0]]
    by_status: dict[str, dict[str, None]] = {}
    for (_, method), row in rows.items():
        by_status.setdefault(row["status"], {})[method] = None
    printed = pd.DataFrame(grid, index=list(grid["Method"])).fillna("–")
    notes = [f"{', '.join(names)}: {text}." for text, names in datasets_by_conditions.items()]
    notes += [f"{text[0].upper()}{text[1:]}: {', '.join(own)}." for text, own in by_status.items()]
    return Table(caption, printed, [*notes, *filter(None, cells["note"].unique())])
