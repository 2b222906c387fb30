"""A fitted model, new rows and their candidates in; a table of predictions out."""

from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from zslkit import files
from zslkit.applying import inputs, review
from zslkit.applying.encoder import Classes, Encoder
from zslkit.applying.inputs import Items, Source
from zslkit.errors import Unsupported, ZslkitError
from zslkit.estimator import scoring
from zslkit.estimator.base import Method
from zslkit.estimator.calibration import NO_THRESHOLD
from zslkit.estimator.inputs import overruled
from zslkit.estimator.scaling import CHUNK
from zslkit.files import PathLike
from zslkit.maths import metrics


class Output(NamedTuple):
    """The options that `predict` and `classify` share."""

    top: int
    reject: float | None
    report: PathLike | None

    def checked(self) -> "Output":
        """A mistake shows before the slow part."""
        if not (isinstance(self.top, Integral) and self.top >= 1):
            raise ZslkitError(f"top must be a whole number, 1 or more, not {self.top!r}.")
        if self.reject is not None and not (isinstance(self.reject, Real) and 0 < self.reject < 1):
            raise ZslkitError(
                f"reject must be above 0 and below 1, as 0.05 for 5%, not {self.reject!r}."
            )
        return self

    def require_threshold(self, model: Method) -> None:
        if self.reject and not model.can_reject():
            raise Unsupported(NO_THRESHOLD)


def predict(
    model: Method,
    source: Source,
    classes: Classes,
    *,
    top: int = 1,
    reject: float | None = None,
    report: PathLike | None = None,
) -> pd.DataFrame:
    """The table of `zslkit predict`. The model embeds images and sentences as its own data was.

    Parameters:
        source: As the images of `classify`, or a file or a folder of features.
        classes: A list of names, sentences by name, a DataFrame, or a file of one of these.
        top: How many classes to give for each row.
        reject: The share of the rows that do belong which may be rejected, such as 0.05.
        report: An HTML file for a page on which to review the answers.
    """
    output = Output(top, reject, report).checked()
    output.require_threshold(model)
    files.check_outputs((report, files.REVIEW_PAGE))
    encoder = Encoder.of(model)
    table = encoder.table(classes)
    items = inputs.find(source, table.spellings(), encoder.takes_images)
    candidates = encoder.descriptions(table)
    return answers(model, encoder.rows(items), candidates, output)


def answers(
    model: Method,
    items: Items,
    classes: pd.DataFrame,
    output: Output,
    given: np.ndarray | None = None,
    is_pool: bool = False,
) -> pd.DataFrame:
    """Each row's id and its best classes, each with its probability among these candidates.

    `given` is the position in `classes` of each row that the user labelled, and otherwise -1.
    `is_pool` says that these were the unlabelled rows of the fit, which has answers for them.
    """
    known = np.full(len(items.X), -1) if given is None else given
    ranks, confidences = _ranked(model, items.X, classes, max(2, output.top), known, is_pool)
    table = pd.DataFrame({"id": items.ids} if items.ids else {"row": range(len(items.X))})
    for place in range(min(output.top, len(classes))):
        suffix = f"_{place + 1}" if place else ""
        table[f"predicted{suffix}"] = classes.index[ranks[:, place]]
        table[f"confidence{suffix}"] = confidences[:, place].round(4)

    membership, rejected = None, np.zeros(len(table), dtype=bool)
    if model.can_reject():
        membership = np.where(known >= 0, 1.0, model.membership(items.X, classes))
        rejected = membership < (output.reject or 0)
    if output.reject:
        table["nearest"] = table["predicted"].where(rejected, "")
        table["predicted"] = table["predicted"].mask(rejected, "")
    if items.true:
        table["true"] = items.true
    if membership is not None:
        table["membership"] = membership.round(4)
    if given is not None:
        table["given"] = given >= 0

    if output.report:
        found = review.Answers(items, classes, ranks, confidences, rejected, known >= 0)
        page = review.page(found, model.display_name, output.reject)
        files.write(files.expand(output.report), page)
    return table


def _ranked(
    model: Method, X: np.ndarray, classes: pd.DataFrame, top: int, given: np.ndarray, is_pool: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of each row's `top` classes, and their probabilities."""
    done = 0

    def best(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nonlocal done
        scores = overruled(scores, given[done : done + len(scores)])
        done += len(scores)
        ranks = metrics.best(scores, top)
        return ranks, np.take_along_axis(scoring.probabilities(model, scores), ranks, axis=1)

    if is_pool and model.pool_scores_ is not None:
        scores = model.pool_scores_[classes.index].to_numpy(copy=True)
        chunks = [best(scores[start : start + CHUNK]) for start in range(0, len(X), CHUNK)]
    else:
        chunks = scoring.map_scores(model, best, X, classes)
    ranks, confidences = map(np.vstack, zip(*chunks, strict=True))
    return ranks, confidences
