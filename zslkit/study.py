"""What every notebook does with its parameters: load, run, and write tables and figures."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import pandas as pd

from zslkit import files
from zslkit.data.benchmarks import imagenet
from zslkit.data.dataset import Dataset
from zslkit.errors import Unsupported
from zslkit.estimator.base import Method
from zslkit.methods import registry
from zslkit.protocol import sources
from zslkit.protocol.params import INCIDENTAL, DataOptions, Params
from zslkit.protocol.result import NOT_RUN, NotRun, Results
from zslkit.protocol.sources import Missing, Source
from zslkit.protocol.task import METRIC_NAMES, Task
from zslkit.reporting import claims, leaderboard, published, ranking, remarks, tables
from zslkit.reporting.exhibit import Exhibit
from zslkit.running import sweep, tuning
from zslkit.running.runs import Job
from zslkit.running.store import SOURCE, Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Rows = Mapping[Any, tuple[str, Mapping[str, Any]]]
"""By label: a method, and the settings that the experiment fixes."""
T = TypeVar("T")
UNLISTED = Missing(imagenet.NAME, "", "", "", f"{imagenet.NAME} is not among the datasets.")


class Study:
    """A notebook's parameters, put to work. Pass it `globals()` after the parameters cell.

    ImageNet takes part in one experiment, so a study leaves it out unless it is all that is
    listed. With `large="only"`, another dataset stands in for it if it is not there.
    """

    def __init__(
        self, namespace: Mapping[str, Any], *, large: Literal["no", "too", "only"] = "no"
    ) -> None:
        names = {*Params.model_fields, *_injected(namespace)} & namespace.keys()
        self._params = Params.of({name: namespace[name] for name in names}, "parameters")
        entries = namespace.get("datasets")
        entries = entries if isinstance(entries, list | tuple) else [entries]
        for options, entry in zip(self._params.datasets, entries, strict=False):
            if isinstance(entry, Dataset):
                options._given = entry
        self._out = Path(self._params.out).expanduser()
        self._store = Store(self._out)
        self._workers = sweep.start_workers(self._params.jobs, self._params.scheduler)
        self._tuned: dict[tuple[type, Dataset], dict[str, Any]] = {}
        choices = self._params.model_dump(
            exclude=dict.fromkeys([*INCIDENTAL, "only"], True)
            | {"datasets": {"__all__": {"fetch"}}}
        )
        listed = self._params.datasets
        small = [options for options in listed if not sources.is_large(options)]
        if large == "only":
            self._sources = self._large_scale(small)
        else:
            self._sources = sources.gather(listed if large == "too" else small or listed)
            sources.refuse_typing_error(self._sources)
        self.datasets = [source for source in self._sources if isinstance(source, Dataset)]
        read = [s.fingerprint for s in self._sources if not s.demonstration and s is not UNLISTED]
        self._mark = {"key": files.digest([choices, SOURCE]), "data": read}

    def __repr__(self) -> str:
        lines = []
        for source in self._sources:
            if isinstance(source, Missing):
                lines.append(f"{source.label} will not be run. {source.reason}")
            else:
                lines += [source.title, *source.notes]
        if self._params.skipped():
            lines.append(self._params.skip_note())
        return "\n".join([*lines, f"Seeds: {self._params.seeds}"])

    def wants(self, method: str) -> bool:
        """Whether `methods` and `skip` let this one run."""
        return self._lists(method) and not self._skips(method)

    def contenders(self, *defaults: str) -> Rows:
        """A row for each zero-shot one of `methods`, or else of `defaults`, or else of all."""
        every = [name for name, cls in registry.METHODS.items() if not cls.needs_shots]
        listed = self._other_rows(self._params.methods, {}, "zsl", 0)
        return listed or self._other_rows(defaults or every, {}, "zsl", 0)

    def rivals(self, *names: str, inductive: bool = False) -> Rows:
        """A row for each of these that `methods` allows. `inductive` labels them as such."""
        suffix = published.INDUCTIVE if inductive else ""
        return {registry.lookup(n).display_name + suffix: (n, {}) for n in names if self._lists(n)}

    def tune(self, rows: Rows) -> list[str]:
        """Give each row's method `trials` trials on each dataset, for all later runs here.

        Returns what a table should say of it. The params files go to `out`/tuned.
        """
        trials, workers = self._params.trials, self._workers
        if not trials:
            return ["No method was tuned for this table."]
        listed = [options for options in self._params.datasets if not sources.is_large(options)]
        notes = [f"Each method had {trials} tuning trials, for Top-1 on validation classes."]
        for options, data in zip(listed or self._params.datasets, self._sources, strict=True):
            if isinstance(data, Missing):
                continue
            for name in (name for name, _ in rows.values() if not self._skips(name)):
                try:
                    method = self._params.method(name, data)
                    found = tuning.search(
                        method, data, trials=trials, workers=workers, out=self._out
                    )
                except Unsupported as error:
                    notes.append(str(error))
                    continue
                found.save(self._out / "tuned", options)
                self._tuned[type(method), data] = found.chosen
        return notes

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
        setting and its values, each row first takes the value that is best on validation.
        `peek` also scores every epoch, as each run's `by_epoch`. No table takes such results.
        """
        wanted = any(self._lists(name) for name, _ in rows.values())
        extra = self._other_rows(self._params.methods, rows, setting, shots) if others else {}
        plan = {**rows, **extra}
        cells: dict[tuple[Any, int], Job | NotRun] = {}
        for position, data in enumerate(self._sources):
            for label, (name, fixed) in plan.items():
                if isinstance(data, Missing):
                    cells[label, position] = NotRun(data, data.reason)
                elif label in rows and not wanted:
                    cells[label, position] = NotRun(data, f"{name} is not among the methods.")
                elif self._skips(name):
                    cells[label, position] = NotRun(data, self._params.skip_note())
                else:
                    method = self._method(name, data, fixed)
                    try:
                        task = replace(Task.of(data, setting, on, shots), peeks=peek)
                        cells[label, position] = Job.of(method, task, label)
                    except Unsupported as error:
                        cells[label, position] = NotRun(data, str(error))
        jobs = [cell for cell in cells.values() if isinstance(cell, Job)]
        if choose:
            jobs = sweep.tuned(jobs, *choose, self._workers, self._store)
        results = iter(sweep.run_all(jobs, self._params.seeds, self._workers, self._store))
        done = {key: c if isinstance(c, NotRun) else next(results) for key, c in cells.items()}
        return {label: [done[label, p] for p in range(len(self._sources))] for label in plan}

    def example(self, items: Iterable[T | NotRun]) -> T:
        """The first of `items` that was run, for a closer look. With none, the notebook ends."""
        for item in items:
            if not isinstance(item, NotRun):
                return item
        print("Nothing was run, so there is nothing to look into. The notebook ends here.")
        sys.exit(0)  # papermill takes this as a clean end

    def model(self, method: str, data: Dataset, /, setting: str = "zsl", **fixed: Any) -> Any:
        """The model behind seed 0 of a run: from the store, or fitted now and kept."""
        job = Job.of(self._method(method, data, fixed), Task.of(data, setting, "test"))
        return sweep.model(job, self._workers, self._store)

    def table(self, name: str, caption: str, results: Results, metrics: Sequence[str]) -> Exhibit:
        """Our scores, beside the published table `name` if there is one. Also in `out`/tables."""
        rows = [
            published.row_of(str(label), outcomes[position], metrics)
            for position in range(len(self._sources))
            for label, outcomes in results.items()
        ]
        headings = {metric: METRIC_NAMES[metric] for metric in metrics}
        return self._publish(name, caption, rows, headings, list(remarks.on(results)))

    def leaderboard(
        self, caption: str, zsl: Results, gzsl: Results, calibrated: Results, notes: list[str]
    ) -> Exhibit:
        """Like `table`, for the same rows in both settings, with the datasets side by side."""
        values, panel = leaderboard.build(caption, zsl, gzsl, calibrated, notes)
        return self._exhibit("leaderboard", values, [panel])

    def ranking(self, name: str, caption: str, results: Results, metric: str = "top1") -> Exhibit:
        """Like `table`, in order of `metric`, with intervals and the ranks too close to call."""
        values, panel = ranking.build(caption, results, metric)
        return self._exhibit(name, values, [panel])

    def dataset_table(
        self, name: str, caption: str, counts: Mapping[str, Sequence[int]]
    ) -> Exhibit:
        """Like `table`, for counts that have one value for each of `datasets`."""
        columns = {count: iter(values) for count, values in counts.items()}
        rows, notes = [], [f"Measured on {d.title}." for d in self.datasets if d.demonstration]
        for data in self._sources:
            if isinstance(data, Missing):
                rows.append(published.our_row(data, "", dict.fromkeys(counts, NOT_RUN)))
                notes.append(f"Not run: {data.reason}")
            else:
                rows.append(published.our_row(data, "", {k: next(v) for k, v in columns.items()}))
        headings = {count: count.replace("_", " ").capitalize() for count in counts}
        return self._publish(name, caption, rows, headings, notes)

    def figure(self, name: str, caption: str, figure: "Figure") -> Exhibit:
        """Show a figure here and in the report. Also written to `out`/figures."""
        return Exhibit.of_figure(self._mark, caption, figure, self._out / "figures" / name)

    def claims(self, paper: str, *made: claims.Claim | claims.Beats) -> Exhibit:
        """A verdict on each claim and dataset. `reproduce` gathers them from all notebooks."""
        rows = [row for claim in made for row in claim.judge(paper)]
        return Exhibit.of_table(self._mark | {"claims": rows}, [claims.panel(rows)])

    def _lists(self, method: str) -> bool:
        listed = [registry.lookup(name) for name in self._params.methods]
        return not listed or registry.lookup(method) in listed

    def _skips(self, method: str) -> bool:
        return registry.lookup(method) in map(registry.lookup, self._params.skipped())

    def _method(self, name: str, data: Dataset, fixed: Mapping[str, Any]) -> Method:
        tuned = self._tuned.get((registry.lookup(name), data), {})
        return self._params.method(name, data, **{**tuned, **fixed})

    def _large_scale(self, small: list[DataOptions]) -> list[Source]:
        found = sources.gather([o for o in self._params.datasets if o not in small])
        if any(isinstance(source, Dataset) for source in found):
            return found
        for options in small:
            if isinstance(stand_in := sources.gather([options])[0], Dataset):
                return [stand_in, *(found or [UNLISTED])]
        quick = Params.read(files.shipped("params") / "quick.yaml")
        self._params = self._params.model_copy(update={"overrides": quick.overrides, "seeds": 1})
        return [*sources.gather(quick.datasets), *(found or [UNLISTED])]

    def _other_rows(self, names: Sequence[str], rows: Rows, setting: str, shots: int) -> Rows:
        taken = {registry.lookup(name) for name, _ in rows.values()}
        others: dict[str, str] = {}
        for name in names:
            if (cls := registry.lookup(name)) not in taken:
                taken.add(cls)
                try:
                    cls().check_task(shots > 0, setting == "transductive")
                    others[name if cls.display_name in [*rows, *others] else cls.display_name] = (
                        name
                    )
                except Unsupported as error:
                    print(f"No row for {name}: {error}", file=sys.stderr)
        return {label: (name, {}) for label, name in others.items()}

    def _publish(
        self,
        name: str,
        caption: str,
        rows: list[published.Row],
        headings: Mapping[str, str],
        notes: list[str],
    ) -> Exhibit:
        demonstrations = {data.name: data.title for data in self.datasets if data.demonstration}
        for row in rows:
            row["note"] = demonstrations.get(row["dataset"], "")
        return self._exhibit(name, *published.compare(name, caption, rows, headings, notes))

    def _exhibit(self, name: str, values: pd.DataFrame, panels: list[tables.Panel]) -> Exhibit:
        tables.save(self._out / "tables" / name, values, panels)
        return Exhibit.of_table(self._mark, panels)


def _injected(namespace: Mapping[str, Any]) -> list[str]:
    """The names that papermill set. It only warns about one that the notebook does not have."""
    cells = [cell for cell in namespace.get("In", []) if cell.startswith("# Parameters\n")]
    return [name for cell in cells for name in re.findall(r"^(\w+) = ", cell, re.MULTILINE)]
