"""The base class of every method: the calls that a user makes."""

from collections.abc import Iterable
from typing import Any, Self, dataclass_transform

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from torch import Tensor

from zslkit import bookkeeping, checks, files, source
from zslkit.estimator import parameters, scoring, stages, state
from zslkit.estimator.core import Core
from zslkit.estimator.inputs import Features, FitData


@dataclass_transform(kw_only_default=True, eq_default=False)
class Method(Core):
    """A zero-shot classifier. A subclass writes `_fit` and `_scores`.

    A parameter is an annotated attribute with a default, such as `penalty: float = 1.0`, or an
    argument of the constructor, as in scikit-learn. `seed`, `device`, `precision`, `threads` and
    `calibrate` have a fixed value in a subclass that does not take them.
    """

    def fit(
        self,
        X: ArrayLike | Tensor,
        y: Iterable[Any],
        classes: pd.DataFrame,
        *,
        unlabeled: ArrayLike | Tensor | None = None,
        novel: Iterable[Any] | None = None,
    ) -> Self:
        """Learn from rows `X` with labels `y`, which `classes` describes (one row per label).

        The `novel` classes are by default those with no row in `y`. Name them for few-shot
        learning, where they have a few. `unlabeled` rows come from the novel classes, and make
        the fit transductive. A method refuses either kind of row if it cannot learn from it.
        """
        parameters.check(self)
        data = FitData.of(X, y, classes, unlabeled, novel, not self.needs_shared_space)
        self.check_task(len(data.shots) > 0, len(data.unlabeled) > 0, tuple(classes))
        labels = checks.positions(y, classes, "y")
        bookkeeping.warn_of(classes, data.X.matrix, labels, data.feature_names)
        scoring.warn_of_alike(self, classes)
        data.warn_of_unlike_pool()
        return stages.finish(stages.fit_inductive(self, data), data)

    def decision_function(self, X: Features, classes: pd.DataFrame) -> np.ndarray:
        """A score for each row and each class, [len(X), len(classes)]. Higher is better."""
        return scoring.scores(self, X, classes)

    def predict(self, X: ArrayLike | Tensor, classes: pd.DataFrame) -> np.ndarray:
        """The best label of `classes.index` for each row. These classes may be new to `fit`."""
        best = scoring.map_scores(self, lambda scores: scores.argmax(1), X, classes)
        return classes.index.to_numpy()[np.concatenate(best)]

    def predict_proba(self, X: ArrayLike | Tensor, classes: pd.DataFrame) -> np.ndarray:
        """Each row's probability of each of `classes`, given that it belongs to one of them."""
        return scoring.probabilities(self, self.decision_function(X, classes))

    def membership(self, X: Features, classes: pd.DataFrame) -> np.ndarray:
        """For each row, the share of true members of `classes` that look less like a member.

        So rejecting the rows below 0.05 loses about 5% of those that do belong. With no seen class,
        `TextGaussian` may compare the rows of `X` with one another, so give it the whole batch.
        """
        return scoring.membership(self, X, classes)

    def can_reject(self) -> bool:
        """Whether it has learned what `membership` needs."""
        return bool(self.membership_ or self.before_pool_)

    def ranks_within_batch(self, rate: float) -> bool:
        """Whether a row can fall below `rate` only by its rank among the rows that come with it."""
        return False

    def save(self, path: files.PathLike) -> None:
        """Write the fitted model to one safetensors file, for `zslkit.load_model`.

        It may replace an earlier model, but no other file.
        """
        content = state.to_bytes(self)
        files.check_outputs((path, files.MODEL))
        files.write(files.expand(path), content)

    # What Python and scikit-learn call.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        parameters.declare(cls)
        cls.display_name = vars(cls).get("display_name", cls.__name__)
        cls.source_digest = source.of_class(cls)  # now, since the file may be edited later

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. `calibrate` can be set whether or not the constructor takes it."""
        if "calibrate" in params:
            self.calibrate = params.pop("calibrate")
        return super().set_params(**params)

    def __sklearn_clone__(self) -> Self:
        copy = super().__sklearn_clone__()
        copy.seed, copy.calibrate = self.seed, self.calibrate
        return copy

    def __sklearn_is_fitted__(self) -> bool:
        return self.is_fitted_
