"""Is one method better than others, also on other classes, seeds and splits?"""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from sklearn.base import clone

from zslkit import files
from zslkit.data import random_split
from zslkit.data.dataset import Dataset
from zslkit.data.layouts import folders
from zslkit.errors import Unsupported, ZslkitError, suggest, warn
from zslkit.estimator.base import Method
from zslkit.methods import registry
from zslkit.protocol.params import Params
from zslkit.protocol.task import Task
from zslkit.reporting import paired
from zslkit.reporting.tables.differences import Comparison
from zslkit.running import runner, sweep, tuning
from zslkit.running.runs import Job
from zslkit.running.store import Store
from zslkit.running.workers import Workers
from zslkit.training.neural import Neural

Entry = str | Method | type[Method] | tuple[Any, Mapping[str, Any]]


def compare(
    methods: Sequence[Entry] | Mapping[str, Entry],
    data: str | os.PathLike[str] | Dataset = "glyphs",
    *,
    splits: int | None = None,
    seeds: int | None = None,
    setting: str = "zsl",
    shots: int = 0,
    metric: str | None = None,
    trials: int = 0,
    on: str = "test",
    calibrate: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Comparison:
    """Run the methods on the same splits and seeds, and test each one against the first.

    A method is a name, a class or an estimator, and a mapping gives them labels. `splits` draws
    that many random class splits, in place of the dataset's own. There are three `seeds` by default
    if a method is random, and otherwise one. `metric` is by default top-1, or H in a generalized
    setting. With `trials`, each method is first tuned on the validation classes of each split,
    except for the parameters that you have set. `calibrate` gives every method a seen-class
    offset. The other arguments are those of `zslkit.run`.
    """
    dataset = data if isinstance(data, Dataset) else folders.load(data)
    values = {"seeds": seeds, "trials": trials, "jobs": jobs, "scheduler": scheduler}
    params, folder = Params.of(values, "compare"), None if out is None else files.expand(out)
    return run(methods, dataset, params, folder, splits, setting, shots, metric, on, calibrate)


def run(
    methods: Sequence[Entry] | Mapping[str, Entry],
    data: Dataset,
    params: Params,
    out: Path | None,
    splits: int | None,
    setting: str,
    shots: int,
    metric: str | None,
    on: str,
    calibrate: bool,
    assignments: Mapping[str, str] | None = None,
) -> Comparison:
    """`compare`, with the overrides and the device of `params`. A mistake shows before any fit.

    `assignments` has values by "METHOD.NAME".
    """
    rows = runner.checked(_labelled(methods))
    assigned = _by_method(assignments or {}, rows)
    tasks = [Task.of(split, setting, on, shots) for split in _splits(data, splits)]
    if (metric := metric or tasks[0].metric) not in (known := tasks[0].metrics):
        raise ZslkitError(f'{setting} has no metric "{metric}". {suggest(metric, known)}')
    jobs, spaces, more = [], [], {"calibrate": True} if calibrate else {}
    for label, (name, fixed) in rows.items():
        method = params.method(name, data, **{**fixed, **more, **assigned[label]})
        jobs += [Job.of(method, task, label) for task in tasks]
        usual = registry.lookup(name)().get_params(deep=False)
        changed = [key for key, value in fixed.items() if repr(value) != repr(usual.get(key))]
        held = {*changed, *more, *assigned[label]}
        spaces += [params.search_space(method, data, setting, shots, held)] * len(tasks)

    workers = sweep.start_workers(params.jobs, params.scheduler)
    tuned = [_tuned(*pair, params.trials, workers, out) for pair in zip(jobs, spaces, strict=True)]
    store, jobs = Store(out, keeps_models=False), [job for job, _ in tuned]
    seeds, is_random = params.seeds, partial(_is_random, workers=workers, store=store)
    lacks_seeds = seeds < paired.ENOUGH_SEEDS and any(map(is_random, jobs[:: len(tasks)]))
    if lacks_seeds and "seeds" not in params.model_fields_set:
        seeds, lacks_seeds = paired.ENOUGH_SEEDS, False
    results = sweep.run_all(jobs, seeds, workers, store)
    done = (replace(result, trials=n) for result, (_, n) in zip(results, tuned, strict=True))
    cautions = [paired.FEW_SEEDS] if lacks_seeds else []
    if paired.count_classes(results) < paired.ENOUGH_CLASSES:
        cautions.append(paired.FEW_CLASSES)
    for caution in cautions:
        warn(caution)
    by_method = {label: [next(done) for _ in tasks] for label in rows}
    comparison = Comparison(by_method, metric, cautions)
    if out is not None:
        others = "the same as .md and .csv, and a figure as .pdf and .png"
        print(f"Wrote {comparison.save(out)}, {others}.", file=sys.stderr)
    return comparison


def _labelled(methods: Sequence[Entry] | Mapping[str, Entry]) -> dict[str, Entry]:
    if isinstance(methods, str | Method | type) or len(methods) < 2:
        raise ZslkitError("A comparison needs two methods or more.")
    if isinstance(methods, Mapping):
        return {str(label): method for label, method in methods.items()}
    labelled: dict[str, Entry] = {}
    for number, method in enumerate(methods, start=1):
        [(name, _)] = runner.checked({number: method}).values()
        label = name if isinstance(name, str) else registry.name_of(registry.lookup(name))
        labelled[f"{label} ({number})" if label in labelled else label] = method
    return labelled


def _by_method(assignments: Mapping[str, str], rows: runner.Variants) -> dict[str, dict[str, str]]:
    """A method is known by its label, or by the name of its class."""
    found: dict[str, dict[str, str]] = {label: {} for label in rows}
    labels = {registry.lookup(rows[one][0]).__name__.casefold(): one for one in reversed([*rows])}
    labels |= {label.casefold(): label for label in rows}
    for key, value in assignments.items():
        method, _, name = key.rpartition(".")
        if not method:
            raise ZslkitError(f"Say which method --set is for, as in {next(iter(rows))}.{key}=...")
        if method.casefold() not in labels:
            raise ZslkitError(f'"{method}" is not among the methods. {suggest(method, rows)}')
        found[labels[method.casefold()]][name] = value
    return found


def _is_random(job: Job, workers: Workers, store: Store) -> bool:
    """Whether the seed matters. A user's method that is no network is tried with two seeds."""
    if job.task.shots or isinstance(job.method, Neural):
        return True
    if type(job.method) in registry.METHODS.values():
        return False
    uncalibrated = job._replace(method=clone(job.method).set_params(calibrate=False))
    [result] = sweep.run_all([uncalibrated], 2, workers, store)
    return result.runs[0]["predicted"] != result.runs[1]["predicted"]


def _splits(data: Dataset, count: int | None) -> list[Dataset]:
    if count is None:
        return [data]
    if not isinstance(count, Integral) or count < 1:
        raise ZslkitError(f"splits must be a whole number, 1 or more, not {count!r}.")
    drawn = [random_split.draw(data, seed) for seed in range(count)]
    warn(f"{data.name}: {random_split.CAUTION}")
    return drawn


def _tuned(
    job: Job, space: dict[str, Any], trials: int, workers: Workers, out: Path | None
) -> tuple[Job, int]:
    """With the trials that it had. Another split's validation classes may be this one's unseen."""
    method, task = job.method, job.task
    if trials:
        with suppress(Unsupported):  # the table says who was not tuned
            found = tuning.search(
                method, task.origin, trials, workers, out, task.setting, task.shots, space
            )
            return job._replace(method=clone(method).set_params(**found.chosen)), trials
    return job, 0
