"""What every notebook does with its parameters: load, run, and write tables and figures."""

import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zslkit import files
from zslkit.data.dataset import Dataset
from zslkit.errors import ZslkitWarning
from zslkit.experiments import published, sweep, tables
from zslkit.experiments.exhibit import Exhibit
from zslkit.experiments.params import Params
from zslkit.experiments.protocol import METRIC_NAMES, Task
from zslkit.experiments.result import Result
from zslkit.experiments.store import SOURCE, Store, describe
from zslkit.methods import registry
from zslkit.methods.base import Method

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Results = Mapping[str, Sequence[Result]]
"""By row label, then in the order of `Study.datasets`."""


class Study:
    """A notebook's parameters, put to work. Pass it `globals()` after the parameters cell."""

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        names = {*Params.model_fields, *_injected(namespace)} & namespace.keys()
        self._params = Params.of({name: namespace[name] for name in names}, "parameters")
        with warnings.catch_warnings(action="ignore", category=ZslkitWarning):  # shown as notes
            self.datasets = [options.load() for options in self._params.datasets]
        self._out = Path(self._params.out).expanduser()
        self._store = Store(self._out)
        choices = self._params.model_dump(include={"seeds", "methods", "overrides", "device"})
        self._key = files.digest([choices, [data.identity() for data in self.datasets], SOURCE])

    def __repr__(self) -> str:
        lines = [line for data in self.datasets for line in [data.title, *data.notes]]
        return "\n".join([*lines, f"Seeds: {self._params.seeds}"])

    def run(
        self,
        rows: Mapping[str, tuple[str, Mapping[str, Any]]],
        *,
        setting: str = "zsl",
        on: str = "test",
    ) -> Results:
        """Run `{label: (method, fixed settings)}`, and any other `methods`, on every dataset."""
        own = {registry.lookup(name) for name, _ in rows.values()}
        plan = dict(rows)
        for name in self._params.methods:
            if (cls := registry.lookup(name)) not in own:
                plan[name if cls.__name__ in plan else cls.__name__] = (name, {})
                own.add(cls)
        pairs = [
            (self._params.method(name, data, **fixed), data)
            for name, fixed in plan.values()
            for data in self.datasets
        ]
        seeds, jobs = self._params.seeds, self._params.jobs
        results = iter(sweep.run_all(pairs, setting, seeds, on, jobs, self._store))
        return {label: [next(results) for _ in self.datasets] for label in plan}

    def model(self, method: str, data: Dataset, /, **fixed: Any) -> Any:
        """The model behind seed 0 of a run: from the store, or fitted now and kept."""
        task = Task.pose(data, "zsl", "test")
        estimator = sweep.seeded(self._params.method(method, data, **fixed), 0)
        head = describe(estimator, task, data.identity())
        model: Method | None = self._store.model(head)
        if model is None:
            model = task.fit(estimator)
            self._store.keep_model(head, model)
        return model

    def table(self, name: str, caption: str, results: Results, metrics: Sequence[str]) -> Exhibit:
        """Our scores beside the published table `name`. Also written to `out`/tables."""
        rows, notes = [], [_spread(self._params.seeds)]
        for position, data in enumerate(self.datasets):
            for label, by_dataset in results.items():
                result = by_dataset[position]
                values: dict[str, Any] = {"seeds": len(result.runs)}
                for metric in metrics:
                    values |= {metric: result.mean[metric], f"{metric}_sd": result.sd[metric]}
                rows.append(published.our_row(data, label, values))
                if result._task.on == "validation":  # never comparable with a published figure
                    rows[-1]["split"] += ", validation classes"
                notes += _remarks(f"{label} on {data.label}", result)
        headings = {metric: METRIC_NAMES[metric] for metric in metrics}
        return self._publish(name, caption, rows, headings, notes)

    def dataset_table(self, name: str, caption: str, counts: Sequence[dict[str, int]]) -> Exhibit:
        """Like `table`, for one mapping of counts per dataset."""
        rows = [published.our_row(d, "", c) for d, c in zip(self.datasets, counts, strict=True)]
        headings = {count: count.replace("_", " ").capitalize() for count in counts[0]}
        return self._publish(name, caption, rows, headings, [])

    def figure(self, name: str, caption: str, figure: "Figure") -> Exhibit:
        """Show a figure here and in the report. Also written to `out`/figures."""
        return Exhibit.of_figure(self._key, caption, figure, self._out / "figures" / name)

    def _publish(
        self,
        name: str,
        caption: str,
        rows: list[published.Row],
        headings: Mapping[str, str],
        notes: list[str],
    ) -> Exhibit:
        demonstrations = [data for data in self.datasets if data.demonstration]
        for row in rows:
            row["note"] = next((d.title for d in demonstrations if d.name == row["dataset"]), "")
        notes = [*(f"Measured on {data.title}." for data in demonstrations), *notes]
        values, panels = published.compare(name, caption, rows, headings, notes)
        tables.save(self._out / "tables" / name, values, panels)
        return Exhibit.of_table(self._key, panels)


def _injected(namespace: Mapping[str, Any]) -> list[str]:
    """The names that papermill set. It only warns about one that the notebook does not have."""
    cells = [cell for cell in namespace.get("In", []) if cell.startswith("# Parameters\n")]
    return [name for cell in cells for name in re.findall(r"^(\w+) = ", cell, re.MULTILINE)]


def _spread(seeds: int) -> str:
    if seeds == 1:
        return "Accuracies are in percent. Ours are from one seed."
    return f"Accuracies are in percent. Ours are the mean ± standard deviation of {seeds} seeds."


def _remarks(subject: str, result: Result) -> list[str]:
    """What the reader of a row should know: settings that are not the defaults, and bad signs."""
    record, remarks = result.runs[0], []
    defaults = registry.settings_of(registry.create(record["method"], {}))
    if changed := [f"{k}={v}" for k, v in record["params"].items() if v != defaults[k]]:
        remarks.append(f"{subject} departs from the kit's defaults: {', '.join(changed)}.")
    if any(result._task.at_chance(run["metrics"]) for run in result.runs):
        remarks.append(f"{subject} scores at chance level with at least one seed.")
    return remarks
