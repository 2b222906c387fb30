"""From a fitted model's `_scores` to scores, probabilities and membership for a user's inputs."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax
from sklearn.base import clone
from torch import Tensor

from zslkit import checks, hardware
from zslkit.errors import Unsupported, ZslkitError
from zslkit.estimator import calibration, scaling, state
from zslkit.estimator.core import Core
from zslkit.estimator.inputs import Candidates, Features
from zslkit.estimator.rows import Rows
from zslkit.maths.membership import Membership

SCORES_PER_CHUNK = 2**24
T = TypeVar("T")


@contextmanager
def inference(model: Core) -> Iterator[None]:
    state.require_fitted(model)
    with hardware.isolated(model.seed, state.device(model), model.threads), torch.no_grad():
        yield


def scaled_chunks(model: Core, X: Features, size: int = scaling.CHUNK) -> Iterator[Tensor]:
    rows = Rows.like(X, model.n_features_in_, model.feature_names_)
    return (scaling.features(chunk, model.scaling_) for chunk in rows.chunks(size))


def scaled_descriptions(model: Core, classes: pd.DataFrame) -> Tensor:
    table = checks.descriptions(classes, model.columns_, may_be_empty=True)
    return scaling.descriptions(table, model.scaling_, model.description_scaling)


def candidates(model: Core, classes: pd.DataFrame) -> Candidates:
    checks.descriptions(classes)
    warn_of_alike(model, classes)
    return look_up(model, list(map(str, classes.index)), scaled_descriptions(model, classes))


def look_up(model: Core, labels: list[str], descriptions: Tensor) -> Candidates:
    """A class is one that the model has learned only if its label and its description agree."""

    def places(known: list[str], table: Tensor) -> Tensor:
        by_label = {label: row for row, label in enumerate(known)}
        rows = torch.tensor([by_label.get(one, -1) for one in labels], device=descriptions.device)
        if not len(table):
            return torch.full_like(rows, -1)
        return rows.where(torch.isclose(descriptions, table[rows], atol=1e-5).all(1), -1)

    seen = places(model.seen_labels_, model.seen_descriptions_)
    novel = places(model.novel_labels_, model.novel_descriptions_)
    return Candidates(labels, descriptions, seen, novel)


def warn_of_alike(model: Core, classes: pd.DataFrame) -> None:
    if model.description_scaling != "none" and not model.traits.needs_shots:
        checks.warn_of_alike(classes)


def scores(model: Core, X: Features, classes: pd.DataFrame) -> np.ndarray:
    with inference(model):
        rows = Rows.like(X, model.n_features_in_, model.feature_names_)
        table = candidates(model, classes)
        found = np.empty((len(rows), len(classes)), dtype=np.float32)
        start = 0
        for chunk in _score_chunks(model, rows, table):
            found[start : start + len(chunk)] = chunk
            start += len(chunk)
    return found


def map_scores(
    model: Core, function: Callable[[np.ndarray], T], X: Features, classes: pd.DataFrame
) -> list[T]:
    """`function` of the scores of each chunk of rows. All the scores may not fit in memory."""
    with inference(model):
        return list(map(function, _score_chunks(model, X, candidates(model, classes))))


def probabilities(model: Core, scores: np.ndarray) -> np.ndarray:
    return softmax(model._logits(scores.astype(np.float64)), axis=1)


def membership(model: Core, X: Features, classes: pd.DataFrame) -> np.ndarray:
    """A model that learned from a pool judges as it was before that."""
    with inference(model):
        judge = state.restore(clone(model), model.before_pool_) if model.before_pool_ else model
        by_names = model._membership_by_names(X, classes)
        if judge.membership_ is None:
            if by_names is None:
                raise Unsupported(calibration.NO_THRESHOLD)
            return by_names
        table = _with_seen(judge, candidates(judge, classes))
        is_seen, rule = table.seen.cpu().numpy(), Membership(**judge.membership_)
        best, found = [], []
        for chunk in _score_chunks(judge, X, table):
            best.append(chunk[:, : len(classes)].argmax(1))
            found.append(rule.p_values(chunk + judge.offset_ * is_seen, best[-1], is_seen))
    as_novel = table.as_novel.cpu().numpy()[np.concatenate(best)]
    return rule.with_names(np.concatenate(found), as_novel, by_names)


def _with_seen(model: Core, table: Candidates) -> Candidates:
    """Those candidates, and then each seen class that is not among them."""
    absent = np.setdiff1d(np.arange(len(model.seen_labels_)), table.as_seen.cpu().numpy())
    labels = table.labels + [model.seen_labels_[place] for place in absent]
    return look_up(model, labels, torch.cat([table.descriptions, model.seen_descriptions_[absent]]))


def _score_chunks(model: Core, X: Features, table: Candidates) -> Iterator[np.ndarray]:
    name, count = type(model).__name__, len(table.labels)
    score = model._scorer(table)
    offsets = (model.offset_ * table.seen.cpu().numpy()).astype(np.float32)
    size = min(scaling.CHUNK, max(1, SCORES_PER_CHUNK // count))
    for rows in scaled_chunks(model, X, size):
        chunk = score(rows)
        if chunk.shape != (len(rows), count):
            raise ZslkitError(
                f"{name}._scores must return [rows, classes], here {[len(rows), count]}, "
                f"not {list(chunk.shape)}."
            )
        if not all(map(math.isfinite, chunk.aminmax())):
            raise ZslkitError(f"{name} gives NaN or infinite scores: its fit diverged.")
        yield chunk.float().cpu().numpy() - offsets
