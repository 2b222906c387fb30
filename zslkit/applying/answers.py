"""A model's answers for some items, and the table, the page and the folders that show them."""

from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from zslkit import files
from zslkit.applying import sorting
from zslkit.applying.examples import NO_CLASS, NOT_GIVEN
from zslkit.applying.inputs import Items
from zslkit.applying.review import page
from zslkit.errors import Unsupported, ZslkitError, warn
from zslkit.estimator import scoring
from zslkit.estimator.base import Method
from zslkit.estimator.calibration import NO_THRESHOLD
from zslkit.estimator.inputs import overruled
from zslkit.estimator.scaling import CHUNK
from zslkit.files import PathLike
from zslkit.maths import metrics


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

    def check_items(self, *items: Items) -> None:
        if self.sort_into:
            sorting.check(files.expand(self.sort_into), *items)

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


class Answers(NamedTuple):
    """Each array has a row for each item. A class is its position in `classes`."""

    items: Items
    classes: pd.DataFrame
    method: str
    ranks: np.ndarray
    """[items, 2 or more]: the best classes."""
    confidences: np.ndarray
    membership: np.ndarray | None
    rejected: np.ndarray
    given: np.ndarray
    """True for an item that the user has labelled."""
    before: np.ndarray | None = None
    """The best class without the user's latest examples."""
    corrections: dict[str, str] | None = None
    command: str | None = None
    """It classifies the items again, with the corrections from the page."""

    def predicted(self) -> np.ndarray:
        """The labels. That of a rejected item is empty."""
        return np.where(self.rejected, "", self.classes.index.to_numpy(object)[self.ranks[:, 0]])


def of(
    model: Method,
    items: Items,
    classes: pd.DataFrame,
    options: Options,
    given: np.ndarray | None = None,
    in_pool: np.ndarray | None = None,
) -> Answers:
    """`given` has the user's own answers. `in_pool` marks the unlabelled rows of the fit."""
    if given is None:
        given = np.full(len(items.X), NOT_GIVEN)
    ranks, confidences = _ranked(model, items.X, classes, max(2, options.top), given, in_pool)
    membership, rejected = None, given == NO_CLASS
    if model.can_reject():
        membership = np.where(given == NOT_GIVEN, model.membership(items.X, classes), given >= 0)
        rejected |= membership < (options.reject or 0)
    name, is_given = model.display_name, given != NOT_GIVEN
    return Answers(items, classes, name, ranks, confidences, membership, rejected, is_given)


def deliver(answers: Answers, options: Options, has_examples: bool = False) -> pd.DataFrame:
    """Writes any page and folders, and returns the table."""
    if options.report:
        files.write(files.expand(options.report), page.render(answers, options.reject))
    if options.sort_into:
        sorting.sort(files.expand(options.sort_into), answers.items, answers.predicted())
    table = _table(answers, options, has_examples)
    return answers.items.user.followed_by(table) if answers.items.user else table


def defaults(
    items: Items,
    classes: pd.DataFrame,
    spellings: dict[str, str],
    options: Options,
    settings: list[str] | None,
) -> dict[str, Any]:
    """What a saved model keeps of `classify`, so that `predict` needs none of it again."""
    return {
        "labels": list(classes.index),
        "descriptions": classes.to_numpy(np.float32),
        "spellings": spellings,
        "column": list(map(str, items.user.columns)) if items.user else None,
        "reject": options.reject,
        "settings": settings,
    }


def _table(answers: Answers, options: Options, has_examples: bool) -> pd.DataFrame:
    items, labels = answers.items, answers.classes.index
    table = pd.DataFrame({"id": items.ids} if items.ids else {"row": range(len(items.X))})
    for place in range(min(options.top, len(labels))):
        suffix = f"_{place + 1}" if place else ""
        table[f"predicted{suffix}"] = labels[answers.ranks[:, place]]
        table[f"confidence{suffix}"] = answers.confidences[:, place].round(4)
    if options.reject:
        table["nearest"] = table["predicted"].where(answers.rejected, "")
    if answers.rejected.any():
        table["predicted"] = table["predicted"].mask(answers.rejected, "")
    if items.true:
        table["true"] = items.true
    if answers.membership is not None:
        table["membership"] = answers.membership.round(4)
    if has_examples:
        table["given"] = answers.given
    return table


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
