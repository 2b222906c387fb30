"""A fit has three stages: on the seen classes, on rows of the novel ones, and calibration.

Each is seeded again, so the later two give the same result when they start from a saved model.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd
import torch
from sklearn.base import clone

from zslkit import checks, hardware
from zslkit.estimator import calibration, inputs, scaling, scoring, state
from zslkit.estimator.core import Core
from zslkit.estimator.inputs import FitData, Novel
from zslkit.estimator.state import M

INDUCTIVE, ADAPTATION, CALIBRATION = 0, 0x5EED0000, 0xCA1B0000  # each stage has its own seed


def finish(
    model: M, data: FitData, folds: int | None = None, *, mixed: bool = False, offset: bool = True
) -> M:
    """The stages after the first, for `fit` and for a run alike.

    The unlabelled rows of a `mixed` pool may also be of seen classes. Without `offset`, no seen
    class will be a candidate and only the best class is wanted, so the last stage is left out.
    """
    pool, inside = data.unlabeled, _usable_rows(model, data, folds, mixed)
    usable = data._replace(unlabeled=pool.take(inside))
    adapt(model, usable)
    if offset:
        calibrate(model, usable, folds)
    if not inside.all() and model.traits.answers_pool:
        scores = scoring.scores(model, pool, data.novel)
        if model.pool_scores_ is not None:
            scores[inside] = model.pool_scores_
        _keep_pool_scores(model, scores, data)
    return model


def _usable_rows(model: Core, data: FitData, folds: int | None, mixed: bool) -> np.ndarray:
    """Of the unlabelled ones. A calibrated model leaves out those that belong to no class.

    The judge is a calibrated copy that has met no unlabelled row, here and at `membership`.
    Otherwise outsiders would vouch for one another.
    """
    pool, drops_seen = data.unlabeled, mixed and not model.takes_seen_unlabeled
    usable = np.ones(len(pool), dtype=bool)
    if not (len(pool) and (model.calibrate or drops_seen)):
        return usable
    labelled = data._replace(unlabeled=pool.take(slice(0)))
    judge = state.fitted_copy(model).set_params(calibrate=True)
    calibrate(adapt(judge, labelled), labelled, folds)
    classes = pd.concat([data.novel, data.seen]) if mixed else data.novel
    if drops_seen:
        best = scoring.map_scores(judge, lambda scores: scores.argmax(1), pool, classes)
        usable = np.concatenate(best) < len(data.novel)
    if model.calibrate and judge.membership_ is not None:
        model.before_pool_, model.fit_seconds_ = state.of(judge), judge.fit_seconds_
    if model.before_pool_ and len(data.seen):  # examples may be no random sample of the members
        usable &= ~calibration.outsiders(scoring.membership(judge, pool, classes))
    return usable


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
        model.novel_descriptions_ = model.seen_descriptions_[:0]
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
        model.novel_descriptions_ = scoring.scaled_descriptions(model, data.novel)
        novel = Novel(
            descriptions=model.novel_descriptions_.clone(),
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
        return partial(scoring.scores, adapt(fit_inductive(trial, part), part))

    data = data.sorted()
    final = partial(scoring.scores, state.fitted_copy(model))
    folds = folds or calibration.affordable(model.traits.calibration_folds, model.n_features_in_)
    with _stage(model, CALIBRATION, state.device(model)):
        if len(data.seen):
            found = calibration.on_classes(data, fit, folds, final)
        else:
            found = calibration.on_examples(data, fit)
    model.offset_, model.temperature_, model.membership_ = found
    return model


def _reset(model: Core, data: FitData, device: torch.device) -> None:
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
def _stage(model: Core, stage: int, device: torch.device) -> Iterator[None]:
    """Seeds and times a stage. One that fails leaves the model unfitted."""
    started = time.perf_counter()
    state.set_fitted(model, False)
    with hardware.isolated(model.seed ^ stage, device, model.threads):
        yield
    state.set_fitted(model, True)
    model.fit_seconds_ += time.perf_counter() - started


def _keep_pool_scores(model: Core, scores: np.ndarray, data: FitData) -> None:
    """A row that is also a shot keeps its class."""
    given = inputs.given_classes(data.unlabeled, data.shots, data.shot_y)
    scores = inputs.overruled(scores, given)
    model.pool_scores_ = pd.DataFrame(scores, columns=data.novel.index, copy=False)
    model.transduction_ = data.novel.index.to_numpy()[scores.argmax(1)]
