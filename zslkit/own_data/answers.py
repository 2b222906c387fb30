"""A model's answers for some items, as a table."""

from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from zslkit import files
from zslkit.errors import Unsupported, ZslkitError, warn
from zslkit.estimator import scoring
from zslkit.estimator.base import Method
from zslkit.estimator.calibration import NO_THRESHOLD
from zslkit.estimator.inputs import overruled
from zslkit.estimator.scaling import CHUNK
from zslkit.files import PathLike
from zslkit.maths import metrics
from zslkit.own_data import sorting
from zslkit.own_data.examples import NO_CLASS, NOT_GIVEN
from zslkit.own_data.inputs import Items


class Options(NamedTuple):
    """Those that `predict` and `classify` share."""

    top: int = 1
    reject: float | None = None
    report: PathLike | None = None
    sort_into: PathLike | None = None
    save: PathLike | None = None

    def checked(self) -> "Options":
        """A mistake shows before the slow part."""
        if not (isinstance(self.top, Integral) and self.top >= 1):
            raise ZslkitError(f"top must be a whole number, 1 or more, not {self.top!r}.")
        if self.reject is not None and not (isinstance(self.reject, Real) and 0 <= self.reject < 1):
            raise ZslkitError(
                f"reject must be at least 0 and below 1, as 0.05 for 5%, not {self.reject!r}."
            )
        files.check_outputs((self.save, files.MODEL), (self.report, files.REVIEW_PAGE))
        return self

    def require_threshold(self, model: Method) -> None:
        if self.reject and not model.can_reject():
            raise Unsupported(NO_THRESHOLD)

    def explain_rate(self, model: Method, count: int, is_saved: bool = False) -> None:
        """For `count` items. A rate that `is_saved` in the model does not stop a small batch."""
        if not (self.reject and model.ranks_within_batch(self.reject)):
            return
        if (count + 1) * self.reject > 1:
            warn(
                f"From names alone, the {100 * self.reject:g}% of these items that match least are "
                "rejected, even if all belong. If more are of no listed class, raise the rate."
            )
            return
        advice = (
            "From names alone, an item is judged against the others of its batch. To reject at a "
            f"rate of {self.reject:g}, give {int(1 / self.reject)} items or more, not {count}, or "
            "as many examples."
        )
        if not is_saved:
            raise Unsupported(advice)
        warn(f"No item is rejected. {advice}")

    def as_words(self) -> list[str]:
        """For a command line. Those that have their defaults are left out."""
        words = []
        for name, value in self._asdict().items():
            if value and value != self._field_defaults[name]:
                words += [f"--{name.replace('_', '-')}", str(value)]
        return words


def of(
    model: Method,
    items: Items,
    classes: pd.DataFrame,
    options: Options,
    given: np.ndarray | None = None,
    in_pool: np.ndarray | None = None,
) -> pd.DataFrame:
    """A row for each item, with every column that it can have, and "rejected".

    `given` has the user's own answers. `in_pool` marks the unlabelled rows of the fit.
    """
    given = np.full(len(items.X), NOT_GIVEN) if given is None else given
    ranks, confidences = _ranked(model, items.X, classes, max(2, options.top), given, in_pool)
    table = pd.DataFrame({"id": items.ids} if items.ids else {"row": range(len(items.X))})
    for place in range(ranks.shape[1]):
        suffix = f"_{place + 1}" if place else ""
        table[f"predicted{suffix}"] = classes.index[ranks[:, place]]
        table[f"confidence{suffix}"] = confidences[:, place]
    table["nearest"], table["rejected"] = table["predicted"], given == NO_CLASS
    if items.true:
        table["true"] = items.true
    if model.can_reject():
        membership = model.membership(items.X, classes)
        table["membership"] = np.where(given == NOT_GIVEN, membership, given >= 0)
        table["rejected"] |= table["membership"] < (options.reject or 0)
    return table.assign(given=given != NOT_GIVEN)


def deliver(
    answers: pd.DataFrame, items: Items, options: Options, has_examples: bool = False
) -> pd.DataFrame:
    """Sorts any images, and returns the table that the user gets."""
    table, rejected = answers.round(4), answers["rejected"]
    table["nearest"] = table["nearest"].where(rejected, "")
    if rejected.any():
        table["predicted"] = table["predicted"].mask(rejected, "")
    if options.sort_into:
        sorting.sort(files.expand(options.sort_into), items, table["predicted"])
    asked = {"nearest": options.reject, "given": has_examples, "rejected": False}
    asked |= dict.fromkeys(["predicted_2", "confidence_2"], options.top > 1)
    table = table[[column for column in table if asked.get(column, True)]]
    return items.user.followed_by(table) if items.user else table


def _ranked(
    model: Method,
    X: np.ndarray,
    classes: pd.DataFrame,
    top: int,
    given: np.ndarray,
    in_pool: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of each row's `top` classes, and their probabilities."""
    done = 0

    def best(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nonlocal done
        scores = overruled(scores, given[done : done + len(scores)])
        done += len(scores)
        ranks = metrics.best(scores, top)
        return ranks, np.take_along_axis(scoring.probabilities(model, scores), ranks, axis=1)

    if in_pool is not None and model.pool_scores_ is not None:
        scores = np.empty((len(X), len(classes)), np.float32)
        scores[in_pool] = model.pool_scores_[classes.index]
        if not in_pool.all():
            scores[~in_pool] = model.decision_function(X[~in_pool], classes)
        chunks = [best(scores[start : start + CHUNK]) for start in range(0, len(X), CHUNK)]
    else:
        chunks = scoring.map_scores(model, best, X, classes)
    ranks, confidences = map(np.vstack, zip(*chunks, strict=True))
    return ranks, confidences
