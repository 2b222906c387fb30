"""A notebook's handle on the kit."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from zslkit.protocol import notebook
from zslkit.protocol.result import NotRun
from zslkit.protocol.sources import Large
from zslkit.reporting.publisher import Publisher
from zslkit.running.runner import Runner, Setup

T = TypeVar("T")


class Study(Runner, Publisher):
    """Runs experiments, and publishes their results. Pass it `globals()` after the parameters cell.

    ImageNet takes part in one experiment, so a study leaves it out unless it is all that is
    listed. With `large="only"`, another dataset replaces it if it is not there.

    With `shared_space`, it keeps the datasets that have one. If none has, it makes one up.
    """

    def __init__(
        self, namespace: Mapping[str, Any], *, large: Large = "no", shared_space: bool = False
    ) -> None:
        super().__init__(Setup(notebook.params(namespace), large, shared_space))
        self.datasets = self._setup.datasets

    def __repr__(self) -> str:
        return str(self._setup)

    def example(self, items: Iterable[T | NotRun]) -> T:
        """The first of `items` that was run, for a closer look. With none, the notebook ends."""
        for item in items:
            if not isinstance(item, NotRun):
                return item
        notebook.end("Nothing was run, so there is nothing to look at.")
