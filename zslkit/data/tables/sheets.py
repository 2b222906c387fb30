"""A table that a person saved: some columns of text, and the rest numbers."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from textwrap import shorten
from unicodedata import normalize

import numpy as np

from zslkit.data.tables import cells
from zslkit.errors import ZslkitError, suggest

WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
NUMBER_LIKE = re.compile(
    r"[-+−$€£]?([\d.,'_ ]*\d(\.$)?(e[-+]?\d+)?|inf) ?[a-z%]{0,3}"
)  # or with a unit
TEXT = re.compile(r"[^\W\d]|\d[-/:]\d")  # a letter, a date or a time
MISSING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null"}
FORMULA_MARK = re.compile(r"^'(?=[=+\-@])")
TYPE_SAMPLE = 200  # rows that tell whether a column is text


@dataclass(frozen=True)
class Sheet:
    path: Path
    lines: list[int]
    text: dict[str, list[str]]
    columns: list[str]
    """Of `numbers`, as `cells.key` has them."""
    numbers: np.ndarray
    notes: tuple[str, ...] = ()
    """What was left out or filled in."""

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


def heading_of(cell: str) -> str:
    """Empty for the headings that pandas makes up."""
    return re.sub(r"^unnamed: \d+(\.\d+)?$", "", cells.key(cell))


def read(
    path: Path,
    text: Collection[str],
    *,
    required: str | None = "class",
    dtype: type | None = None,
    index_names_rows: bool = False,
) -> Sheet:
    """The `text` columns, and the others as `dtype`, or with none, not at all.

    An unnamed first column is pandas' index. It is dropped, unless `index_names_rows` and there is
    no `required` column: then it is that one.
    """
    separator, rows = cells.read(path, [required] if required else text)
    headings = [heading_of(cell) for cell in next(rows)[1]]
    while headings and not headings[-1]:
        headings.pop()
    if required and required not in headings:
        if not (index_names_rows and headings and not headings[0]):
            shown = shorten(", ".join(headings), 60, placeholder=" ...")
            hint = (
                ' If its first column has the classes, call that "class". If the header has them, '
                "it is transposed: it needs a row for each."
            )
            message = f'{path} has no "{required}" column. Its header reads: {shown}'
            raise ZslkitError(f"{message}.{hint}" if index_names_rows else message)
        headings[0] = required
    places: dict[str, int] = {}
    for place, heading in enumerate(headings):
        if heading and places.setdefault(heading, place) != place:
            raise ZslkitError(f'{path} has two columns named "{heading}".')
    unnamed = [p for p in range(min(places.values(), default=0), len(headings)) if not headings[p]]
    texts: dict[str, list[str]] = {heading: [] for heading in places if heading in text}
    columns = [heading for heading in places if heading not in text] if dtype else []
    first = list(islice(rows, TYPE_SAMPLE))
    ignored = [
        c for c in columns if is_text([row[places[c]] for _, row in first if places[c] < len(row)])
    ]
    columns, rows = (
        [heading for heading in columns if heading not in {*ignored}],
        chain(first, rows),
    )
    numeric = [places[heading] for heading in columns]
    if not required and not texts:
        _refuse_numbers_as_header(path, columns)

    lines, vectors, parser = [], [], _Numbers(path, separator, columns, dtype or float)
    for line, row in rows:
        if any(
            row[place].strip()
            for place in [*unnamed, *range(len(headings), len(row))]
            if place < len(row)
        ):
            raise ZslkitError(
                f"{path}, line {line} has a value under no heading. Name its column, or put quotes "
                "around a cell that holds the separator."
            )
        if separator and len(row) <= max(numeric, default=-1):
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
    notes = tuple(
        f'The column "{c}" of {path.name} has no numbers, so it is ignored.' for c in ignored
    )
    return Sheet(path, lines, texts, columns, np.stack(vectors), notes)


def is_text(column: Sequence[str]) -> bool:
    """Whether most of its cells are words. A few words among numbers are mistakes."""
    if not column or all(NUMBER_LIKE.fullmatch(cell) for cell in (column[0], column[-1])):
        return False  # enough for nearly all columns, of which there may be thousands
    filled = [cell for cell in map(cells.key, column) if cell not in MISSING]
    words = [c for c in filled if TEXT.search(c) and not (c in WORDS or NUMBER_LIKE.fullmatch(c))]
    return len(words) > len(filled) / 2 or not any(map(str.strip, column))


def _refuse_numbers_as_header(path: Path, headings: list[str]) -> None:
    """Or a file with no header would silently lose its first row. pandas' 0, 1, 2 is a header."""
    if headings and all(re.fullmatch(r"[-+\d.,e]+", heading) for heading in headings):
        counts = ({str(first + n) for n in range(len(headings))} for first in (0, 1))
        if set(headings) not in counts:
            raise ZslkitError(
                f"{path} starts with numbers. Add a header row that names its columns."
            )


class _Numbers:
    """Parses rows, with a decimal point or a decimal comma, and remembers which it met."""

    def __init__(self, path: Path, separator: str, columns: list[str], dtype: type) -> None:
        self.path, self.columns, self.dtype = path, columns, dtype
        self.point = self.comma = ""
        self.comma_is_decimal = separator == ";"
        self.point_is_decimal = separator in ("", ",")
        self.semicolons = separator == ";"
        self.dotted, self.undotted = set[int](), set[int]()

    def parse(self, row: list[str], line: int) -> np.ndarray:
        joined = "\n".join(row)
        if "." in joined and not self.point:
            self.point = f'"{next(c for c in row if "." in c)}" in line {line}'
        if not self.point_is_decimal:
            self.point_is_decimal = any(
                "." in c and not THOUSANDS.fullmatch(c.strip()) for c in row
            )
            for place, cell in enumerate(row):
                (self.dotted if "." in cell else self.undotted).add(place)
        if "," in joined:
            self.comma = self.comma or f'"{next(c for c in row if "," in c)}" in line {line}'
            self.comma_is_decimal = self.comma_is_decimal or any(
                "," in cell and not THOUSANDS.fullmatch(cell.strip()) for cell in row
            )
            plain = [cell.replace(",", ".") for cell in row]
        else:
            plain = row
        with np.errstate(over="ignore"):
            try:
                if "_" not in joined:  # Python would read 1_2 as 12
                    return np.array(plain, dtype=self.dtype)
            except ValueError:
                pass
            values = [self._one(c, name, line) for c, name in zip(row, self.columns, strict=True)]
            return np.array(values, dtype=self.dtype)

    def refuse_ambiguity(self) -> None:
        if self.comma and self.point:
            raise ZslkitError(
                f"{self.path} has both {self.comma} and {self.point}. Use one decimal mark, and "
                "no thousands separator."
            )
        mixed = self.semicolons or self.dotted & self.undotted  # as 1.200 beside 950
        if self.point and not self.point_is_decimal and mixed:
            raise ZslkitError(
                f"{self.path} has {self.point}, which is ambiguous: its point may mark decimals or "
                "thousands. Use no thousands separator, or save the table with commas or as .xlsx."
            )
        if self.comma and not self.comma_is_decimal:
            raise ZslkitError(
                f"{self.path} has {self.comma}, whose comma may mark decimals or thousands. Use "
                "a decimal point, and no thousands separator."
            )

    def _one(self, cell: str, column: str, line: int) -> float:
        text = cells.key(cell).replace("−", "-").replace(",", ".").replace("_", "?")
        try:
            return float(WORDS.get(text, text))
        except ValueError:
            found = f'holds "{cell.strip()[:40]}", which is not a number' if text else "is empty"
            raise ZslkitError(f'{self.path}, line {line}: the "{column}" cell {found}.') from None
