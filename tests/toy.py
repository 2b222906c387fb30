"""A small problem that any sound method can solve, and two methods as a user would write them."""

import numpy as np
import torch
from scipy.io import savemat

import zslkit as zk
from zslkit.methods import registry

SMALL = {"hidden": 64, "latent": 16, "epochs": 30, "batch_size": 64, "lr": 2e-3, "device": "cpu"}


def small(name, **settings):
    """A registered method at a size that fits the toy problem in a fraction of a second."""
    cls = registry.METHODS[name]
    return cls(**{k: v for k, v in SMALL.items() if k in cls().get_params()} | settings)


def problem(train=18, val=6, unseen=6, rows=10, attributes=6, width=24):
    """The variables of both xlsa17 files. Features are a linear map of descriptions, plus noise.

    Classes come in the order train, val, unseen. The last two rows of a seen class are test rows.
    """
    rng = np.random.default_rng(0)
    count = train + val + unseen
    att = rng.normal(size=(count, attributes))
    y = np.repeat(np.arange(count), rows)
    X = att[y] @ rng.normal(size=(attributes, width)) + 0.3 * rng.normal(size=(len(y), width))
    seen, held = y < train + val, np.arange(len(y)) % rows >= rows - 2

    def loc(mask):
        return (np.flatnonzero(mask)[:, None] + 1).astype(np.uint16)

    return {
        "features": X.T,
        "labels": (y[:, None] + 1).astype(np.uint8),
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


def fit(method, data):
    return method.fit(data.X[data.train], data.y[data.train], data.classes)


def unseen(data):
    """The arguments of `predict` in the zero-shot setting."""
    return data.X[data.test_unseen], data.classes.loc[data.unseen]


class Ridge(zk.Method):
    """Regresses features onto descriptions."""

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
