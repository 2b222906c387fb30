"""The zero-shot score, in the form that scikit-learn's searches take."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from zslkit import checks
from zslkit.errors import ZslkitError
from zslkit.estimator.base import Method
from zslkit.maths.metrics import mean_class_accuracy


def scorer(classes: pd.DataFrame) -> Callable[[Method, Any, Any], float]:
    """For `scoring=`: top-1 in percent among the classes of the held-out rows.

    Those classes must be new to the fit, so split by class:

        search = GridSearchCV(model, grid, scoring=zk.scorer(classes), cv=GroupKFold(4))
        search.fit(X, y, groups=y, classes=classes)
    """
    checks.descriptions(classes)
    return partial(_score_or_refusal, classes=classes)


def _score_or_refusal(model: Method, X: Any, y: Any, classes: pd.DataFrame) -> Any:
    """A search turns an error that is raised into a score of NaN, and goes on to pick a winner.

    But it stops at a score that is no number, and prints it. So there the error is returned.
    """
    try:
        return _score(model, X, y, classes)
    except ZslkitError as error:
        callers = [caller.frame.f_locals for caller in inspect.stack(0)[1:3]]
        if all(names.get("error_score", "raise") == "raise" for names in callers):
            raise
        return error


def _score(model: Method, X: Any, y: Any, classes: pd.DataFrame) -> float:
    present, true = np.unique(checks.positions(y, classes, "y"), return_inverse=True)
    candidates = classes.iloc[present]
    if seen := {*map(str, candidates.index)} & {*model.seen_labels_}:
        raise ZslkitError(
            f'"{min(seen)}" has rows on both sides of the split, so the score would not be '
            "zero-shot. Use GroupKFold, with groups=y."
        )
    predicted = candidates.index.get_indexer(model.predict(X, candidates))
    return mean_class_accuracy(predicted == true, true)
