"""From the rows of an experiment to their results on every dataset."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from typing import Any

from zslkit import files
from zslkit.data.dataset import Dataset
from zslkit.errors import Unsupported, ZslkitError
from zslkit.estimator.base import Method
from zslkit.methods import registry
from zslkit.protocol import sources
from zslkit.protocol.params import DataOptions, Params
from zslkit.protocol.result import (
    INDUCTIVE,
    TRANSDUCTIVE,
    NotRun,
    Outcome,
    Outcomes,
    Result,
    Results,
    records,
)
from zslkit.protocol.sources import Missing, Source
from zslkit.protocol.task import Task
from zslkit.running import sweep, tuning
from zslkit.running.keys import Head
from zslkit.running.runs import Job, Run
from zslkit.running.store import Store

Rows = Mapping[Any, tuple[str, Mapping[str, Any]]]
"""By label: a method, and the parameters that the experiment fixes."""


class Setup:
    """Parameters with their datasets, workers and store.

    `params` differs from the `given` ones only as `sources.for_study` says.
    """

    def __init__(
        self, given: Params, large: sources.Large = "no", shared_space: bool = False
    ) -> None:
        self.given, self.out = given, files.expand(given.out)
        self.store = Store(self.out)
        self.workers = sweep.start_workers(given.jobs, given.scheduler)
        self.params, self.options = sources.for_study(given, large)
        self.sources = list(self.options)
        self.sources = sources.with_shared_space(self.sources) if shared_space else self.sources
        self.datasets = [source for source in self.sources if isinstance(source, Dataset)]
        self.missing = [source for source in self.sources if isinstance(source, Missing)]
        self.runs: list[Head] = []
        """Those that have been asked for so far."""
        self.tables: dict[str, Results] = {}
        """Those that have been published so far, by their files."""
        self.searches: dict[tuple[type, Dataset], tuning.Search | Unsupported] = {}

    def fingerprints(self) -> list[str]:
        """Of the data that was read from files, or looked for there."""
        read = [s for s in self.sources if not s.demonstration and s is not sources.UNLISTED]
        return [source.fingerprint for source in read]

    def __str__(self) -> str:
        lines = [line for data in self.datasets for line in (data.title, *data.notes)]
        lines += [f"{source.label} will not be run. {source.reason}" for source in self.missing]
        lines += [self.params.skip_note()] if self.params.skipped() else []
        return "\n".join([*lines, f"Seeds: {self.params.seeds}"])


class Runner:
    """One half of `Study`, which gives it the setup."""

    @property
    def _setup(self) -> Setup:
        raise NotImplementedError

    @property
    def _params(self) -> Params:
        return self._setup.params

    def _progress(self) -> AbstractContextManager[None]:
        """Around whatever prints its progress."""
        raise NotImplementedError

    def wants(self, method: str) -> bool:
        """Whether `methods` and `skip` let this one run."""
        return self._lists(method) and not self._skips(method)

    def contenders(self, *defaults: str) -> Rows:
        """A row for each zero-shot one of `methods`, or else of `defaults`, or else of all.

        The last two leave out the methods for a shared space, unless a dataset has one. "All" are
        the inductive ones.
        """
        shared = any(data.shared_space for data in self._setup.datasets)
        every = [name for name, cls in registry.METHODS.items() if not cls.traits.needs_shots]
        every = [name for name in every if name not in registry.TRANSDUCTIVE]
        suited = [
            n for n in defaults or every if shared or not registry.lookup(n).needs_shared_space
        ]
        listed = self._other_rows(self._params.methods, {}, "zsl", 0)
        return listed or self._other_rows(suited, {}, "zsl", 0)

    def rivals(self, *names: str, inductive: bool = False, transductive: bool = False) -> Rows:
        """A row for each of these that `methods` allows. The two options label them as such."""
        suffix = INDUCTIVE * inductive + TRANSDUCTIVE * transductive
        return {registry.lookup(n).display_name + suffix: (n, {}) for n in names if self._lists(n)}

    def tune(self, rows: Rows) -> list[str]:
        """Give each row's method `trials` trials on each dataset, as `run` otherwise would.

        Returns what a table should say of it. The params files go to `out`/tuned.
        """
        if not (trials := self._params.trials):
            return ["No method was tuned for this table."]
        names = [name for name, _ in checked(rows).values() if not self._skips(name)]
        found = [self._search(name, data) for data in self._setup.datasets for name in names]
        reasons = [str(one) for one in found if isinstance(one, Unsupported)]
        return [
            f"Each method had {trials} tuning trials, for Top-1 on validation classes.",
            *reasons,
        ]

    def run(
        self,
        rows: Rows,
        *,
        setting: str = "zsl",
        shots: int = 0,
        on: str = "test",
        others: bool = False,
        choose: tuple[str, Sequence[Any]] | None = None,
        peek: bool = False,
    ) -> Results:
        """Run each row on every dataset. What cannot be run says why, in place of its result.

        `others` adds a row for any other of `methods` that suits the setting. With `choose`, a
        parameter and its values, each row first takes the value that is best on validation.
        `peek` also scores every epoch, as each run's `by_epoch`. No table takes such results.
        """
        rows = checked(rows)
        setup, wanted = self._setup, any(self._lists(name) for name, _ in rows.values())
        extra = self._other_rows(self._params.methods, rows, setting, shots) if others else {}

        @cache  # its checks read every row
        def task_on(data: Dataset) -> Task:
            return replace(Task.of(data, setting, on, shots), peeks=peek)

        def plan(label: Any, name: str, fixed: Mapping[str, Any], data: Source) -> Job | NotRun:
            if isinstance(data, Missing):
                return NotRun(data, data.reason)
            if label in rows and not wanted:
                return NotRun(data, f"{name} is not among the methods.")
            if self._skips(name):
                return NotRun(data, self._params.skip_note())
            try:
                task = task_on(data)
                task.check(self._params.method(name, data, **fixed))  # before any tuning
                return Job.of(self._method(name, data, fixed), task, label)
            except Unsupported as error:
                return NotRun(data, str(error))

        cells = {k: [plan(k, *v, d) for d in setup.sources] for k, v in {**rows, **extra}.items()}
        jobs = [cell for row in cells.values() for cell in row if isinstance(cell, Job)]
        with self._progress():
            jobs = tuning.choose(jobs, *choose, setup.workers, setup.store) if choose else jobs
            outcomes = sweep.attempt_all(jobs, self._params.seeds, setup.workers, setup.store)
        done = map(self._outcome, jobs, outcomes)
        table = {k: [next(done) if isinstance(c, Job) else c for c in v] for k, v in cells.items()}
        setup.runs += records(table.values())
        return Outcomes(table)

    def model(self, method: str, data: Dataset, /, setting: str = "zsl", **fixed: Any) -> Any:
        """The model behind seed 0 of a run: from the store, or fitted now and kept."""
        job = Job.of(self._method(method, data, fixed), Task.of(data, setting, "test"))
        self._setup.runs.append((run := Run(job, 0, self._setup.workers)).head)
        with self._progress():
            return sweep.model(run, self._setup.workers, self._setup.store)

    def _lists(self, method: str) -> bool:
        listed = [registry.lookup(name) for name in self._params.methods]
        return not listed or registry.lookup(method) in listed

    def _skips(self, method: str) -> bool:
        return registry.lookup(method) in map(registry.lookup, self._params.skipped())

    def _method(self, name: str, data: Dataset, fixed: Mapping[str, Any]) -> Method:
        found = self._search(name, data) if self._params.trials else None
        tuned = found.chosen if isinstance(found, tuning.Search) else {}
        return self._params.method(name, data, **{**tuned, **fixed})

    def _search(self, name: str, data: Dataset) -> tuning.Search | Unsupported:
        """Once for a method and a dataset, so that its rows differ only in what they fix."""
        if (key := (registry.lookup(name), data)) not in self._setup.searches:
            setup, params = self._setup, self._params
            start, pinned = params.method(name, data), params.pinned(name, data)
            try:
                with self._progress():
                    found = tuning.search(
                        start, data, params.trials, setup.workers, setup.out, pinned=pinned
                    )
                found.save(
                    setup.out / "tuned", setup.options.get(data) or DataOptions(data=data.name)
                )
                self._setup.searches[key] = found
            except Unsupported as error:
                self._setup.searches[key] = error
        return self._setup.searches[key]

    def _outcome(self, job: Job, outcome: Result | Exception) -> Outcome:
        """A method may find out only in its fit that it cannot take this data."""
        if isinstance(outcome, Unsupported):
            return NotRun(job.task.origin, str(outcome))
        tuned = isinstance(
            self._setup.searches.get((type(job.method), job.task.origin)), tuning.Search
        )
        return replace(sweep.succeeded(outcome), trials=self._params.trials * tuned)

    def _other_rows(self, names: Sequence[str], rows: Rows, setting: str, shots: int) -> Rows:
        taken = {registry.lookup(name) for name, _ in rows.values()}
        others: dict[str, Any] = {}
        for name in names:
            if (cls := registry.lookup(name)) not in taken:
                taken.add(cls)
                try:
                    cls().check_task(shots > 0, "transductive" in setting)
                    label = name if cls.display_name in [*rows, *others] else cls.display_name
                    others[label] = name, {}
                except Unsupported as error:
                    print(f"No row for {name}: {error}", file=sys.stderr)
        return others


def checked(rows: Mapping[Any, Any]) -> Rows:
    """A row may also be just a name, a class or an estimator."""
    pairs = {}
    for label, row in rows.items():
        pair = row if isinstance(row, tuple | list) else (row, {})
        if len(pair) != 2 or not isinstance(pair[1], Mapping):
            raise ZslkitError(f'The row "{label}" must be like ("detc", {{"lr": 0.001}}).')
        method, fixed = pair
        if isinstance(method, Method):
            given = {k: v for k, v in method.get_params(deep=False).items() if k != "seed"}
            method, fixed = type(method), given | {"calibrate": method.calibrate, **fixed}
        pairs[label] = method, fixed
    return pairs
