"""Run methods over seeds, in parallel if asked, doing nothing that the store already holds."""

import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed
from sklearn.base import clone

from zslkit.data.dataset import Dataset
from zslkit.data.folders import load
from zslkit.errors import ZslkitError, ZslkitWarning
from zslkit.experiments.protocol import METRIC_NAMES, Task
from zslkit.experiments.result import Result
from zslkit.experiments.store import Store, describe
from zslkit.methods import registry, training
from zslkit.methods.base import Method


def run(
    method: str | Method,
    data: str | os.PathLike[str] | Dataset = "glyphs",
    *,
    setting: str = "zsl",
    seeds: int = 1,
    on: str = "test",
    jobs: int = 1,
    out: str | os.PathLike[str] | None = None,
) -> Result:
    """Fit and score a method, given by name or as an estimator, with seeds 0 to `seeds` - 1.

    `setting` is `"zsl"` (unseen classes only) or `"gzsl"` (seen and unseen together). Choose
    settings with `on="validation"`, which reads no test row. `jobs` seeds run at once, with the
    same results. With an `out` folder, runs and models are kept there and reused.
    """
    estimator = registry.create(method, {}) if isinstance(method, str) else method
    if not isinstance(estimator, Method):
        raise ZslkitError(f"method must be a name or an estimator such as DETC(), not {method!r}.")
    dataset = data if isinstance(data, Dataset) else load(data)
    store = Store(None if out is None else Path(out).expanduser())
    return run_all([(estimator, dataset)], setting, seeds, on, jobs, store)[0]


@dataclass
class _Run:
    method: Method
    task: Task
    head: dict[str, Any]
    record: dict[str, Any] | None

    def __str__(self) -> str:
        return f"{self.head['method']} on {self.task.data.name}, seed {self.method.seed}"


def run_all(
    pairs: Sequence[tuple[Method, Dataset]],
    setting: str,
    seeds: int,
    on: str,
    jobs: int,
    store: Store,
) -> list[Result]:
    """One result per pair. If a run fails, the others are finished and kept before it raises."""
    for name, value in {"seeds": seeds, "jobs": jobs}.items():
        if not isinstance(value, Integral) or value < 1:
            raise ZslkitError(f"{name} must be a whole number, 1 or more, not {value!r}.")
    groups = [list(_plan(method, data, setting, seeds, on, store)) for method, data in pairs]
    runs = [run for group in groups for run in group]
    missing = [run for run in runs if run.record is None]
    if stored := len(runs) - len(missing):
        print(f"{stored} of {len(runs)} runs were already stored.", file=sys.stderr)
    _complete(missing, jobs, store)

    results = []
    for group in groups:
        records = [run.record for run in group if run.record]
        _warn_at_chance(group[0].task, records)
        results.append(Result(records, group[0].task))
    return results


def seeded(method: Method, seed: int) -> Method:
    """An unfitted copy. The seed is set directly, since a user's method need not take one."""
    copy = clone(method)
    copy.seed = seed
    copy._check_settings()
    return copy


def _plan(
    method: Method, data: Dataset, setting: str, seeds: int, on: str, store: Store
) -> Iterator[_Run]:
    task = Task.pose(data, setting, on)
    for seed in range(seeds):
        copy = seeded(method, seed)
        head = describe(copy, task, data.identity())
        yield _Run(copy, task, head, store.record(head))


def _complete(runs: list[_Run], jobs: int, store: Store) -> None:
    """Workers compute; only this process writes, as each result arrives."""
    workers = max(1, min(jobs, len(runs)))
    work = (
        delayed(_work)(index, store.model(run.head) or run.method, run.task, workers == 1)
        for index, run in enumerate(runs)
    )
    if workers > 1:
        print(f"Starting {len(runs)} runs on {workers} workers.", file=sys.stderr)
    outcomes = Parallel(workers, return_as="generator_unordered", batch_size=1)(work)
    failures = []
    for done, (index, model, outcome) in enumerate(outcomes, start=1):
        run = runs[index]
        if model is not None:
            store.keep_model(run.head, model)
        if isinstance(outcome, Exception):
            failures.append(outcome)
            summary = "failed"
        else:
            run.record = run.head | outcome
            store.keep_record(run.record)
            summary = ", ".join(f"{METRIC_NAMES[k]} {v:.1f}" for k, v in outcome["metrics"].items())
            summary += " (stored fit)" if model is None else f" (fit {model.fit_seconds_:.1f} s)"
        print(f"[{done}/{len(runs)}] {run}: {summary}", file=sys.stderr)
    if failures:
        raise failures[0]


def _work(
    index: int, method: Method, task: Task, show_progress: bool
) -> tuple[int, Method | None, dict[str, Any] | Exception]:
    """Returns the index, the model if it is newly fitted, and the outcome or the failure."""
    token = training.show_progress.set(show_progress)
    fitted = None
    try:
        if not method.__sklearn_is_fitted__():
            method = fitted = task.fit(seeded(method, method.seed))  # a copy, freed once stored
        outcome = {"fit_seconds": method.fit_seconds_, "history": method.history_}
        return index, fitted, outcome | task.score(method)
    except Exception as error:
        return index, fitted, error
    finally:
        training.show_progress.reset(token)


def _warn_at_chance(task: Task, records: list[dict[str, Any]]) -> None:
    found = [
        f"{METRIC_NAMES[name]} {record['metrics'][name]:.1f} with seed {record['seed']}"
        for record in records
        for name in task.at_chance(record["metrics"])
    ]
    if found:
        warnings.warn(
            f"{records[0]['method']} scores at chance level on {task.data.name}: "
            f"{', '.join(found)}, where guessing gives {100 / len(task.candidates):.1f}. Check the "
            "loss history, and that each description belongs to its class.",
            ZslkitWarning,
            stacklevel=4,
        )
