"""A user's classes, images and feature files, brought into the form that a model takes."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from zslkit import bookkeeping, checks, files, hardware
from zslkit.data import manifest
from zslkit.data.images import labels
from zslkit.data.manifest import Origin
from zslkit.data.tables import cells, own_files, sentences
from zslkit.data.tables.class_table import ClassTable
from zslkit.errors import ZslkitError, suggest, warn
from zslkit.estimator.base import Method

FEATURE_FORMATS = (*cells.SUFFIXES, ".npy")
OTHER_FORMATS = (".h5", ".hdf5", ".mat", ".npz", ".parquet", ".pkl", ".pt", ".pth", ".xls")
NO_IMAGES = (
    "This model cannot take images, since its own features did not come from `zslkit extract`."
)

Place = str | os.PathLike[str]
Source = Place | Iterable[Place]
"""A folder of images, one image or several; or a table, a .npy file or a dataset of features."""
Classes: TypeAlias = Place | Iterable[str] | Mapping[str, Any] | pd.DataFrame
"""A file, a list of names, sentences by name, or a class table."""


class Inputs(NamedTuple):
    X: np.ndarray
    ids: list[str] | None = None
    true: list[str] | None = None
    """Each row's class, where its folder or its table gives one. Otherwise it is empty."""
    folder: Path | None = None
    """Where the `ids` are image files."""


class Reader(NamedTuple):
    """`origin` says how to embed. The rest is what a fitted model expects, if there is one."""

    origin: Origin
    device: str
    columns: list[str] | None = None
    width: int | None = None
    feature_names: list[str] | None = None

    @classmethod
    def of(cls, model: Method) -> "Reader":
        expected = model.columns_, model.n_features_in_, model.feature_names_
        return cls(manifest.completed(model.origin_), model.device, *expected)

    def cache(self) -> Path | None:
        """A folder for the vectors of this backbone, unless none can be made."""
        home = files.expand(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
        name = files.digest([self.origin.get(key) for key in ("backbone", "preparation")])
        with suppress(OSError):
            (folder := home / "zslkit" / "vectors" / name).mkdir(parents=True, exist_ok=True)
            return folder
        return None

    def table(self, classes: Classes) -> ClassTable:
        named = "prompts" in self.origin
        if isinstance(classes, str | os.PathLike):
            table = ClassTable.read(files.expand(classes), named)
        else:
            table = ClassTable.from_python(classes, named)
        table = table.without_bookkeeping() if self.columns is None else table
        for note in table.sheet.notes:
            warn(note)
        return table

    def classes(self, table: ClassTable) -> pd.DataFrame:
        """The descriptions, in the order of the names."""
        sheet, parts = table.sheet, []
        given = bool(sheet.columns) and sheet.columns[0] in (self.columns or [])
        if self.origin.get("sentence_model"):
            named, has_text = table.names_suffice, "description" in sheet.text
            if has_text or not sheet.columns or (named and "sent_1" not in sheet.columns):
                store = self.cache() if named else sheet.path.parent
                parts.append(sentences.of_classes(table, self.origin, store, named, self._device()))
            elif not given:
                raise ZslkitError(
                    f'The model was fitted on sentences: {sheet.path} needs a "description" column.'
                )
        if not parts or (table.names_suffice and sheet.columns):
            parts.append(table.attributes())
        described = pd.concat(parts, axis=1).sort_index()
        described.attrs["origin"] = self.origin
        return _matched(described, self.columns, sheet.path) if self.columns else described

    def require(self, source: Source) -> None:
        if isinstance(source, str | os.PathLike) and not files.expand(source).exists():
            raise ZslkitError(f"There is no file or folder {source}.")

    def inputs(self, source: Source, classes: Iterable[str] = ()) -> Inputs:
        """A folder on an image's path gives its class, if any such folder is one of `classes`."""
        backbone = self.origin.get("backbone")
        if not isinstance(source, str | os.PathLike):
            if not backbone:
                raise ZslkitError(NO_IMAGES)
            return self._images(Path(), [str(files.expand(path)) for path in source])
        self.require(source := files.expand(source))
        if source.is_dir() and own_files.find(source, "features", FEATURE_FORMATS):
            self._require_same_origin(source)
            found = self._features(own_files.rows_in(source, labelled=False), source)
            return found._replace(folder=manifest.image_folder(source))
        if source.is_file() and source.suffix.casefold() in [*FEATURE_FORMATS, ".txt"]:
            return self._features(own_files.rows_of(source, labelled=False), source)
        if source.suffix.casefold() in OTHER_FORMATS:
            raise ZslkitError(f"The format of {source} is not read. Write a .npy or .csv file.")
        if not backbone:
            if source.is_dir():
                own_files.refuse_other_format(source, "features")
            raise ZslkitError(
                f"{source} is not a table of features (.csv, .xlsx or .npy). {NO_IMAGES}"
            )
        if source.is_file():
            return self._images(source.parent, [source.name])
        found = self._images(source, None)
        filed = [image for image in found.ids or [] if "/" in image]
        true = labels.of(filed, known := set(classes), source)
        if known.isdisjoint(true.values()):
            return found
        return found._replace(true=[true.get(image, "") for image in found.ids or []])

    def examples(self, source: Place, classes: pd.Index, described_in: object) -> Inputs:
        """Labelled rows: a folder of class folders, or features with a "class" column."""
        source = files.expand(source)
        if source.is_dir() and not own_files.find(source, "features", FEATURE_FORMATS):
            from zslkit.data.images import image_files

            images = image_files.listed(source)  # a mistake shows before the slow part
            if loose := [image for image in images if "/" not in image]:
                raise ZslkitError(
                    f"{source / loose[0]} is in no class's folder. The examples need a folder for "
                    "each class, named after it."
                )
            true = labels.of(images, classes, source)
            _require(true.values(), classes, source, described_in)
        found = self.inputs(source, classes)
        if found.true is None or not all(found.true):
            raise ZslkitError(f'{source} needs a folder for each class, or a "class" for each row.')
        _require(found.true, classes, source, described_in)
        return found

    def _device(self) -> str:
        return str(hardware.resolve_device(self.device))

    def _images(self, folder: Path, ids: list[str] | None) -> Inputs:
        from zslkit.data.images import image_files

        if not (ids := image_files.listed(folder) if ids is None else ids):
            raise ZslkitError(f"{folder} has no images.")
        if cache := self.cache():
            cache /= files.digest(str(folder.resolve()))
        where = hardware.for_backbone(self.device)
        ids, X, unreadable = image_files.encode(folder, ids, self.origin, cache, *where)
        for image, why in unreadable.items():
            warn(f"Skipped {image!a}: {why}")
        return Inputs(X, ids, folder=folder)

    def _require_same_origin(self, folder: Path) -> None:
        made, backbone = manifest.read(folder), self.origin.get("backbone")
        if (used := made.get("backbone")) and backbone and used != backbone:
            raise ZslkitError(
                f"{folder} has features from {used}, but the model needs {backbone}'s."
            )
        if used and backbone and made["preparation"] != self.origin["preparation"]:
            raise ZslkitError(
                f"The images of {folder} were prepared in another way ({made['preparation']}) than "
                f"the model's ({self.origin['preparation']}). Give the images themselves."
            )

    def _features(self, rows: own_files.FeatureTable, source: Path) -> Inputs:
        X, notes = rows.X, list(rows.sheet.notes if rows.sheet else ())
        width = self.width or X.shape[1]
        if not rows.names and X.shape[1] > width:
            X, _, notes = bookkeeping.without_in_rows(X, None, None, source)
        for note in notes:
            warn(note)
        if rows.names and self.feature_names:
            X = _matched(pd.DataFrame(X, columns=rows.names), self.feature_names, source).to_numpy()
        elif X.shape[1] != width:
            hint = " Is it transposed?" * (len(X) == width)
            raise ZslkitError(
                f"{source} has {X.shape[1]} features a row, but the model takes {width}.{hint}"
            )
        if rows.sheet and len(bad := np.flatnonzero(~np.isfinite(X).all(1))):
            raise ZslkitError(
                f"{rows.sheet.place(bad[0])}: that row has a NaN or infinite feature."
            )
        text = rows.sheet.text if rows.sheet else {}
        return Inputs(checks.matrix(X, str(source)), text.get("id"), text.get("class"))


def _require(names: Iterable[str], classes: pd.Index, source: Path, described_in: object) -> None:
    if unknown := sorted(set(names).difference(classes)):
        hint = suggest(unknown[0], classes)
        raise ZslkitError(
            f'{source} has examples of "{unknown[0]}", but {described_in} has no such class. {hint}'
        )


def _matched(table: pd.DataFrame, names: list[str], path: Path) -> pd.DataFrame:
    """A file's columns in the model's order and spelling."""
    spelt = table.rename(columns={cells.key(name): name for name in names})
    for column in spelt.columns.difference(names):
        if not (spelt[column] % 1).any():  # such as an id, which the fit left out too
            warn(f'The column "{column}" of {path} was not in the training data, so it is ignored.')
            spelt = spelt.drop(columns=column)
    return checks.columns(spelt, names, str(path))
