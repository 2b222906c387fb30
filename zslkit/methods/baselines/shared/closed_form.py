"""Methods with a formula for a fit, which makes it cheap to try a whole grid of parameters."""

from collections.abc import Callable
from itertools import product
from typing import Any, ClassVar

from torch import Tensor

from zslkit.estimator import holdout, inputs
from zslkit.estimator.base import Method
from zslkit.estimator.inputs import Novel
from zslkit.estimator.parameters import Count, Seed
from zslkit.estimator.traits import Traits
from zslkit.maths.least_squares import Moments
from zslkit.maths.metrics import mean_class_accuracy

DECADES = [1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0, 1e3]

Solve = Callable[..., None]
"""Takes one point of the grid, and ends the fit."""


class ClosedForm(Method):
    """A subclass writes `_grid`, `_solver` and `_scores`.

    A parameter of the grid that is left at None is chosen inside `fit`, for zero-shot accuracy on a
    held-out quarter of the seen classes.

    Attributes:
        chosen_: The value used for each parameter that may be None.
    """

    calibrate: bool = False
    seed: Seed = 0
    device: str = "auto"
    threads: Count = 1

    traits = Traits(uses_unlabeled=False, tunes_itself=True, sorts_rows=True)
    _grid: ClassVar[dict[str, list[Any]]]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "_grid" in vars(cls):  # `zslkit tune` searches the same ranges, between the points too
            cls.search_space = {
                name: values if isinstance(values[0], str) else (values[0], values[-1])
                for name, values in cls._grid.items()
            }

    def _solver(self, X: Tensor, y: Tensor, descriptions: Tensor) -> Solve:
        """Do the work that all grid points share."""
        raise NotImplementedError

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        self.chosen_ = self._choose(X, y, descriptions)
        self._solver(X, y, descriptions)(**self.chosen_)

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> None:
        """Their papers have no few-shot learning. We solve again, with the shots as seen rows."""
        self._solver(*novel.as_seen(X, y, descriptions))(**self.chosen_)

    def _choose(self, X: Tensor, y: Tensor, descriptions: Tensor) -> dict[str, Any]:
        grid = {
            name: values if getattr(self, name) is None else [getattr(self, name)]
            for name, values in self._grid.items()
        }
        held, held_rows, labels = holdout.folds(y, len(descriptions))[0]
        middle = {name: values[len(values) // 2] for name, values in grid.items()}
        options = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        if held.all() or len(options) == 1:
            return middle
        solve = self._solver(X[~held_rows], labels[~held_rows], descriptions[~held])
        rows, true = X[held_rows], labels[held_rows].cpu().numpy()

        def score(option: dict[str, Any]) -> tuple[float, int]:
            """Of equally accurate options, the best is the one nearest the middle of the grid."""
            solve(**option)
            predicted = self._scores(rows, descriptions[held]).argmax(1).cpu().numpy()
            steps = sum(abs(v.index(option[k]) - len(v) // 2) for k, v in grid.items())
            return mean_class_accuracy(predicted == true, true), -steps

        return max(options, key=score)

    def _chosen_parameters(self) -> dict[str, Any]:
        return self.chosen_

    def _moments(self, X: Tensor, y: Tensor, descriptions: Tensor) -> Moments:
        inputs.refuse_wide(X, self.display_name)
        return Moments.of(self._unit(X), y, len(descriptions))

    def _unit(self, X: Tensor) -> Tensor:
        """Rows of about unit length, so that one grid suits any number of features."""
        return X / self.n_features_in_**0.5
