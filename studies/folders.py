"""Folders as people have them, drawn from labelled rows, and what `text-gaussian` gains on each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

import zslkit as zk

UNSCORED = -1  # the label of a row that is in the folder, but does not count
MISTAKES = 3


class Labelled(NamedTuple):
    """Rows and class names in one space, at unit length. `y` indexes the rows of `classes`."""

    X: np.ndarray
    y: np.ndarray
    classes: pd.DataFrame

    @classmethod
    def of(cls, X: np.ndarray, labels: Sequence[str], classes: pd.DataFrame) -> "Labelled":
        table = pd.DataFrame(normalize(classes))
        table.attrs = classes.attrs
        return cls(normalize(X), classes.index.get_indexer(labels), table)

    @classmethod
    def of_unseen(cls, data: zk.Dataset) -> "Labelled":
        rows = data.test_unseen
        return cls.of(data.X[rows], list(data.y[rows]), data.classes.loc[data.unseen])

    def plain(self) -> np.ndarray:
        return (self.X @ self.classes.to_numpy().T).argmax(1)

    def accuracy(self, answers: np.ndarray) -> float:
        return 100 * float(np.mean((answers == self.y)[self.y != UNSCORED]))


class Kind(NamedTuple):
    """A dataset with fewer classes or rows gives all that it has."""

    listed: int
    sizes: Sequence[int]
    """The rows of the first listed classes. The others are absent."""
    similar: bool = False
    """Whether the listed names are those nearest to one name, or random ones."""
    unlisted: int = 0
    frames: int = 0
    """Near-copies of one row."""
    scores_first: bool = True


NEXT, CORRECTED = "a saved model, on the next folder", "three mistakes corrected"
KINDS = {
    "even": Kind(40, [20] * 40),
    "similar classes": Kind(8, [20] * 8, similar=True),
    "a long tail": Kind(40, [round(40 * 0.925**place) for place in range(40)]),
    "6 of 60 listed classes": Kind(60, [30] * 6),
    "5 of 10 similar classes": Kind(10, [30] * 5, similar=True),
    "1 of 10 similar classes": Kind(10, [60], similar=True),
    "9 single rows beside a large class": Kind(10, [200, *[1] * 9], scores_first=False),
    "most rows of no listed class": Kind(5, [10] * 5, unlisted=450),
    "400 frames of one clip": Kind(10, [3] * 10, frames=400),
    NEXT: Kind(10, [60]),
    CORRECTED: Kind(5, [10] * 5, similar=True),
}


def gain(name: str, data: Labelled, rng: np.random.Generator) -> float:
    """In points over the plain model, on one draw. Corrections are set against the run before."""
    listed = _listed(kind := KINDS[name], data, rng)
    folder = draw(kind, listed, data, rng)
    model = fitted(folder)
    before, after = folder.plain(), np.asarray(model.transduction_)
    if name == NEXT:
        folder = draw(Kind(kind.listed, [10] * kind.listed), listed, data, rng)
        before, after = folder.plain(), model.predict(folder.X, folder.classes)
    if name == CORRECTED:
        examples = rng.permutation(np.flatnonzero(after != folder.y))[:MISTAKES]
        before, after = after, np.asarray(fitted(folder, examples).transduction_)
        folder.y[examples] = UNSCORED
    return folder.accuracy(after) - folder.accuracy(before)


def fitted(folder: Labelled, examples: Sequence[int] | np.ndarray = ()) -> zk.TextGaussian:
    """As `classify` fits it. `examples` are the rows that the user has labelled."""
    rows, classes = list(examples), folder.classes
    return zk.TextGaussian().fit(
        folder.X[rows], folder.y[rows], classes, unlabeled=folder.X, novel=classes.index
    )


def draw(kind: Kind, listed: np.ndarray, data: Labelled, rng: np.random.Generator) -> Labelled:
    order = rng.permutation(len(data.X))
    places = pd.Index(listed).get_indexer(data.y[order])
    members = [order[places == place][:size] for place, size in enumerate(kind.sizes)]
    y = np.concatenate([np.full(len(rows), place) for place, rows in enumerate(members)])
    if not kind.scores_first:
        y[y == 0] = UNSCORED
    X = data.X[np.concatenate([*members, order[places < 0][: kind.unlisted]])]
    if kind.frames:
        first, second = data.X[rng.choice(order, (2, kind.frames))]
        X = np.vstack([X, normalize(X[0] + 0.2 * normalize(first - second))])
    y = np.pad(y, (0, len(X) - len(y)), constant_values=UNSCORED)
    return Labelled(X, y, data.classes.iloc[listed].reset_index(drop=True))


def _listed(kind: Kind, data: Labelled, rng: np.random.Generator) -> np.ndarray:
    """The numbers of the listed classes, in a random order."""
    classes = rng.permutation(np.unique(data.y))
    if kind.similar:
        text = data.classes.to_numpy()[classes]
        classes = classes[np.argsort(-text @ text[0])]
    return rng.permutation(classes[: kind.listed])
