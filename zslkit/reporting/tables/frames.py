"""A notebook's own DataFrame as a table."""

import pandas as pd

from zslkit.reporting.tables.table import Table

BLOCK = "Dataset"


def to_table(caption: str, frame: pd.DataFrame, notes: list[str]) -> tuple[pd.DataFrame, Table]:
    """The numbers, and the table. A column "Dataset" becomes the headings above its rows."""
    only_counts_rows = frame.index.names == [None] and frame.index.dtype.kind in "iu"
    values = frame.reset_index(drop=only_counts_rows).rename(columns=str)
    ends = {name: [f"{name} low", f"{name} high"] for name in values}
    ends = {name: pair for name, pair in ends.items() if set(pair) <= set(values)}
    cells = {}
    for name in values.drop(columns=[end for pair in ends.values() for end in pair]):
        form = _format(values[name])
        template = f"{form} [{form}, {form}]" if name in ends else form
        rows = values[[name, *ends.get(name, [])]].itertuples(index=False)
        cells[name] = ["–" if pd.isna(row[0]) else template.format(*row) for row in rows]
    return values, Table(caption, pd.DataFrame(cells), notes, BLOCK if BLOCK in cells else None)


def _format(column: pd.Series) -> str:
    """The same decimals for a whole column, as its largest value needs them."""
    if column.dtype.kind != "f":
        return "{}"
    largest = column.abs().max()
    return "{:.1f}" if largest >= 10 else "{:.2f}" if largest >= 0.1 else "{:.2g}"
