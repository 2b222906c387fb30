"""Benchmarks as they were distributed before xlsa17. Each has its standard split and no other."""

from pathlib import Path

import numpy as np
import pandas as pd

from zslkit.data import limits
from zslkit.data.benchmarks.matlab import MatFile
from zslkit.data.dataset import Dataset, draw_val_classes
from zslkit.errors import ZslkitError

CUB_VGG, AWA_VGG = "cnn_feat-imagenet-vgg-verydeep-19.mat", "feat-imagenet-vgg-verydeep-19.mat"
AWA2_TEXT = "AwA2-features.txt"


def cub_vgg19(folder: Path, name: str) -> Dataset:
    """The CUB folder of Zhang and Saligrama (2015)."""
    X = MatFile(folder / CUB_VGG, ["cnn_feat"]).matrix("cnn_feat").T
    table = MatFile(folder / "image_class_labels.mat", ["imageClassLabels"])
    labels = table.matrix("imageClassLabels")[:, -1]
    split = MatFile(folder / "train_test_split.mat", ["train_cid", "test_cid"])
    attributes = _by_class(
        folder / "class_attribute_labels_continuous.mat", "classAttributes", labels
    )
    seen, unseen = (
        split.indices(key, len(attributes), "classes") for key in ("train_cid", "test_cid")
    )
    return _standard(folder, name, "vgg19", X, labels, attributes, seen, unseen)


def awa_vgg19(folder: Path, name: str) -> Dataset:
    """Their AwA folder, which keeps the training and the test rows apart."""
    file = MatFile(folder / AWA_VGG, ["train_feat", "test_feat", "train_labels", "test_labels"])
    parts = [file.matrix(f"{part}_feat").T for part in ("train", "test")]
    seen, unseen = (file.matrix(f"{part}_labels").ravel() for part in ("train", "test"))
    if [part.shape for part in parts] != [(len(y), parts[0].shape[1]) for y in (seen, unseen)]:
        raise ZslkitError(
            f"{file.path} needs a column of features for each label. Is it transposed?"
        )
    labels = np.concatenate([seen, unseen])
    attributes = _by_class(
        folder / "predicateMatrixContinuous.mat", "predicateMatrixContinuous", labels
    )
    return _standard(
        folder, name, "vgg19", np.vstack(parts), labels, attributes, seen - 1.0, unseen - 1.0
    )


def awa2_file(folder: Path, name: str) -> Path | None:
    """The two archives unpack to Animals_with_Attributes2, with the features two folders down."""
    places = [
        top / below
        for top in (folder, folder / "Animals_with_Attributes2")
        for below in ("", "Features/ResNet101")
    ]
    return next((place / name for place in places if (place / name).is_file()), None)


def awa2(folder: Path, name: str) -> Dataset:
    """The text files of Animals with Attributes 2 (Xian et al., 2018)."""

    def read(file: str, dtype: type) -> np.ndarray:
        if (path := awa2_file(folder, file)) is None:
            raise ZslkitError(f"{folder} has no {file}, which comes with the AwA2 archives.")
        with path.open("rb") as text:
            first = text.readline(2**24)
        limits.check(path, (path.stat().st_size // max(1, len(first)), len(first.split())))
        try:
            table = pd.read_csv(path, sep=r"\s+", header=None, dtype=dtype, na_filter=False)
        except ValueError as error:
            raise ZslkitError(f"{path} is damaged or cut short ({error}).") from error
        return table.to_numpy()

    names = pd.Index(read("classes.txt", str)[:, -1], name="class")
    attributes = pd.DataFrame(read("predicate-matrix-continuous.txt", np.float64))
    if len(attributes) != len(names) or names.has_duplicates:
        raise ZslkitError(
            f"In {folder}, the predicate matrix needs a row for each class, listed once."
        )
    listed = {"testclasses.txt": read("testclasses.txt", str)[:, 0]}
    listed["trainclasses.txt"] = names.difference(listed["testclasses.txt"]).to_numpy()
    if awa2_file(folder, "trainclasses.txt"):
        listed["trainclasses.txt"] = read("trainclasses.txt", str)[:, 0]
    for file, classes in listed.items():
        if len(unknown := pd.Index(classes).difference(names)):
            raise ZslkitError(f'{file} in {folder} has "{unknown[0]}", which classes.txt has not.')
    unseen, seen = map(names.get_indexer, listed.values())
    X, labels = read(AWA2_TEXT, np.float32), read("AwA2-labels.txt", np.float64)[:, 0]
    return _standard(folder, name, "res101", X, labels, attributes.set_axis(names), seen, unseen)


def _by_class(path: Path, variable: str, labels: np.ndarray) -> pd.DataFrame:
    """Copies differ in which way the matrix lies."""
    matrix = MatFile(path, [variable]).matrix(variable).astype(np.float64)
    if len(matrix) != labels.max() == matrix.shape[1]:
        matrix = matrix.T
    return pd.DataFrame(matrix, pd.Index([str(n + 1) for n in range(len(matrix))], name="class"))


def _standard(
    folder: Path,
    name: str,
    features: str,
    X: np.ndarray,
    labels: np.ndarray,
    attributes: pd.DataFrame,
    seen: np.ndarray,
    unseen: np.ndarray,
) -> Dataset:
    """`labels` count from 1, and `seen` and `unseen` from 0."""
    if len(X) != len(labels):
        raise ZslkitError(
            f"{folder} has {len(X):,} rows of features and {len(labels):,} labels. Is a file cut "
            "short, or transposed?"
        )
    if not np.isin(labels, np.arange(1, len(attributes) + 1)).all():
        raise ZslkitError(f"The labels in {folder} must count from 1 to {len(attributes)}.")
    y, notes = labels.astype(np.int64) - 1, []
    known = attributes.index[np.isin(np.arange(len(attributes)), seen)]
    if missing := int((attributes == -1).sum().sum()):
        attributes = attributes.mask(attributes == -1)
        attributes = attributes.fillna(attributes.loc[known].mean())
        notes.append(
            f"{missing} attribute values are missing (-1), and take the seen classes' mean."
        )
    return Dataset(
        name=name,
        features=features,
        embeddings="att",
        split="standard",
        X=np.ascontiguousarray(X, dtype=np.float32),
        y=attributes.index.to_numpy()[y],
        classes=attributes.rename(columns=lambda number: f"att_{number + 1}"),
        train=np.flatnonzero(np.isin(y, seen)),
        test_seen=np.empty(0, dtype=np.int64),
        test_unseen=np.flatnonzero(np.isin(y, unseen)),
        val_classes=draw_val_classes(known),
        notes=tuple(notes),
    )
