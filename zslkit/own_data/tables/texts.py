"""Texts to classify: a column of a table, or the lines of a file. No cell is changed."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from zslkit import files
from zslkit.errors import ZslkitError, suggest
from zslkit.own_data.tables import cells

USUAL_HEADINGS = ("text", "message", "sentence")
SUFFIXES = (*cells.SUFFIXES, ".jsonl")
SURVEY = re.compile(r'\{"ImportId":|Open-Ended Response$')  # Qualtrics and SurveyMonkey
ID_DIGITS = 10

Columns: TypeAlias = str | int | list[Any] | None
"""One heading, several, or None."""


class Texts(NamedTuple):
    table: pd.DataFrame
    """All the user's columns."""
    columns: list[Any]
    """The headings of those that have the texts. A row's cells in them are joined."""
    header: str | None = ""
    """Where its header is, for messages. None if it has none."""

    def values(self) -> list[str]:
        """A survey's further header rows have no text."""
        parts = [column_of(self.table, heading) for heading in self.columns]
        texts = ["\n".join(filter(None, row)) for row in zip(*parts, strict=True)]
        headers = max((n for n, text in enumerate(texts[:2], 1) if SURVEY.match(text)), default=0)
        return [""] * headers + texts[headers:]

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


def column_of(frame: pd.DataFrame, heading: Any) -> list[str]:
    """The cells of the first column that has this heading."""
    column = frame.iloc[:, list(frame).index(heading)]
    return ["" if pd.isna(cell) else str(cell).strip() for cell in column]


def listed(columns: Columns) -> list[Any]:
    return [] if columns in (None, "") else columns if isinstance(columns, list) else [columns]


def of(source: Any, column: Columns, usual: Columns = None) -> Texts:
    """From a file, a DataFrame, or any list of strings.

    Without a `column`, it is the `usual` one if the table has that, or else one such as "text".
    """
    named, usual = listed(column), listed(usual)
    expected = named or [*usual, *USUAL_HEADINGS]
    name: object = "texts"
    if isinstance(source, str | os.PathLike):
        name = path = files.expand(source)
        if not os.path.isfile(path):  # noqa: PTH113 (`Path` would raise for a long sentence)
            raise ZslkitError(f"There is no file {str(path)[:200]}. In Python, texts go in a list.")
        if path.suffix.casefold() in SUFFIXES or named:
            source = table(path, expected).reset_index(drop=True)
        else:
            source = [line.rstrip("\r\n") for line in cells.lines(path) if line.strip()]
    if isinstance(source, pd.DataFrame):
        if not named and all(headings(source, one) for one in usual):
            named = usual
        choices = [[one] for one in named] or [expected]
        columns = [heading(source, choice, name) for choice in choices]
        found = Texts(source, columns, source.attrs.get("header", ""))
    else:
        found = _of_list(source)
    if not any(map(has_words, found.values())):
        raise ZslkitError(f"{name} has no text to classify.")
    for number, text in enumerate(found.values(), start=1):
        cells.refuse_long(text, f"{name}, text {number}", cells.MOST_IN_CELL)
    return found


def has_words(text: str) -> bool:
    """To a model, all emoji are one unknown token, and so its answer would be a guess."""
    return any(map(str.isalnum, text))


def table(path: Path, expected: Iterable[str]) -> pd.DataFrame:
    """Every cell as text, by its line number. The header has one of the `expected` headings."""
    if path.suffix.casefold() == ".jsonl":
        return _json_lines(path)
    separator, rows = cells.read(path, [*map(cells.key, expected)], as_written=True)
    (header_line, header), *below = rows
    while not header[-1].strip() and not any(any(row[len(header) - 1 :]) for _, row in below):
        header.pop()
    found = {}
    for line, row in below:
        if len(header) == 1 and separator:  # a comma in the one column needs no quotes
            row = [separator.join(row).rstrip(separator) if row[1:] else row[0]]
        cells.refuse_unnamed(row[len(header) :], path, line)
        found[line] = [cells.at(row, place) for place in range(len(header))]
    frame = pd.DataFrame(list(found.values()), list(found), header, dtype=object)
    frame.attrs["header"] = f" in line {header_line}"
    return frame


def _json_lines(path: Path) -> pd.DataFrame:
    """A value that is no string comes back as its JSON."""

    def cell(value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    rows = {}
    for number, line in enumerate(cells.lines(path), 1):
        if line.strip():
            try:
                rows[number] = {k: cell(v) for k, v in json.loads(line).items() if v is not None}
            except (ValueError, AttributeError, RecursionError):
                raise ZslkitError(f"{path}, line {number} is not one JSON object.") from None
    return pd.DataFrame(list(rows.values()), list(rows), dtype=object).fillna("")


def headings(frame: pd.DataFrame, wanted: object) -> list[Any]:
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
        raise ZslkitError(f'{name} has no column "{wanted}". {suggest(str(wanted), frame)}')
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
    return Texts(series.to_frame(column), [column], header=None)
