"""A set of parameters with its datasets loaded, and its workers and its store ready."""

from pathlib import Path

from zslkit.data.dataset import Dataset
from zslkit.protocol import sources
from zslkit.protocol.params import Params
from zslkit.protocol.sources import Missing
from zslkit.running import sweep
from zslkit.running.keys import Head
from zslkit.running.store import Store


class Setup:
    """`params` differs from the `given` ones only as `sources.for_study` says."""

    def __init__(self, given: Params, large: sources.Large = "no") -> None:
        self.given, self.out = given, Path(given.out).expanduser()
        self.store = Store(self.out)
        self.workers = sweep.start_workers(given.jobs, given.scheduler)
        self.params, self.sources = sources.for_study(given, large)
        self.datasets = [source for source in self.sources if isinstance(source, Dataset)]
        self.missing = [source for source in self.sources if isinstance(source, Missing)]
        self.runs: list[Head] = []
        """Those that have been asked for so far."""

    def fingerprints(self) -> list[str]:
        """Of the data that was read from files, or looked for there."""
        read = [s for s in self.sources if not s.demonstration and s is not sources.UNLISTED]
        return [source.fingerprint for source in read]

    def __str__(self) -> str:
        lines = [line for data in self.datasets for line in (data.title, *data.notes)]
        lines += [f"{source.label} will not be run. {source.reason}" for source in self.missing]
        lines += [self.params.skip_note()] if self.params.skipped() else []
        return "\n".join([*lines, f"Seeds: {self.params.seeds}"])
