"""The feature rows of the plain layout, and how its files are found."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from zslkit import checks
from zslkit.errors import ZslkitError
from zslkit.own_data.tables import cells, sheets
from zslkit.own_data.tables.sheets import Sheet

FORMATS = (*cells.SUFFIXES, ".npy")
ROW_TEXT = ("class", "id", "part")
FORM = (
    'Write features.npy with numpy.save, and beside it labels.csv with a "class" column; or '
    "one features.csv."
)


def find(folder: Path, stem: str, suffixes: Sequence[str] = cells.SUFFIXES) -> Path | None:
    """The one file of that name, in any letter case and any of those formats."""
    names = {stem + suffix for suffix in suffixes}
    found = sorted(p for p in folder.iterdir() if p.name.casefold() in names and p.is_file())
    if len(found) > 1:
        raise ZslkitError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


def refuse_other_format(folder: Path, stem: str, advice: str = FORM) -> None:
    """For a file that was not found: name one that is there under another suffix."""
    for path in sorted(folder.iterdir()):
        stem_of_file = path.name.casefold().partition(".")[0]
        if stem_of_file == stem and path.is_file() and path.suffix != ".bak":
            raise ZslkitError(
                f"{path} is there, but the format {path.suffix} is not read for {stem}. {advice}"
            )


def rows_in(folder: Path, labelled: bool) -> Sheet:
    """From features.csv, or from features.npy and the labels.csv beside it."""
    if (path := find(folder, "features", FORMATS)) is None:
        refuse_other_format(folder, "features")
        raise ZslkitError(
            f"{folder} has no features.csv or features.npy. To make them from images, run "
            "`zslkit extract`."
        )
    rows = rows_of(path, labelled)
    if not rows.columns and (labels := find(folder, "labels")):
        sheet, X = sheets.read(labels, ROW_TEXT, labelled), rows.numbers
        if len(sheet.lines) != len(X):
            hint = " Is it transposed?" if len(sheet.lines) == X.shape[1] else ""
            raise ZslkitError(
                f"{path} has {len(X)} rows, but {labels.name} has {len(sheet.lines)}.{hint}"
            )
        return replace(sheet, numbers=X)
    if labelled and not rows.text:
        refuse_other_format(folder, "labels", 'Write labels.csv, with a "class" column.')
        raise ZslkitError(f'{path} needs a labels.csv beside it, with a "class" column.')
    return rows


def rows_of(path: Path, labelled: bool) -> Sheet:
    if path.suffix.casefold() == ".npy":
        return Sheet(path, {}, array(path))
    cells.refuse_binary(path, FORM)
    sheet = sheets.read(path, ROW_TEXT, labelled, np.float32)
    if not sheet.columns:
        raise ZslkitError(" ".join([f"{path} has no columns of features.", *sheet.notes[:1]]))
    return sheet


def array(path: Path) -> np.ndarray:
    """A matrix from a .npy file, as float32. Nothing is unpickled."""
    npy = np.lib.format
    try:
        with path.open("rb") as file:
            first = npy.read_magic(file) == (1, 0)
            header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
            shape, _, dtype = header(file)
        if len(shape) != 2 or 0 in shape or dtype.kind not in "biuf":
            raise ZslkitError(
                f"{path} must hold a matrix of numbers, not {dtype} of shape {shape}."
            )
        checks.size(path, shape, dtype.itemsize, columns=1)
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(np.load(path, allow_pickle=False), dtype=np.float32)
    except ZslkitError:
        raise
    except Exception as error:  # numpy raises a different type for each kind of damage
        raise ZslkitError(
            f"{path} is not a readable .npy file, or is cut short ({error})."
        ) from error
