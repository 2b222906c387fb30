"""ImageNet 2012/2010 as Kodirov et al. (2017) distribute it: VZSL's classes, on other features."""

from pathlib import Path

import numpy as np
import pandas as pd

from zslkit.data import splits
from zslkit.data.benchmarks.matlab import MatFile
from zslkit.data.dataset import Dataset
from zslkit.errors import ZslkitError

NAME, FILE = "ImageNet", "ImNet_2_demo_data.mat"


def read(folder: Path, name: str) -> Dataset:
    """The file numbers its seen and its unseen classes apart, so each label gets a prefix."""
    file = MatFile(folder / FILE, ["X_tr", "Y", "S_tr", "X_te", "Y_te", "S_te_pro", "X_te_cl_id"])
    X_train, one_hot, vectors = (file.matrix(key) for key in ("X_tr", "Y", "S_tr"))
    X_test, test_vectors = file.matrix("X_te"), file.matrix("S_te_pro")
    test_ids, unseen_ids = file.matrix("Y_te").ravel(), file.matrix("X_te_cl_id").ravel()
    sizes = {
        "the rows of X_tr, Y and S_tr": [len(X_train), len(one_hot), len(vectors)],
        "the rows of X_te and Y_te": [len(X_test), len(test_ids)],
        "the rows of S_te_pro and X_te_cl_id": [len(test_vectors), len(unseen_ids)],
        "the columns of X_tr and X_te": [X_train.shape[1], X_test.shape[1]],
        "the columns of S_tr and S_te_pro": [vectors.shape[1], test_vectors.shape[1]],
    }
    for what, counts in sizes.items():
        if len(set(counts)) > 1:
            raise ZslkitError(f"In {file.path}, {what} must be equal in number, not {counts}.")
    if len(set(unseen_ids)) < len(unseen_ids) or not np.isin(test_ids, unseen_ids).all():
        raise ZslkitError(f"In {file.path}, X_te_cl_id must list each label of Y_te once.")

    train_ids = one_hot.argmax(1) + 1
    seen_ids, first_rows = np.unique(train_ids, return_index=True)
    seen = pd.Index(_labels(2012, seen_ids), name="class")
    classes = pd.DataFrame(
        np.vstack([vectors[first_rows], test_vectors], dtype=np.float64),
        index=pd.Index([*seen, *_labels(2010, unseen_ids)], name="class"),
        columns=[f"word2vec_{number + 1}" for number in range(vectors.shape[1])],
    )
    y = np.array([*_labels(2012, train_ids), *_labels(2010, test_ids)], dtype=object)
    return Dataset(
        name=name,
        features="googlenet",
        embeddings="word2vec",
        X=np.vstack([X_train, X_test], dtype=np.float32),
        classes=classes,
        **splits.standard(y, seen, classes.index[len(seen) :]),
    )


def _labels(year: int, numbers: np.ndarray) -> list[str]:
    return [f"ILSVRC{year} {number:.0f}" for number in numbers]
