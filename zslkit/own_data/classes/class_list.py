"""The classes of one file, each described by its name, by sentences or by numbers."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from zslkit import bookkeeping
from zslkit.errors import ZslkitError, suggest
from zslkit.own_data.classes import names
from zslkit.own_data.tables import cells
from zslkit.own_data.tables.sheets import Sheet

TOTALS = ("total", "totals", "grand total", "sum")
NAMES_SHOWN = 4


class Text(NamedTuple):
    label: str
    prompt: str
    words: str
    """They take the place of {} in the prompt."""


@dataclass(frozen=True)
class ClassList(Sheet):
    """It has "class", and may have "description" and "id". A class has a row for each sentence."""

    names_suffice: bool = False
    """Whether a class needs no more than its name, as with a vision-language model."""

    def __post_init__(self) -> None:
        labels = self.labels
        for row, (label, text) in enumerate(zip(labels, self.descriptions, strict=True)):
            cells.refuse_long(label, self.place(row), cells.MOST_IN_NAME)
            cells.refuse_long(text, self.place(row), cells.MOST_IN_CELL)
        has_totals = self.columns and cells.key(labels[-1]) in TOTALS
        if has_totals and np.allclose(self.numbers[:-1].sum(0), self.numbers[-1], 0.01, 0.05):
            raise ZslkitError(
                f"{self.place(-1)} adds up the rows above. Remove it: it is no class."
            )
        if labels.has_duplicates and not self.has_words:
            row = int(labels.duplicated().argmax())
            raise ZslkitError(f'{self.place(row)} lists the class "{labels[row]}" a second time.')
        if not (self.has_words or self.columns):
            advice = 'Add numeric columns, or a "description" column of sentences.'
            raise ZslkitError(" ".join([f"{self.path} describes no class.", advice, *self.notes]))

    @cached_property
    def labels(self) -> pd.Index:
        return pd.Index(self.filled("class"), name="class")

    @property
    def descriptions(self) -> list[str]:
        return self.text.get("description", [""] * len(self.labels))

    @property
    def has_words(self) -> bool:
        return self.names_suffice or "description" in self.text

    @property
    def has_only_ids(self) -> bool:
        """Whether no class has a name or a sentence that a model could read."""
        return all(map(names.is_id, self.labels)) and not any(self.descriptions)

    def without_bookkeeping(self) -> Self:
        """Without the columns that only number the classes. The notes name them."""
        found = bookkeeping.find(self.numbers, self.columns, self.labels)
        alone = self.has_words and len(self.columns) == 1 and not (self.numbers % 1).any()
        if alone and len(np.unique(self.numbers)) >= self.labels.nunique():  # any kind of id
            found = {0: "numbers the classes"}
        notes = (*self.notes, *bookkeeping.notes(found, self.columns, self.path.name))
        columns = [name for place, name in enumerate(self.columns) if place not in found]
        return replace(
            self, columns=columns, numbers=np.delete(self.numbers, [*found], 1), notes=notes
        )

    def merged(self, known: Collection[str] = ()) -> Self:
        """A name that is listed again, with nothing to tell the two apart, is one class.

        It keeps its first spelling. Labels that a model has `known` as classes stay as they are.
        """
        first, labels, repeats = dict[Any, str](), [], []
        for row, (label, text) in enumerate(zip(self.labels, self.descriptions, strict=True)):
            name = label if label in known else names.same_class(label)
            content = name, text, self.numbers[row].tobytes()
            if content in first:
                repeats.append(f'{self.place(row)}: "{label}" repeats "{first[content]}"')
            labels.append(first.setdefault(content, label))
        if not (repeats and self.names_suffice):
            return self
        note = f"{repeats[0]}, so the two are one class. Repeats in all: {len(repeats)}."
        return replace(self, text=self.text | {"class": labels}, notes=(*self.notes, note))

    def only(self, rows: np.ndarray) -> Self:
        """Those for which `rows` is true."""
        text = {heading: [*compress(texts, rows)] for heading, texts in self.text.items()}
        return replace(
            self, text=text, numbers=self.numbers[rows], lines=[*compress(self.lines, rows)]
        )

    def attributes(self) -> pd.DataFrame:
        if not self.columns:
            raise ZslkitError(f"{self.path} has sentences, but no numeric columns.")
        table = pd.DataFrame(self.numbers, self.labels, self.columns)
        again = self.labels.duplicated()
        if (differs := again & (table != table[~again].loc[self.labels]).any(axis=1)).any():
            place, label = self.place(int(differs.argmax())), self.labels[differs][0]
            raise ZslkitError(
                f'{place} lists the class "{label}" a second time, with other numbers.'
            )
        return table[~again]

    def spellings(self) -> dict[str, str]:
        """What `names.spellings` gives for these classes and their ids."""
        pairs = zip(self.text.get("id", []), self.labels, strict=False)
        ids = [(one, label) for cell, label in pairs for one in cell.split()]
        return names.spellings(self.labels.unique(), ids)

    def texts(self, prompts: list[str], version: int) -> list[Text]:
        """What a model reads: each name in each of the prompts, and then the sentences.

        `version` is the dataset format whose vectors they must match.
        """
        if not prompts:
            self.require_sentences()
        pairs = zip(self.labels, self.descriptions, strict=True)
        described = [Text(label, "{}", text) for label, text in pairs if text]
        labels, name = list(self.labels.unique()), names.name
        if version < 3:
            name = names.name_in_format_2
        elif all(map(names.is_id, labels)):  # among names, a number such as 747 is a name too
            labels = sorted(set(labels) - {text.label for text in described})
        return [Text(c, prompt, name(c)) for c in labels for prompt in prompts] + described

    def summary(self) -> str:
        """How the first names are read, so that a user sees a misread at once."""
        labels = self.labels.unique()
        shown = [
            repr(label) if names.name(label) == label else f"{label!r} as {names.name(label)!r}"
            for label in labels[:NAMES_SHOWN]
        ]
        more = ", ..." if len(labels) > NAMES_SHOWN else ""
        return f"Read {len(labels):,} classes from {self.path}: {', '.join(shown)}{more}"

    def require_sentences(self) -> None:
        if "" in self.text.get("description", []):
            row = self.descriptions.index("")
            raise ZslkitError(
                f'{self.place(row)}: "{self.labels[row]}" has no description. Every class '
                "needs one, those with images too: from them the model learns what the words mean."
            )
        self.filled("description")

    def require_names(self, may_be_numbers: bool) -> None:
        """Refuse a list whose labels say nothing of what its classes are."""
        bare = [c for c, text in zip(self.labels, self.descriptions, strict=True) if not text]
        if bare and all(cells.IMAGE_NAME.search(label) for label in bare):
            raise ZslkitError(f'{self.path} lists images, such as "{bare[0]}", not classes.')
        are_numbers = all(label.isdecimal() for label in bare)
        if bare and all(map(names.is_id, self.labels)) and not (are_numbers and may_be_numbers):
            raise ZslkitError(
                f'{self.path} has only ids, such as "{bare[0]}", and a model needs names. '
                'Give --classes a table with the columns "id" and "class". If the classes really '
                'are numbers, say so with --prompt "a photo of the number {}."'
            )

    def require(self, labels: Iterable[str], places: Iterable[str]) -> None:
        """Refuse a label, found at its place, that has no row here."""
        known = set(self.labels)
        for label, place in zip(labels, places, strict=True):
            if label not in known:
                hint = suggest(label, self.labels)
                if cells.key(label) in self.columns:
                    hint = "It is a column there. Is the table transposed?"
                raise ZslkitError(f'{self.path} has no row for "{label}" ({place}). {hint}')
