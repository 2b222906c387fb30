"""Generated data at the benchmarks' sizes. It is for timing: its accuracies mean nothing."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import zslkit as zk


class Shape(NamedTuple):
    name: str
    features: int
    attributes: int
    seen: int
    unseen: int
    parameters: dict[str, Any]
    """Those of VZSL and DETC that differ from the defaults."""


CUB = Shape("CUB", 2048, 312, 150, 50, {})
SUN = Shape("SUN", 2048, 102, 645, 72, {})
IMAGENET = Shape("ImageNet", 4096, 1000, 1000, 360, {"latent": 500})


def descriptions(shape: Shape, count: int) -> pd.DataFrame:
    """Of `count` classes, which vary in 32 directions so that a few seen ones span them all."""
    basis = np.random.default_rng(0).standard_normal((32, shape.attributes), np.float32)
    return pd.DataFrame(np.random.default_rng(1).standard_normal((count, 32), np.float32) @ basis)


def features(shape: Shape, classes: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """A linear map of each row's description, plus noise. Half are zero, as after a ReLU."""
    random = np.random.default_rng(2)
    weights = random.standard_normal((shape.attributes, shape.features), np.float32)
    table, X = classes.to_numpy(), np.empty((len(y), shape.features), np.float32)
    used, y = np.unique(y, return_inverse=True)
    means = table[used] @ weights
    means /= 4 * means.std()
    for start in range(0, len(y), 1024):  # so that making X takes no more memory than X
        rows = means[y[start : start + 1024]]
        X[start : start + 1024] = (rows + random.standard_normal(rows.shape, np.float32)).clip(0)
    return X


def dataset(shape: Shape, rows: int, test_rows: int) -> zk.Dataset:
    """`rows` train, and `test_rows` are of unseen classes. A seen class has one test row."""
    classes = descriptions(shape, shape.seen + shape.unseen)
    seen_y = np.arange(rows + shape.seen) % shape.seen
    y = np.r_[seen_y, shape.seen + np.arange(test_rows) % shape.unseen]
    X, unseen = features(shape, classes, y), classes.index[shape.seen :]
    test = np.arange(len(y)) >= rows
    return zk.Dataset.from_arrays(X, y, classes, unseen=unseen, test=test, name="generated")
