"""The cells of a CSV or Excel file as text, from its header row on."""

import csv
import re
import zipfile
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import chain, dropwhile, filterfalse, islice
from operator import not_
from pathlib import Path
from statistics import median_high
from typing import Any
from unicodedata import normalize

from zslkit import checks
from zslkit.errors import ZslkitError

SUFFIXES = (".csv", ".tsv", ".xlsx")
SEPARATORS = "\t;|,"
CLASS_FORM = 'Write a CSV file with a "class" column of names, and then columns of numbers.'
MARKDOWN_LINE = re.compile(r"\s*(:?-{3,}:?|```\w*)?\s*")  # a rule or a fence
IMAGE_NAME = re.compile(r"(?i)\.(avif|bmp|gif|hei[cf]|jfif|jp2|jpe?g|png|p[gp]m|tiff?|webp)$")
CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19]")
MOST_IN_NAME, MOST_IN_CELL, MOST_IN_LINE = 1000, 100_000, 5_000_000  # characters
SAMPLE = 40  # rows, of which the header must be one

Row = tuple[int, list[str]]
"""A line number, and that line's cells."""


def key(heading: object) -> str:
    """The form in which headings and roles are compared."""
    return " ".join(normalize("NFC", str(heading)).casefold().split())


def read(
    path: Path, expected: Collection[str], as_written: bool = False
) -> tuple[str, Iterator[Row]]:
    """The separator, and the header and every later row that is not blank.

    The header is the first row that has one of the `expected` headings, unless that is a narrow
    title. Without one, it is the first that is as wide as the table. With `as_written`, a cell
    keeps the spaces at its start, and a table of one column keeps its empty cells.
    """
    if path.suffix.casefold() == ".xlsx":
        separator, rows = "", excel_rows(path, expected)
    else:
        separator = _separator(path, expected)
        rows = _delimited(path, separator, as_written)
    sample = list(islice(rows, SAMPLE))
    if not sample:
        raise ZslkitError(f"{path} is empty.")
    # pandas leaves the heading of its index empty.
    widths = [_filled(cells) + (not cells[0].strip()) for _, cells in sample]
    named = [n for n, (_, cells) in enumerate(sample) if _header_score(cells, expected)]
    least = max(min(2, _filled(sample[-1][1])), _filled(sample[-1][1]) - 1)
    headers = (
        [n for n in named if widths[n] > median_high(widths[n:]) / 2]
        or named
        or [n for n, (_, cells) in enumerate(sample) if _filled(cells) >= least]
    )
    return separator, chain(sample[headers[0] :], rows)


def refuse_binary(path: Path, advice: str) -> None:
    """Name the format of a file that is neither text nor Excel's."""
    if path.exists() and not path.is_file():  # a table is read twice, which a pipe does not allow
        raise ZslkitError(f"{path} is not a regular file. {advice}")
    with path.open("rb") as file:
        start = file.read(4096)
    is_text = start.startswith((b"\xff\xfe", b"\xfe\xff")) or not CONTROL.search(start)  # UTF-16
    if not is_text and path.suffix.casefold() != ".xlsx":
        kind = "" if path.suffix.casefold() in (*SUFFIXES, ".txt", "") else f" {path.suffix}"
        raise ZslkitError(f"{path} is a binary{kind} file, and that format is not read. {advice}")


def refuse_long(text: str, place: object, most: int) -> None:
    if len(text) > most:
        raise ZslkitError(
            f'{place}: "{text[:30]}..." has {len(text):,} characters, where the limit is {most:,}.'
        )


def refuse_unnamed(cells: list[str], path: Path, line: int) -> None:
    """`cells` are those of a row that stand under no heading."""
    if _filled(cells):
        raise ZslkitError(
            f"{path}, line {line} has a value under no heading. Name its column, or put quotes "
            "around a cell that holds the separator."
        )


def at(row: list[str], place: int) -> str:
    return row[place] if place < len(row) else ""


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _header_score(cells: list[str], expected: Collection[str]) -> int:
    """How much a row looks like the header. A title may have one of its words, but is narrower."""
    return _filled(cells) if any(key(cell) in expected for cell in cells) else 0


def lines(path: Path) -> Iterator[str]:
    refuse_binary(path, "Save the table as CSV or .xlsx.")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from file
    except UnicodeDecodeError:
        raise ZslkitError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or .xlsx.') from None


def filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, stripped, with its number. A bad byte is no error."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(lambda: file.readline(MOST_IN_LINE), ""), 1):
            if text := line.strip():
                yield number, text


def _separator(path: Path, expected: Collection[str]) -> str:
    filled = (line for line in lines(path) if line.strip('\t;|," \r\n'))
    head = list(islice(filterfalse(MARKDOWN_LINE.fullmatch, filled), SAMPLE))

    def score(separator: str) -> tuple[int, bool]:
        rows = [line.replace('"', "").split(separator) for line in head]
        return max(_header_score(row, expected) for row in rows), len(rows[-1]) > 1

    if not head:
        return ","
    best = max(SEPARATORS, key=score)
    per_row = sum(map(len, head[-10:])) / len(head[-10:])
    checks.size(path, (int(path.stat().st_size / per_row), head[-1].count(best) + 1), columns=1)
    return best


def unquoted(cell: str) -> str:
    """Quotation marks that do not enclose the whole cell are part of its text."""
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"([^"]|"")*"', cell) else cell


def _has_a_row_a_line(path: Path) -> bool:
    """Whether every line below any title has the same number of tabs. Many TSVs quote nothing."""
    tabs = dropwhile(not_, (line.count("\t") for line in lines(path) if line.strip()))
    return len(set(tabs)) == 1


def _delimited(path: Path, separator: str, as_written: bool) -> Iterator[Row]:
    if as_written and separator == "\t" and _has_a_row_a_line(path):
        for number, line in enumerate(lines(path), 1):
            if line.strip():
                yield number, [unquoted(cell) for cell in line.rstrip("\r\n").split("\t")]
        return
    reader = csv.reader(
        lines(path), delimiter=separator, skipinitialspace=not as_written, strict=True
    )
    try:
        for cells in reader:
            is_lone_cell = as_written and len(cells) == 1 and not cells[0].strip("-")
            if is_lone_cell or not all(map(MARKDOWN_LINE.fullmatch, cells)):
                yield reader.line_num, cells
    except csv.Error as error:
        cause = "A quotation mark is out of place, or the file is cut short."
        raise ZslkitError(f"{path}, line {reader.line_num}: {error}. {cause}") from None


def excel_rows(path: Path, expected: Collection[str]) -> Iterator[Row]:
    from openpyxl import load_workbook

    try:
        with path.open("rb") as file:
            with zipfile.ZipFile(file) as archive:  # a cell takes some 30 bytes of XML
                checks.size(path, (sum(i.file_size for i in archive.infolist()) // 30_000, 1000))
            values, formulas = (load_workbook(file, True, data_only=only) for only in (True, False))

            def rows(name: str) -> Iterator[Row]:
                """A formula that was never computed, such as a class named =A1, is its own text."""
                for book in (values, formulas):
                    book[name].reset_dimensions()  # some programs write wrong ones
                pairs = zip(values[name].rows, formulas[name].values, strict=True)
                for line, pair in enumerate(pairs, 1):
                    cells = [_shown(cell, formula) for cell, formula in zip(*pair, strict=True)]
                    if _filled(cells):
                        yield line, cells

            heads = {sheet.title: list(islice(rows(sheet.title), SAMPLE)) for sheet in values}
            named = [n for n in heads if any(_header_score(row, expected) for _, row in heads[n])]
            if len(names := named or [name for name in heads if heads[name]]) > 1:
                raise ZslkitError(
                    f"{path} has several tables ({', '.join(names)}). Keep one sheet."
                )
            yield from rows(names[0]) if names else ()
    except ZslkitError:
        raise
    except Exception as error:  # openpyxl raises a different type for each kind of damage
        raise ZslkitError(f"{path} is not a readable Excel file ({error}).") from error


def _shown(cell: Any, formula: object) -> str:
    """With the leading zeros that its format shows, and a date without the time 00:00:00."""
    value = formula if cell.value is None else cell.value
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, int) and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)
