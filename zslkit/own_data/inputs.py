"""What a user gives to be classified, listed but not yet embedded.

Listing is quick, so a mistake in any argument shows before the slow part.
"""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from textwrap import shorten
from typing import Any, Literal, TypeAlias

import numpy as np
from PIL.Image import Image

from zslkit import files
from zslkit.errors import ZslkitError
from zslkit.files import PathLike
from zslkit.own_data.classes import names
from zslkit.own_data.encoders import manifest
from zslkit.own_data.encoders.manifest import Origin
from zslkit.own_data.images import image_files, labels, path_lists, pictures
from zslkit.own_data.tables import cells, sheets
from zslkit.own_data.tables import features as feature_files
from zslkit.own_data.tables import texts as text_tables
from zslkit.own_data.tables.texts import Columns

OTHER_FORMATS = (".h5", ".hdf5", ".mat", ".npz", ".parquet", ".pkl", ".pt", ".pth", ".xls")
KNOWN_FORMATS = (*feature_files.FORMATS, *OTHER_FORMATS, ".jsonl", ".txt")
TEXT_FORMATS = "Texts go in one table (.csv, .tsv, .xlsx or .jsonl), or in a .txt with one a line."
NO_IMAGES = (
    "This model cannot take images, since its own features did not come from `zslkit extract`."
)

Kind: TypeAlias = Literal["images", "texts", "features"]
"""What a model can embed. Every model also takes features."""
Source: TypeAlias = PathLike | Image | Iterable[PathLike | Image]
"""Folders of images, images, or a table of their paths; or a file or a dataset of features."""


@dataclass(frozen=True)
class Items:
    """Each list has an entry for each item."""

    source: str
    """For messages."""
    ids: list[str] | None = None
    true: list[str] | None = None
    """Each item's class, where its folder or its table gives one. Otherwise it is empty."""
    images: Sequence[Path | Image] | None = None
    X: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    """It has no rows until the items are embedded, unless they came as `features`."""
    texts: list[str] | None = None
    user: text_tables.Texts | None = None
    """The whole table that the texts came from."""
    features: sheets.Sheet | None = None
    origin: Origin = field(default_factory=dict)
    """What made those features, if that is known."""
    arguments: Sequence[str] = ()
    """The paths that the user gave, if the items came from files."""
    unmatched: dict[str, int] = field(default_factory=dict)
    """The folders or labels that match no class, each with the number of its items."""

    def summary(self) -> str:
        """What was read, so that a misread shows at once."""
        if self.texts is None:
            kind = "rows of features" if self.features else "image files"
            return f"Found {len(self.X) or len(self.images or []):,} {kind} in {self.source}."
        place = ""
        if self.user and self.user.header is not None:
            place = f", under {' and '.join(map(repr, self.user.columns))}{self.user.header}"
        first = shorten(next(filter(None, self.texts)), 60, placeholder=" ...")
        return f"Read {len(self.texts):,} texts from {self.source}{place}. The first is {first!r}."

    def take(self, rows: Sequence[int]) -> "Items":
        lists = {name: getattr(self, name) for name in ("ids", "true", "images", "texts")}
        taken: Any = {name: [one[row] for row in rows] for name, one in lists.items() if one}
        return replace(self, X=self.X[list(rows)] if len(self.X) else self.X, **taken)


def are_texts(source: Source, column: Columns) -> bool:
    """Whether the command's input is texts, and not images, their paths or their features."""
    if not isinstance(source, str | os.PathLike):
        if column:
            raise ZslkitError("With --column, one table must be the only input.")
        return False
    path = _existing(files.expand(source))
    suffix = path.suffix.casefold()
    if suffix == ".json" or (path.is_file() and suffix not in KNOWN_FORMATS and not column):
        try:  # before any model is downloaded for it
            pictures.content_hash(path)
        except Exception as error:  # Pillow raises a different type for each kind of damage
            raise ZslkitError(f"{path} cannot be classified ({error}). {TEXT_FORMATS}") from None
    if column or suffix == ".jsonl":
        return True
    if not (path.is_file() and suffix in (*cells.SUFFIXES, ".txt")):
        return False
    if suffix != ".txt":
        header = next(cells.read(path, text_tables.USUAL_HEADINGS, as_written=True)[1])[1]
        if any(cells.key(cell) in text_tables.USUAL_HEADINGS for cell in header):
            return True
    return not (path_lists.has_features(path) or path_lists.read(path))


def is_dataset(folder: Path) -> bool:
    return folder.is_dir() and bool(feature_files.find(folder, "features", feature_files.FORMATS))


def find(
    source: Any,
    classes: dict[str, str],
    kind: Kind,
    without: Collection[Path] = (),
    column: Columns = None,
    usual_column: Columns = None,
) -> Items:
    """`classes` has the labels by their `names.spellings`. Folders in `without` are left out."""
    is_path = isinstance(source, str | os.PathLike)
    if kind == "texts" and not (is_path and os.fspath(source).casefold().endswith(".npy")):
        found = _texts(source, classes, column, usual_column)
    elif column:
        raise ZslkitError("--column names a column of texts, but this model does not take texts.")
    elif is_path:
        found = _at(_existing(files.expand(source)), classes, kind == "images", without)
    elif kind == "images":
        found = _several([source] if isinstance(source, Image) else list(source), classes, without)
    else:
        raise ZslkitError(NO_IMAGES)

    known = set(classes.values())
    unmatched = Counter(label for label in found.true or [] if label and label not in known)
    if not found.features and known.isdisjoint(found.true or []):  # they mean something else
        found = replace(found, true=None)
        unmatched = unmatched if found.images else Counter()
    arguments = [os.fspath(source)] if is_path else found.arguments
    return replace(found, arguments=arguments, unmatched=dict(unmatched.most_common()))


def _at(
    path: Path, classes: dict[str, str], takes_images: bool, without: Collection[Path]
) -> Items:
    suffix = path.suffix.casefold()
    if is_dataset(path):
        found = _features(feature_files.rows_in(path, labelled=False), path, classes)
        images = manifest.image_files(path, found.ids)
        return replace(found, images=images, origin=manifest.read(path))
    if path.is_file() and suffix in (*feature_files.FORMATS, ".txt"):
        if takes_images and (listed := path_lists.read(path)):
            ids, written, paths = listed
            return Items(str(path), ids, _labels(written, classes), paths)
        return _features(feature_files.rows_of(path, labelled=False), path, classes)
    if suffix in OTHER_FORMATS:
        raise ZslkitError(f"The format of {path} is not read. Write a .npy or .csv file.")
    if not takes_images:
        if path.is_dir():
            feature_files.refuse_other_format(path, "features")
        raise ZslkitError(f"{path} is not a table of features (.csv, .xlsx or .npy). {NO_IMAGES}")
    if not path.is_dir():
        return Items(str(path), [path.name], images=[path])
    return in_folder(path, classes, without)


def _texts(source: Any, classes: dict[str, str], column: Columns, usual: Columns) -> Items:
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the texts"
    user = text_tables.of(source, column, usual)
    texts, true = user.values(), None
    if all(cells.IMAGE_NAME.search(text) for text in texts if text):
        raise ZslkitError(f'{name} lists images, not texts. Call their column "path" instead.')
    for heading in text_tables.headings(user.table, "class")[:1]:
        written = text_tables.column_of(user.table, heading)
        true = _labels([sheets.label(cell) for cell in written], classes)
    return Items(name, user.ids(), true, texts=texts, user=user)


def _existing(path: Path) -> Path:
    if not path.exists():
        raise ZslkitError(f"There is no file or folder {path}.")
    return path


def in_folder(folder: Path, classes: dict[str, str], without: Collection[Path]) -> Items:
    """An id is a path below the folder, and the folders on that path give the class."""
    if not (ids := image_files.listed(folder, without)):
        raise ZslkitError(f"{folder} has no images. {TEXT_FORMATS}")
    label_of = labels.of([image for image in ids if "/" in image], classes, folder)
    true = [label_of.get(image, "") for image in ids]
    return Items(str(folder), ids, true, [folder / image for image in ids])


def _several(given: list[Any], classes: dict[str, str], without: Collection[Path]) -> Items:
    """An id is a path as it was given. An image that is given twice counts once.

    If any is a PIL image, each id is a position in the list.
    """
    for one in given:
        if not isinstance(one, str | os.PathLike | Image):
            raise ZslkitError(
                f"An image must be a path or a PIL image, not a {type(one).__name__}."
            )
    if any(isinstance(one, Image) for one in given):
        images = [one if isinstance(one, Image) else files.expand(one) for one in given]
        return Items("the images", [str(number) for number in range(len(given))], images=images)
    paths, label_of = [files.expand(one) for one in given], dict[str, str]()
    for path in paths:
        if path.is_dir():
            found = in_folder(path, classes, without)
            label_of |= dict(zip(map(str, found.images or []), found.true or [], strict=True))
        elif path.suffix.casefold() in (*feature_files.FORMATS, ".txt"):
            raise ZslkitError(f"{path} is a table, which must be the only input.")
        else:  # an image that is missing is skipped later, with a warning
            is_image = cells.IMAGE_NAME.search(path.name)
            label_of.setdefault(str(path if is_image else _existing(path)), "")
    if not (ids := list(label_of)):
        raise ZslkitError("The list of images is empty.")
    true = [label_of[image] for image in ids]
    arguments = [os.fspath(one) for one in given]
    return Items("the images", ids, true, [Path(image) for image in ids], arguments=arguments)


def _features(rows: sheets.Sheet, path: Path, classes: dict[str, str]) -> Items:
    true = _labels(rows.text.get("class"), classes)
    return Items(str(path), rows.text.get("id"), true, X=rows.numbers, features=rows)


def _labels(written: list[str] | None, classes: dict[str, str]) -> list[str] | None:
    """A cell that names none of the classes stays as it is."""
    label_of = {cell: names.label_of(cell, classes) or cell for cell in set(written or [])}
    return written and [label_of[cell] for cell in written]
