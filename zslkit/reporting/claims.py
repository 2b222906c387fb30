"""Does a paper's conclusion hold? A difference, its interval, and a verdict."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from zslkit.errors import ZslkitError
from zslkit.maths import bootstrap
from zslkit.protocol.result import (
    INDUCTIVE,
    NOT_RUN,
    NotRun,
    Outcome,
    Result,
    Results,
    by_dataset,
    require_metric,
)
from zslkit.protocol.sources import Source
from zslkit.reporting import published
from zslkit.reporting.tables import Panel

CAPTION = "The papers' claims, and whether they hold here."
METHOD = [
    "A difference is in points of accuracy. Its 95% interval comes from a paired bootstrap over "
    "the test classes and the seeds.",
    "A claim holds if the whole interval is above zero, is reversed if it is below, and is "
    "otherwise inconclusive. No allowance is made for testing many claims.",
    "The paper's conditions are its dataset, features, descriptions and split. A verdict on "
    "anything else is no verdict on the paper's own experiment.",
    "A published difference is worked out from the paper's tables, under its own conditions.",
]
ENOUGH_SEEDS = 5
FEW_SEEDS = "With so few seeds, the intervals understate the chance in training."

Row = dict[str, Any]


@dataclass(frozen=True)
class Claim:
    """A statement that `contrast` of the sides' scores is above zero."""

    statement: str
    comparison: str
    """The contrast, in words."""
    sides: Sequence[Sequence[Outcome]]
    """Each is one row of what `Study.run` returns."""
    printed: Sequence[tuple[str, str]] = ()
    """The table and the method of each side, if the paper prints them."""
    metric: str = "top1"
    contrast: Callable[..., np.ndarray] = np.subtract
    """If it gives several rows, the claim is that each is above zero."""

    def judge(self, paper: str) -> list[Row]:
        """One row for each dataset."""
        theirs = self._published()
        rows = []
        for outcomes in zip(*self.sides, strict=True):
            data = outcomes[0].data
            shown = {data.name: theirs[data.name]} if data.name in theirs else theirs
            row = {"paper": paper, "claim": self.statement, "comparison": self.comparison}
            row |= {"dataset": data.label, **self._measure(paper, outcomes)}
            text = ", ".join(f"{name} {gap:+.1f}" for name, gap in shown.items())
            rows.append(row | {"published_difference": theirs.get(data.name), "published": text})
        return rows

    def _measure(self, paper: str, outcomes: Sequence[Outcome]) -> Row:
        results = [outcome for outcome in outcomes if isinstance(outcome, Result)]
        reasons = [outcome.reason for outcome in outcomes if isinstance(outcome, NotRun)]
        if reasons:
            return {"verdict": NOT_RUN, "measured_on": "", "reason": reasons[0]}
        gap = least(self.contrast(*resamples(results, self.metric)))
        task = results[0].task
        where = _conditions(paper, task.data) + (", validation" if task.on != "test" else "")
        return {
            "verdict": "holds" if gap.low > 0 else "reversed" if gap.high < 0 else "inconclusive",
            "measured_on": where,
            "difference": gap.estimate,
            "low": gap.low,
            "high": gap.high,
            "seeds": len(results[0].runs),
        }

    def _published(self) -> dict[str, float]:
        """The same contrast of the printed figures, by dataset."""
        if not self.printed:
            return {}
        columns = [published.scores(table, method, self.metric) for table, method in self.printed]
        table = pd.concat(columns, axis=1).dropna()
        gaps = self.contrast(*table.to_numpy().T).round(2)
        return dict(zip(table.index, gaps.tolist(), strict=True))


@dataclass(frozen=True)
class Beats:
    """The claim that a row is above the best of its `rivals`, on each dataset's own descriptions.

    No published difference goes with it, since the papers copied their rivals' figures from
    experiments with other descriptions.
    """

    label: str
    own: Sequence[Outcome]
    rivals: Results
    where: str
    """The setting, in words."""
    metric: str = "top1"

    @property
    def sides(self) -> list[Sequence[Outcome]]:
        return [self.own, *self.rivals.values()]

    def judge(self, paper: str) -> list[Row]:
        rows = []
        rerun = [ran for _, ran in by_dataset(self.rivals)] or [{}] * len(self.own)
        for own, ran in zip(self.own, rerun, strict=True):
            others: list[Outcome] = [*ran.values()] or [NotRun(own.data, "No rival was rerun.")]
            names = ", ".join(label.removesuffix(INDUCTIVE) for label in ran)
            rows += Claim(
                "Beats those rerun",
                f"{self.label} minus the best of {names or 'its rivals'}; {self.where}",
                [[outcome] for outcome in [own, *others]],
                metric=self.metric,
                contrast=lambda first, *rest: first - np.array(rest),
            ).judge(paper)
        return rows


def resamples(results: Sequence[Result], metric: str) -> list[np.ndarray]:
    """`bootstrap.resamples` of that metric, for results on the same classes."""
    for result in results:
        require_metric(result, metric)
    tables = [result.by_class(metric) for result in results]
    classes = tables[0].columns
    if any(set(table.columns) != set(classes) or len(table) != len(tables[0]) for table in tables):
        raise ZslkitError("Results can be compared only on the same classes and seeds.")
    sides, unseen = (
        [t[classes].to_numpy() for t in tables],
        classes.isin(map(str, results[0].data.unseen)),
    )
    match metric:
        case "unseen" | "seen":
            return bootstrap.resamples([side[:, unseen == (metric == "unseen")] for side in sides])
        case "harmonic":
            return bootstrap.resamples(sides, unseen)
        case "ausuc":  # Both means are the area (row 0), and a draw of each kind scales it.
            return bootstrap.resamples(sides, unseen, lambda u, s: u * s / np.maximum(u[0], 1e-12))
        case "top1_per_image":
            counts = [Counter(map(str, r.data.y[r.task.rows])) for r in results]
            return bootstrap.resamples(sides, sizes=[classes.map(c).to_numpy() for c in counts])
    return bootstrap.resamples(sides)


def least(differences: np.ndarray) -> bootstrap.Interval:
    """Of the least of several differences: the least of their own estimates, and of each limit.

    The least within each resample would lie too low where several are close, and so would put a
    method below rivals that are only its equals.
    """
    intervals = [bootstrap.interval(row) for row in np.atleast_2d(differences)]
    return bootstrap.Interval(*np.min(intervals, axis=0).tolist())


def interval_text(row: Row) -> str:
    if row["verdict"] == NOT_RUN:
        return "–"
    return f"{row['difference']:+.1f} [{row['low']:+.1f}, {row['high']:+.1f}]"


def notes(rows: Sequence[Row]) -> list[str]:
    """How the verdicts were reached."""
    few = any(row.get("seeds", ENOUGH_SEEDS) < ENOUGH_SEEDS for row in rows)
    return [*METHOD, *([FEW_SEEDS] if few else [])]


def panel(rows: Sequence[Row]) -> Panel:
    headings = ["Claim", "Comparison", "Dataset", "Verdict", "Difference [95%]", "Measured on"]
    cells = [
        [
            f"{row['paper']}: {row['claim']}",
            *(row[name] for name in ("comparison", "dataset", "verdict")),
            interval_text(row),
            row["measured_on"] or "–",
            row["published"] or "–",
        ]
        for row in rows
    ]
    reasons = [f"Not run: {row['reason']}" for row in rows if "reason" in row]
    table = pd.DataFrame(cells, columns=[*headings, "Published difference"])
    return Panel(CAPTION, table, [*notes(rows), *dict.fromkeys(reasons)])


def values(rows: Sequence[Row]) -> pd.DataFrame:
    names = ["paper", "claim", "comparison", "dataset", "verdict", "difference", "low", "high"]
    more = ["seeds", "measured_on", "published_difference", "published", "reason", "stale"]
    return pd.DataFrame(list(rows), columns=[*names, *more], dtype=object)


def _conditions(paper: str, data: Source) -> str:
    if data.demonstration:
        return "the demonstration set"
    return "the paper's conditions" if published.used(paper, data) else "a stand-in"
