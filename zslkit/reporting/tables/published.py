"""Our figures beside the papers', each with the conditions under which it was measured."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from zslkit import files
from zslkit.errors import ZslkitError
from zslkit.protocol.result import INDUCTIVE, NOT_RUN, TRANSDUCTIVE
from zslkit.protocol.sources import Missing, Source
from zslkit.reporting.tables import scores
from zslkit.reporting.tables.scores import CONDITIONS, LABELS, MARKS, OURS
from zslkit.reporting.tables.table import Bold, Table

PUBLISHED, DIFFERENCE, AVERAGE = "published", "difference", "Average"
NOT_RERUN = "published, not rerun"
AVERAGED = ("vzsl_table2", "vzsl_table3", "vzsl_table4")  # these print a mean over their datasets


def read(table: str | None = None) -> pd.DataFrame:
    """params/published.csv, or one table of it: a row per cell, with its value as printed."""
    cells = pd.read_csv(files.shipped("params") / "published.csv", dtype=str, na_filter=False)
    return cells if table is None else cells[cells["table"] == table]


def printed_scores(table: str, method: str, metric: str) -> pd.Series:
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
    table: str, caption: str, ours: pd.DataFrame, metrics: Mapping[str, str], notes: Sequence[str]
) -> tuple[pd.DataFrame, list[Table]]:
    """All the numbers, and the tables: our tidy scores beside theirs, and any whole `table`.

    `metrics` maps each metric to its heading. A difference is taken only between figures that
    agree in dataset, method, metric and every one of `CONDITIONS`.
    """
    cells = read(table).loc[lambda cells: cells["metric"].isin(metrics)]
    theirs = scores.frame_of(cells.assign(source=PUBLISHED, place=-1, note=None).to_dict("records"))
    status = {method: _status(method, ours) for method in theirs["method"]}
    if table in AVERAGED and len(cells):
        ours, theirs = (_with_averages(side, cells) for side in (ours, theirs))

    lines, cautions = _side_by_side(scores.without_missing(ours), theirs)
    if any(isinstance(text, Bold) for text in ours["text"]):
        notes = [MARKS, *notes]
    tables = [_table(caption, lines, metrics, [*notes, *cautions])]
    if len(theirs):
        tables.append(_as_printed(table, cells, theirs, metrics, status))

    both = pd.concat([ours, theirs])
    rows = scores.rows(both)
    more = rows[["note"]].copy()
    for metric, own in lines[lines["source"] == DIFFERENCE].groupby("metric", sort=False):
        more[f"{metric}_difference"] = scores.rows(own.assign(source=OURS))["value"]
    if len(theirs):
        more["status"] = rows["method"].map(status).where(rows["source"] == PUBLISHED)
    numbers = scores.for_csv(both, list(metrics), more)
    return numbers.loc[:, (numbers != "").any()], tables


def _side_by_side(ours: pd.DataFrame, theirs: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Each line of ours, its published namesake and their difference. And why some have none."""
    keys = [ours["dataset"], ours["method"].map(namesake), ours["metric"]]
    beside = theirs.set_index(["dataset", "method", "metric"], drop=False).reindex(keys)
    beside = beside.set_axis(ours.index).assign(place=ours["place"], block=ours["block"])
    beside = beside.dropna(subset="value")

    differences, unlike = {}, dict[tuple[str, str, str], dict[str, None]]()
    for line, other in beside.iterrows():
        if (own := ours.loc[line])["value"] == NOT_RUN:
            continue
        if names := [name for name in CONDITIONS if own[name] != other[name]]:
            stand_in = f" The {own['features']} features are a stand-in for {other['features']}."
            key = own["block"], ", ".join(names), stand_in if "features" in names else ""
            unlike.setdefault(key, {})[own["method"]] = None
        else:
            gap = own["value"] - float(other["value"])
            differences[line] = {**own, "source": DIFFERENCE, "value": gap, "text": f"{gap:+.1f}"}
    cautions = [
        f"{block}: the published figures{' of ' * any(methods)}{', '.join(methods)} differ from "
        f"ours in {names}, so they cannot be ranked against ours, and have no difference.{stand_in}"
        for (block, names, stand_in), methods in unlike.items()
    ]
    gaps = pd.DataFrame(differences.values(), list(differences), ours.columns, dtype=object)
    return pd.concat([ours, beside, gaps]).sort_index(kind="stable"), cautions


def of_counts(
    table: str, caption: str, sources: Sequence[Source], counts: Mapping[str, Sequence[int]]
) -> tuple[pd.DataFrame, list[Table]]:
    """`compare`, for counts that have one value for each source that is not missing."""
    columns = {name: iter(numbers) for name, numbers in counts.items()}
    ours = scores.frame_of(
        scores.our_labels(data, "", place)
        | {"metric": name, "value": NOT_RUN if isinstance(data, Missing) else next(column)}
        for place, data in enumerate(sources)
        for name, column in columns.items()
    )
    notes = [f"Not run: {data.reason}" for data in sources if isinstance(data, Missing)]
    notes += [f"Measured on {title}." for title in ours["note"] if title]
    headings = {name: name.replace("_", " ").capitalize() for name in counts}
    numbers, tables = compare(table, caption, ours, headings, notes)
    return numbers.drop(columns=["seeds", *(f"{name}_sd" for name in counts)]), tables


def _table(
    caption: str, lines: pd.DataFrame, metrics: Mapping[str, str], notes: list[str]
) -> Table:
    """A block for each dataset. What its rows of one source share goes into a note."""
    rows = scores.rows(lines).reset_index(drop=True)
    groups = rows[rows["source"] != DIFFERENCE].groupby(["block", "source"], sort=False)
    varying = [name for name in CONDITIONS if groups[name].nunique().max() > 1]
    conditions = [
        f"{block}{', as published' if source == PUBLISHED else ''}: {text}."
        for (block, source), group in groups
        if (text := _in_words(group.iloc[0].drop(varying)))
    ]
    cells = scores.cells(lines, metrics).reset_index(drop=True)
    if (rows["source"] != OURS).any():
        cells.insert(2, "Source", rows["source"])
    if not rows["method"].any():
        cells = cells.drop(columns="Method")
    cells = cells.join(rows[varying].rename(columns=str.capitalize))
    return Table(caption, cells, list(dict.fromkeys([*notes, *conditions])), "Dataset")


def _in_words(conditions: Any) -> str:
    """Those of `CONDITIONS` that it has."""
    known = [name for name in CONDITIONS if conditions.get(name) not in (None, "", "own")]
    return ", ".join(f"{name} {conditions[name]}" for name in known)


def _status(method: str, ours: pd.DataFrame) -> str:
    ran = ours.dropna(subset="result")
    ways = {"": ", and rerun", TRANSDUCTIVE: ", and rerun", INDUCTIVE: ", rerun as inductive"}
    for suffix, how in ways.items():
        if len(blocks := ran["block"][ran["method"] == method + suffix].unique()):
            return f"{PUBLISHED}{how} on {' and '.join(blocks)}"
    return method and NOT_RERUN


def _with_averages(side: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """For each method that has exactly one figure on each dataset of those cells, their mean."""
    datasets, averages = sorted(set(cells["dataset"])), []
    is_part = side["dataset"].isin(datasets) & side["metric"].isin(cells["metric"])
    for _, own in side[is_part & (side["value"] != NOT_RUN)].groupby("method", sort=False):
        if sorted(own["dataset"]) == datasets:
            line: dict[str, Any] = {
                name: " / ".join(own[name].unique()) for name in [*LABELS, "metric"]
            }
            mean = own["value"].astype(float).mean()
            line["value"] = float(mean) if line["source"] == OURS else f"{mean:.2f}"
            averages.append(line | {"dataset": AVERAGE, "block": AVERAGE, "place": -2})
    return pd.concat([side, scores.frame_of(averages)], ignore_index=True)


def _as_printed(
    table: str,
    cells: pd.DataFrame,
    theirs: pd.DataFrame,
    metrics: Mapping[str, str],
    status: Mapping[str, str],
) -> Table:
    """The paper's layout. A condition that varies within a dataset gets a column of its own."""
    paper, number = re.findall(r"(.*)_table(\d+)", table)[0]
    caption = f"As published in {paper.upper()}, Table {number}: the paper's own figures"
    if not any(cells["method"]):
        return _table(caption, theirs.assign(block=theirs["dataset"]), metrics, [])

    grid, datasets_by_conditions = [], dict[str, list[str]]()
    for dataset, block in theirs[theirs["dataset"] != AVERAGE].groupby("dataset"):
        rows = block.drop_duplicates("method").set_index("method")
        varying = [name for name in CONDITIONS if block[name].nunique() > 1]
        datasets_by_conditions.setdefault(_in_words(rows.iloc[0].drop(varying)), []).append(dataset)
        texts = block.pivot(index="method", columns="metric", values="text")
        texts = texts[block["metric"].unique()]  # in the paper's order
        grid.append(rows[varying].join(texts.rename(columns=metrics)).add_prefix(f"{dataset} "))
    if len(averages := theirs[theirs["dataset"] == AVERAGE]):
        grid.append(averages.set_index("method")["text"].rename("Average, recomputed"))
    printed = pd.concat(grid, axis=1).reindex(list(status)).fillna("–").reset_index(names="Method")
    notes = [f"{', '.join(names)}: {text}." for text, names in datasets_by_conditions.items()]
    for text, own in pd.Series(list(status)).groupby(list(status.values()), sort=False):
        notes.append(f"{text[0].upper()}{text[1:]}: {', '.join(own)}.")
    return Table(caption, printed, [*notes, *filter(None, cells["note"].unique())])
