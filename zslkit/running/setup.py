"""A set of parameters, with the datasets, workers and store that they name."""

from typing import Any

from zslkit import files
from zslkit.data import random_split
from zslkit.data.dataset import Dataset
from zslkit.errors import Unsupported, ZslkitError
from zslkit.methods import registry
from zslkit.protocol import sources
from zslkit.protocol.params import DataOptions, Params
from zslkit.protocol.result import Results
from zslkit.protocol.sources import Missing
from zslkit.running import sweep, tuning
from zslkit.running.keys import Head
from zslkit.running.store import Store


class Setup:
    """`params` differs from the `given` ones only as `sources.for_study` says."""

    def __init__(
        self, given: Params, large: sources.Large = "no", shared_space: bool = False
    ) -> None:
        self.given = given
        self.out = files.expand(given.out)
        if taken := [path for path in (self.out, *self.out.parents) if path.is_file()]:
            raise ZslkitError(f"out must name a folder for the results, but {taken[0]} is a file.")
        self.store = Store(self.out)
        self.workers = sweep.start_workers(given.jobs, given.scheduler)
        self.params, self.options = sources.for_study(given, large)
        self.sources = self._listed = list(self.options)
        if shared_space:
            self.sources = sources.with_shared_space(self.sources)
        self.datasets = [source for source in self.sources if isinstance(source, Dataset)]
        self.missing = [source for source in self.sources if isinstance(source, Missing)]
        self.runs: list[Head] = []
        """Those that have been asked for so far."""
        self.tables: dict[str, Results] = {}
        """Those that have been published so far, by their files."""
        self.searches: dict[tuple[type, Dataset], tuning.Search | Unsupported] = {}
        self.recipes: dict[int, Any] = {}
        """By the `id` of each result, that result and its recipe, for a claim to repeat."""
        self._folds: dict[Dataset, list[Dataset]] = {}

    def folds(self, data: Dataset) -> list[Dataset]:
        """The `splits` class splits of that dataset, which together test every class."""
        if data not in self._folds:
            count = self.params.splits
            options = self.options.get(data) or DataOptions(data=data.name)
            self._folds[data] = [random_split.fold(data, n + 1, count) for n in range(count)]
            for fold in self._folds[data]:
                self.options[fold] = options.model_copy(update={"split": fold.split})
        return self._folds[data]

    def lists(self, method: str) -> bool:
        """Whether the parameter `methods` allows it."""
        listed = [registry.lookup(name) for name in self.params.methods]
        return not listed or registry.lookup(method) in listed

    def skips(self, method: str) -> bool:
        return registry.lookup(method) in map(registry.lookup, self.params.skipped())

    def fingerprints(self) -> list[str]:
        """Of the data that was read from files, or looked for there."""
        read = [s for s in self._listed if not s.demonstration and s is not sources.UNLISTED]
        return [source.fingerprint for source in read]

    def __str__(self) -> str:
        lines = [line for data in self.datasets for line in (data.title, *data.notes)]
        lines += [f"{source.label} will not be run. {source.reason}" for source in self.missing]
        if self.params.skipped():
            lines.append(self.params.skip_note())
        return "\n".join([*lines, f"Seeds: {self.params.seeds}"])
