"""Is one method better than others, also on other classes, seeds and splits?"""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

from zslkit import files
from zslkit.data import folders, random_split
from zslkit.data.dataset import Dataset
from zslkit.errors import ZslkitError, suggest, warn
from zslkit.estimator.base import Method
from zslkit.methods import registry
from zslkit.protocol.params import Params
from zslkit.protocol.recipe import Recipe, Tuning, Variants, variants_of
from zslkit.protocol.result import Result
from zslkit.reporting import paired
from zslkit.reporting.tables.differences import Comparison
from zslkit.running.planner import Planner, start_workers
from zslkit.running.runner import succeeded
from zslkit.running.store import Store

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
    that many random class splits, in place of the dataset's own. By default three `seeds` are
    run, and if they change no answer, one is shown. `metric` is by default top-1, or H in a
    generalized setting. With `trials`, each method is first tuned on the validation classes of each
    split, except for the parameters that you have set. `calibrate` gives every method a seen-class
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
    rows = variants_of(_labelled(methods))
    assigned, drawn = _by_method(assignments or {}, rows), _splits(data, splits)
    are_seeds_given = "seeds" in params.model_fields_set
    seeds = range(params.seeds if are_seeds_given else paired.ENOUGH_SEEDS)
    recipes, more = [], {"calibrate": True} if calibrate else {}
    for label, (name, fixed) in rows.items():
        method = params.method(name, data, **{**fixed, **more, **assigned[label]})
        usual = registry.lookup(name)().get_params(deep=False)
        changed = [key for key, value in fixed.items() if repr(value) != repr(usual.get(key))]
        space = params.search_space(
            method, data, setting, shots, {*changed, *more, *assigned[label]}
        )
        # Each split is tuned by itself: another's validation classes may be this one's unseen.
        search = Tuning(method, space, params.trials, setting, shots) if params.trials else None
        recipes += [
            Recipe(label, method, one, setting, shots, on, seeds, tuning=search) for one in drawn
        ]

    planner = Planner(start_workers(params.jobs, params.scheduler), Store(out, keeps_models=False))
    task, *_ = [planner.runner.task(recipe) for recipe in recipes]
    if (metric := metric or task.metric) not in task.metrics:
        raise ZslkitError(f'{setting} has no metric "{metric}". {suggest(metric, task.metrics)}')
    results = [succeeded(one) for one in planner.make(recipes)]
    cautions = [paired.FEW_SEEDS] if len(seeds) < paired.ENOUGH_SEEDS else []
    if paired.count_classes(results) < paired.ENOUGH_CLASSES:
        cautions.append(paired.FEW_CLASSES)
    for caution in cautions:
        warn(caution)
    if not are_seeds_given and all(map(_ignores_seed, results)):
        results = [replace(result, runs=result.runs[:1]) for result in results]
    done = iter(results)
    comparison = Comparison(
        {label: [next(done) for _ in drawn] for label in rows}, metric, cautions
    )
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
        [(name, _)] = variants_of({number: method}).values()
        label = name if isinstance(name, str) else registry.name_of(registry.lookup(name))
        labelled[f"{label} ({number})" if label in labelled else label] = method
    return labelled


def _by_method(assignments: Mapping[str, str], rows: Variants) -> dict[str, dict[str, str]]:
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


def _ignores_seed(result: Result) -> bool:
    first, *rest = ((run["predicted"], run["metrics"]) for run in result.runs)
    return all(other == first for other in rest)


def _splits(data: Dataset, count: int | None) -> list[Dataset]:
    if count is None:
        return [data]
    if not isinstance(count, Integral) or count < 1:
        raise ZslkitError(f"splits must be a whole number, 1 or more, not {count!r}.")
    drawn = [random_split.draw(data, seed) for seed in range(count)]
    warn(f"{data.name}: {random_split.CAUTION}")
    return drawn
