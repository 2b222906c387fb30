"""A notebook's handle on the kit."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd

from zslkit import files
from zslkit.data.dataset import Dataset
from zslkit.errors import NothingRun, Unsupported, ZslkitError, suggest
from zslkit.methods import registry
from zslkit.protocol import notebook
from zslkit.protocol.params import QUICK, Params
from zslkit.protocol.project import enter_project
from zslkit.protocol.recipe import Variants, values_to_choose, variants_of
from zslkit.protocol.result import INDUCTIVE, TRANSDUCTIVE, NotRun, Result, Results, records
from zslkit.protocol.sources import Large
from zslkit.protocol.task import HEADINGS, METRIC_NAMES
from zslkit.reporting import claims, figure_files, remarks
from zslkit.reporting.claims import Beats, Claim
from zslkit.reporting.report.outputs import Output, publish
from zslkit.reporting.tables import frames, leaderboard, published, scores, table
from zslkit.reporting.tables.table import Table
from zslkit.running.setup import Setup, other_methods

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")


class Study:
    """Runs experiments, and publishes their results. Pass it `globals()` after the parameters cell.

    If that cell is run again with other values, the study takes them, and from then on refuses
    the datasets and results of the earlier ones.

    ImageNet takes part in one experiment, so a study leaves it out unless it is all that is
    listed. With `large="only"`, another dataset replaces it if it is not there.

    With `shared_space`, it keeps the datasets that have one. If none has, it makes one up.
    """

    def __init__(
        self, namespace: Mapping[str, Any], *, large: Large = "no", shared_space: bool = False
    ) -> None:
        if "In" in namespace and notebook.NAME_VARIABLE not in os.environ:  # not `reproduce`'s
            enter_project()
        self._cell = notebook.ParametersCell(namespace)
        self._options = large, shared_space
        self._current = Setup(self._cell.read(), *self._options)
        self._cell.note(self._current.datasets, self._current.given)

    def __repr__(self) -> str:
        return str(self._setup)

    @property
    def datasets(self) -> list[Dataset]:
        """Those that could be loaded."""
        return self._setup.datasets

    @property
    def is_quick(self) -> bool:
        """Whether sweeps should be short: `quick` is set, and no dataset is a real one."""
        return self._setup.params.quick and all(data.demonstration for data in self.datasets)

    # Choosing what to run.

    def wants(self, method: str) -> bool:
        """Whether `methods` and `skip` let this one run."""
        return self._setup.lists(method) and not self._setup.skips(method)

    def contenders(self, *defaults: str) -> Variants:
        """A row for each zero-shot one of `methods`, or else of `defaults`, or else of all.

        The last two leave out the methods for a shared space, unless a dataset has one. "All" are
        the inductive ones.
        """
        if listed := other_methods(self._setup.params.methods, {}):
            return listed
        names = list(defaults) or registry.inductive()
        if not any(data.shared_space for data in self.datasets):
            names = [name for name in names if not registry.lookup(name).needs_shared_space]
        return other_methods(names, {})

    def rivals(self, *names: str, inductive: bool = False, transductive: bool = False) -> Variants:
        """A row for each of these that `methods` allows. The two options label them as such."""
        suffix = INDUCTIVE if inductive else TRANSDUCTIVE if transductive else ""
        listed = filter(self._setup.lists, names)
        return {registry.lookup(name).display_name + suffix: (name, {}) for name in listed}

    # Running.

    def tune(self, rows: Variants) -> list[str]:
        """Give each row's method `trials` trials on each dataset, as `run` otherwise would.

        Returns what a table should say of it. The params files go to `out`/tuned.
        """
        setup = self._setup
        if not (trials := setup.params.trials):
            return []
        names = [name for name, _ in variants_of(rows).values() if not setup.skips(name)]
        with self._cell.training():
            found = [
                setup.planner.search(setup.tuning(name, data), data)
                for data in setup.datasets
                for name in names
            ]
        return [
            f"Each method had {trials} tuning trials, for Top-1 on validation classes.",
            *(str(one) for one in found if isinstance(one, Unsupported)),
        ]

    def run(
        self,
        rows: Variants,
        *,
        setting: str = "zsl",
        shots: int = 0,
        on: str = "test",
        others: bool = False,
        choose: Mapping[str, Sequence[Any]] | tuple[str, Sequence[Any]] | None = None,
        peek: bool = False,
        sweep: bool = False,
    ) -> Results:
        """Run each row on every dataset. What cannot be run says why, in place of its result.

        `others` adds a row for any other of `methods` that suits the setting. With `choose`,
        values by parameter, each row first takes those that are best on validation.
        `peek` also scores every epoch, as each run's `by_epoch`. No table takes such results.
        A `sweep` is no paper's experiment, and has one seed if the study `is_quick`.
        """
        setup, variants, values = self._setup, variants_of(rows), values_to_choose(choose)
        with self._cell.training():
            more = other_methods(setup.params.methods if others else [], variants, setting, shots)
            seeds = range(1 if sweep and self.is_quick else setup.params.seeds)
            task = {"setting": setting, "shots": shots, "on": on, "seeds": seeds}
            return setup.run(variants, more, **task, peek=peek, choose=values)

    def model(self, method: str, data: Dataset, /, setting: str = "zsl", **fixed: Any) -> Any:
        """The model behind seed 0 of a run: from the store, or fitted now and kept."""
        self._require_current([data])
        with self._cell.training():
            return self._setup.model(method, data, setting, fixed)

    def example(self, items: Iterable[T | NotRun]) -> T:
        """The first of `items` that was run, for a closer look. With none, the notebook ends."""
        for item in items:
            if not isinstance(item, NotRun):
                self._require_current([item])
                return item
        raise NothingRun("Nothing was run, so there is nothing to look at. The notebook ends here.")

    def check(self, what: str, value: float, *, above: float) -> None:
        """Show a value. With a notebook's default data and networks, also assert it is `above`.

        Other data has other figures, so there the bound would mean nothing. In an editor, where
        you may have changed the model, a value below the bound only gets a remark.
        """
        shown = value if isinstance(value, int) else f"{value:.{1 if abs(value) >= 1 else 3}f}"
        print(f"{what}: {shown}")
        given, quick = self._setup.given, Params.read(QUICK)
        usual = (given.datasets, given.overrides) == (quick.datasets, quick.overrides)
        if value > above or not usual or given.trials:
            return
        if not self._cell.is_being_edited():
            raise AssertionError(f"{what} is {shown}, and should be above {above:.3g}.")
        print(f"In the unchanged notebook, that is above {above:.3g}.")

    # Publishing. Each shows its output, and stores it under `out` for the report.

    def table(
        self,
        name: str,
        caption: str,
        results: Results | pd.DataFrame,
        metrics: Sequence[str] = ("top1",),
        notes: Sequence[str] = (),
    ) -> Output:
        """Our scores, beside the published table `name` if there is one. Also in `out`/tables.

        A DataFrame is shown as it is. The columns "X low" and "X high" become the interval of "X".
        """
        if isinstance(results, pd.DataFrame):
            datasets = self._setup_of_output().datasets
            about_data = [note for data in datasets for note in remarks.on_data(data)]
            values, shown = frames.to_table(caption, results, [*notes, *about_data])
            if titles := [data.title for data in datasets if data.demonstration]:
                values["note"] = values.get("note", "; ".join(titles))
            return self._publish(name, values, [shown], [])
        self._require_current(*results.values())
        for metric in metrics:
            if metric not in METRIC_NAMES:
                raise ZslkitError(f'There is no metric "{metric}". {suggest(metric, METRIC_NAMES)}')
        lines = scores.marked(scores.tidy(results, metrics))
        headings = {name: HEADINGS[name] for name in scores.columns_of(results, metrics)}
        all_notes = [*remarks.on(results), *notes]
        values, tables = published.compare(name, caption, lines, headings, all_notes)
        output = self._publish(name, values, tables, [results])
        self._setup.tables[output.name] = results
        return output

    def paper_table(
        self, name: str, caption: str, zsl: Results, gzsl: Results, notes: Sequence[str] = ()
    ) -> Output:
        """Like `table`, as papers print it: each dataset has the columns top-1, U, S and H."""
        self._require_current(*zsl.values(), *gzsl.values())
        values, shown = leaderboard.by_datasets(caption, zsl, gzsl, notes)
        return self._publish(name, values, [shown], [zsl, gzsl])

    def leaderboard(
        self,
        caption: str,
        zsl: Results,
        gzsl: Results,
        calibrated: Results,
        notes: list[str],
        name: str = "leaderboard",
    ) -> Output:
        """Like `table`, for the same rows in both settings, with a block for each dataset."""
        self._require_current(*zsl.values(), *gzsl.values(), *calibrated.values())
        values, shown = leaderboard.of_both_settings(caption, zsl, gzsl, calibrated, notes)
        return self._publish(name, values, [shown], [zsl, gzsl, calibrated])

    def ranking(self, name: str, caption: str, results: Results, metric: str = "top1") -> Output:
        """Like `table`, in order of `metric`, with intervals and the ranks that may be equal."""
        self._require_current(*results.values())
        values, shown = leaderboard.ranking(caption, results, metric)
        return self._publish(name, values, [shown], [results], leaderboard.finding(results, metric))

    def dataset_table(self, name: str, caption: str, counts: Mapping[str, Sequence[int]]) -> Output:
        """Like `table`, for counts that have one value for each of `datasets`."""
        values, tables = published.of_counts(name, caption, self._setup.sources, counts)
        return self._publish(name, values, tables, [])

    def figure(self, name: str, caption: str, figure: "Figure") -> Output:
        """Show a figure here and in the report. Also written to `out`/figures."""
        setup = self._setup_of_output()
        written = figure_files.contents(caption, figure)
        output = Output(_stem("figures", name), caption, figure_files.preview(figure))
        # A figure does not say what it shows, so it names every run so far.
        return publish(output, setup, setup.runs, written)

    def claims(self, paper: str, *made: Claim | Beats) -> Output:
        """A verdict on each claim and dataset. `reproduce` gathers them from all notebooks.

        With the parameter `splits`, the rows of each claim are first run again on that many class
        splits, each with about as many test classes as the dataset's own.
        """
        self._require_current(*(side for claim in made for side in claim.sides))
        setup, earlier = self._setup, len(self._setup.runs)
        with self._cell.training():
            judged = [claim.judge(paper, setup.over_splits) for claim in made]
        rows = [
            claims.locate(row, sides, setup.tables)
            for claim, own in zip(made, judged, strict=True)
            for row, sides in zip(own, zip(*claim.sides, strict=True), strict=True)
        ]
        runs = records(side for claim in made for side in claim.sides) + setup.runs[earlier:]
        what = [c.comparison if isinstance(c, Claim) else [c.label, c.where] for c in made]
        name = f"claims/{files.digest([paper, what])}"
        content = table.by_mime_type([claims.table(rows)])
        if figure := claims.figure(rows):
            content |= figure_files.preview(figure)
        return publish(Output(name, claims.CAPTION, content, rows), setup, runs, {})

    @property
    def _setup(self) -> Setup:
        if self._cell.has_run_again():
            if (params := self._cell.read()) != self._current.given:
                self._current = Setup(params, *self._options)
                print(f"The parameters have changed.\n{self._current}")
            self._cell.note(self._current.datasets, params)
        return self._current

    def _setup_of_output(self) -> Setup:
        """For what does not say where it comes from. It must have been made since any change."""
        if self._cell.has_run_again() and self._cell.read() != self._current.given:
            raise ZslkitError(notebook.CHANGED)
        return self._current

    def _require_current(self, *rows: Iterable[object]) -> None:
        items = [one.task.origin if isinstance(one, Result) else one for r in rows for one in r]
        datasets = [one for one in items if isinstance(one, Dataset)]
        self._cell.require_current(datasets, self._setup.given)

    def _publish(
        self,
        name: str,
        values: pd.DataFrame,
        tables: list[Table],
        sources: list[Results],
        finding: str = "",
    ) -> Output:
        stem = _stem("tables", name)
        parameters = list(remarks.parameters(sources[0])) if sources else []
        tables = [replace(tables[0], parameters=parameters), *tables[1:]]
        runs = records(row for results in sources for row in results.values())
        output = Output(stem, tables[0].caption, table.by_mime_type(tables), finding=finding)
        written = table.contents(stem, values, tables)
        return publish(output, self._setup, runs or self._setup.runs, written)


def _stem(folder: str, name: str) -> str:
    """A dot is part of a name, as in "margin_0.5", unless one of the written suffixes follows."""
    return f"{folder}/" + re.sub(r"\.(csv|md|tex|png|pdf|txt)$", "", str(name))
