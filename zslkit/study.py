"""A notebook's handle on the kit."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from zslkit.data.dataset import Dataset
from zslkit.protocol import notebook
from zslkit.protocol.params import QUICK, Params
from zslkit.protocol.result import NotRun
from zslkit.protocol.sources import Large
from zslkit.reporting.publisher import Publisher
from zslkit.running.runner import Runner, Setup

T = TypeVar("T")


class Study(Runner, Publisher):
    """Runs experiments, and publishes their results. Pass it `globals()` after the parameters cell.

    If that cell is run again with other values, the study takes them.

    ImageNet takes part in one experiment, so a study leaves it out unless it is all that is
    listed. With `large="only"`, another dataset replaces it if it is not there.

    With `shared_space`, it keeps the datasets that have one. If none has, it makes one up.
    """

    def __init__(
        self, namespace: Mapping[str, Any], *, large: Large = "no", shared_space: bool = False
    ) -> None:
        self._namespace, self._options = namespace, (large, shared_space)
        self._parameter_runs = notebook.parameter_runs(namespace)
        self._current = Setup(notebook.params(namespace), *self._options)

    def __repr__(self) -> str:
        return str(self._setup)

    @property
    def datasets(self) -> list[Dataset]:
        """Those that could be loaded."""
        return self._setup.datasets

    def example(self, items: Iterable[T | NotRun]) -> T:
        """The first of `items` that was run, for a closer look. With none, the notebook ends."""
        for item in items:
            if not isinstance(item, NotRun):
                return item
        notebook.end("Nothing was run, so there is nothing to look at.")

    def check(self, what: str, value: float, *, above: float) -> None:
        """Show a value. With a notebook's default data and networks, also assert it is `above`.

        Other data has other figures, so there the bound would mean nothing.
        """
        shown = value if isinstance(value, int) else f"{value:.{1 if abs(value) >= 1 else 3}f}"
        print(f"{what}: {shown}")
        given, quick = self._setup.given, Params.read(QUICK)
        usual = (given.datasets, given.overrides) == (quick.datasets, quick.overrides)
        if usual and not given.trials:
            assert value > above, f"{what} is {shown}, and should be above {above:.3g}."

    @property
    def _setup(self) -> Setup:
        if (runs := notebook.parameter_runs(self._namespace)) != self._parameter_runs:
            if (params := notebook.params(self._namespace)) != self._current.given:
                self._current = Setup(params, *self._options)
                print(f"The parameters have changed.\n{self._current}")
            self._parameter_runs = runs
        return self._current

    def _progress(self) -> AbstractContextManager[None]:
        return notebook.plain_progress(self._namespace)
