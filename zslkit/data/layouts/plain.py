"""The plain layout: classes.csv, features.csv or features.npy, and optionally split.csv."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslkit import bookkeeping
from zslkit.data import splits
from zslkit.data.dataset import Dataset
from zslkit.data.encoders import backbones, manifest, sentences
from zslkit.data.encoders.manifest import Origin
from zslkit.data.tables import cells, class_table, lists, own_files, sheets
from zslkit.data.tables.class_table import ClassTable
from zslkit.data.tables.sheets import Sheet
from zslkit.errors import ZslkitError

ROLES = {"seen": "seen", "val": "val", "validation": "val", "unseen": "unseen"}
PARTS = {"train": "train", "test": "test"} | dict.fromkeys(["val", "valid", "validation"], "val")


def holds(folder: Path) -> bool:
    tables = {stem + suffix for stem in ("classes", "features") for suffix in cells.SUFFIXES}
    names = {*tables, "classes.npy", "classes.json", "features.npy", "features.npz", "labels.csv"}
    return any(path.name.casefold() in names for path in folder.iterdir())


def read(folder: Path, name: str, embeddings: str | None) -> Dataset:
    """`embeddings` is "att" for the numeric columns, or "sent" for the sentences.

    With a vision-language backbone it may be "sent+att", which is then the default.
    """
    origin = manifest.read(folder)
    if unlabelled := _unlabelled(folder, name, origin):
        return unlabelled
    table = _class_table(folder, "prompts" in origin)
    X, names, sheet = own_files.rows_in(folder, labelled=True)
    assert sheet is not None
    y, notes = np.array(sheet.filled("class"), dtype=object), [*table.sheet.notes, *sheet.notes]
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
        features=_features_name(origin),
        embeddings=kind,
        X=X,
        feature_names=names,
        origin=origin,
        shared_space=shared,
        image_files=_image_files(folder, sheet),
        **fields,
    )


def _unlabelled(folder: Path, name: str, origin: Origin) -> Dataset | None:
    """For what `extract` makes of a flat folder: rows, and no class or split."""
    labels = own_files.find(folder, "labels")
    if "backbone" not in origin or not labels:
        return None
    if "class" in sheets.read(labels, own_files.ROW_TEXT, required=None).text:
        return None
    X, _, sheet = own_files.rows_in(folder, labelled=False)
    fields: dict[str, Any] = dict.fromkeys(["train", "test_seen", "test_unseen"], np.arange(0))
    fields |= {"y": np.full(len(X), None), "classes": pd.DataFrame(), "val_classes": pd.Index([])}
    fields |= {"features": _features_name(origin), "embeddings": "no", "split": "no"}
    return Dataset(name=name, X=X, origin=origin, image_files=_image_files(folder, sheet), **fields)


def _features_name(origin: Origin) -> str:
    return Path(origin["backbone"]).name if "backbone" in origin else "own"


def _image_files(folder: Path, sheet: Sheet | None) -> list[Path] | None:
    if sheet and "id" in sheet.text and (images := manifest.image_folder(folder)):
        return [images / image for image in sheet.text["id"]]
    return None


def _descriptions(
    folder: Path, table: ClassTable, origin: Origin, asked: str, notes: list[str]
) -> tuple[str, pd.DataFrame]:
    """Their kind and their table. `origin` comes to name the sentence model, if one is used."""
    joined = table.names_suffice and asked != "att"
    if joined and table.has_only_ids() and origin["prompts"] == [backbones.PROMPT]:
        if origin["format"] >= 3 and not table.sheet.columns:
            table.require_names(may_be_numbers=False)
        joined = origin["format"] < 3  # those folders embedded the ids
    if asked == "sent" or not table.sheet.columns or joined:
        origin |= sentences.with_model(origin)
        text = sentences.of_classes(table, origin, folder)
        if asked == "sent" or not table.sheet.columns:
            return "sent", text
        return "sent+att", text.join(table.attributes())
    origin["sentence_model"] = None
    if "description" in table.sheet.text and not asked:
        file = table.sheet.path.name
        notes.append(f"{file}'s numbers are used. For its sentences, set embeddings to sent.")
    return "att", table.attributes()


def _class_table(folder: Path, names_suffice: bool) -> ClassTable:
    if (path := class_table.find(folder, names_suffice)) is not None:
        return ClassTable.read(path, names_suffice).without_bookkeeping()
    if (folder / lists.NAMES).is_file():
        raise ZslkitError(
            f"{folder / lists.NAMES} needs a matrix beside it: a .txt file with a row of numbers "
            f"for each name. Or: {cells.CLASS_FORM}"
        )
    own_files.refuse_other_format(folder, "classes", cells.CLASS_FORM)
    for path in sorted(folder.iterdir()):
        if path.suffix.casefold() in (".h5", ".hdf5", ".npz") and path.name != sentences.STORED:
            raise ZslkitError(
                f"{path} is in a format that is not read. {own_files.FORM} Describe the classes in "
                "classes.csv."
            )
    raise ZslkitError(
        f"{folder} has no classes.csv, which describes each class, and no benchmark's files. If "
        "it holds images, run `zslkit extract` on it."
    )


def _roles(folder: Path, table: ClassTable, y: np.ndarray, notes: list[str]) -> pd.Series | None:
    """From split.csv, or else from a list of the unseen classes, which `notes` then names."""
    if (path := own_files.find(folder, "split")) is None:
        if (path := own_files.find(folder, "testclasses", [".txt"])) is None:
            return None
        unseen = lists.names(path)
        table.require(unseen, [str(path)] * len(unseen))
        notes.append(f"The {len(unseen)} classes in {path.name} are the unseen ones.")
        return pd.Series("unseen", unseen)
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
