"""From a file or a Python value, in any of its forms, to one `ClassList`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from zslkit import files
from zslkit.own_data.classes import columns, lines, matrices, nested
from zslkit.own_data.classes.class_list import ClassList
from zslkit.own_data.tables import cells, features
from zslkit.own_data.tables.sheets import Sheet

Classes: TypeAlias = files.PathLike | Iterable[str] | Mapping[str, Any] | pd.DataFrame
"""A file, a list of names, sentences by name, or a class table."""


def read(source: Classes, names_suffice: bool = False) -> ClassList:
    if isinstance(source, str | os.PathLike):
        sheet = _of_file(files.expand(source), names_suffice)
    elif isinstance(source, pd.DataFrame):
        sheet = columns.of_frame(source, Path("classes"), names_suffice)
    else:
        value = source if hasattr(source, "items") else list(source)
        sheet = nested.sheet(value, Path("classes"), names_suffice)
    return ClassList(**vars(sheet), names_suffice=names_suffice)


def find(folder: Path, names_suffice: bool = False) -> Path | None:
    """A table, or else JSON, or else a list of names that has a matrix beside it."""
    listed = features.find(folder, "classes", [".txt"])
    other = features.find(folder, "classes", [".json"]) or (listed and matrices.beside(listed))
    return features.find(folder, "classes") or other or (listed if names_suffice else None)


def _of_file(path: Path, names_suffice: bool) -> Sheet:
    cells.refuse_binary(path, cells.CLASS_FORM)
    if path.suffix.casefold() != ".xlsx" and nested.holds(path):
        return nested.read(path, names_suffice)
    sheet = matrices.read(path) or (lines.read(path) if names_suffice else None)
    return sheet or columns.read(path, names_suffice)
