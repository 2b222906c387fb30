"""The tables of docs/class-names.md, on test classes. Prints Markdown."""

import warnings
from collections.abc import Iterator
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
import typer
from sklearn.metrics import roc_auc_score

import zslkit as zk
from studies import folders, spaces
from zslkit.estimator import scoring
from zslkit.protocol.task import Task
from zslkit.reporting.tables.table import Table

ATTRIBUTES = {"CUB": "att", "FLO": "sent", "PLACES": "att"}
FEATURES = {"CUB": "dinov2s", "FLO": "res50", "PLACES": "res50"}
DRAWS, BINS, RATE = 20, 15, 0.05
LOSS = 12  # points: more than one row in nine

Cells = Iterator[tuple[str, str, str]]
"""A row, a column and a text."""


def accuracy() -> Cells:
    """Top-1, or H. With shots, the mean of three draws."""
    pool: dict[str, Any] = {"setting": "transductive"}
    for name in spaces.SPACES:
        rows: list[tuple[str, zk.Dataset, dict[str, Any], list[str]]] = []
        rows += [("names", data := spaces.benchmark(name), {}, ["clip"])]
        rows += [("names: H", data, {"setting": "gzsl"}, ["clip"])]
        if name in ATTRIBUTES:
            both = spaces.benchmark(name, f"+{ATTRIBUTES[name]}")
            rows += [("attributes", both, {}, []), ("attributes: H", both, {"setting": "gzsl"}, [])]
        rows += [("pool", data, pool, ["transclip"])]
        for shots in (1, 4, 16):
            few = {"shots": shots, "seeds": 3}
            rows += [(f"{shots}-shot", data, few, ["gda", "tip-adapter"])]
            rows += [(f"{shots}-shot and pool", data, few | pool, [])]
        for given, dataset, options, rivals in rows:
            means = [zk.run(m, dataset, **options).mean for m in ["text-gaussian", *rivals]]
            own, *others = (f"{mean.get('harmonic') or mean['top1']:.1f}" for mean in means)
            yield given, name, own + f" ({', '.join(others)})" * bool(others)


def pools() -> Cells:
    """Percent of the rows, from the names and the unlabelled test rows. There is no seen class."""
    for name in spaces.ALL:
        X, _, classes = data = spaces.test_rows(name)
        rival = zk.baselines.TransCLIP().fit(X[:0], [], classes, unlabeled=X)
        answers = {
            "the plain model": data.plain(),
            "TransCLIP": rival.predict(X, classes),
            "text-gaussian": np.asarray(folders.fitted(data).transduction_),
        }
        for method, found in answers.items():
            yield method, name, f"{data.accuracy(found):.1f}"


def harm() -> Cells:
    """Points over the plain model on each kind of folder: the mean, and the worst of all draws."""
    sets = {name: spaces.test_rows(name) for name in spaces.ALL}
    for kind in folders.KINDS:
        gains = pd.DataFrame(
            {
                name: [folders.gain(kind, data, np.random.default_rng(n)) for n in range(DRAWS)]
                for name, data in sets.items()
            }
        )
        yield kind, "mean", f"{gains.mean(axis=None):+.1f}"
        yield kind, "worst dataset", f"{gains.mean().min():+.1f} ({gains.mean().idxmin()})"
        yield kind, "worst draw", f"{gains.min(axis=None):+.0f}"
        yield kind, f"draws that lose over {LOSS}", f"{(gains < -LOSS).mean(axis=None):.1%}"


def outsiders() -> Cells:
    """Percent rejected with no seen class. Half of the classes are listed, and ten at most."""
    sets = {name: spaces.test_rows(name) for name in spaces.IMAGES}
    for name, data in sets.items():
        unrelated, found = sets["CUB" if name == "PLACES" else "PLACES"].X, []
        for draw in range(DRAWS):
            rng, count = np.random.default_rng(draw), min(10, len(data.classes) // 2)
            classes = data.classes.iloc[rng.choice(np.unique(data.y), count, replace=False)]
            belongs = np.isin(data.y, classes.index)
            members = rng.permutation(np.flatnonzero(belongs))
            row = {}
            for given, size in [("names", 0), ("examples", min(100, len(members) // 2))]:
                examples, others = members[:size], members[size:]
                model = zk.TextGaussian().fit(
                    data.X[examples], data.y[examples], classes, novel=classes.index
                )
                values = model.membership(data.X[others], classes)
                row[f"{given}: members at 1%"] = np.mean(values < 0.01)
                row[f"{given}: members"] = np.mean(values < RATE)
                for group, X in [("unlisted", data.X[~belongs]), ("unrelated", unrelated)]:
                    row[f"{given}: {group}"] = np.mean(model.membership(X, classes) < RATE)
            found.append(row)
        for column, value in pd.DataFrame(found).mean().items():
            yield name, column, f"{100 * value:.1f}"


def texts() -> Cells:
    """Percent rejected from a batch of which one text in twenty-one is from another dataset."""
    sets = {name: spaces.test_rows(name) for name in spaces.TEXTS}
    for name, data in sets.items():
        unrelated = sets["home-commands" if name == "flight-questions" else "flight-questions"].X
        found = pd.DataFrame(
            _rejected_texts(data, unrelated, np.random.default_rng(draw)) for draw in range(DRAWS)
        )
        for column, values in (100 * found).items():
            yield (
                name,
                str(column),
                f"{values.mean():.1f} ({values.min():.0f} to {values.max():.0f})",
            )


def _rejected_texts(
    data: folders.Labelled, unrelated: np.ndarray, rng: np.random.Generator
) -> dict[str, float]:
    first, later = np.array_split(rng.permutation(len(data.X)), 2)
    X = np.vstack([data.X[first], rng.choice(unrelated, len(first) // 20)])
    batch, belongs = data._replace(X=X, y=data.y[first]), np.arange(len(X)) < len(first)
    corrected = np.flatnonzero(np.isin(batch.y, rng.choice(batch.y, 3)))[:20]
    alone, taught = folders.fitted(batch), folders.fitted(batch, corrected)
    before, after = (model.membership(X, data.classes) < RATE for model in (alone, taught))
    return {
        "members": before[belongs].mean(),
        "outsiders": before[~belongs].mean(),
        "members, after corrections": np.delete(after[belongs], corrected).mean(),
        "members of the next batch": np.mean(taught.membership(data.X[later], data.classes) < RATE),
    }


def calibration() -> Cells:
    """The expected calibration error. The shots are 2 of each class."""
    for column, method, data in _models():
        for row, shots, pool in [("none", 0, 0), ("shots", 2, 0), ("pool", 0, 1), ("both", 2, 1)]:
            task = Task.of(data, "zsl", "test", shots)
            rows, X = np.append(data.train, task.shot_rows), data.X[task.rows]
            unlabeled = X if pool else None
            method.fit(
                data.X[rows], data.y[rows], data.classes, unlabeled=unlabeled, novel=data.unseen
            )
            p = _probabilities(method, X, task.candidates)
            right = task.candidates.index[p.argmax(1)] == data.y[task.rows]
            gaps = np.bincount((p.max(1) * BINS - 1e-9).astype(int), p.max(1) - right)
            yield column, row, f"{np.abs(gaps).sum() / len(p):.3f}"


def rejection() -> Cells:
    """Half of the unseen classes are the candidates. Means over draws of that half."""
    headings = ["AUROC", "softmax AUROC", "members rejected", "outsiders rejected"]
    for row, method, data in _models():
        method.fit(data.X[data.train], data.y[data.train], data.classes)
        X, y, found = data.X[data.test_unseen], data.y[data.test_unseen], []
        for draw in range(DRAWS):
            classes = data.classes.loc[data.unseen].sample(frac=0.5, random_state=draw)
            belongs, values = np.isin(y, classes.index), method.membership(X, classes)
            areas = [
                roc_auc_score(belongs, v) for v in (values, method.predict_proba(X, classes).max(1))
            ]
            found.append([*areas, *(np.mean(values[part] < RATE) for part in (belongs, ~belongs))])
        for heading, value in zip(headings, np.mean(found, axis=0), strict=True):
            yield row, heading, f"{100 * value:.1f}"


def _models() -> Iterator[tuple[str, zk.Method, zk.Dataset]]:
    for name, features in FEATURES.items():
        data = zk.load(name, features=features, embeddings=ATTRIBUTES[name])
        yield f"kernel-gaussian, {name} {features}", zk.KernelGaussian(), data
    yield from (
        (f"text-gaussian, {name} siglip", zk.TextGaussian(), spaces.benchmark(name))
        for name in FEATURES
    )


def _probabilities(model: zk.Method, X: np.ndarray, classes: pd.DataFrame) -> np.ndarray:
    """If the model had a pool, `X` is that pool."""
    if model.pool_scores_ is None:
        return model.predict_proba(X, classes)
    return scoring.probabilities(model, model.pool_scores_[classes.index].to_numpy())


TABLES = {
    table.__name__: table
    for table in (accuracy, pools, harm, calibration, rejection, outsiders, texts)
}
Name = StrEnum("Name", list(TABLES))  # type: ignore[misc]


def main(names: list[Name]) -> None:
    """Measure and print these tables. The data must be under ZSLKIT_DATA."""
    warnings.simplefilter("ignore", UserWarning)
    for name in names:
        rows: dict[str, dict[str, str]] = {}
        for row, column, text in TABLES[name]():
            rows.setdefault(row, {"": row})[column] = text
        print(Table("", pd.DataFrame(rows.values()).fillna(""), []).markdown_grid(), end="\n\n")


if __name__ == "__main__":
    typer.run(main)
