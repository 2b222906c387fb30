"""A table that a person saved: some columns of text, and the rest numbers."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from textwrap import shorten
from typing import Any
from unicodedata import normalize

import numpy as np

from zslkit.errors import ZslkitError, suggest
from zslkit.own_data.tables import cells

WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# A number, perhaps with a unit.
NUMBER_LIKE = re.compile(r"[-+−$€£]?([\d.,'_ ]*\d(\.$)?(e[-+]?\d+)?|inf) ?[a-z%]{0,3}")
TEXT = re.compile(r"[^\W\d]|\d[-/:]\d")  # a letter, a date or a time
MISSING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null"}
FORMULA_MARK = re.compile(r"^'(?=[=+\-@])")
AS_PYTHON = str.maketrans(",−_", ".-?")  # Python would read 1_2 as 12
TYPE_SAMPLE = 200  # rows that tell whether a column is text


@dataclass(frozen=True)
class Sheet:
    path: Path
    text: dict[str, list[str]]
    numbers: np.ndarray
    columns: Sequence[str] = ()
    """Of `numbers`, as `cells.key` has them. A bare matrix has none."""
    lines: Sequence[int] = ()
    notes: tuple[str, ...] = ()
    """What was left out or filled in."""

    @classmethod
    def of_text(cls, path: Path, text: dict[str, list[str]], **more: Any) -> "Sheet":
        return cls(path, text, np.empty((max(map(len, text.values()), default=0), 0)), **more)

    def filled(self, heading: str) -> list[str]:
        """A text column that must be there, with no empty cell."""
        if heading not in self.text:
            hint = suggest(heading, [*self.text, *self.columns])
            raise ZslkitError(f'{self.path} has no "{heading}" column. {hint}')
        if "" in (values := self.text[heading]):
            raise ZslkitError(f'{self.place(values.index(""))}: the "{heading}" cell is empty.')
        return values

    def place(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}" if self.lines else str(self.path)


def label(text: str) -> str:
    """A name as typed, less outer spaces and the apostrophe that keeps it from being a formula."""
    return FORMULA_MARK.sub("", normalize("NFC", text).strip())


def headings_of(header: list[str]) -> list[str]:
    """Those that pandas makes up are empty."""
    return [re.sub(r"^unnamed: \d+(\.\d+)?$", "", cells.key(cell)) for cell in header]


def require_heading(path: Path, headings: list[str], heading: str, hint: str = "") -> None:
    if heading not in headings:
        shown = shorten(", ".join(filter(None, headings)), 60, placeholder=" ...")
        raise ZslkitError(f'{path} has no "{heading}" column. Its header reads: {shown}. {hint}')


def read(path: Path, text: Collection[str], labelled: bool, dtype: type | None = None) -> Sheet:
    """A `labelled` table must have a "class" column."""
    separator, rows = cells.read(path, ["class"] if labelled else text)
    headings = headings_of(next(rows)[1])
    if labelled:
        require_heading(path, headings, "class")
    elif dtype:
        _refuse_numbers_as_header(path, [*filter(None, headings)])
    return parse(path, separator, headings, rows, text, dtype)


def parse(
    path: Path,
    separator: str,
    headings: list[str],
    rows: Iterator[cells.Row],
    text: Collection[str],
    dtype: type | None,
) -> Sheet:
    """The `text` columns, and the others as `dtype`, or with none, not at all.

    An unnamed first column is pandas' index, and is dropped.
    """
    places: dict[str, int] = {}
    for place, heading in enumerate(headings):
        if heading and places.setdefault(heading, place) != place:
            raise ZslkitError(f'{path} has two columns named "{heading}".')
    start, first = min(places.values(), default=0), list(islice(rows, TYPE_SAMPLE))
    unnamed = [place for place in range(start, len(headings)) if not headings[place]]
    texts: dict[str, list[str]] = {heading: [] for heading in places if heading in text}
    others = [heading for heading in places if heading not in text] if dtype else []
    ignored = [h for h in others if is_text([cells.at(row, places[h]) for _, row in first])]
    columns = [heading for heading in others if heading not in ignored]
    numeric = [places[heading] for heading in columns]

    lines, vectors, parser = [], [], _Numbers(path, separator, columns, dtype or float)
    for line, row in chain(first, rows):
        cells.refuse_unnamed([cells.at(row, n) for n in unnamed] + row[len(headings) :], path, line)
        if separator and numeric and len(row) <= numeric[-1]:
            raise ZslkitError(
                f"{path}, line {line} has {len(row)} cells, but the header has {len(headings)}. "
                "Is the file cut short?"
            )
        row += [""] * (len(headings) - len(row))
        lines.append(line)
        for heading, values in texts.items():
            values.append(label(row[places[heading]]))
        vectors.append(parser.parse([row[place] for place in numeric], line))
    if not lines:
        raise ZslkitError(f"{path} has a header and no rows.")
    parser.refuse_ambiguity()
    notes = [f'The column "{c}" of {path.name} has no numbers, so it is ignored.' for c in ignored]
    return Sheet(path, texts, np.stack(vectors), columns, lines, tuple(notes))


def is_text(column: Sequence[str]) -> bool:
    """Whether most of its cells are words. A few words among numbers are mistakes."""
    if not column or all(NUMBER_LIKE.fullmatch(cell) for cell in (column[0], column[-1])):
        return False  # enough for nearly all columns, of which there may be thousands
    filled = [cell for cell in map(cells.key, column) if cell not in MISSING]
    words = [c for c in filled if TEXT.search(c) and not (c in WORDS or NUMBER_LIKE.fullmatch(c))]
    return len(words) > len(filled) / 2 or not any(map(str.strip, column))


def _refuse_numbers_as_header(path: Path, headings: list[str]) -> None:
    """Or a file with no header would silently lose its first row. pandas' 0, 1, 2 is a header."""
    counts = [{str(first + n) for n in range(len(headings))} for first in (0, 1)]
    if set(headings) not in counts and all(re.fullmatch(r"[-+\d.,e]+", one) for one in headings):
        raise ZslkitError(f"{path} starts with numbers. Add a header row that names its columns.")


class _Numbers:
    """Parses rows, with a decimal point or a decimal comma, and remembers which it met."""

    def __init__(self, path: Path, separator: str, columns: list[str], dtype: type) -> None:
        self.path, self.separator, self.columns, self.dtype = path, separator, columns, dtype
        self.first: dict[str, str] = {}
        """By each mark that was met, where that was."""
        self.decimal = {";": {","}, ",": {"."}, "": {"."}}.get(separator, set())
        """The marks that cannot be those of thousands."""
        self.dotted, self.undotted = set[int](), set[int]()

    def parse(self, row: list[str], line: int) -> np.ndarray:
        joined = "\n".join(row)
        for mark in (mark for mark in ",." if mark in joined):
            marked = (cell for cell in row if mark in cell)
            if mark not in self.decimal and not all(THOUSANDS.fullmatch(c.strip()) for c in marked):
                self.decimal.add(mark)
            self.first.setdefault(mark, f'"{next(c for c in row if mark in c)}" in line {line}')
        for place, cell in enumerate(row if "." not in self.decimal else []):
            (self.dotted if "." in cell else self.undotted).add(place)
        with np.errstate(over="ignore"):
            with suppress(ValueError):
                is_plain = "," not in joined and "_" not in joined
                return np.array(
                    row if is_plain else [c.translate(AS_PYTHON) for c in row], self.dtype
                )
            values = [self._one(c, name, line) for c, name in zip(row, self.columns, strict=True)]
            return np.array(values, dtype=self.dtype)

    def refuse_ambiguity(self) -> None:
        if len(self.first) > 1:
            raise ZslkitError(
                f"{self.path} has both {' and '.join(self.first.values())}. Use one decimal mark, "
                "and no thousands separator."
            )
        mixed = self.separator == ";" or self.dotted & self.undotted  # as 1.200 beside 950
        for mark, place in self.first.items():
            if mark not in self.decimal and (mark == "," or mixed):
                raise ZslkitError(
                    f'{self.path} has {place}, which is ambiguous: "{mark}" may mark decimals or '
                    "thousands. Use no thousands separator, or save the table as .xlsx."
                )

    def _one(self, cell: str, column: str, line: int) -> float:
        text = cells.key(cell).translate(AS_PYTHON)
        try:
            return float(WORDS.get(text, text))
        except ValueError:
            found = f'holds "{cell.strip()[:40]}", which is not a number' if text else "is empty"
            raise ZslkitError(f'{self.path}, line {line}: the "{column}" cell {found}.') from None
