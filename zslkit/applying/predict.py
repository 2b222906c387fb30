"""A fitted model, new rows and their candidates in; a table of predictions out."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from zslkit.applying.reader import Classes, Inputs, Reader, Source
from zslkit.errors import warn
from zslkit.estimator.base import Method
from zslkit.maths import metrics


def predict(model: Method, source: Source, classes: Classes, *, top: int = 1) -> pd.DataFrame:
    reader = Reader.of(model)
    candidates = reader.classes(reader.table(classes))
    return answers(model, reader.inputs(source, candidates.index), candidates, top)


def answers(model: Method, inputs: Inputs, classes: pd.DataFrame, top: int) -> pd.DataFrame:
    """Each row's id, and its `top` classes, each with its probability among these candidates."""
    if (temperature := model.softmax_temperature()) is None:
        warn("This model's confidences are not calibrated. `zslkit fit` calibrates them.")

    def best(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        p = softmax(scores.astype(np.float64) / (temperature or 1), axis=1)
        ranks = metrics.best(scores, top)
        return ranks, np.take_along_axis(p, ranks, axis=1).round(4)

    chunks = model.map_scores(best, inputs.X, classes)
    ranks, confidences = map(np.vstack, zip(*chunks, strict=True))
    table = pd.DataFrame({"id": inputs.ids} if inputs.ids else {"row": range(len(inputs.X))})
    for place, (rank, p) in enumerate(zip(ranks.T, confidences.T, strict=True)):
        suffix = f"_{place + 1}" if place else ""
        table[f"predicted{suffix}"], table[f"confidence{suffix}"] = classes.index[rank], p
    return table.assign(true=inputs.true) if inputs.true else table
