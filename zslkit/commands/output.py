"""Where the answers of `classify` and `predict` go: to a file, or else to stdout."""

import io
import sys
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from zslkit import files
from zslkit.errors import ZslkitError

MOST_IN_EXCEL = 32_767  # characters. openpyxl would cut a longer cell in silence


def check(out: Path | None, others: Iterable[Path | None]) -> None:
    """`others` are the other files of the command. Call it before any slow work."""
    if out is None:
        return
    if out.suffix.casefold() not in (".csv", ".xlsx") or out.is_dir():
        raise ZslkitError(f"--out takes a .csv or an .xlsx file, and {out} is neither.")
    for other in others:
        if other and files.expand(other).resolve() == files.expand(out).resolve():
            raise ZslkitError(f"This command also uses {other}. Give --out another name.")


def write(table: pd.DataFrame, out: Path | None) -> None:
    """A file that is there may have the user's edits, so it is set aside."""
    content = _excel(table) if out and out.suffix.casefold() == ".xlsx" else _csv(table)
    if out:
        files.write(files.expand(out), content, keep_old=True)
    else:
        sys.stdout.buffer.write(content)


def _csv(table: pd.DataFrame) -> bytes:
    cells = [*table.columns, *table.select_dtypes(exclude="number").to_numpy().ravel()]
    if guarded := sum(isinstance(cell, str) and bool(files.FORMULA.match(cell)) for cell in cells):
        print(
            f"{guarded:,} cells got an apostrophe, so that no spreadsheet runs them as formulas. "
            "--out FILE.xlsx keeps them as they are.",
            file=sys.stderr,
        )
    return files.to_csv(table).encode()


def _excel(table: pd.DataFrame) -> bytes:
    from openpyxl.utils.exceptions import IllegalCharacterError

    buffer = io.BytesIO()
    if any(len(str(cell)) > MOST_IN_EXCEL for cell in table.to_numpy().ravel()):
        raise ZslkitError(f"Excel holds {MOST_IN_EXCEL:,} characters in a cell. Write a .csv file.")
    try:
        with pd.ExcelWriter(buffer, engine="openpyxl") as book:
            table.to_excel(book, sheet_name="Answers", index=False)
            for row in book.sheets["Answers"].iter_rows():
                for cell in row:
                    if isinstance(cell.value, str):
                        cell.data_type = "s"  # and so no formula
    except IllegalCharacterError:
        raise ZslkitError("Excel cannot hold a control character. Write a .csv file.") from None
    return buffer.getvalue()
