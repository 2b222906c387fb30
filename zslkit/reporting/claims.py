"""Does a paper's conclusion hold? A difference, its interval, and a verdict."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from zslkit.maths import bootstrap
from zslkit.protocol.result import (
    INDUCTIVE,
    NOT_RUN,
    TRANSDUCTIVE,
    NotRun,
    Outcome,
    Result,
    Results,
    by_dataset,
)
from zslkit.protocol.sources import Source
from zslkit.reporting import paired, remarks
from zslkit.reporting.tables import published
from zslkit.reporting.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CAPTION = "The papers' claims, and whether they hold here."
FIGURE = "Each claim's difference, with its 95% interval. The band marks a negligible one."
BEATS = "Beats those rerun"
DEMONSTRATION, OTHER = "the demonstration set", "other data"
MARGIN = 2  # points. It was fixed before any verdict was computed with it
NO_VERDICT = "no verdict"
VERDICTS = ("holds", "negligible", "inconclusive", "reversed")
METHOD = [
    "A difference is in points of accuracy. Its 95% interval is paired, and allows for other test "
    "classes and for the chance in training.",
    f"A difference is negligible if its whole interval lies within {MARGIN} points of zero. "
    "Otherwise a claim holds if the whole interval is above zero, is reversed if it is below, and "
    "is inconclusive if it includes zero. No allowance is made for testing many claims.",
    "The paper's conditions are its dataset, features, descriptions and split. A verdict on "
    "anything else is no verdict on the paper's own experiment.",
    "A published difference is worked out from the paper's tables, under its own conditions.",
]
OVER_SPLITS = (
    "Each class split of a verdict has about as many test classes as the dataset's own, and a seed "
    "of its own. They repeat no test class until all have been tested. "
    "The tables keep the dataset's own split, so their differences are not the same. Some classes "
    "may have been in the backbone's training data, or among those that chose the defaults."
)

Row = dict[str, Any]
Sides = Sequence[Sequence[Outcome]]
Repeat = Callable[[Sequence[Result]], Sides]
"""For each of one dataset's results, the same on each class split."""


def own_split(results: Sequence[Result]) -> list[list[Result]]:
    return [[result] for result in results]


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

    def judge(self, paper: str, repeat: Repeat = own_split) -> list[Row]:
        """One row for each dataset."""
        by_data = zip(*self.sides, strict=True)
        return [self._row(paper, outcomes, _repeated(outcomes, repeat)) for outcomes in by_data]

    def _row(self, paper: str, outcomes: Sequence[Outcome], sides: Sides) -> Row:
        """`sides` has each of one dataset's `outcomes` on each class split."""
        data, theirs = outcomes[0].data, self._published()
        shown = {data.name: theirs[data.name]} if data.name in theirs else theirs
        row: Row = {"paper": paper, "claim": self.statement, "comparison": self.comparison}
        row |= {"statement": self.statement, "dataset": data.label, "where": data.label}
        row["published_difference"] = theirs.get(data.name)
        row["published"] = ", ".join(f"{name} {gap:+.1f}" for name, gap in shown.items())
        if reasons := [one.reason for side in sides for one in side if isinstance(one, NotRun)]:
            return row | {"verdict": NOT_RUN, "measured_on": "", "reason": reasons[0]}
        ran = [[one for one in side if isinstance(one, Result)] for side in sides]
        conditions, splits = _conditions(paper, data), len(ran[0])
        details = ["validation"] if ran[0][0].task.on != "test" else []
        if splits > 1:
            details.append(f"over {splits} class splits")
            conditions = conditions.replace("conditions", "features and descriptions")
        beyond_label = [] if conditions in (DEMONSTRATION, OTHER) else [conditions]
        row["measured_on"] = ", ".join([conditions, *details])
        row["where"] = ", ".join([data.label, *beyond_label, *details])
        row["tuning"] = remarks.tuning(side[0] for side in ran)
        if failed := [why for side in ran if (why := _failure(side))]:
            return row | {"verdict": NO_VERDICT, "reason": " ".join(dict.fromkeys(failed))}
        gap = self._interval(ran)
        row |= {"verdict": verdict(gap), "difference": gap.estimate, "low": gap.low}
        row |= {"high": gap.high, "seeds": len(ran[0][0].runs), "splits": splits}
        return row | {"has_few_classes": paired.count_classes(ran[0]) < paired.ENOUGH_CLASSES}

    def _interval(self, sides: Sequence[Sequence[Result]]) -> bootstrap.Interval:
        if len(sides[0]) == 1:
            return least(self.contrast(*paired.resamples(sides, self.metric)))
        by_class, by_fold = (
            self.contrast(*paired.resamples(sides, self.metric, [source]))
            for source in ("classes", "splits")
        )
        tested = sum(len(result.data.unseen) for result in sides[0])
        return least(by_class, by_fold, len(sides[0]), tested / paired.count_classes(sides[0]))

    def _published(self) -> dict[str, float]:
        """The same contrast of the printed figures, by dataset."""
        if not self.printed:
            return {}
        columns = [
            published.printed_scores(table, method, self.metric) for table, method in self.printed
        ]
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

    def judge(self, paper: str, repeat: Repeat = own_split) -> list[Row]:
        rows = []
        rerun = [ran for _, ran in by_dataset(self.rivals)] or [{}] * len(self.own)
        for own, ran in zip(self.own, rerun, strict=True):
            others: list[Outcome] = [*ran.values()] or [NotRun(own.data, "No rival was rerun.")]
            first, *rest = _repeated([own, *others], repeat)
            # A rival that failed to train is no rival. If all did, the claim has no verdict.
            rivals = dict(zip(ran, rest, strict=False))
            trained = {
                label: side for label, side in rivals.items() if not _failure(side)
            } or rivals
            names = ", ".join(n.removesuffix(INDUCTIVE).removesuffix(TRANSDUCTIVE) for n in trained)
            claim = Claim(
                f"{BEATS}: {names}" if names else BEATS,
                f"{self.label} minus the best of {names or 'its rivals'}; {self.where}",
                [],
                metric=self.metric,
                contrast=lambda first, *rest: first - np.array(rest),
            )
            row = claim._row(paper, [own], [first, *(trained.values() or rest)])  # noqa: SLF001
            if failed := [_failure(side) for label, side in rivals.items() if label not in trained]:
                row.setdefault("reason", f"Left out: {' '.join(failed)}")
            rows.append(row | {"statement": BEATS, "has_rivals": True})
        return rows


def _repeated(outcomes: Sequence[Outcome], repeat: Repeat) -> Sides:
    results = [outcome for outcome in outcomes if isinstance(outcome, Result)]
    return repeat(results) if len(results) == len(outcomes) else [[one] for one in outcomes]


def _failure(side: Sequence[Outcome]) -> str:
    """A sentence, if any of its models failed to train. Its score then says nothing of a method."""
    for result in (one for one in side if isinstance(one, Result)):
        for run in result.runs:
            task = result.task.draw(run["seed"])
            if found := run.get("failure") or task.at_chance(run["metrics"], wholly=True):
                name = result.recipe.label if result.recipe else remarks.display_name(result)
                return f"{name} {found[0]} on {task.data.label} with seed {run['seed']}."
    return ""


def locate(row: Row, sides: Sequence[Outcome], published_tables: Mapping[str, Results]) -> Row:
    """With the table that shows most of its `sides`, and that table's other methods."""
    own = [one for one in sides if isinstance(one, Result)]
    shown = {
        name: next((ran for data, ran in by_dataset(results) if data is own[0].task.origin), {})
        for name, results in (published_tables.items() if own else [])
    }
    counts = {
        name: sum(any(r is one for one in own) for r in ran.values()) for name, ran in shown.items()
    }
    if not any(counts.values()):
        return row
    name, compared = max(counts, key=counts.__getitem__), {one.runs[0]["method"] for one in own}
    others = [str(label) for label, r in shown[name].items() if r.runs[0]["method"] not in compared]
    left_out = ", ".join(others) if row.get("has_rivals") else ""
    return row | {"table": name, "not_compared": left_out}


def least(
    differences: np.ndarray, by_fold: np.ndarray | None = None, folds: int = 1, repeats: float = 1
) -> bootstrap.Interval:
    """Of the least of several differences: the least of their own estimates, and of each limit.

    The least within each resample would lie too low where several are close, and so would put a
    method below rivals that are only its equals. With several `folds`, `differences` are resampled
    over the classes alone, and `by_fold` over the folds.
    """
    rows = np.atleast_2d(differences)
    intervals = [bootstrap.interval(row, len(rows)) for row in rows]
    if by_fold is not None:
        between = [bootstrap.interval(row, len(rows)) for row in np.atleast_2d(by_fold)]
        pairs = zip(intervals, between, strict=True)
        intervals = [bootstrap.over_folds(*pair, folds, repeats) for pair in pairs]
    return bootstrap.Interval(*np.min(intervals, axis=0).tolist()).points()


def verdict(gap: bootstrap.Interval) -> str:
    if gap.low > -MARGIN and gap.high < MARGIN:
        return "negligible"
    if gap.low > 0:
        return "holds"
    return "reversed" if gap.high < 0 else "inconclusive"


def interval_text(row: Row) -> str:
    if row["verdict"] not in VERDICTS:
        return "–"
    return f"{row['difference']:+.1f} [{row['low']:+.1f}, {row['high']:+.1f}]"


def notes(rows: Sequence[Row]) -> list[str]:
    """How the verdicts were reached, and why some are missing."""
    judged, found = [row for row in rows if "seeds" in row], list(METHOD)
    if any(row["splits"] > 1 for row in judged):
        found.append(OVER_SPLITS)
    if any(row["seeds"] * row["splits"] < paired.ENOUGH_SEEDS for row in judged):
        found.append(paired.FEW_SEEDS)
    if any(row.get("has_few_classes") for row in judged):
        found.append(paired.FEW_CLASSES)
    reasons = Counter((row["dataset"], row["reason"]) for row in rows if row["verdict"] == NOT_RUN)
    absent = [f"Not run on {data} ({n} of the tests): {why}" for (data, why), n in reasons.items()]
    return [*found, *absent]


def details(row: Row) -> str:
    """Which model failed to train, what was tuned, and who took no part."""
    others = (
        row.get("not_compared") and f"In the same table, but not compared: {row['not_compared']}."
    )
    return " ".join(
        filter(None, [row.get("reason"), row.get("tuning"), others, row.get("made_with")])
    )


def table(rows: Sequence[Row]) -> Table:
    cells = [
        [
            f"{row['paper']}: {row['claim']} ({row['comparison']}). {details(row)}".strip(),
            row["where"],
            row["verdict"],
            interval_text(row),
            row["published"] or "–",
        ]
        for row in rows
        if row["verdict"] != NOT_RUN
    ]
    headings = ["Claim", "Measured on", "Verdict", "Difference [95%]", "Published difference"]
    return Table(CAPTION, pd.DataFrame(cells, columns=headings), notes(rows), "Claim")


def figure(rows: Sequence[Row]) -> "Figure | None":
    """A forest plot, if any of them was judged."""
    from zslkit.reporting import forest  # matplotlib is slow to import

    judged = [row for row in rows if row["verdict"] in VERDICTS]
    several = len({row["where"] for row in judged}) > 1
    lines = [
        forest.Line(
            f"{row['paper']}: {row['statement']}",
            f"{row['comparison']}; {row['where']}" if several else row["comparison"],
            bootstrap.Interval(row["difference"], row["low"], row["high"]),
            row["verdict"],
        )
        for row in judged
    ]
    title = "" if several or not judged else judged[0]["where"]
    return forest.plot(lines, title, "Difference in favour of the claim", MARGIN) if lines else None


def values(rows: Sequence[Row]) -> pd.DataFrame:
    names = ["paper", "claim", "comparison", "dataset", "verdict", "difference", "low", "high"]
    more = ["seeds", "measured_on", "published_difference", "published", "reason", "stale"]
    more += ["tuning", "not_compared", "table", "splits"]
    return pd.DataFrame(list(rows), columns=[*names, *more], dtype=object)


def _conditions(paper: str, data: Source) -> str:
    if data.demonstration:
        return DEMONSTRATION
    if published.used(paper, data):
        return "the paper's conditions"
    cells = published.read()
    is_published = (cells["method"] == paper).any() and (cells["dataset"] == data.name).any()
    return "a stand-in" if is_published else OTHER
