"""The layout of Xian et al. (2018): FEATURES.mat beside EMBEDDINGS_splits.mat."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from zslkit.data.benchmarks import standard
from zslkit.data.benchmarks.matlab import OTHER_LAYOUT, MatFile
from zslkit.data.dataset import Dataset
from zslkit.data.splits import CUSTOM, draw_val_classes
from zslkit.errors import MissingData, ZslkitError

SPLITS = "_splits"
SPLIT_FOLDER = re.compile(r"(?i)(split|fold)[-_ ]?\d+")
ROW_LISTS = ["trainval_loc", "test_seen_loc", "test_unseen_loc", "train_loc", "val_loc"]


class Sizes(NamedTuple):
    images: int
    seen_classes: int
    unseen_classes: int
    train_rows: int
    test_seen_rows: int
    test_unseen_rows: int
    attributes: int
    feature_width: int = 2048

    @classmethod
    def of(cls, data: Dataset) -> "Sizes":
        counted = [data.X, data.seen, data.unseen, data.train, data.test_seen, data.test_unseen]
        return cls._make([*map(len, counted), data.classes.shape[1], data.X.shape[1]])


PUBLISHED = {
    "AWA1": Sizes(30_475, 40, 10, 19_832, 4_958, 5_685, 85),
    "AWA2": Sizes(37_322, 40, 10, 23_527, 5_882, 7_913, 85),
    "APY": Sizes(15_339, 20, 12, 5_932, 1_483, 7_924, 64),
    "CUB": Sizes(11_788, 150, 50, 7_057, 1_764, 2_967, 312),
    "SUN": Sizes(14_340, 645, 72, 10_320, 2_580, 1_440, 102),
}
BENCHMARKS = tuple(PUBLISHED)


def read(
    folder: Path, name: str, features: str | None, embeddings: str | None, split: str | None = None
) -> Dataset:
    """Read a folder, under the split in its files or else under `split="standard"`."""
    features_path, splits_path, embeddings, variable, notes = _choose_files(
        folder, name, features, embeddings
    )
    splits = MatFile(splits_path, [variable, "allclasses_names", *ROW_LISTS])
    images = MatFile(features_path, ["features", "labels"])

    classes = _classes(splits, variable, embeddings)
    others = [other for other in matrices(splits) if other != variable]
    if variable == "att" and (unusual := [other for other in others if "original" not in other]):
        notes.append(
            f'{splits_path.name} also holds "{unusual[0]}". Set embeddings to that to use it.'
        )
    used = f'"{variable}" in {splits_path.name}' + "".join(f', not "{other}"' for other in others)
    if "labels" not in images and "features" in images:
        raise ZslkitError(
            f'{images.path} has no variable "labels". Add those of the file whose order of images '
            'it follows, such as res101.mat, and give "features" a column for each image.'
        )
    if images.matrix("labels").max() == classes.shape[1] > len(classes):
        raise ZslkitError(
            f'"{variable}" in {splits.path} has {len(classes)} columns, but needs one for each of '
            f"the {classes.shape[1]} classes. Is it transposed?"
        )
    labels = images.indices(
        "labels", len(classes), f'columns of "{variable}" in {splits.path.name}'
    )
    matrix = images.matrix("features")
    if matrix.shape[1] != len(labels):
        raise ZslkitError(
            f'"features" in {images.path} is {matrix.shape[0]} × {matrix.shape[1]}, but needs one '
            f"column for each of the {len(labels)} labels. Is it transposed?"
        )
    rows = row_lists(splits, len(labels), f"images in {images.path.name}")
    y = classes.index.to_numpy()[labels]
    val_classes, release, val_notes = _validation_classes(rows, y, classes.index, splits.path.name)
    data = Dataset(
        name=name,
        features=features_path.stem,
        embeddings=embeddings,
        split=CUSTOM,
        X=np.ascontiguousarray(matrix.T, dtype=np.float32),
        y=y,
        classes=classes,
        train=rows["trainval_loc"],
        test_seen=rows.get("test_seen_loc", np.empty(0, dtype=np.int64)),
        test_unseen=rows["test_unseen_loc"],
        val_classes=val_classes,
        notes=(*notes, *val_notes),
        release=release,
        origin={"descriptions": used},
        shared_space=embeddings.casefold() == features_path.stem.casefold(),
    )
    if standard.is_standard(data):
        return replace(data, split="standard", release="")
    if split and split.casefold() == "standard":
        return standard.split(replace(data, notes=tuple(notes), release=""))
    return replace(data, split="proposed") if published_as(data) else data


def published_as(data: Dataset) -> str | None:
    """The benchmark whose proposed split has these sizes, whatever its features."""
    sizes = Sizes.of(data)[:6]
    return next((name for name, published in PUBLISHED.items() if published[:6] == sizes), None)


def read_joined(
    folder: Path, name: str, features: str | None, embeddings: str, split: str | None
) -> Dataset:
    """Several kinds of description side by side, as `"att+sent"` names them.

    Each is given unit length, and then one factor under which its columns vary, among the seen
    classes, as much as the first one's. The split is the first one's.
    """
    kinds = [kind.strip() for kind in embeddings.split("+")]
    if not all(kinds) or len(set(map(str.casefold, kinds))) < len(kinds):
        raise ZslkitError(
            f'Join different embeddings with +, as in "att+sent", not "{embeddings}".'
        )
    first, *others = parts = [read(folder, name, features, kind, split) for kind in kinds]
    for other in others:
        same_rows = np.array_equal(np.sort(other.test_unseen), np.sort(first.test_unseen))
        if not (same_rows and other.classes.index.equals(first.classes.index)):
            raise ZslkitError(
                f"{first.embeddings}{SPLITS}.mat and {other.embeddings}{SPLITS}.mat differ in "
                "their classes or their unseen rows, so their descriptions cannot be joined."
            )
    tables = [p.classes.div(np.linalg.norm(p.classes, axis=1).clip(1e-12), axis=0) for p in parts]
    spreads = [max(table.loc[first.seen].var().mean() ** 0.5, 1e-12) for table in tables]
    joined = [table * spreads[0] / spread for table, spread in zip(tables, spreads, strict=True)]
    names = "+".join(part.embeddings for part in parts)
    return replace(first, classes=pd.concat(joined, axis=1), embeddings=names)


def absent(cause: str, name: str, stems: list[str]) -> MissingData:
    """The error for a dataset that lacks the files `stems`, with how to get each."""
    downloads, advice = {}, []
    for stem in map(str.casefold, stems):
        if name in BENCHMARKS and stem in ("res101", "att_splits"):
            downloads["xlsa17"] = "`zslkit fetch xlsa17`"
        elif (name, stem) == ("CUB", "sent_splits"):
            downloads["cub-sent"] = "`zslkit fetch cub-sent`"
        elif stem == "vgg19":
            advice.append(
                "VGG-19 features have no download: put Zhang and Saligrama's files there, or your "
                "own as vgg19.mat in the layout of res101.mat, or run vzsl_resnet.yaml."
            )
        else:
            advice.append(f"{stem}.mat has no download: put your own in the dataset's folder.")
    commands = [f"Run {' and '.join(downloads.values())}."] if downloads else []
    return MissingData(" ".join([cause, *commands, *advice]), [] if advice else downloads)


def mat_files(folder: Path) -> dict[str, Path]:
    """By stem: those in `folder`, and any for it in an archive that was unzipped beside it.

    A folder such as split_1 also has the features of the folder above it.
    """
    above = (
        folder.absolute().parent.glob("[!.]*.mat") if SPLIT_FOLDER.fullmatch(folder.name) else ()
    )
    shared = {path.stem: path for path in sorted(above) if not path.stem.endswith(SPLITS)}
    unzipped = folder.absolute().parent.glob("xlsa17/data/*/")
    same = [other for other in unzipped if other.name.casefold() == folder.name.casefold()]
    own = {path.stem: path for one in [*same, folder] for path in sorted(one.glob("[!.]*.mat"))}
    return shared | own


def matrices(splits: MatFile) -> list[str]:
    """The variables of a split file that have a column for each class, as "att" does."""
    count = splits.shapes.get("att", ())[1:]
    shapes = {k: v for k, v in splits.shapes.items() if k not in ("allclasses_names", *ROW_LISTS)}
    return [name for name, shape in shapes.items() if count and shape[1:] == count and shape[0] > 1]


def _choose_files(
    folder: Path, name: str, features: str | None, embeddings: str | None
) -> tuple[Path, Path, str, str, list[str]]:
    """The two files, the name of the embeddings, their variable, and notes."""
    paths, notes, variable = mat_files(folder), [], "att"
    all_embeddings = [stem.removesuffix(SPLITS) for stem in paths if stem.endswith(SPLITS)]
    all_features = [stem for stem in paths if not stem.endswith(SPLITS)]
    if paths and not all_embeddings and name not in BENCHMARKS:
        first = MatFile(paths[all_features[0]], [])
        if "features" not in first.shapes:
            cause = f"{first.path} holds {', '.join([*first.shapes][:8])}"
            raise ZslkitError(f"{cause}, and is not in the xlsa17 layout. {OTHER_LAYOUT}")
    if embeddings is None and len(all_embeddings) == 1 and all_embeddings != ["att"]:
        embeddings = all_embeddings[0]
        notes.append(f'The folder has no attributes, so its "{embeddings}" embeddings are used.')

    spellings = {stem.casefold(): path for stem, path in paths.items()} | paths
    wanted = file_stems(features, embeddings)
    images, splits = (spellings.get(stem) or spellings.get(stem.casefold()) for stem in wanted)
    if not splits and embeddings and (main := spellings.get(f"att{SPLITS}")):
        inside = matrices(MatFile(main, []))
        all_embeddings += [other for other in inside if other != "att"]
        for other in inside:
            if other.casefold() in (embeddings.casefold(), f"att_{embeddings}".casefold()):
                splits, variable = main, other
    if not (images and splits):
        missing = [stem for stem, path in zip(wanted, (images, splits), strict=True) if not path]
        cause = f"{folder} has no {'.mat or '.join(missing)}.mat."
        below = [path.parent for path in sorted(folder.glob(f"*/{wanted[1]}.mat"))]
        if below := [one for one in below if SPLIT_FOLDER.fullmatch(one.name)]:
            raise ZslkitError(
                f"{cause} Name the folder of a split: {', '.join(map(str, below[:5]))}"
            )
        choices = {"features": all_features, "embeddings": all_embeddings}
        for (option, present), path in zip(choices.items(), (images, splits), strict=True):
            if present and not path:
                cause += f" Set {option} to one of these: {', '.join(present)}."
        raise absent(cause, name, missing)
    kind = splits.stem[: -len(SPLITS)] if variable == "att" else str(embeddings)
    return images, splits, kind, variable, notes


def file_stems(features: str | None, embeddings: str | None) -> list[str]:
    kinds = (embeddings or "att").split("+")
    return [features or "res101", *(f"{kind.strip()}{SPLITS}" for kind in kinds)]


def _classes(splits: MatFile, variable: str, embeddings: str) -> pd.DataFrame:
    descriptions = splits.matrix(variable).T.astype(np.float64)
    count, width = descriptions.shape
    names = [str(number) for number in range(1, count + 1)]
    if "allclasses_names" in splits:
        names = splits.strings("allclasses_names")
    if len(names) != count:
        raise ZslkitError(
            f'"{variable}" in {splits.path} is {width} × {count}, but needs one column for each '
            f"of the {len(names)} class names. Is it transposed?"
        )
    index = pd.Index(names, name="class")
    if index.has_duplicates:
        raise ZslkitError(f'{splits.path} names two classes "{index[index.duplicated()][0]}".')
    columns = [f"{embeddings}_{number}" for number in range(1, width + 1)]
    return pd.DataFrame(descriptions, index=index, columns=columns)


def _validation_classes(
    rows: dict[str, np.ndarray], y: np.ndarray, classes: pd.Index, file: str
) -> tuple[pd.Index, str, list[str]]:
    """The validation classes under each of the three releases of the split files."""

    def classes_of(key: str) -> pd.Index:
        return classes[classes.isin(y[np.intersect1d(rows.get(key, []), trainval).astype(int)])]

    trainval = rows["trainval_loc"]
    seen, val = classes_of("trainval_loc"), classes_of("val_loc")
    if val.empty or val.isin(classes_of("train_loc")).any():
        val = draw_val_classes(seen)
        note = (
            f"{file} sets no classes aside for validation (as in the 2019 release), so "
            f"{len(val)} of the {len(seen)} seen classes were drawn with a fixed seed."
        )
        return val, "2019 release", [note]
    notes = leak(rows, file)
    return val, "2016-2018 releases" if notes else "2020 release (version 2.0)", notes


def leak(rows: dict[str, np.ndarray], file: str) -> list[str]:
    """A note, if the lists for validation reach beyond the training rows."""
    listed = np.union1d(rows.get("train_loc", []), rows.get("val_loc", []))
    if leaked := len(np.setdiff1d(listed, rows["trainval_loc"])):
        return [
            f"{file} lists {leaked:,} test rows in train_loc and val_loc (as in the 2016-2018 "
            "releases). They are left out of validation."
        ]
    return []


def row_lists(splits: MatFile, count: int, of: str) -> dict[str, np.ndarray]:
    """Those that the file has, and the two that it must have."""
    return {
        key: np.sort(splits.indices(key, count, of))
        for key in ROW_LISTS
        if key in splits or key in ("trainval_loc", "test_unseen_loc")
    }
