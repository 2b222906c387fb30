"""What a user has labelled: further items, or corrections, which name inputs by their ids."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from zslkit import files
from zslkit.errors import ZslkitError, suggest
from zslkit.estimator.inputs import given_classes
from zslkit.estimator.rows import Rows
from zslkit.files import PathLike
from zslkit.own_data import inputs
from zslkit.own_data.classes import names
from zslkit.own_data.encoder import Encoder
from zslkit.own_data.images import path_lists
from zslkit.own_data.inputs import Items, Kind
from zslkit.own_data.tables import sheets, texts

NOT_GIVEN, NO_CLASS = -1, -2  # in place of the position of a class

One: TypeAlias = PathLike | pd.DataFrame | Mapping[str, Any]
Source: TypeAlias = One | Iterable[One]


class Labelled(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    """The position of each row's class, or `NO_CLASS`."""
    names: np.ndarray
    """For messages."""

    @classmethod
    def of(cls, items: Items, classes: pd.Index) -> "Labelled":
        y = classes.get_indexer(pd.Index(items.true or [], dtype=object))
        shown = items.texts or items.ids or [f"row {row}" for row in range(len(y))]
        return cls(items.X, np.where(y < 0, NO_CLASS, y), np.array(shown, dtype=object))

    def take(self, kept: np.ndarray) -> "Labelled":
        return Labelled(*(column[kept] for column in self))

    def given(self, X: np.ndarray) -> np.ndarray:
        """For each row of `X` that is one of these, its `y`. Otherwise `NOT_GIVEN`."""
        return given_classes(Rows.of(X, "X", True), Rows.of(self.X, "examples", True), self.y)


@dataclass
class Examples:
    """Listed, but not yet embedded. In corrections, an empty class means "none of these"."""

    items: list[Items] = field(default_factory=list)
    corrections: dict[str, str] = field(default_factory=dict)
    """Classes by the ids of inputs."""
    other_sources: list[One] = field(default_factory=list)
    """Those that are not corrections."""

    def embedded(
        self, encoder: Encoder, own: Items, classes: pd.Index
    ) -> tuple[Labelled, Labelled]:
        """All of them, and those that are not corrections. A correction overrules the others."""
        rows = [row for row, one in enumerate(own.ids or []) if one in self.corrections]
        marked = own.take(rows)
        labels = [self.corrections[one] for one in marked.ids or []]
        corrected = Labelled.of(replace(marked, true=labels), classes)
        none = corrected.take(np.arange(0))
        others = _joined(none, *(Labelled.of(encoder.rows(part), classes) for part in self.items))
        every = _joined(others.take(corrected.given(others.X) == NOT_GIVEN), corrected)
        _refuse_conflict(every, classes)
        return every, others


def listed(source: Source | None) -> list[One]:
    if source is None or (isinstance(source, str) and not source):
        return []
    is_one = isinstance(source, str | os.PathLike | pd.DataFrame | Mapping)
    return [source] if is_one else list(source)  # type: ignore[arg-type]


def find(sources: list[One], own: Items, classes: dict[str, str], described_in: object) -> Examples:
    """`own` has the inputs. `classes` has the labels by their `names.spellings`."""
    found = Examples()
    for source in sources:
        name = files.expand(source) if isinstance(source, str | os.PathLike) else "examples"
        table = _table(source, own, classes)
        if table is None:
            kind: Kind = "images" if own.texts is None else "texts"
            found.items.append(labelled(Path(name), classes, kind, described_in))
            found.other_sources.append(source)
            continue
        labels = _labels(table, name, classes, described_in)
        columns = _text_columns(table, own)
        if not columns:
            _add_corrections(found, table, labels, own, name)
        elif any(labels):  # here an empty class means that the text is not labelled
            written = [sheets.FORMULA_MARK.sub("", t) for t in texts.Texts(table, columns).values()]
            items = Items(str(name), written, labels, texts=written)
            found.items.append(items.take([row for row, label in enumerate(labels) if label]))
            found.other_sources.append(source)
    return found


def labelled(path: Path, classes: dict[str, str], kind: Kind, described_in: object) -> Items:
    """A folder of class folders, or a table of paths or of features with a "class" column."""
    if kind == "images" and path.is_dir() and not inputs.is_dataset(path):
        found = inputs.in_folder(path, classes, without=())
        if found.images and found.true and "" in found.true:
            raise ZslkitError(
                f"{found.images[found.true.index('')]} is in no class's folder. The examples need "
                "a folder for each class, named after it."
            )
    else:
        found = inputs.find(path, classes, kind)
    if found.true is None or not all(found.true):
        raise ZslkitError(f'{path} needs a folder for each class, or a "class" for each row.')
    if unknown := sorted(set(found.true) - set(classes.values())):
        hint = suggest(unknown[0], classes.values())
        raise ZslkitError(
            f'{path} has examples of "{unknown[0]}", but {described_in} has no such class. {hint}'
        )
    return found


def _table(source: One, own: Items, classes: dict[str, str]) -> pd.DataFrame | None:
    """None for a source that `labelled` reads."""
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, Mapping):
        return _of_mapping(source, own, classes)
    path = files.expand(source)
    if not path.is_file() or path.suffix.casefold() == ".npy":
        return None
    if own.texts is None and path_lists.has_features(path):
        return None
    table = texts.table(path, ["class", "id"])
    lists_paths = own.texts is None and not texts.headings(table, "id") and path_lists.read(path)
    return None if lists_paths else table


def _of_mapping(source: Mapping[str, Any], own: Items, classes: dict[str, str]) -> pd.DataFrame:
    """Classes by id. For texts it may also have texts by class, or classes by text."""
    if own.texts is None or source.keys() <= set(own.ids or []):
        return pd.DataFrame(source.items(), columns=["id", "class"])
    if all(isinstance(value, str) and value in classes for value in source.values()):
        return pd.DataFrame(source.items(), columns=["text", "class"])
    table = pd.DataFrame(source.items(), columns=["class", "text"])
    return table.explode("text", ignore_index=True)


def _text_columns(table: pd.DataFrame, own: Items) -> list[Any]:
    """Those of the input, or else a usual one."""
    choices = [own.user.columns, *([usual] for usual in texts.USUAL_HEADINGS)] if own.user else []
    found = ([texts.headings(table, one) for one in wanted] for wanted in choices)
    return [headings[0] for headings in next(filter(all, found), [])]


def _cells(table: pd.DataFrame, heading: str, name: object) -> list[str]:
    return texts.column_of(table, texts.heading(table, [heading], name))


def _place(name: object, line: object) -> str:
    return f"{name}, {'line' if isinstance(name, Path) else 'row'} {line}"


def _labels(
    table: pd.DataFrame, name: object, classes: dict[str, str], described_in: object
) -> list[str]:
    written = [sheets.label(cell) for cell in _cells(table, "class", name)]
    for line, cell in zip(table.index, written, strict=True):
        if cell and not names.label_of(cell, classes):
            raise ZslkitError(
                f'{_place(name, line)} has the class "{cell}", but {described_in} has no such '
                f"class. {suggest(cell, classes.values())}"
            )
    return [names.label_of(cell, classes) for cell in written]


def _add_corrections(
    found: Examples, table: pd.DataFrame, labels: list[str], own: Items, name: object
) -> None:
    """An id that is no input's may be the path of a further image, from the table's own folder."""
    known = {sheets.label(one): one for one in own.ids or []} | {one: one for one in own.ids or []}
    for line, cell, label in zip(table.index, _cells(table, "id", name), labels, strict=True):
        written = cell if cell in known else sheets.label(cell)
        beside = name.parent / written if isinstance(name, Path) and own.images else None
        if written in known:
            if found.corrections.setdefault(known[written], label) != label:
                raise ZslkitError(f'{_place(name, line)} gives "{written}" a second class.')
        elif beside and beside.is_file():
            found.items.append(Items(str(name), [written], [label], [beside]))
        else:
            hint = suggest(written, list(known)[:10_000]) if own.images else ""
            raise ZslkitError(
                f'{_place(name, line)} has the id "{written}", which is not in {own.source}. '
                f"An id must be as in the output for the same input. {hint}".strip()
            )


def _joined(*parts: Labelled) -> Labelled:
    return Labelled(*map(np.concatenate, zip(*parts, strict=True)))


def _refuse_conflict(examples: Labelled, classes: pd.Index) -> None:
    same = examples._replace(y=np.arange(len(examples.y))).given(examples.X)
    for row in np.flatnonzero((same >= 0) & (examples.y[same] != examples.y))[:1]:
        pair = [same[row], row]
        shown = " and ".join(repr(name[:80]) for name in examples.names[pair])
        first, second = (f'"{classes[y]}"' if y >= 0 else "no class" for y in examples.y[pair])
        raise ZslkitError(
            f"The examples {shown} are the same, but one is of {first} and the other of {second}. "
            "Remove one of them."
        )
