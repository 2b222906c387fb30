"""The VGG-19 folders of Zhang and Saligrama (2015). Each has its standard split and no other."""

from pathlib import Path

import numpy as np
import pandas as pd

from zslkit.data.benchmarks import standard
from zslkit.data.benchmarks.matlab import MatFile
from zslkit.data.dataset import Dataset
from zslkit.errors import ZslkitError

CUB, AWA = "cnn_feat-imagenet-vgg-verydeep-19.mat", "feat-imagenet-vgg-verydeep-19.mat"


def read_cub(folder: Path, name: str) -> Dataset:
    """Their CUB folder."""
    X = MatFile(folder / CUB, ["cnn_feat"]).matrix("cnn_feat").T
    table = MatFile(folder / "image_class_labels.mat", ["imageClassLabels"])
    labels = table.matrix("imageClassLabels")[:, -1]
    split = MatFile(folder / "train_test_split.mat", ["train_cid", "test_cid"])
    attributes = _by_class(
        folder / "class_attribute_labels_continuous.mat", "classAttributes", labels
    )
    seen, unseen = (
        split.indices(key, len(attributes), "classes") for key in ("train_cid", "test_cid")
    )
    return standard.dataset(folder, name, "vgg19", X, labels, attributes, seen, unseen)


def read_awa(folder: Path, name: str) -> Dataset:
    """Their AwA folder, which keeps the training and the test rows apart."""
    file = MatFile(folder / AWA, ["train_feat", "test_feat", "train_labels", "test_labels"])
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
    return standard.dataset(
        folder, name, "vgg19", np.vstack(parts), labels, attributes, seen - 1.0, unseen - 1.0
    )


def _by_class(path: Path, variable: str, labels: np.ndarray) -> pd.DataFrame:
    """Copies differ in which way the matrix lies."""
    matrix = MatFile(path, [variable]).matrix(variable).astype(np.float64)
    if len(matrix) != labels.max() == matrix.shape[1]:
        matrix = matrix.T
    return pd.DataFrame(matrix, pd.Index([str(n + 1) for n in range(len(matrix))], name="class"))
