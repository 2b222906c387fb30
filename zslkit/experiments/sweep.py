"""Run methods over seeds, in parallel if asked, doing nothing that the store already holds."""

import os
import sys
import time
import warnings
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from joblib import Parallel, delayed
from sklearn.base import clone

from zslkit.data.dataset import Dataset
from zslkit.data.folders import load
from zslkit.errors import ZslkitError, ZslkitWarning
from zslkit.experiments.protocol import METRIC_NAMES, Task
from zslkit.experiments.result import Result
from zslkit.experiments.store import Store, describe, fit_key, run_key
from zslkit.methods import registry, training
from zslkit.methods.base import Method


def run(
    method: str | Method,
    data: str | os.PathLike[str] | Dataset = "glyphs",
    *,
    setting: str = "zsl",
    shots: int = 0,
    seeds: int = 1,
    on: str = "test",
    jobs: int = 1,
    out: str | os.PathLike[str] | None = None,
) -> Result:
    """Fit and score a method, given by name or as an estimator, with seeds 0 to `seeds` - 1.

    `setting` is `"zsl"` (unseen classes only), `"gzsl"` (seen and unseen together) or
    `"transductive"` (the fit also gets the unseen test rows, without labels). `shots` moves that
    many labelled rows of each unseen class from the test set to the fit.

    Choose settings with `on="validation"`, which reads no test row. `jobs` seeds run at once,
    with the same results. With an `out` folder, runs and models are kept there and reused.
    """
    estimator = registry.create(method, {}) if isinstance(method, str) else method
    if not isinstance(estimator, Method):
        raise ZslkitError(f"method must be a name or an estimator such as DETC(), not {method!r}.")
    dataset = data if isinstance(data, Dataset) else load(data)
    store = Store(None if out is None else Path(out).expanduser())
    job = Job.of(estimator, Task.pose(dataset, setting, on, shots))
    return run_all([job], seeds, jobs, store)[0]


class Job(NamedTuple):
    """A method and a task that suit each other, with a name for messages."""

    method: Method
    task: Task
    label: str

    @classmethod
    def of(cls, method: Method, task: Task, label: object = None) -> "Job":
        method._check_settings()
        task.check(method)
        name = registry.name_of(type(method))
        if not isinstance(label, str):
            label = name if label is None else f"{name} at {label}"
        return cls(method, task, label)


class _Run:
    """One seed of a job."""

    def __init__(self, job: Job, seed: int) -> None:
        self.method, self.task = _seeded(job.method, seed), job.task.draw(seed)
        self.head = describe(self.method, self.task, job.task.origin.identity())
        on = "" if job.task.on == "test" else f", {job.task.on}"
        self.name = f"{job.label} on {job.task.data.label}, {job.task.name}{on}, seed {seed}"


def run_all(jobs: Sequence[Job], seeds: int, workers: int, store: Store) -> list[Result]:
    """One result per job. If a run fails, the others are finished and kept before it raises."""
    return [succeeded(outcome) for outcome in attempt_all(jobs, seeds, workers, store)]


def succeeded(outcome: Result | Exception) -> Result:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def attempt_all(
    jobs: Sequence[Job], seeds: int, workers: int, store: Store
) -> list[Result | Exception]:
    """Each job's result, or the first failure among its seeds."""
    for name, value in {"seeds": seeds, "jobs": workers}.items():
        if not isinstance(value, Integral) or value < 1:
            raise ZslkitError(f"{name} must be a whole number, 1 or more, not {value!r}.")
    groups = [[_Run(job, seed) for seed in range(seeds)] for job in jobs]
    runs = {run_key(run.head): run for group in groups for run in group}
    records = {key: record for key, run in runs.items() if (record := store.record(run.head))}
    if records:
        print(f"{len(records)} of {len(runs)} runs were already stored.", file=sys.stderr)
    pending = [run for key, run in runs.items() if key not in records]
    made, failures = _complete(pending, workers, store)
    records |= made

    results: list[Result | Exception] = []
    for job, group in zip(jobs, groups, strict=True):
        if failed := [failures[key] for run in group if (key := run_key(run.head)) in failures]:
            results.append(failed[0])
            continue
        own = [records[run_key(run.head)] | run.head for run in group]
        _warn_at_chance(job, own)
        results.append(Result(own, job.task))
    return results


def tuned(
    jobs: Sequence[Job], name: str, values: Sequence[Any], workers: int, store: Store
) -> list[Job]:
    """The jobs, each with the value of `name` whose seed 0 has the best top-1 on validation."""
    trials = [
        Job(
            clone(job.method).set_params(**{name: value}),
            Task.pose(job.task.origin, "zsl", "validation"),
            f"{job.label} with {name}={value}",
        )
        for job in jobs
        for value in values
    ]
    scores = iter(run_all(trials, 1, workers, store))
    best = [max(values, key=lambda _: next(scores).mean["top1"]) for _ in jobs]
    return [
        job._replace(method=clone(job.method).set_params(**{name: value}))
        for job, value in zip(jobs, best, strict=True)
    ]


def model(job: Job, store: Store) -> Method:
    """The finished model of seed 0. An adapted one is kept too, which a run does not do."""
    run = _Run(job, 0)
    if (found := store.model(run.head, run.task.adapts(run.method))) is not None:
        return found
    if (inductive := store.model(run.head)) is None:
        store.keep_model(run.head, inductive := run.task.fit(run.method))
    if (adapted := run.task.adapt(inductive)) is not inductive:
        store.keep_model(run.head, adapted, adapted=True)
    return adapted


def _seeded(method: Method, seed: int) -> Method:
    """An unfitted copy. The seed is set directly, since a user's method need not take one."""
    copy = clone(method)
    copy.seed = seed
    return copy


def _complete(
    runs: list[_Run], workers: int, store: Store
) -> tuple[dict[str, dict[str, Any]], dict[str, Exception]]:
    """The records and the failures, by key.

    Workers compute; only this process writes, as each result arrives.
    """
    # The first run that needs an inductive fit makes it, and the others wait to find it stored.
    leaders = {fit_key(run.head): run for run in reversed(runs)}.values()
    waves = [[run for run in runs if (run in leaders) == first] for first in (True, False)]
    workers = max(1, min(workers, len(runs)))
    if workers > 1:
        print(f"Starting {len(runs)} runs on {workers} workers.", file=sys.stderr)
    records: dict[str, dict[str, Any]] = {}
    failures: dict[str, Exception] = {}
    for wave in filter(None, waves):
        work = (
            delayed(_work)(index, store.model(run.head) or run.method, run.task, workers == 1)
            for index, run in enumerate(wave)
        )
        for index, fitted, seconds, outcome in Parallel(
            workers, return_as="generator_unordered", batch_size=1
        )(work):
            run = wave[index]
            if fitted is not None:
                store.keep_model(run.head, fitted)
            if isinstance(outcome, Exception):
                failures[run_key(run.head)] = outcome
                summary = f"failed. {outcome}"
            else:
                store.keep_record(records.setdefault(run_key(run.head), run.head | outcome))
                scores = outcome["metrics"].items()
                summary = ", ".join(f"{METRIC_NAMES[name]} {value:.1f}" for name, value in scores)
                summary += f" ({seconds:.1f} s{', from a stored fit' if fitted is None else ''})"
            done = len(records) + len(failures)
            print(f"[{done}/{len(runs)}] {run.name}: {summary}", file=sys.stderr)
    return records, failures


def _work(
    index: int, method: Method, task: Task, show_progress: bool
) -> tuple[int, Method | None, float, dict[str, Any] | Exception]:
    """Returns the index, the inductive model if it is new, the time, and the outcome or failure."""
    token, started = training.show_progress.set(show_progress), time.perf_counter()
    fitted = None
    outcome: dict[str, Any] | Exception
    try:
        extras = {}
        if task.peeks:
            method = fitted = _seeded(method, method.seed)
            extras["by_epoch"] = task.peek(method)
        elif not method.__sklearn_is_fitted__():
            method = fitted = task.fit(_seeded(method, method.seed))  # a copy, freed once stored
        method = task.adapt(method)
        histories = {"history": method.history_, "adapt_history": method.adapt_history_}
        outcome = {"fit_seconds": method.fit_seconds_, **histories, **extras, **task.score(method)}
    except Exception as error:
        outcome = error
    finally:
        training.show_progress.reset(token)
    return index, fitted, time.perf_counter() - started, outcome


def _warn_at_chance(job: Job, records: list[dict[str, Any]]) -> None:
    task = job.task
    found = [
        f"{METRIC_NAMES[name]} {record['metrics'][name]:.1f} with seed {record['seed']}"
        for record in records
        for name in task.draw(record["seed"]).at_chance(record["metrics"])
    ]
    if found:
        warnings.warn(
            f"{job.label} scores at chance level on {task.data.name}: "
            f"{', '.join(found)}, where guessing gives {100 / len(task.candidates):.1f}. Check the "
            "loss history, and that each description belongs to its class.",
            ZslkitWarning,
            stacklevel=5,
        )
