"""One method's runs on one task, over seeds."""

import html
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from zslkit.data.dataset import Dataset
from zslkit.errors import ZslkitError
from zslkit.protocol.recipe import Recipe
from zslkit.protocol.records import metric_name
from zslkit.protocol.sources import Source
from zslkit.protocol.task import HEADINGS, Task

NOT_RUN = "not run"
INDUCTIVE = ", inductive"  # ends the label of a row that did not use the unlabelled data
TRANSDUCTIVE = ", transductive"  # and of one that did, among rows that did not


@dataclass(frozen=True, repr=False)
class Result:
    """What `zslkit.run` returns. Accuracies are in percent."""

    runs: list[dict[str, Any]]
    """One record per seed, as stored under `runs/`."""
    task: Task
    trials: int = 0
    """Of tuning, that chose its parameters in a study or a comparison."""
    recipe: Recipe | None = None

    @property
    def data(self) -> Dataset:
        """What was scored. On validation, that is the dataset's `validation()`."""
        return self.task.data

    @property
    def mean(self) -> dict[str, float]:
        return {name: statistics.fmean(values) for name, values in self._by_metric().items()}

    @property
    def sd(self) -> dict[str, float | None]:
        """The sample standard deviation over seeds, or None for a single seed."""
        return {
            name: statistics.stdev(values) if len(values) > 1 else None
            for name, values in self._by_metric().items()
        }

    def to_frame(self) -> pd.DataFrame:
        """One row per seed."""
        rows = [{**run["metrics"], "fit_seconds": run["fit_seconds"]} for run in self.runs]
        return pd.DataFrame(rows, index=pd.Index([run["seed"] for run in self.runs], name="seed"))

    def by_class(self, metric: str = "top1") -> pd.DataFrame:
        """Each class's accuracy, one row per seed: top-5 for `"top5"`, and otherwise top-1.

        For `"ausuc"` it is the area with that class as the only unseen one, or the only seen one.
        """
        key = f"per_class_{metric}" if metric in ("top5", "ausuc") else "per_class"
        rows, names = [run[key] for run in self.runs], list(self.runs[0][key])
        values = np.array([[row[name] for name in names] for row in rows])
        return pd.DataFrame(
            values, pd.Index([run["seed"] for run in self.runs], name="seed"), names
        )

    def by_epoch(self) -> pd.DataFrame:
        """Of a study's run with `peek`: top-1 after each epoch, one row per seed."""
        rows = [[scores["top1"] for scores in run["by_epoch"]] for run in self.runs]
        return pd.DataFrame(rows, self.to_frame().index, range(1, len(rows[0]) + 1))

    def to_dict(self) -> dict[str, Any]:
        """What `zslkit run --json` prints."""
        shared = ["method", "setting", "shots", "on", "params", "data", "device", "precision"]
        own = ["seed", "fit_seconds", "metrics"]
        return {
            **{key: self.runs[0][key] for key in shared},
            "demonstration": self.task.data.demonstration,
            "runs": [{key: run[key] for key in own} for run in self.runs],
            "mean": self.mean,
            "sd": self.sd,
        }

    def predictions(self) -> pd.DataFrame:
        """Columns seed, row (from 0, in the feature file), predicted and true."""
        labels, frames = self.task.candidates.index, []
        for run in self.runs:
            rows, predicted = self.task.draw(run["seed"]).rows, labels[run["predicted"]]
            frames.append(pd.DataFrame({"seed": run["seed"], "row": rows, "predicted": predicted}))
        table = pd.concat(frames, ignore_index=True)
        return table.assign(true=self.task.data.y[table["row"]])

    def failures(self) -> dict[tuple[str, str], str]:
        """What went wrong and how that shows, with the seeds that it happened to."""
        seeds: dict[tuple[str, str], list[str]] = {}
        for run in self.runs:
            found = [run.get("failure"), self.task.draw(run["seed"]).at_chance(run["metrics"])]
            for what, how in filter(None, found):
                seeds.setdefault((what, how), []).append(f"seed {run['seed']}")
        return {failure: ", ".join(names) for failure, names in seeds.items()}

    def __repr__(self) -> str:
        return f"{self._title()}\n{self._summary().to_string()}"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self._title())}</p>{self._summary().to_html()}"

    def _by_metric(self) -> dict[str, list[float]]:
        names = self.runs[0]["metrics"]
        return {name: [run["metrics"][name] for run in self.runs] for name in names}

    def _title(self) -> str:
        task = self.task
        return f"{self.runs[0]['method']} on {task.data.title}: {task.name}, {task.on} classes"

    def _summary(self) -> pd.DataFrame:
        rows = {f"seed {run['seed']}": run["metrics"] for run in self.runs}
        if len(self.runs) > 1:
            rows |= {"mean": self.mean, "sd": self.sd}
        table = pd.DataFrame.from_dict(rows, orient="index").map("{:.1f}".format)
        return table.rename(columns=lambda name: f"{HEADINGS[metric_name(self.runs[0], name)]} (%)")


@dataclass(frozen=True, repr=False)
class NotRun:
    """Takes the place of a result that a study could not have."""

    data: Source
    reason: str

    def __repr__(self) -> str:
        return f"Not run on {self.data.label}: {self.reason}"


Outcome = Result | NotRun
Results = Mapping[Any, Sequence[Outcome]]
"""By row label, then in the order in which the datasets are listed."""


class Outcomes(dict[Any, list[Outcome]]):
    """`Results` that a notebook shows as a table."""

    def __or__(self, other: Any) -> "Outcomes":  # type: ignore[override]
        return Outcomes({**self, **other})

    def _repr_html_(self) -> str:
        return self._summary().to_html()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self._summary().to_string())

    def _summary(self) -> pd.DataFrame:
        rows = {}
        for label, row in self.items():
            for one in row:
                if isinstance(one, NotRun):
                    rows[one.data.label, str(label)] = {NOT_RUN.capitalize(): one.reason}
                    continue
                rows[f"{one.task.origin.label}, {one.task.on} classes", str(label)] = {
                    f"{HEADINGS[metric_name(one.runs[0], name)]} (%)": f"{mean:.1f}"
                    + ("" if (sd := one.sd[name]) is None else f" ± {sd:.1f}")
                    for name, mean in one.mean.items()
                }
        in_blocks = dict(sorted(rows.items(), key=lambda item: item[0][0]))
        return pd.DataFrame.from_dict(in_blocks, orient="index").fillna("")


def by_dataset(results: Results) -> Iterator[tuple[Source, dict[Any, Result]]]:
    """Each dataset, with the rows that were run on it."""
    for outcomes in zip(*results.values(), strict=True):
        pairs = zip(results, outcomes, strict=True)
        yield outcomes[0].data, {label: one for label, one in pairs if isinstance(one, Result)}


def records(rows: Iterable[Sequence[Outcome]]) -> list[dict[str, Any]]:
    return [run for row in rows for one in row if isinstance(one, Result) for run in one.runs]


def require_metric(result: Result, metric: str) -> None:
    """Refuse a metric that the result's setting does not have."""
    if metric not in (known := result.runs[0]["metrics"]):
        raise ZslkitError(
            f'{result.task.name} has no metric "{metric}". It has {", ".join(known)}.'
        )
