"""Run methods over seeds, in parallel if asked, doing nothing that the store already holds."""

import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, TypeVar, cast

import torch

from zslkit import files
from zslkit.data.dataset import Dataset
from zslkit.data.layouts.folders import load
from zslkit.errors import ZslkitError, warn
from zslkit.estimator.base import Method
from zslkit.methods import registry
from zslkit.protocol.result import Result
from zslkit.protocol.task import METRIC_NAMES, Task
from zslkit.running.keys import fit_key
from zslkit.running.runs import Job, Response, Run, compute, model_files
from zslkit.running.store import Store, open_model
from zslkit.running.workers import Workers

T = TypeVar("T")


def run(
    method: str | Method,
    data: str | os.PathLike[str] | Dataset = "glyphs",
    *,
    setting: str = "zsl",
    shots: int = 0,
    seeds: int = 1,
    on: str = "test",
    jobs: int = 1,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Result:
    """Fit and score a method, given by name or as an estimator, with seeds 0 to `seeds` - 1.

    `setting` is `"zsl"` (unseen classes only) or `"gzsl"` (seen and unseen together). With
    `"transductive"` and `"transductive-gzsl"`, the fit also gets their test rows, without labels.
    `shots` moves that many labelled rows of each unseen class from the test set to the fit.

    Choose parameters with `on="validation"`, which reads no test row. `jobs` seeds run at once,
    with the same results, or else on the Dask cluster whose `scheduler` has that address. With an
    `out` folder, runs and models are kept there and reused.
    """
    estimator = registry.create(method, {}) if isinstance(method, str) else method
    if not isinstance(estimator, Method):
        raise ZslkitError(f"method must be a name or an estimator such as DETC(), not {method!r}.")
    dataset = data if isinstance(data, Dataset) else load(data)
    store = Store(None if out is None else files.expand(out))
    job = Job.of(estimator, Task.of(dataset, setting, on, shots))
    return run_all([job], seeds, start_workers(jobs, scheduler), store)[0]


def start_workers(jobs: int, scheduler: str | None) -> Workers:
    """With a scheduler, the size of its cluster takes the place of `jobs`."""
    if not scheduler:
        return Workers(jobs)
    from zslkit.running.cluster import Cluster  # Dask is optional

    return Cluster(scheduler)


def run_all(jobs: Sequence[Job], seeds: int, workers: Workers, store: Store) -> list[Result]:
    """One result per job. If a run fails, the others are finished and kept before it raises."""
    return [succeeded(outcome) for outcome in attempt_all(jobs, seeds, workers, store)]


def succeeded(outcome: T | Exception) -> T:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def attempt_all(
    jobs: Sequence[Job], seeds: int, workers: Workers, store: Store
) -> list[Result | Exception]:
    """Each job's result, or the first failure among its seeds."""
    if not isinstance(seeds, Integral) or seeds < 1:
        raise ZslkitError(f"seeds must be a whole number, 1 or more, not {seeds!r}.")
    groups = [[Run(job, job.first_seed + n, workers) for n in range(seeds)] for job in jobs]
    runs = {run.key: run for group in groups for run in group}
    records = {key: record for key, run in runs.items() if (record := store.record(run.head))}
    if records:
        print(f"{len(records)} of {len(runs)} runs were already stored.", file=sys.stderr)
    records |= _complete([run for key, run in runs.items() if key not in records], workers, store)

    results: list[Result | Exception] = []
    for job, group in zip(jobs, groups, strict=True):
        failed = [records[run.key] for run in group if isinstance(records[run.key], Exception)]
        if failed:
            results.append(failed[0])
            continue
        result = Result([records[run.key] | run.head for run in group], job.task)
        results.append(result)
        if note := registry.first_stage_note(result.runs[0]["method"], job.task.setting):
            warn(note)
        for (what, how), which in result.failures().items():
            warn(f"{job.label} {what} on {job.task.data.name} with {which}: {how}")
    return results


def model(run: Run, workers: Workers, store: Store) -> Method:
    """The finished model of a run. An adapted one is kept too, which a run does not do."""
    if not store.takes_model(run.head):
        return run.task.adapt(run.task.fit(run.method))
    adapts, params = run.task.adapts(run.method), run.head["params"]
    if str(params.get("device")).startswith("cuda") and not torch.cuda.is_available():
        params = params | {"device": "cpu"}  # the GPUs are the cluster's
    if (found := open_model(store.model(run.head, adapts), params)) is not None:
        return found
    [(_, made)] = workers.map(model_files, [(run.request(store),)], 1)
    inductive, finished = succeeded(made)
    store.keep_model(run.head, inductive)
    if adapts:
        store.keep_model(run.head, finished, adapted=True)
    return cast(Method, open_model(finished, params))


def _complete(runs: list[Run], workers: Workers, store: Store) -> dict[str, Any]:
    """Each run's record, or the error that stopped it, by key.

    Workers compute; only this process writes, as each result arrives.
    """
    # The first run that needs an inductive fit makes it, and the others wait to find it stored.
    leaders = set({fit_key(run.head): run for run in reversed(runs)}.values())
    leaders |= {run for run in runs if not store.takes_model(run.head)}
    waves = [[run for run in runs if (run in leaders) == first] for first in (True, False)]
    if runs and (place := workers.place(len(runs))):
        print(f"Starting {len(runs)} runs on {place}.", file=sys.stderr)
    outcomes: dict[str, dict[str, Any] | Exception] = {}
    for wave in waves:
        for run, made in _compute(wave, workers, store):
            if made.model is not None:
                store.keep_model(run.head, made.model)
            if isinstance(made.outcome, Exception):
                outcomes[run.key] = made.outcome
                summary = f"failed. {made.outcome}"
            else:
                outcomes[run.key] = record = run.head | made.outcome
                store.keep_record(record)
                scores = made.outcome["metrics"].items()
                summary = ", ".join(f"{METRIC_NAMES[name]} {value:.1f}" for name, value in scores)
                source = ", from a stored fit" if made.reused else ""
                summary += f" ({made.seconds:.1f} s{source})"
            print(f"[{len(outcomes)}/{len(runs)}] {run.name}: {summary}", file=sys.stderr)
            for warning in made.warned:
                warnings.warn(warning, stacklevel=5)
    return outcomes


def _compute(runs: list[Run], workers: Workers, store: Store) -> Iterator[tuple[Run, Response]]:
    """Each run as it ends. Its request is made only when a worker is free, as it may be large."""
    requests = ((run.request(store),) for run in runs)
    for number, value in workers.map(compute, requests, len(runs)):
        yield runs[number], Response(value) if isinstance(value, Exception) else value
