"""The files of the plain layout, one by one: a class table, feature rows, and the manifest."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from zslkit.data import limits
from zslkit.data.tables import cells, sheets
from zslkit.data.tables.sheets import Sheet
from zslkit.errors import ZslkitError, suggest

MANIFEST, FORMAT = "zslkit.json", 1
ROW_TEXT = ("class", "id", "part")
TOTALS = ("total", "totals", "grand total", "sum")


def find(folder: Path, stem: str, suffixes: Sequence[str] = cells.SUFFIXES) -> Path | None:
    """The one file of that name, in any letter case and any of those formats."""
    names = {stem + suffix for suffix in suffixes}
    found = sorted(p for p in folder.iterdir() if p.name.casefold() in names and p.is_file())
    if len(found) > 1:
        raise ZslkitError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


def manifest(folder: Path) -> dict[str, str]:
    """The names of the `backbone` and the `sentence_model` that `extract` used, if it did."""
    if not (path := folder / MANIFEST).exists():
        return {}
    try:
        values = json.loads(path.read_bytes())
        newer = values["format"] > FORMAT
        names = {key: str(values[key]) for key in ("backbone", "sentence_model") if key in values}
    except (ValueError, KeyError, TypeError) as error:
        raise ZslkitError(f"{path} is damaged. Run `zslkit extract` again.") from error
    if newer:
        raise ZslkitError(f"{folder} is in dataset format {values['format']}. Upgrade zslkit.")
    return names


class ClassTable(NamedTuple):
    """A file of classes, each described by numbers, by a sentence, or by both."""

    sheet: Sheet
    labels: pd.Index

    @classmethod
    def read(cls, path: Path) -> "ClassTable":
        text = ["class", "description", "id"]
        sheet = sheets.read(path, text, dtype=np.float64, index_names_rows=True)
        labels = pd.Index(sheet.filled("class"), name="class")
        if labels.has_duplicates:
            row = int(labels.duplicated().argmax())
            raise ZslkitError(f'{sheet.place(row)} lists the class "{labels[row]}" a second time.')
        if not sheet.columns and "description" not in sheet.text:
            raise ZslkitError(
                f'{path} describes no class. Add numeric columns, or a "description" column of '
                "sentences."
            )
        totals = sheet.columns and cells.key(labels[-1]) in TOTALS
        if totals and np.allclose(sheet.numbers[:-1].sum(0), sheet.numbers[-1], 0.01, 0.05):
            raise ZslkitError(
                f"{sheet.place(-1)} adds up the rows above. Remove it: it is no class."
            )
        return cls(sheet, labels)

    def attributes(self) -> pd.DataFrame:
        if not self.sheet.columns:
            raise ZslkitError(f"{self.sheet.path} has sentences, but no numeric columns.")
        return pd.DataFrame(self.sheet.numbers, self.labels, self.sheet.columns)

    def sentences(self) -> pd.Series:
        texts = self.sheet.text.get("description", [])
        if "" in texts:
            row = texts.index("")
            raise ZslkitError(
                f'{self.sheet.place(row)}: "{self.labels[row]}" has no description. Every class '
                "needs one, those with images too: from them the model learns what the words mean."
            )
        return pd.Series(self.sheet.filled("description"), self.labels)

    def require(self, labels: Iterable[str], places: Iterable[str]) -> None:
        """Refuse a label, found at its place, that has no row here."""
        known = set(self.labels)
        for label, place in zip(labels, places, strict=True):
            if label not in known:
                hint = suggest(label, self.labels)
                if cells.key(label) in self.sheet.columns:
                    hint = "It is a column there. Is the table transposed?"
                raise ZslkitError(f'{self.sheet.path} has no row for "{label}" ({place}). {hint}')


class FeatureTable(NamedTuple):
    """Feature rows, with the names of their columns if they have any, and their text columns."""

    X: np.ndarray
    names: list[str] | None
    sheet: Sheet | None


def rows_in(folder: Path, labelled: bool) -> FeatureTable:
    """From features.csv, or from features.npy and the labels.csv beside it."""
    if (path := find(folder, "features", [*cells.SUFFIXES, ".npy"])) is None:
        raise ZslkitError(
            f"{folder} has no features.csv or features.npy. To make them from images, run "
            "`zslkit extract`."
        )
    rows = rows_of(path, labelled)
    if rows.sheet is not None:
        return rows
    if (labels := find(folder, "labels")) is None:
        if labelled:
            raise ZslkitError(f'{path} needs a labels.csv beside it, with a "class" column.')
        return rows
    sheet = sheets.read(labels, ROW_TEXT, required="class" if labelled else None)
    if len(sheet.lines) != len(rows.X):
        hint = " Is it transposed?" * (len(sheet.lines) == rows.X.shape[1])
        raise ZslkitError(
            f"{path} has {len(rows.X)} rows, but {labels.name} has {len(sheet.lines)}.{hint}"
        )
    return rows._replace(sheet=sheet)


def rows_of(path: Path, labelled: bool) -> FeatureTable:
    if path.suffix.casefold() == ".npy":
        return FeatureTable(array(path), None, None)
    sheet = sheets.read(path, ROW_TEXT, required="class" if labelled else None, dtype=np.float32)
    if not sheet.columns:
        raise ZslkitError(f"{path} has no columns of features.")
    return FeatureTable(sheet.numbers, sheet.columns, sheet)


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
        limits.check(path, shape, dtype.itemsize)
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(np.load(path, allow_pickle=False), dtype=np.float32)
    except ZslkitError:
        raise
    except Exception as error:  # numpy raises a different type for each kind of damage
        raise ZslkitError(
            f"{path} is not a readable .npy file, or is cut short ({error})."
        ) from error
