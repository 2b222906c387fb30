"""The layout of Xian et al. (2018): FEATURES.mat beside EMBEDDINGS_splits.mat."""

from pathlib import Path

import numpy as np
import pandas as pd

from zslkit.data.dataset import Dataset, draw_val_classes
from zslkit.data.matlab import MatFile
from zslkit.errors import ZslkitError

SPLITS = "_splits"
ROW_LISTS = ["trainval_loc", "test_seen_loc", "test_unseen_loc", "train_loc", "val_loc"]
SENTENCES = (
    "CUB's sentence embeddings are not in the xlsa17 archive: take data/CUB/sent_splits.mat from "
    "https://github.com/Hanzy1996/CE-GZSL and put it in that folder."
)


def read(folder: Path, name: str, features: str | None, embeddings: str | None) -> Dataset:
    """Read a folder. Of the splits, only the proposed one is stored in these files."""
    features, embeddings, notes = _choose_files(folder, name, features, embeddings)
    splits = MatFile(folder / f"{embeddings}{SPLITS}.mat", ["att", "allclasses_names", *ROW_LISTS])
    images = MatFile(folder / f"{features}.mat", ["features", "labels"])

    classes = _classes(splits, embeddings)
    labels = images.indices("labels", len(classes), f'columns of "att" in {splits.path.name}')
    matrix = images.matrix("features")
    if matrix.shape[1] != len(labels):
        raise ZslkitError(
            f'"features" in {images.path} is {matrix.shape[0]} × {matrix.shape[1]}, but needs one '
            f"column for each of the {len(labels)} labels. Is it transposed?"
        )
    rows = {
        key: splits.indices(key, len(labels), f"images in {images.path.name}")
        for key in ROW_LISTS
        if key in splits or key in ("trainval_loc", "test_unseen_loc")
    }
    y = classes.index.to_numpy()[labels]
    val_classes, val_notes = _validation_classes(rows, y, classes.index, splits.path.name)
    return Dataset(
        name=name,
        features=features,
        embeddings=embeddings,
        split="proposed",
        X=np.ascontiguousarray(matrix.T, dtype=np.float32),
        y=y,
        classes=classes,
        train=rows["trainval_loc"],
        test_seen=rows.get("test_seen_loc", np.empty(0, dtype=np.int64)),
        test_unseen=rows["test_unseen_loc"],
        val_classes=val_classes,
        notes=(*notes, *val_notes),
    )


def _choose_files(
    folder: Path, name: str, features: str | None, embeddings: str | None
) -> tuple[str, str, list[str]]:
    stems = sorted(path.stem for path in folder.glob("[!.]*.mat"))
    all_embeddings = [stem.removesuffix(SPLITS) for stem in stems if stem.endswith(SPLITS)]
    all_features = [stem for stem in stems if not stem.endswith(SPLITS)]
    if not stems:
        raise ZslkitError(
            f"{folder} holds no dataset: expected files such as res101.mat and att_splits.mat."
        )
    notes = []
    if embeddings is None and len(all_embeddings) == 1 and all_embeddings != ["att"]:
        embeddings = all_embeddings[0]
        notes.append(f'The folder has no attributes, so its "{embeddings}" embeddings are used.')

    def choose(option: str, wanted: str, suffix: str, present: list[str]) -> str:
        matches = [stem for stem in present if stem.casefold() == wanted.casefold()]
        if matches:
            return wanted if wanted in matches else matches[0]
        message = f"{folder} has no {wanted}{suffix}.mat."
        if present:
            message += f" It has these to choose with --{option}: {', '.join(present)}."
        if wanted in ("res101", "att"):
            message += " `zslkit fetch xlsa17` downloads it for AWA1, AWA2, APY, CUB and SUN."
        elif (name, wanted) == ("CUB", "sent"):
            message += f" {SENTENCES}"
        raise ZslkitError(message)

    return (
        choose("features", features or "res101", "", all_features),
        choose("embeddings", embeddings or "att", SPLITS, all_embeddings),
        notes,
    )


def _classes(splits: MatFile, embeddings: str) -> pd.DataFrame:
    descriptions = splits.matrix("att").T.astype(np.float64)
    count, width = descriptions.shape
    names = [str(number) for number in range(1, count + 1)]
    if "allclasses_names" in splits:
        names = splits.strings("allclasses_names")
    if len(names) != count:
        raise ZslkitError(
            f'"att" in {splits.path} is {width} × {count}, but needs one column for each of the '
            f"{len(names)} class names. Is it transposed?"
        )
    index = pd.Index(names, name="class")
    if index.has_duplicates:
        raise ZslkitError(f'{splits.path} names two classes "{index[index.duplicated()][0]}".')
    columns = [f"{embeddings}_{number}" for number in range(1, width + 1)]
    return pd.DataFrame(descriptions, index=index, columns=columns)


def _validation_classes(
    rows: dict[str, np.ndarray], y: np.ndarray, classes: pd.Index, file: str
) -> tuple[pd.Index, list[str]]:
    """The validation classes under each of the three releases of the split files."""

    def classes_of(key: str) -> pd.Index:
        return classes[classes.isin(y[np.intersect1d(rows.get(key, []), trainval).astype(int)])]

    trainval = rows["trainval_loc"]
    seen, val = classes_of("trainval_loc"), classes_of("val_loc")
    if val.empty or val.isin(classes_of("train_loc")).any():
        val = draw_val_classes(seen)
        return val, [
            f"{file} sets no classes aside for validation (as in the 2019 release), so "
            f"{len(val)} of the {len(seen)} seen classes were drawn with a fixed seed."
        ]
    listed = np.union1d(rows.get("train_loc", []), rows["val_loc"])
    if leaked := len(np.setdiff1d(listed, trainval)):
        return val, [
            f"{file} lists {leaked:,} test rows in train_loc and val_loc (as in the 2016-2018 "
            "releases). They are left out of validation."
        ]
    return val, []
