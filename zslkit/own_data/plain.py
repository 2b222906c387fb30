"""The plain layout: classes.csv, features.csv or features.npy, and optionally split.csv."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslkit import bookkeeping
from zslkit.data import splits
from zslkit.data.benchmarks import text_files
from zslkit.data.dataset import Dataset
from zslkit.errors import ZslkitError
from zslkit.own_data.classes import matrices, reading
from zslkit.own_data.classes.class_list import ClassList
from zslkit.own_data.encoders import backbones, manifest, sentences
from zslkit.own_data.encoders.manifest import Origin
from zslkit.own_data.tables import cells, features, sheets
from zslkit.own_data.tables.sheets import Sheet

ROLES = {"seen": "seen", "val": "val", "validation": "val", "unseen": "unseen"}
PARTS = {"train": "train", "test": "test"} | dict.fromkeys(["val", "valid", "validation"], "val")


def read(folder: Path, name: str, embeddings: str | None) -> Dataset:
    """`embeddings` is "att" for the numeric columns, or "sent" for the sentences.

    With a vision-language backbone it may be "sent+att", which is then the default.
    """
    origin = manifest.read(folder)
    labels = features.find(folder, "labels") if "backbone" in origin else None
    if labels and "class" not in sheets.read(labels, features.ROW_TEXT, labelled=False).text:
        return _unlabelled(folder, name, origin)
    table = _class_table(folder, "prompts" in origin)
    sheet = features.rows_in(folder, labelled=True)
    X, names = sheet.numbers, list(sheet.columns) or None
    y, notes = np.array(sheet.filled("class"), dtype=object), [*table.notes, *sheet.notes]
    table.require(y, map(sheet.place, range(len(y))))
    if "backbone" not in origin:
        X, names, left_out = bookkeeping.without_in_rows(X, names, y, "the features")
        notes += left_out
    parts = _words(sheet, "part", PARTS) if "part" in sheet.text else []
    if "val" in parts:
        notes.append('Rows in the part "val" are training rows. Validation holds out classes.')

    kind, classes = _descriptions(folder, table, origin, (embeddings or "").casefold(), notes)
    shared = origin.get("shared_space", False) and (kind != "att" or "backbone" not in origin)
    if shared and names and {*names} <= {*classes}:  # the two files name their columns alike
        classes = classes[[*names, *classes.columns.difference(names, sort=False)]]
    order, roles = splits.in_fixed_order(X, sheet.text.get("id")), _roles(folder, table, y, notes)
    fields = splits.complete(y, classes, roles, np.equal(parts, "test") if parts else None, order)
    fields["notes"] = (*notes, *fields["notes"])
    return Dataset(
        name=name,
        features=Path(origin.get("backbone", "own")).name,
        embeddings=kind,
        X=X,
        feature_names=names,
        origin=origin,
        shared_space=shared,
        image_files=manifest.image_files(folder, sheet.text.get("id")),
        **fields,
    )


def _unlabelled(folder: Path, name: str, origin: Origin) -> Dataset:
    """What `extract` makes of a flat folder: rows, and no class or split."""
    sheet = features.rows_in(folder, labelled=False)
    X, images = sheet.numbers, manifest.image_files(folder, sheet.text.get("id"))
    fields: dict[str, Any] = dict.fromkeys(["train", "test_seen", "test_unseen"], np.arange(0))
    fields |= {"y": np.full(len(X), None), "classes": pd.DataFrame(), "val_classes": pd.Index([])}
    fields |= {"features": Path(origin["backbone"]).name, "embeddings": "no", "split": "no"}
    return Dataset(name=name, X=X, origin=origin, image_files=images, **fields)


def _descriptions(
    folder: Path, table: ClassList, origin: Origin, asked: str, notes: list[str]
) -> tuple[str, pd.DataFrame]:
    """Their kind and their table. `origin` comes to name the sentence model, if one is used."""
    joined = table.names_suffice and asked != "att"
    if joined and table.has_only_ids and not backbones.own_prompts(origin):
        if origin["format"] >= 3 and not table.columns:
            table.require_names(may_be_numbers=False)
        joined = origin["format"] < 3  # those folders embedded the ids
    if asked == "sent" or not table.columns or joined:
        origin |= sentences.with_model(origin)
        text = sentences.of_classes(table, origin, folder)
        if asked == "sent" or not table.columns:
            return "sent", text
        return "sent+att", text.join(table.attributes())
    origin["sentence_model"] = None
    if "description" in table.text and not asked:
        file = table.path.name
        notes.append(f"{file}'s numbers are used. For its sentences, set embeddings to sent.")
    return "att", table.attributes()


def _class_table(folder: Path, names_suffice: bool) -> ClassList:
    if (path := reading.find(folder, names_suffice)) is not None:
        return reading.read(path, names_suffice).without_bookkeeping()
    if (folder / matrices.NAMES).is_file():
        raise ZslkitError(
            f"{folder / matrices.NAMES} needs a matrix beside it: a .txt file with a row of "
            f"numbers for each name. Or: {cells.CLASS_FORM}"
        )
    features.refuse_other_format(folder, "classes", cells.CLASS_FORM)
    for path in sorted(folder.iterdir()):
        if path.suffix.casefold() in (".h5", ".hdf5", ".npz") and path.name != sentences.STORED:
            raise ZslkitError(
                f"{path} is in a format that is not read. {features.FORM} Describe the classes in "
                "classes.csv."
            )
    raise ZslkitError(
        f"{folder} has no classes.csv, which describes each class, and no benchmark's files. If "
        "it holds images, run `zslkit extract` on it."
    )


def _roles(folder: Path, table: ClassList, y: np.ndarray, notes: list[str]) -> pd.Series | None:
    """From split.csv, or else from a list of the unseen classes, which `notes` then names."""
    if (path := features.find(folder, "split")) is None:
        if (path := features.find(folder, "testclasses", [".txt"])) is None:
            return None
        unseen = text_files.names(path)
        table.require(unseen, [str(path)] * len(unseen))
        notes.append(f"The {len(unseen)} classes in {path.name} are the unseen ones.")
        return pd.Series("unseen", unseen)
    sheet, roles = sheets.read(path, ["class", "role"], labelled=True), dict[str, str]()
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
