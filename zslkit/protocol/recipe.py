"""How one result is made. A result keeps its recipe, so a claim can repeat it on other classes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

from zslkit.data.dataset import Dataset
from zslkit.errors import ZslkitError
from zslkit.estimator.base import Method


class Tuning(NamedTuple):
    """A search on the validation classes. Its first trial is `start`."""

    start: Method
    space: Mapping[str, Any]
    trials: int
    setting: str = "zsl"
    shots: int = 0


@dataclass(frozen=True, eq=False)
class Recipe:
    label: str
    """Its name in messages."""
    method: Method
    data: Dataset
    setting: str = "zsl"
    shots: int = 0
    on: str = "test"
    seeds: Sequence[int] = (0,)
    peek: bool = False
    """Whether the model is also scored after every epoch."""
    tuning: Tuning | None = None
    held: Collection[str] = ()
    """The parameters of `method` that stay as they are, whatever `tuning` finds."""
    choose: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """By parameter, values of which the best on validation is taken, after any tuning."""

    def choices(self) -> list[dict[str, Any]]:
        """Each combination of the values of `choose`."""
        return [dict(zip(self.choose, one, strict=True)) for one in product(*self.choose.values())]


Variants = Mapping[Any, tuple[str, Mapping[str, Any]]]
"""By label: a method, and the parameters that the experiment fixes."""


def variants_of(rows: Mapping[Any, Any]) -> Variants:
    """A row may also be just a name, a class or an estimator."""
    variants = {}
    for label, row in rows.items():
        pair = row if isinstance(row, tuple | list) else (row, {})
        if len(pair) != 2 or not isinstance(pair[1], Mapping):
            raise ZslkitError(f'The row "{label}" must be like ("detc", {{"lr": 0.001}}).')
        method, fixed = pair
        if isinstance(method, Method):
            given = {k: v for k, v in method.get_params(deep=False).items() if k != "seed"}
            method, fixed = type(method), given | {"calibrate": method.calibrate, **fixed}
        variants[label] = method, fixed
    return variants


def values_to_choose(choose: Any) -> dict[str, list[Any]]:
    """From a mapping, or from a pair of one parameter and its values."""
    match choose:
        case None:
            return {}
        case (str() as name, values):
            choose = {name: values}
    if isinstance(choose, Mapping) and all(
        isinstance(values, Collection) and not isinstance(values, str) and len(values)
        for values in choose.values()
    ):
        return {name: list(values) for name, values in choose.items()}
    raise ZslkitError('choose lists the values of a parameter, as in {"margin": [0.5, 1.0]}.')
