"""A fit has three stages: on the seen classes, on rows of the novel ones, and calibration.

Each is seeded again, so the later two give the same result when they start from a saved model.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
from sklearn.base import clone

from zslkit import checks, hardware
from zslkit.estimator import calibration, inputs, scaling, scoring, state
from zslkit.estimator.inputs import FitData, Novel
from zslkit.estimator.state import M

if TYPE_CHECKING:
    from zslkit.estimator.base import Method

INDUCTIVE, ADAPTATION, CALIBRATION = 0, 0x5EED0000, 0xCA1B0000  # each stage has its own seed


def fit_all(model: M, data: FitData, folds: int | None = None) -> M:
    """All three. A calibrated model first leaves out unlabelled rows that do not belong.

    That is judged without the unlabelled rows, here and later, or outsiders would vouch for one
    another.
    """
    fit_inductive(model, data)
    pool = data.unlabeled
    outside = np.zeros(len(pool), dtype=bool)
    if model.calibrate and len(pool):
        judge = without_pool(model, data, folds)
        if judge.membership_ is not None:
            model.before_pool_ = state.of(judge)
            model.fit_seconds_ = judge.fit_seconds_
            outside = calibration.outsiders(judge.membership(pool, data.novel))
    inside = data._replace(unlabeled=pool.take(~outside))
    adapt(model, inside)
    calibrate(model, inside, folds)
    if outside.any() and model.traits.answers_pool:
        scores = model.decision_function(pool, data.novel)
        if model.pool_scores_ is not None:
            scores[~outside] = model.pool_scores_
        _keep_pool_scores(model, scores, data)
    return model


def without_pool(model: M, data: FitData, folds: int | None = None) -> M:
    """A calibrated copy of an inductive model, which has met the shots but no unlabelled row."""
    labelled = data._replace(unlabeled=data.unlabeled.take(slice(0)))
    copy = state.fitted_copy(model).set_params(calibrate=True)
    return calibrate(adapt(copy, labelled), labelled, folds)


def fit_inductive(model: M, data: FitData) -> M:
    """The first stage, on the seen classes. Nothing about a novel class reaches it."""
    if model.traits.sorts_rows:
        data = data.sorted()
    device = hardware.resolve_device(model.device)
    _reset(model, data, device)
    with _stage(model, INDUCTIVE, device):
        table = checks.descriptions(data.seen, may_be_empty=True)
        model.scaling_ = scaling.fit(data.X, table, device, model.feature_scaling)
        X = scaling.for_training(data.X, model.scaling_, model.traits.streams)
        state.build(model)
        descriptions = scoring.scaled_descriptions(model, data.seen)
        model.seen_descriptions_ = descriptions.clone()
        model._fit(X, torch.as_tensor(data.y, device=device), descriptions)
    return model


def adapt(model: M, given: FitData) -> M:
    """The second stage, if there are shots or unlabelled rows of the novel classes."""
    if not len(given.shots) + len(given.unlabeled):
        return model
    data = given.sorted() if model.traits.sorts_rows else given
    device = state.device(model)
    model.novel_labels_ = list(map(str, data.novel.index))
    with _stage(model, ADAPTATION, device):
        X = scaling.for_training(data.X, model.scaling_, model.traits.streams)
        y = torch.as_tensor(data.y, device=device)
        novel = Novel(
            descriptions=scoring.scaled_descriptions(model, data.novel),
            X=scaling.features(data.shots, model.scaling_),
            y=torch.as_tensor(data.shot_y, device=device),
            unlabeled=scaling.features(data.unlabeled, model.scaling_),
        )
        scores = model._adapt(X, y, scoring.scaled_descriptions(model, data.seen), novel)
    if model.traits.answers_pool and scores is not None:
        places = given.unlabeled.order().argsort() if model.traits.sorts_rows else slice(None)
        _keep_pool_scores(model, scores.cpu().numpy()[places], given)
    return model


def calibrate(model: M, data: FitData, folds: int | None = None) -> M:
    """The last stage, if `calibrate` is set: the first two again, with classes held out.

    More `folds` than the method's own give a steadier result, and each costs a fit.
    """
    if not model.calibrate or (model.before_pool_ and not len(data.seen)):
        return model

    def fit(part: FitData) -> calibration.Score:
        trial = clone(model).set_params(**model._chosen_parameters())
        return adapt(fit_inductive(trial, part), part).decision_function

    data = data.sorted()
    final = state.fitted_copy(model).decision_function
    folds = folds or calibration.affordable(model.traits.calibration_folds, model.n_features_in_)
    with _stage(model, CALIBRATION, state.device(model)):
        if len(data.seen):
            found = calibration.on_classes(data, fit, folds, final)
        else:
            found = calibration.on_examples(data, fit)
    model.offset_, model.temperature_, model.membership_ = found
    return model


def _reset(model: "Method", data: FitData, device: torch.device) -> None:
    """The attributes that every model has, before anything is learned."""
    model.precision_ = hardware.resolve_precision(model.precision, device)
    model.n_features_in_ = data.X.width
    model.feature_names_ = data.feature_names
    model.columns_ = list(map(str, data.seen.columns))
    model.origin_ = dict(data.origin)
    model.seen_labels_ = list(map(str, data.seen.index))
    model.novel_labels_ = []
    model.offset_ = model.fit_seconds_ = 0.0
    model.temperature_ = model.membership_ = model.before_pool_ = None
    model.pool_scores_ = model.transduction_ = model.defaults_ = None
    model.history_ = {}
    model.adapt_history_ = {}


@contextmanager
def _stage(model: "Method", stage: int, device: torch.device) -> Iterator[None]:
    """Seeds and times a stage. One that fails leaves the model unfitted."""
    started = time.perf_counter()
    state.set_fitted(model, False)
    with hardware.isolated(model.seed ^ stage, device, model.threads):
        yield
    state.set_fitted(model, True)
    model.fit_seconds_ += time.perf_counter() - started


def _keep_pool_scores(model: "Method", scores: np.ndarray, data: FitData) -> None:
    """A row that is also a shot keeps its class."""
    given = inputs.given_classes(data.unlabeled, data.shots, data.shot_y)
    scores = inputs.overruled(scores, given)
    model.pool_scores_ = pd.DataFrame(scores, columns=data.novel.index, copy=False)
    model.transduction_ = data.novel.index.to_numpy()[scores.argmax(1)]
