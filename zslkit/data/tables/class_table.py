"""A file of classes, each described by numbers, by sentences, or by both."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from zslkit import bookkeeping
from zslkit.data.tables import cells, lists, name_lists, names, nested, own_files, sheets
from zslkit.data.tables.sheets import Sheet
from zslkit.errors import ZslkitError, suggest

TOTALS = ("total", "totals", "grand total", "sum")
NAMES_SHOWN = 4


class Text(NamedTuple):
    label: str
    prompt: str
    words: str
    """They take the place of {} in the prompt."""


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
        if path.suffix.casefold() != ".xlsx" and nested.holds(path):
            sheet = nested.read(path, names_suffice)
        elif with_matrix := lists.class_table(path):
            sheet = with_matrix
        elif names_suffice:
            sheet = name_lists.read(path)
        else:
            text = ["class", "description", "id"]
            sheet = sheets.read(path, text, dtype=np.float64, index_names_rows=True)
        return cls.of(sheet, names_suffice)

    @classmethod
    def from_python(cls, classes: Any, names_suffice: bool) -> "ClassTable":
        """From a list of names, a dictionary, or a DataFrame with a row for each class."""
        path = Path("classes")  # for messages
        if isinstance(classes, pd.DataFrame):
            return cls.of(_from_frame(classes, path, names_suffice), names_suffice)
        value = classes if hasattr(classes, "items") else list(classes)
        return cls.of(nested.sheet(value, path, names_suffice), names_suffice)

    @classmethod
    def of(cls, sheet: Sheet, names_suffice: bool) -> "ClassTable":
        labels = pd.Index(sheet.filled("class"), name="class")
        for heading, most in [("class", cells.MOST_IN_NAME), ("description", cells.MOST_IN_CELL)]:
            for row, text in enumerate(sheet.text.get(heading, [])):
                cells.refuse_long(text, sheet.place(row), most)
        if labels.has_duplicates and not (names_suffice or "description" in sheet.text):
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

    def merged(self, known: Collection[str] = ()) -> "ClassTable":
        """A name that is listed again, with nothing to tell the two apart, is one class.

        It keeps its first spelling. Labels that a model has `known` as classes stay as they are.
        """
        if not self.names_suffice:
            return self
        sheet, first, labels, repeats = self.sheet, dict[Any, str](), [], []
        texts = sheet.text.get("description", [""] * len(self.labels))
        for row, label in enumerate(self.labels):
            name = label if label in known else names.same_class(label)
            content = name, texts[row], sheet.numbers[row].tobytes()
            if content in first:
                repeats.append(f'{sheet.place(row)}: "{label}" repeats "{first[content]}"')
            labels.append(first.setdefault(content, label))
        if not repeats:
            return self
        note = f"{repeats[0]}, so the two are one class."
        if len(repeats) > 1:
            note += f" In all, {len(repeats)} names are repeats."
        sheet = replace(sheet, text=sheet.text | {"class": labels}, notes=(*sheet.notes, note))
        return self._replace(sheet=sheet, labels=pd.Index(labels, name="class"))

    def only(self, rows: np.ndarray) -> "ClassTable":
        """Those for which `rows` is true."""
        sheet = replace(
            self.sheet,
            lines=[*compress(self.sheet.lines, rows)],
            text={heading: [*compress(texts, rows)] for heading, texts in self.sheet.text.items()},
            numbers=self.sheet.numbers[rows],
        )
        return self._replace(sheet=sheet, labels=self.labels[rows])

    def spellings(self) -> dict[str, str]:
        """What `names.spellings` gives for these classes and their ids."""
        pairs = zip(self.sheet.text.get("id", []), self.labels, strict=False)
        ids = [(one, label) for cell, label in pairs for one in cell.split()]
        return names.spellings(self.labels.unique(), ids)

    def texts(self, prompts: list[str], version: int) -> list[Text]:
        """What a model reads: each name in each of the prompts, and then the sentences.

        `version` is the dataset format whose vectors they must match.
        """
        if not prompts:
            return [Text(label, "{}", text) for label, text in self.sentences().items()]
        pairs = zip(self.labels, self.sheet.text.get("description", []), strict=False)
        described = [Text(label, "{}", text) for label, text in pairs if text]
        labels, name = list(self.labels.unique()), names.name
        if version < 3:
            name = names.name_in_format_2
        elif all(map(names.is_id, labels)):  # among names, a number such as 747 is a name too
            labels = sorted(set(labels) - {text.label for text in described})
        return [Text(c, prompt, name(c)) for c in labels for prompt in prompts] + described

    def has_only_ids(self) -> bool:
        """Whether no class has a name or a sentence that a model could read."""
        return all(map(names.is_id, self.labels)) and not any(
            self.sheet.text.get("description", [])
        )

    def require_names(self, may_be_numbers: bool) -> None:
        """Refuse a list whose labels say nothing of what its classes are."""
        texts = self.sheet.text.get("description", [""] * len(self.labels))
        bare = [label for label, text in zip(self.labels, texts, strict=True) if not text]
        if bare and all(cells.IMAGE_NAME.search(label) for label in bare):
            raise ZslkitError(f'{self.sheet.path} lists images, such as "{bare[0]}", not classes.')
        are_numbers = all(label.isdecimal() for label in bare)
        if bare and all(map(names.is_id, self.labels)) and not (are_numbers and may_be_numbers):
            raise ZslkitError(
                f'{self.sheet.path} has only ids, such as "{bare[0]}", and a model needs names. '
                'Give --classes a table with the columns "id" and "class". If the classes really '
                'are numbers, say so with --prompt "a photo of the number {}."'
            )

    def summary(self) -> str:
        """How the first names are read, so that a user sees a misread at once."""
        labels = self.labels.unique()
        shown = [
            repr(label) if names.name(label) == label else f"{label!r} as {names.name(label)!r}"
            for label in labels[:NAMES_SHOWN]
        ]
        if len(labels) > NAMES_SHOWN:
            shown.append("...")
        return f"Read {len(labels):,} classes from {self.sheet.path}: {', '.join(shown)}"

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


def _from_frame(table: pd.DataFrame, path: Path, names_suffice: bool) -> Sheet:
    table = table.rename(columns=cells.key)
    numbers = table.select_dtypes(["number", "bool"])
    has_name_column = names_suffice and set(table) & set(name_lists.NAME_HEADINGS)
    if "class" not in table and not (has_name_column and table.index.dtype.kind in "iu"):
        table = table.assign(**{"class": table.index})
    headings = [h for h in table if h not in numbers or h in ("class", *name_lists.ID_HEADINGS)]
    text = {h: [sheets.label(str(v)) for v in table[h].fillna("")] for h in headings}
    name, ids = name_lists.choose_columns(text, path) if names_suffice else ("class", [])
    numbers = numbers.drop(columns=[name, *ids], errors="ignore")
    sheet = Sheet(path, [], text, [*numbers], numbers.to_numpy(float))
    return name_lists.with_names_as_class(sheet, name, ids)
