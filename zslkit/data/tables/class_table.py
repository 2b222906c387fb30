"""A file of classes, each described by numbers, by sentences, or by both."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from zslkit import bookkeeping
from zslkit.data.tables import cells, lists, names, own_files, sheets
from zslkit.data.tables.sheets import Sheet
from zslkit.errors import ZslkitError, suggest

TOTALS = ("total", "totals", "grand total", "sum")


def find(folder: Path, names_suffice: bool = False) -> Path | None:
    """A table, or else JSON, or else a list of names that has a matrix beside it."""
    listed = own_files.find(folder, "classes", [".txt"])
    other = own_files.find(folder, "classes", [".json"]) or (listed and lists.matrix_for(listed))
    other = other or (listed if names_suffice else None)
    return own_files.find(folder, "classes") or other


class ClassTable(NamedTuple):
    """`labels` names each row of `sheet`. A class has one row, or one for each of its sentences."""

    sheet: Sheet
    labels: pd.Index
    names_suffice: bool = False
    """Whether a class needs no more than its name, as with a vision-language model."""

    @classmethod
    def read(cls, path: Path, names_suffice: bool = False) -> "ClassTable":
        cells.refuse_binary(path, cells.CLASS_FORM)
        sheet = _from_json(path) if path.suffix.casefold() == ".json" else lists.class_table(path)
        if sheet is None and names_suffice:
            sheet = names.listed(path)
        if sheet is None:
            text = ["class", "description", "id"]
            sheet = sheets.read(path, text, dtype=np.float64, index_names_rows=True)
        return cls.of(sheet, names_suffice)

    @classmethod
    def from_python(cls, classes: Any, names_suffice: bool) -> "ClassTable":
        """From a list of names, sentences by name, or a DataFrame with a row for each class."""
        path = Path("classes")  # for messages
        if not isinstance(classes, pd.DataFrame):
            pairs = classes.items() if hasattr(classes, "items") else ((c, "") for c in classes)
            sheet = _from_pairs(((str(name), text) for name, text in pairs), path)
            return cls.of(sheet, names_suffice)
        table = classes.rename(columns=cells.key)
        text = {"class": [sheets.label(str(name)) for name in table.get("class", table.index)]}
        if "description" in table:
            text["description"] = table["description"].fillna("").astype(str).tolist()
        numbers = table.select_dtypes(["number", "bool"]).drop(columns="class", errors="ignore")
        return cls.of(Sheet(path, [], text, [*numbers], numbers.to_numpy(float)), names_suffice)

    @classmethod
    def of(cls, sheet: Sheet, names_suffice: bool) -> "ClassTable":
        labels = pd.Index(sheet.filled("class"), name="class")
        if labels.has_duplicates and "description" not in sheet.text:
            row = int(labels.duplicated().argmax())
            raise ZslkitError(f'{sheet.place(row)} lists the class "{labels[row]}" a second time.')
        totals = sheet.columns and cells.key(labels[-1]) in TOTALS
        if totals and np.allclose(sheet.numbers[:-1].sum(0), sheet.numbers[-1], 0.01, 0.05):
            raise ZslkitError(
                f"{sheet.place(-1)} adds up the rows above. Remove it: it is no class."
            )
        return cls(sheet, labels, names_suffice).checked()

    def without_bookkeeping(self) -> "ClassTable":
        """Without the columns that only number the classes. The sheet's notes name them."""
        sheet, numbers = self.sheet, self.sheet.numbers
        found = bookkeeping.find(numbers, sheet.columns, self.labels)
        has_text = self.names_suffice or "description" in sheet.text
        alone = has_text and len(sheet.columns) == 1 and not (numbers % 1).any()
        if alone and len(np.unique(numbers)) >= self.labels.nunique():  # beside sentences, any id
            found = {0: "numbers the classes"}
        kept = [column for column in range(len(sheet.columns)) if column not in found]
        notes = (*sheet.notes, *bookkeeping.notes(found, sheet.columns, sheet.path.name))
        columns = [sheet.columns[column] for column in kept]
        sheet = replace(sheet, columns=columns, numbers=numbers[:, kept], notes=notes)
        return self._replace(sheet=sheet).checked()

    def attributes(self) -> pd.DataFrame:
        if not self.sheet.columns:
            raise ZslkitError(f"{self.sheet.path} has sentences, but no numeric columns.")
        table = pd.DataFrame(self.sheet.numbers, self.labels, self.sheet.columns)
        again = self.labels.duplicated()
        if (differs := again & (table != table[~again].loc[self.labels]).any(axis=1)).any():
            place, label = self.sheet.place(int(differs.argmax())), self.labels[differs][0]
            raise ZslkitError(
                f'{place} lists the class "{label}" a second time, with other numbers.'
            )
        return table[~again]

    def sentences(self) -> pd.Series:
        texts = self.sheet.text.get("description", [])
        if "" in texts:
            row = texts.index("")
            raise ZslkitError(
                f'{self.sheet.place(row)}: "{self.labels[row]}" has no description. Every class '
                "needs one, those with images too: from them the model learns what the words mean."
            )
        return pd.Series(self.sheet.filled("description"), self.labels)

    def prompted(self, prompts: list[str]) -> pd.Series:
        """Each class's name in each of the prompts, and then any sentences that it has."""
        labels = self.labels.unique()
        pairs = [(c, prompt.replace("{}", names.words(c))) for c in labels for prompt in prompts]
        texts = self.sheet.text.get("description", [])
        pairs += [(label, text) for label, text in zip(self.labels, texts, strict=False) if text]
        return pd.Series([text for _, text in pairs], pd.Index([c for c, _ in pairs], name="class"))

    def require(self, labels: Iterable[str], places: Iterable[str]) -> None:
        """Refuse a label, found at its place, that has no row here."""
        known = set(self.labels)
        for label, place in zip(labels, places, strict=True):
            if label not in known:
                hint = suggest(label, self.labels)
                if cells.key(label) in self.sheet.columns:
                    hint = "It is a column there. Is the table transposed?"
                raise ZslkitError(f'{self.sheet.path} has no row for "{label}" ({place}). {hint}')

    def checked(self) -> "ClassTable":
        """Itself, if it has something to describe its classes by."""
        if not (self.names_suffice or self.sheet.columns or "description" in self.sheet.text):
            advice = 'Add numeric columns, or a "description" column of sentences.'
            raise ZslkitError(
                " ".join([f"{self.sheet.path} describes no class.", advice, *self.sheet.notes])
            )
        return self


def _from_json(path: Path) -> Sheet:
    try:  # as pairs, so that a class that is given twice loses nothing
        pairs = json.loads(path.read_bytes(), object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise ZslkitError(f"{path} is not valid JSON: {error}.") from None
    if isinstance(pairs, list) and all(isinstance(name, str) for name in pairs):
        pairs = tuple((name, "") for name in pairs)
    return _from_pairs(pairs if isinstance(pairs, tuple) else (), path)


def _from_pairs(pairs: Iterable[tuple[str, Any]], path: Path) -> Sheet:
    """Each is a name, and a sentence or a list of them."""
    rows = [
        (name, text)
        for name, value in pairs
        for text in (value or [""] if isinstance(value, list) else [value])
    ]
    if not rows or not all(isinstance(text, str) for _, text in rows):
        raise ZslkitError(
            f'{path} must be like {{"wren": ["A sentence.", ...]}}. For numbers: {cells.CLASS_FORM}'
        )
    labels, texts = ([sheets.label(text) for text in column] for column in zip(*rows, strict=True))
    return Sheet(path, [], {"class": labels, "description": texts}, [], np.empty((len(rows), 0)))
