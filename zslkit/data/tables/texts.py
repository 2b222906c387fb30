"""Texts to classify: a column of a table, or the lines of a file. No cell is changed."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from zslkit import files
from zslkit.data.tables import cells
from zslkit.errors import ZslkitError, suggest

USUAL_HEADINGS = ("text", "message", "sentence")
ID_DIGITS = 10


class Texts(NamedTuple):
    table: pd.DataFrame
    """All the user's columns."""
    column: Any
    """The heading of the one that has the texts."""
    has_header: bool = True

    def values(self) -> list[str]:
        return ["" if pd.isna(text) else str(text).strip() for text in self.table[self.column]]

    def ids(self) -> list[str]:
        """From the text itself, so that a correction still finds its row in a longer file."""
        ids, counts = [], Counter[str]()
        for text in self.values():
            start = "t" + digest(text)[:ID_DIGITS]
            counts[start] += 1
            ids.append(start if counts[start] == 1 else f"{start}-{counts[start]}")
        return ids

    def followed_by(self, answers: pd.DataFrame) -> pd.DataFrame:
        """The table, and then those columns, matched by their "id". A row without one stays.

        One of the user's columns that has the name of one of ours gets "input_" before it.
        """
        ours = answers.set_index("id").reindex(pd.Index(self.ids(), name="id")).reset_index()
        ours["predicted"] = ours["predicted"].fillna("")
        if "given" in ours:
            ours["given"] = ours["given"].eq(True)
        renamed = {}
        for name in self.table.columns.intersection(ours.columns):
            renamed[name] = f"input_{name}"
            while renamed[name] in self.table:
                renamed[name] = f"input_{renamed[name]}"
        both = pd.concat([self.table.rename(columns=renamed).reset_index(drop=True), ours], axis=1)
        return both.set_axis(self.table.index)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def of(source: Any, column: str | None, usual: str | None = None) -> Texts:
    """From a file, a DataFrame, or any list of strings.

    Without a `column`, it is the `usual` one if the table has that, or else one such as "text".
    """
    expected = [column] if column else [*filter(None, [usual]), *USUAL_HEADINGS]
    name: object = "texts"
    if isinstance(source, str | os.PathLike):
        name = path = files.expand(source)
        if not os.path.isfile(path):  # noqa: PTH113 (`Path` would raise for a long sentence)
            raise ZslkitError(f"There is no file {str(path)[:200]}. In Python, texts go in a list.")
        if path.suffix.casefold() in cells.SUFFIXES or column:
            source = table(path, expected).reset_index(drop=True)
        else:
            source = [line.rstrip("\r\n") for line in cells.lines(path) if line.strip()]
    if isinstance(source, pd.DataFrame):
        found = Texts(source, heading(source, expected, name))
    else:
        found = _of_list(source)
    if not any(found.values()):
        raise ZslkitError(f"{name} has no text to classify.")
    for number, text in enumerate(found.values(), start=1):
        cells.refuse_long(text, f"{name}, text {number}", cells.MOST_IN_CELL)
    return found


def table(path: Path, expected: Iterable[str]) -> pd.DataFrame:
    """Every cell as text, by its line number. The header has one of the `expected` headings."""
    separator, rows = cells.read(path, [*map(cells.key, expected)], as_written=True)
    header = next(rows)[1]
    while not header[-1].strip():
        header.pop()
    found = {}
    for line, row in rows:
        if len(header) == 1 and separator:  # a comma in the one column needs no quotes
            row = [separator.join(row).rstrip(separator) if row[1:] else row[0]]
        if any(cell.strip() for cell in row[len(header) :]):
            raise ZslkitError(
                f"{path}, line {line} has a value under no heading. Put quotes around a cell that "
                "holds the separator."
            )
        found[line] = row[: len(header)] + [""] * (len(header) - len(row))
    return pd.DataFrame(list(found.values()), list(found), header, dtype=object)


def headings(frame: pd.DataFrame, wanted: str) -> list[Any]:
    """Those that are `wanted`, in any letter case if none is spelt exactly so."""
    exact = [name for name in frame if name == wanted]
    return exact or [name for name in frame if cells.key(name) == cells.key(wanted)]


def heading(frame: pd.DataFrame, expected: list[str], name: object) -> Any:
    for wanted in expected:
        found = headings(frame, wanted)
        if len(found) > 1:
            raise ZslkitError(f'{name} has two columns named "{wanted}".')
        if found:
            return found[0]
    shown = ", ".join(str(one)[:40] for one in frame.columns[:12])
    if len(expected) == 1:
        raise ZslkitError(f'{name} has no column "{expected[0]}". {suggest(expected[0], frame)}')
    raise ZslkitError(
        f"Say with --column which column of {name} has the texts. Its header reads: {shown}. If "
        "it has no header, save it as a .txt file."
    )


def _of_list(source: Iterable[Any]) -> Texts:
    series = source if isinstance(source, pd.Series) else pd.Series(list(source), dtype=object)
    for text in series.dropna():
        if not isinstance(text, str):
            raise ZslkitError(f"A text must be a string, not a {type(text).__name__}.")
    column = series.name if isinstance(series.name, str) else "text"
    return Texts(series.to_frame(column), column, has_header=False)
