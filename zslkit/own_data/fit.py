"""A model for use, fitted on every labelled row of a dataset, and the accuracy to expect of it."""

import statistics
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone

from zslkit import checks
from zslkit.data import audit
from zslkit.data.dataset import Dataset
from zslkit.data.splits import draw_classes, hold_out_rows, in_fixed_order
from zslkit.errors import ZslkitError, ZslkitWarning
from zslkit.estimator import holdout, stages
from zslkit.estimator.base import Method
from zslkit.estimator.inputs import FitData
from zslkit.own_data import inputs
from zslkit.own_data.classes import names
from zslkit.own_data.encoder import Encoder
from zslkit.own_data.encoders import manifest
from zslkit.own_data.examples import labelled
from zslkit.protocol.task import Task


def fit(
    method: Method,
    data: Dataset,
    classes: Path | None = None,
    examples: Path | None = None,
    unlabeled: Path | None = None,
) -> tuple[Method, list[str]]:
    """The model, and what to expect of it, in sentences.

    The new classes are those of `classes`, or else of the dataset, that have no rows there.
    """
    if classes and not (examples or unlabeled):
        raise ZslkitError(
            "--classes goes with --examples or --unlabeled. Otherwise give it to predict."
        )
    if method.needs_shared_space:
        audit.require_shared_space(data, method.display_name)
    method.check_task(bool(examples), bool(unlabeled), tuple(data.classes))
    origin, columns = manifest.completed(data.origin), list(map(str, data.classes))
    encoder = Encoder(origin, method.device, columns, data.X.shape[1], data.feature_names)
    spellings = names.spellings(data.classes.index)
    known = data.classes.index.isin(data.y)
    seen, new = data.classes[known], data.classes[~known]
    if classes:
        listed = replace(encoder, learned=frozenset(seen.index)).table(classes)
        # All are read as the dataset's own classes were, and `predict` will read them so too.
        described = replace(encoder, learned=frozenset(listed.labels)).descriptions(listed)
        new = described.drop(seen.index, errors="ignore")
        spellings = names.spellings(seen.index) | listed.spellings()
    table = pd.concat([seen, new])
    checks.warn_of_alike(table)

    X, y, pool = data.X, data.y, None
    lines = [f"Fitted on {len(X):,} rows of {len(seen)} classes."]
    if examples:
        described_in = classes or f"{data.name}'s class table"
        found = labelled(examples, spellings, encoder.kind, described_in)
        shots = encoder.rows(found)
        X, y = np.concatenate([X, shots.X]), np.concatenate([y, shots.true or []])
        lines.append(f"It also learned from {len(shots.X):,} examples.")
    if unlabeled:
        if len(new) < 2:
            raise ZslkitError(
                "--unlabeled needs two new classes or more. List them with --classes."
            )
        without = [examples] if examples else []
        pool = encoder.rows(inputs.find(unlabeled, {}, encoder.kind, without)).X
        lines.append(f"It also had {len(pool):,} unlabelled rows of {len(new)} new classes.")
    whole = FitData.of(X, y, table, pool, new.index, not method.needs_shared_space)
    whole = whole._replace(feature_names=data.feature_names, origin=data.origin)
    model = stages.finish(stages.fit_inductive(clone(method), whole), whole, holdout.FOLDS)
    if method.traits.needs_shots:
        return model, lines
    if examples or unlabeled:
        lines.append("The estimate below is without them.")
    return model, [*lines, *_forecast(method, data)]


def _forecast(method: Method, data: Dataset) -> list[str]:
    """What to expect of the method on new classes, in sentences. The dataset's split plays no part.

    Each fold of classes is held out in turn from a whole fit, selection and calibration included.
    """
    with_rows = data.classes.index[data.classes.index.isin(data.y)]
    if (folds := min(holdout.FOLDS, len(with_rows) // 2)) < 2:
        return ["With under four classes, none can be held out to estimate accuracy."]

    rows = in_fixed_order(data.X)
    sizes, results = [len(part) for part in np.array_split(with_rows, folds)], []
    for number, fold in enumerate(draw_classes(with_rows, sizes), start=1):
        print(f"Estimating accuracy: fold {number} of {folds}", file=sys.stderr)
        is_new = pd.Index(data.y).isin(fold)
        train, held = hold_out_rows(rows[~is_new[rows]], data.y)
        split = replace(data, train=train, test_seen=held, test_unseen=np.flatnonzero(is_new))
        alone, mixed = (Task(split, split, setting, "test") for setting in ("zsl", "gzsl"))
        with warnings.catch_warnings(action="ignore", category=ZslkitWarning):
            trial = alone.fit(clone(method))
            results.append(alone.score(trial)["metrics"])
            if len(held):
                results[-1] |= mixed.score(mixed.adapt(trial))["metrics"]

    top1, size = [result["top1"] for result in results], len(with_rows) / folds
    lines = [
        f"Expected accuracy on new classes: {statistics.fmean(top1):.1f}% among about {size:.0f} "
        f"of them, where guessing gives {100 / size:.1f}%. That is the mean of {folds} folds of "
        f"held-out classes, which range from {min(top1):.1f}% to {max(top1):.1f}%. More candidates "
        "lower it."
    ]
    if all("seen" in result for result in results):
        new, known = (statistics.fmean(r[name] for r in results) for name in ("unseen", "seen"))
        lines.append(
            f"With the known classes as candidates too: {new:.1f}% on new classes, and "
            f"{known:.1f}% on known ones."
        )
    return lines
