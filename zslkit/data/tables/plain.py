"""The plain layout: classes.csv, features.csv or features.npy, and optionally split.csv."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from zslkit.data import splits
from zslkit.data.dataset import Dataset
from zslkit.data.tables import cells, own_files, sentences, sheets
from zslkit.data.tables.own_files import ClassTable
from zslkit.data.tables.sheets import Sheet
from zslkit.errors import ZslkitError

ROLES = {"seen": "seen", "val": "val", "validation": "val", "unseen": "unseen"}
PARTS = {"train": "train", "test": "test"}


def holds(folder: Path) -> bool:
    names = {
        stem + suffix for stem in ("classes", "features") for suffix in (*cells.SUFFIXES, ".npy")
    }
    return any(path.name.casefold() in names for path in folder.iterdir())


def read(folder: Path, name: str, embeddings: str | None) -> Dataset:
    """`embeddings` is "att" for the numeric columns, or "sent" for the sentences."""
    made = own_files.manifest(folder)
    if (path := own_files.find(folder, "classes")) is None:
        raise ZslkitError(
            f"{folder} has no classes.csv, which describes each class, and no benchmark's "
            "files. If it holds images, run `zslkit extract` on it."
        )
    table, rows = ClassTable.read(path), own_files.rows_in(folder, labelled=True)
    assert rows.sheet is not None
    y = rows.sheet.filled("class")
    table.require(y, map(rows.sheet.place, range(len(y))))
    roles = _roles(folder, table, y)
    is_test = (
        np.equal(_words(rows.sheet, "part", PARTS), "test") if "part" in rows.sheet.text else None
    )

    notes, sentence_model = [], None
    if (embeddings or "").casefold() == "sent" or not table.sheet.columns:
        sentence_model = made.get("sentence_model", sentences.MODEL)
        classes = sentences.embed(table.sentences(), sentence_model, folder)
    else:
        classes = table.attributes()
        if "description" in table.sheet.text and not embeddings:
            notes.append(
                f"{path.name}'s numbers are used. For its sentences, set embeddings to sent."
            )
    fields = splits.complete(np.array(y, dtype=object), classes, roles, is_test)
    fields["notes"] = (*notes, *fields["notes"])
    return Dataset(
        name=name,
        features=Path(made["backbone"]).name if "backbone" in made else "own",
        embeddings="sent" if sentence_model else "att",
        X=rows.X,
        feature_names=rows.names,
        origin={"backbone": made.get("backbone"), "sentence_model": sentence_model},
        **fields,
    )


def _roles(folder: Path, table: ClassTable, y: list[str]) -> pd.Series | None:
    if (path := own_files.find(folder, "split")) is None:
        return None
    sheet, roles = sheets.read(path, ["class", "role"]), dict[str, str]()
    labels = sheet.filled("class")
    table.require(labels, map(sheet.place, range(len(labels))))
    for row, (label, role) in enumerate(zip(labels, _words(sheet, "role", ROLES), strict=True)):
        if roles.setdefault(label, role) != role:
            raise ZslkitError(f'{sheet.place(row)}: "{label}" is both {roles[label]} and {role}.')
    if missing := sorted(set(y) - roles.keys()):
        raise ZslkitError(f'{path} gives no role to "{missing[0]}", which has rows.')
    return pd.Series(roles)


def _words(sheet: Sheet, heading: str, known: Mapping[str, str]) -> list[str]:
    words = list(map(cells.key, sheet.filled(heading)))
    for row, word in enumerate(words):
        if word not in known:
            choices = ", ".join(dict.fromkeys(known.values()))
            raise ZslkitError(
                f'{sheet.place(row)}: {heading} must be one of {choices}, not "{word}".'
            )
    return [known[word] for word in words]
