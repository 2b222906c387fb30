"""What a user gives to be classified, listed but not yet embedded.

Listing is quick, so a mistake in any argument shows before the slow part.
"""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np

from zslkit import files
from zslkit.data.encoders import manifest
from zslkit.data.encoders.manifest import Origin
from zslkit.data.images import image_files, labels, path_lists
from zslkit.data.tables import cells, names, own_files
from zslkit.errors import ZslkitError, suggest, warn
from zslkit.files import PathLike

FEATURE_FORMATS = (*cells.SUFFIXES, ".npy")
OTHER_FORMATS = (".h5", ".hdf5", ".mat", ".npz", ".parquet", ".pkl", ".pt", ".pth", ".xls")
NO_IMAGES = (
    "This model cannot take images, since its own features did not come from `zslkit extract`."
)

Source: TypeAlias = PathLike | Iterable[PathLike]
"""Folders of images, images, or a table of their paths; or a file or a dataset of features."""
T = TypeVar("T")


@dataclass(frozen=True)
class Items:
    """Each list has an entry for each item."""

    source: str
    """For messages."""
    ids: list[str] | None = None
    true: list[str] | None = None
    """Each item's class, where its folder or its table gives one. Otherwise it is empty."""
    images: list[Path] | None = None
    X: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    """It has no rows until the items are embedded, unless they came as `features`."""
    features: own_files.FeatureTable | None = None
    origin: Origin = field(default_factory=dict)
    """What made those features, if that is known."""

    def take(self, rows: Sequence[int]) -> "Items":
        def of(values: list[T] | None) -> list[T] | None:
            return None if values is None else [values[row] for row in rows]

        X = self.X[list(rows)] if len(self.X) else self.X
        return replace(self, ids=of(self.ids), true=of(self.true), images=of(self.images), X=X)


def find(
    source: Source, classes: dict[str, str], takes_images: bool, without: Collection[Path] = ()
) -> Items:
    """`classes` has the labels by their `names.spellings`. Folders in `without` are left out."""
    if not isinstance(source, str | os.PathLike):
        if not takes_images:
            raise ZslkitError(NO_IMAGES)
        return _several([files.expand(path) for path in source], classes, without)
    path = _existing(files.expand(source))
    suffix = path.suffix.casefold()
    if path.is_dir() and own_files.find(path, "features", FEATURE_FORMATS):
        return _dataset(path, classes)
    if path.is_file() and suffix in (*FEATURE_FORMATS, ".txt"):
        if takes_images and (listed := path_lists.read(path)):
            true = _labels(listed.classes, classes)
            return Items(str(path), listed.ids, true, listed.paths)
        return _features(own_files.rows_of(path, labelled=False), path, classes)
    if suffix in OTHER_FORMATS:
        raise ZslkitError(f"The format of {path} is not read. Write a .npy or .csv file.")
    if not takes_images:
        if path.is_dir():
            own_files.refuse_other_format(path, "features")
        raise ZslkitError(f"{path} is not a table of features (.csv, .xlsx or .npy). {NO_IMAGES}")
    if not path.is_dir():
        return Items(str(path), _printable([path.name]), images=[path])
    found = _folder(path, classes, without)
    return found if set(found.true or []) & set(classes.values()) else replace(found, true=None)


def examples(
    source: PathLike, classes: dict[str, str], takes_images: bool, described_in: object
) -> Items:
    """Labelled items: a folder of class folders, or a table with a "class" column."""
    path = _existing(files.expand(source))
    if takes_images and path.is_dir() and not own_files.find(path, "features", FEATURE_FORMATS):
        found = _folder(path, classes, without=())
        if found.images and found.true and "" in found.true:
            raise ZslkitError(
                f"{found.images[found.true.index('')]} is in no class's folder. The examples need "
                "a folder for each class, named after it."
            )
    else:
        found = find(path, classes, takes_images)
    if found.true is None or not all(found.true):
        raise ZslkitError(f'{path} needs a folder for each class, or a "class" for each row.')
    if unknown := sorted(set(found.true) - set(classes.values())):
        hint = suggest(unknown[0], classes.values())
        raise ZslkitError(
            f'{path} has examples of "{unknown[0]}", but {described_in} has no such class. {hint}'
        )
    return found


def _existing(path: Path) -> Path:
    if not path.exists():
        raise ZslkitError(f"There is no file or folder {path}.")
    return path


def _folder(folder: Path, classes: dict[str, str], without: Collection[Path]) -> Items:
    """An id is a path below the folder, and the folders on that path give the class."""
    if not (ids := _printable(image_files.listed(folder, without))):
        raise ZslkitError(f"{folder} has no images.")
    label_of = labels.of([image for image in ids if "/" in image], classes, folder)
    true = [label_of.get(image, "") for image in ids]
    return Items(str(folder), ids, true, [folder / image for image in ids])


def _several(paths: list[Path], classes: dict[str, str], without: Collection[Path]) -> Items:
    """An id is a path as it was given. An image that is given twice counts once."""
    label_of: dict[str, str] = {}
    for path in paths:
        if path.is_dir():
            found = _folder(path, classes, without)
            label_of |= dict(zip(map(str, found.images or []), found.true or [], strict=True))
        elif path.suffix.casefold() in (*FEATURE_FORMATS, ".txt"):
            raise ZslkitError(f"{path} is a table, which must be the only input.")
        elif cells.IMAGE_NAME.search(path.name):  # if it is missing, it is skipped with a warning
            label_of.setdefault(str(path), "")
        else:
            label_of.setdefault(str(_existing(path)), "")
    if not (ids := _printable(label_of)):
        raise ZslkitError("The list of images is empty.")
    true = [label_of[image] for image in ids]
    has_classes = set(true) & set(classes.values())
    return Items("the images", ids, true if has_classes else None, [Path(image) for image in ids])


def _printable(ids: Iterable[str]) -> list[str]:
    kept = []
    for image in ids:
        if labels.printable(image) == image:
            kept.append(image)
        else:
            warn(f"Skipped {image!a}: its name is not valid text")
    return kept


def _dataset(folder: Path, classes: dict[str, str]) -> Items:
    found = _features(own_files.rows_in(folder, labelled=False), folder, classes)
    if found.ids and (home := manifest.image_folder(folder)):
        found = replace(found, images=[home / image for image in found.ids])
    return replace(found, origin=manifest.read(folder))


def _features(rows: own_files.FeatureTable, path: Path, classes: dict[str, str]) -> Items:
    text = rows.sheet.text if rows.sheet else {}
    true = _labels(text.get("class"), classes)
    return Items(str(path), text.get("id"), true, X=rows.X, features=rows)


def _labels(written: list[str] | None, classes: dict[str, str]) -> list[str] | None:
    """A cell that names none of the classes stays as it is."""
    if written is None:
        return None
    label_of = {cell: classes.get(cell) or classes.get(names.key(cell)) for cell in set(written)}
    return [label_of[cell] or cell for cell in written]
