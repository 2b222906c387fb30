"""The zero-shot score, in the form that scikit-learn's searches take."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from zslkit import checks
from zslkit.errors import ZslkitError
from zslkit.maths.metrics import mean_class_accuracy


def scorer(classes: pd.DataFrame) -> Callable[[Any, Any, Any], float]:
    """For `scoring=`: top-1 in percent among the classes of the held-out rows.

    It takes a method, or a `Pipeline` that ends in one. Those classes must be new to the fit, so
    split by class:

        search = GridSearchCV(model, grid, scoring=zk.scorer(classes), cv=GroupKFold(4))
        search.fit(X, y, groups=y, classes=classes)
    """
    checks.descriptions(classes)
    return partial(_score_or_stop, classes=classes)


def _score_or_stop(model: Any, X: Any, y: Any, classes: pd.DataFrame) -> float:
    """A search turns an error into a warning and a score of NaN, and goes on to name a winner.

    So that warning is made an error, where it tells of this function.
    """
    warnings.filterwarnings("error", f"(?s)Scoring failed.*in {_score_or_stop.__name__}")
    while isinstance(model, Pipeline):
        X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
    present, true = np.unique(checks.positions(y, classes, "y"), return_inverse=True)
    candidates = classes.iloc[present]
    if seen := {*map(str, candidates.index)} & {*model.seen_labels_}:
        raise ZslkitError(
            f'"{min(seen)}" has rows on both sides of the split, so the score would not be '
            "zero-shot. Use GroupKFold, with groups=y."
        )
    predicted = candidates.index.get_indexer(model.predict(X, candidates))
    return mean_class_accuracy(predicted == true, true)
