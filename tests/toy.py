"""A small problem that any sound method can solve, and two methods as a user would write them."""

from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from scipy.io import savemat

import zslkit as zk
from zslkit.methods import registry

SMALL = {"hidden": 64, "latent": 16, "epochs": 30, "batch_size": 64, "lr": 2e-3, "device": "cpu"}
SMALL |= {"adapt_rounds": 4}
BRIEF = {  # enough to learn something, for a test of what is written
    name: {"epochs": 3} | ({"hidden": 32} if "hidden" in cls().get_params() else {})
    for name, cls in registry.METHODS.items()
    if "epochs" in cls().get_params()
} | {name: SMALL | {"epochs": 4, "adapt_rounds": 1} for name in ("vzsl", "detc")}

ZERO_SHOT = [name for name in registry.METHODS if name != "svm"]
FEW_SHOT = [name for name in registry.METHODS if name != "clip"]


def small(name, **settings):
    """A registered method at a size that fits the toy problem in a fraction of a second."""
    cls = registry.METHODS[name]
    return cls(**{k: v for k, v in SMALL.items() if k in cls().get_params()} | settings)


def suited(name, data):
    """For a method that needs it, `data` with a noisy class mean in front of each description."""
    if not registry.METHODS[name].needs_shared_space:
        return data
    means = pd.DataFrame(data.X).groupby(data.y).mean().loc[data.classes.index]
    text = means + means.std(axis=None) / 2 * np.random.default_rng(0).normal(size=means.shape)
    classes = text.add_prefix("text_").join(data.classes).rename_axis("class")
    return replace(data, classes=classes, shared_space=True)


def brief(name):
    """`small` with few epochs, for a test that asks nothing of its accuracy."""
    method = small(name)
    return method.set_params(epochs=3) if hasattr(method, "epochs") else method


def problem(train=18, val=6, unseen=6, rows=10, attributes=6, width=24, noise=0.3):
    """The variables of both xlsa17 files. Features are a linear map of descriptions, plus noise.

    Classes come in the order train, val, unseen. The last two rows of a seen class are test rows.
    """
    rng = np.random.default_rng(0)
    count = train + val + unseen
    att = rng.normal(size=(count, attributes))
    y = np.repeat(np.arange(count), rows)
    X = att[y] @ rng.normal(size=(attributes, width)) + noise * rng.normal(size=(len(y), width))
    seen, held = y < train + val, np.arange(len(y)) % rows >= rows - 2

    def loc(mask):
        return (np.flatnonzero(mask)[:, None] + 1).astype(np.uint16)

    return {
        "features": X.T,
        "labels": (y[:, None] + 1).astype(np.uint16),
        "att": att.T,
        "allclasses_names": np.array([[f"class {c}"] for c in range(count)], dtype=object),
        "trainval_loc": loc(seen & ~held),
        "train_loc": loc((y < train) & ~held),
        "val_loc": loc(seen & (y >= train) & ~held),
        "test_seen_loc": loc(seen & held),
        "test_unseen_loc": loc(~seen),
    }


def write_xlsa17(folder, variables, **changes):
    """A change of None leaves the variable out."""
    folder.mkdir(parents=True, exist_ok=True)
    kept = {name: value for name, value in (variables | changes).items() if value is not None}
    images = {name: kept.pop(name) for name in ("features", "labels") if name in kept}
    savemat(folder / "res101.mat", images)
    savemat(folder / "att_splits.mat", kept)
    return folder


def labels_for(splits, sizes):
    """Labels, from 1, that suit a real 2018 split file. The real ones lie with the features."""
    labels = np.zeros(sizes.images, dtype=int)
    for key, first, count in [
        ("train_loc", 1, sizes.seen_classes - 5),
        ("val_loc", sizes.seen_classes - 4, 5),
        ("test_unseen_loc", sizes.seen_classes + 1, sizes.unseen_classes),
    ]:
        labels[splits[key].ravel() - 1] = first + np.arange(len(splits[key])) % count
    return labels


def write_imagenet(folder, **changes):
    """The toy problem as the ImageNet file holds one. Its test ids are unsorted, and overlap."""
    variables, ids = problem(), np.array([7, 3, 900, 1, 45, 12])
    X, vectors, y = variables["features"].T, variables["att"].T, np.repeat(np.arange(24), 10)
    train = {"X_tr": X[:240], "Y": np.eye(24)[y], "S_tr": vectors[y]}
    test = {"X_te": X[240:], "Y_te": ids.repeat(10), "S_te_pro": vectors[24:], "X_te_cl_id": ids}
    folder.mkdir(parents=True)
    savemat(folder / "ImNet_2_demo_data.mat", train | test | changes)
    return folder


def fit(method, data):
    return method.fit(data.X[data.train], data.y[data.train], data.classes)


def adapt(method, data, shots=0, transductive=False):
    """A cold fit that is also given the first rows of each unseen class, or all without labels."""
    taken = data.test_unseen.reshape(len(data.unseen), -1)[:, :shots].ravel()
    rows, unlabeled = [*data.train, *taken], data.X[data.test_unseen] if transductive else None
    return method.fit(
        data.X[rows], data.y[rows], data.classes, unlabeled=unlabeled, novel=data.unseen
    )


def unseen(data):
    """The arguments of `predict` in the zero-shot setting."""
    return data.X[data.test_unseen], data.classes.loc[data.unseen]


class Ridge(zk.Method):
    """Regresses features onto descriptions."""

    search_space: ClassVar = {"penalty": (0.01, 1e5)}

    def __init__(self, penalty=1.0):
        self.penalty = penalty

    def _fit(self, X, y, descriptions):
        gram = X.T @ X + self.penalty * torch.eye(X.shape[1])
        self.weights_ = torch.linalg.solve(gram, X.T @ descriptions[y])

    def _scores(self, X, descriptions):
        return X @ self.weights_ @ descriptions.T


class First(zk.Method):
    """Always ranks the candidates in the order given."""

    def _fit(self, X, y, descriptions):
        pass

    def _scores(self, X, descriptions):
        return -torch.arange(len(descriptions)).float().expand(len(X), -1)


class Weak(Ridge):
    """It has learned, but gives rows only to every fourth candidate."""

    def _scores(self, X, descriptions):
        return super()._scores(X, descriptions) - 1e3 * (torch.arange(len(descriptions)) % 4 > 0)


def plain_tables(data):
    """A dataset as the three tables of the plain layout."""
    features = pd.DataFrame(data.X).add_prefix("f")
    features.insert(
        0, "part", np.where(np.isin(np.arange(len(data.X)), data.train), "train", "test")
    )
    features.insert(0, "class", data.y)
    features.insert(0, "id", [f"{row:04}" for row in range(len(data.X))])
    roles = pd.Series("seen", data.classes.index, name="role")
    roles[data.val_classes], roles[data.unseen] = "val", "unseen"
    return {
        "classes": data.classes.reset_index(),
        "features": features,
        "split": roles.reset_index(),
    }


def write_plain(folder, data, **changes):
    """A change is a function of that table, or None to leave it out."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, table in plain_tables(data).items():
        if (change := changes.get(name, lambda same: same)) is not None:
            change(table).to_csv(Path(folder, f"{name}.csv"), index=False)
    return Path(folder)
