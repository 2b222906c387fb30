"""Some methods on the same splits and seeds, and how each differs from the first."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from zslkit import files
from zslkit.maths import bootstrap
from zslkit.protocol.records import metric_name
from zslkit.protocol.result import Result
from zslkit.protocol.task import HEADINGS, METRIC_NAMES
from zslkit.reporting import figure_files, paired, remarks
from zslkit.reporting.tables import scores, table
from zslkit.reporting.tables.table import Bold, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_IN_NAME = 160  # characters
SETTINGS = {
    "zsl": "zero-shot",
    "gzsl": "generalized",
    "transductive": "transductive",
    "transductive-gzsl": "transductive generalized",
}
KEY = (
    "Accuracies are in percent. A difference is paired, and is taken from "
    "{first}. Its 95% interval allows for other {sources}. p is adjusted for the number of rivals "
    "by Holm's method, and † marks p < 0.05."
)


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `zslkit.compare` returns."""

    results: Mapping[str, Sequence[Result]]
    """By method, one result for each split."""
    metric: str
    cautions: Sequence[str] = ()
    """Why its intervals say little, if they do."""

    def to_dict(self) -> dict[str, Any]:
        """What `zslkit compare --json` prints."""
        return {"metric": self.metric, "methods": [dict(row) for row in self._rows]}

    def to_frame(self) -> pd.DataFrame:
        """One row per method: the same numbers, the other metrics, and what was run."""
        rows, means = [], self._means()
        for row, (name, own) in zip(self._rows, self.results.items(), strict=True):
            low, high = row["interval"] or (None, None)
            first, data = own[0], own[0].task.origin
            rows.append(
                {name: row[name] for name in ("method", "mean", "rank", "difference")}
                | {"low": low, "high": high, "p": row["p"]}
                | {"metric": metric_name(first.runs[0], self.metric), **means.loc[name]}
                | {"dataset": data.name, "features": data.features, "embeddings": data.embeddings}
                | {"split": " ".join(result.task.origin.split for result in own)}
                | {"setting": first.task.name, "on": first.task.on}
                | {"seeds": len(first.runs), "trials": first.trials}
                | {"differs_in": remarks.differing(first, self._first()[0])}
                | ({"note": data.title} if data.demonstration else {})
            )
        return pd.DataFrame(rows)

    def save(self, folder: Path) -> Path:
        """Write the table as .csv, .md and .tex, and the figure as .pdf and .png.

        Their name says what was run, and ends in a digest of the table. So another comparison
        replaces none of them. Returns the path of the .tex file.
        """
        first = self._first()
        task, data = first[0].task, first[0].task.origin
        split = data.split if len(first) == 1 else f"{len(first)} splits"
        words = [*self.results, data.name, data.features, data.embeddings, split, task.name]
        words += [task.on, self.metric]
        name = re.sub(r"\W+", "-", " ".join(words), flags=re.ASCII)[-MOST_IN_NAME:]
        shown, values = self._table(), self.to_frame()
        stem = f"comparisons/{name}-{files.digest([shown.to_markdown(), values.to_csv()])[:8]}"
        files.write_outputs(folder, stem, table.contents(stem, values, [shown]))
        caption = f"{shown.caption} A line is the 95% interval of a paired difference."
        files.write_outputs(folder, stem, figure_files.contents(caption, self._figure()))
        return folder / f"{stem}.tex"

    def __repr__(self) -> str:
        shown = self._table()
        return "\n".join([shown.to_text(), "", *shown.notes, *shown.parameters])

    def _repr_html_(self) -> str:
        return self._table().to_html()

    def _first(self) -> Sequence[Result]:
        return next(iter(self.results.values()))

    def _means(self) -> pd.DataFrame:
        """Of each method and metric, over the splits."""
        metrics = self._first()[0].task.metrics
        lines = scores.tidy(self.results, metrics).astype({"value": float})
        means = lines.pivot_table("value", "method", "metric", sort=False)
        return means[scores.columns_of(self.results, metrics)]

    @cached_property
    def _rows(self) -> list[dict[str, Any]]:
        """Methods are ranked within each split, by their mean over the seeds."""
        first, *rest = samples = paired.resamples([*self.results.values()], self.metric)
        lines = scores.tidy(self.results, [self.metric])
        ranks = lines["value"].astype(float).round(9).groupby(lines["place"]).rank(ascending=False)
        rows = [
            {"method": name, "mean": float(sample[0])}
            | {"rank": float(ranks[lines["method"] == name].mean())}
            | dict.fromkeys(["difference", "interval", "p"])
            for name, sample in zip(self.results, samples, strict=True)
        ]
        p_values = bootstrap.adjusted([bootstrap.p_value(score - first) for score in rest])
        for row, score, p in zip(rows[1:], rest, p_values, strict=True):
            gap = bootstrap.interval(score - first).points()
            row |= {"difference": gap.estimate, "interval": [gap.low, gap.high], "p": p}
        return rows

    def _figure(self) -> "Figure":
        from zslkit.reporting import forest  # matplotlib is slow to import

        first, *names = self._names()
        lines = [
            forest.Line(
                "",
                name,
                bootstrap.Interval(row["difference"], *row["interval"]),
                "p < 0.05" if row["p"] < paired.LEVEL else "p ≥ 0.05",
            )
            for name, row in zip(names, self._rows[1:], strict=True)
        ]
        quantity = f"{METRIC_NAMES[self.metric]} minus that of {first}"
        return forest.plot(lines, self._first()[0].task.origin.label, quantity)

    def _table(self) -> Table:
        frame, first = self.to_frame(), self._first()
        task, names = first[0].task, self._names()
        cells = pd.DataFrame({"Method": names})
        metrics = ["unseen", "seen", self.metric] if task.generalized else [self.metric]
        for metric in scores.columns_of(self.results, metrics):
            texts = frame[metric].map("{:.1f}".format, na_action="ignore").fillna("–")
            is_best = np.isclose(frame[metric], frame[metric].max())
            cells[HEADINGS[metric]] = texts.astype(object).mask(is_best, texts.map(Bold))
        cells["Mean rank"] = frame["rank"].map("{:.1f}".format)
        cells["Difference [95%]"] = ["–", *map(_difference, self._rows[1:])]
        cells["p"] = ["–", *(f"{p:.3f}" if p >= 0.001 else "< 0.001" for p in frame["p"][1:])]

        data, seeds = task.origin, len(first[0].runs)
        sources = ["classes", "seeds"] if seeds > 1 else ["classes"]
        title = data.title
        if len(first) > 1:
            sources.append("splits")
            title = replace(data, split=f"random:0 to random:{len(first) - 1}").title
        shots = f" with {task.shots} shots" if task.shots else ""
        caption = (
            f"{METRIC_NAMES[self.metric]} on the {task.on} classes of {title}, in the "
            f"{SETTINGS[task.setting]} setting{shots}, from {seeds} seed{'s' if seeds > 1 else ''}."
        )
        by_name = dict(zip(names, self.results.values(), strict=True))
        notes = [KEY.format(first=names[0], sources=" and ".join(sources))]
        notes += self.cautions
        for name, text in zip(names[1:], frame["differs_in"][1:], strict=True):
            if isinstance(text, str):
                notes.append(f"{name} differs from {names[0]} in {text or 'no parameter'}.")
        notes += [remarks.tuning(own[0] for own in by_name.values())]
        calibrated = [n for n, own in by_name.items() if own[0].runs[0]["params"].get("calibrate")]
        if calibrated and task.generalized:
            notes.append(f"With a calibrated seen-class offset: {', '.join(calibrated)}.")
        notes += [*remarks.on_data(data), *remarks.first_stages(by_name)]
        notes += remarks.failures(by_name)
        parameters = list(remarks.parameters(by_name))
        return Table(caption, cells, list(dict.fromkeys(notes)), parameters=parameters)

    def _names(self) -> list[str]:
        """A method that was given by its name is shown as in other tables."""
        shown = [
            remarks.display_name(own[0])
            if name.casefold() == own[0].runs[0]["method"].casefold()
            else name
            for name, own in self.results.items()
        ]
        return shown if len(set(shown)) == len(shown) else list(self.results)


def _difference(row: dict[str, Any]) -> str:
    low, high = row["interval"]
    mark = "†" if row["p"] < paired.LEVEL else ""
    return f"{row['difference']:+.1f} [{low:+.1f}, {high:+.1f}]{mark}"
