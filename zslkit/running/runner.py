"""From the variants of an experiment to their results on every dataset."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from zslkit.data import random_split
from zslkit.data.dataset import Dataset
from zslkit.errors import Unsupported, ZslkitError
from zslkit.estimator.base import Method
from zslkit.methods import registry
from zslkit.protocol.params import DataOptions
from zslkit.protocol.result import NotRun, Outcome, Outcomes, Result, records
from zslkit.protocol.sources import Missing, Source
from zslkit.protocol.task import Task
from zslkit.running import sweep, tuning
from zslkit.running.runs import Job, Run
from zslkit.running.setup import Setup

Variants = Mapping[Any, tuple[str, Mapping[str, Any]]]
"""By label: a method, and the parameters that the experiment fixes."""


class Experiment(NamedTuple):
    """What all its variants share. `Study.run` explains each part."""

    setting: str = "zsl"
    shots: int = 0
    on: str = "test"
    choose: tuple[str, Sequence[Any]] | None = None
    peek: bool = False


class Recipe(NamedTuple):
    """How one result is made."""

    label: Any
    name: str
    fixed: Mapping[str, Any]
    experiment: Experiment
    data: Dataset
    first_seed: int = 0


def checked(rows: Mapping[Any, Any]) -> Variants:
    """A variant may also be just a name, a class or an estimator."""
    variants = {}
    for label, row in rows.items():
        pair = row if isinstance(row, tuple | list) else (row, {})
        if len(pair) != 2 or not isinstance(pair[1], Mapping):
            raise ZslkitError(f'The row "{label}" must be like ("detc", {{"lr": 0.001}}).')
        method, fixed = pair
        if isinstance(method, Method):
            given = {k: v for k, v in method.get_params(deep=False).items() if k != "seed"}
            method, fixed = type(method), given | {"calibrate": method.calibrate, **fixed}
        variants[label] = method, fixed
    return variants


def others(names: Sequence[str], taken: Variants, experiment: Experiment) -> Variants:
    """A variant for each of those methods that is not `taken`, and that suits the experiment."""
    classes = {registry.lookup(name) for name, _ in taken.values()}
    found: dict[str, Any] = {}
    for name in names:
        cls = registry.lookup(name)
        if cls in classes:
            continue
        classes.add(cls)
        try:
            cls().check_task(experiment.shots > 0, "transductive" in experiment.setting)
        except Unsupported as error:
            print(f"No row for {name}: {error}", file=sys.stderr)
            continue
        label = name if cls.display_name in [*taken, *found] else cls.display_name
        # The papers' rows have no seen-class offset, so a method's default gives it none either.
        is_favoured = cls.calibrate and "gzsl" in experiment.setting
        found[label] = name, {"calibrate": False} if is_favoured else {}
    return found


def run(setup: Setup, variants: Variants, extra: Variants, experiment: Experiment) -> Outcomes:
    """The `variants` run if `methods` lists any of them, and the `extra` ones in any case."""
    wanted = any(setup.lists(name) for name, _ in variants.values())

    def plan(label: Any, name: str, fixed: Mapping[str, Any], data: Source) -> Recipe | NotRun:
        if isinstance(data, Missing):
            return NotRun(data, data.reason)
        if label in variants and not wanted:
            return NotRun(data, f"{name} is not among the methods.")
        if setup.skips(name):
            return NotRun(data, setup.params.skip_note())
        return Recipe(label, name, fixed, experiment, data)

    plans = {
        label: [plan(label, name, fixed, data) for data in setup.sources]
        for label, (name, fixed) in {**variants, **extra}.items()
    }
    recipes = [one for row in plans.values() for one in row if isinstance(one, Recipe)]
    done = iter(_make(setup, recipes, setup.params.seeds))
    return Outcomes(
        (label, [next(done) if isinstance(one, Recipe) else one for one in row])
        for label, row in plans.items()
    )


def over_splits(setup: Setup, results: Sequence[Result]) -> list[list[Outcome]]:
    """For each of one dataset's results, the same on each class split that `splits` asks for.

    Each split has one seed of its own, and is tuned on its own validation classes. The results
    stay as they are if they are not on the test classes of a dataset's own split in this study.
    """
    data = results[0].task.origin
    are_repeatable = all(id(one) in setup.recipes and one.task.on == "test" for one in results)
    if not (setup.params.splits and are_repeatable) or random_split.is_drawn(data.split):
        return [[result] for result in results]
    try:
        folds = setup.folds(data)
    except Unsupported as error:
        return [[NotRun(data, str(error))] for _ in results]
    recipes = [
        setup.recipes[id(result)][1]._replace(data=fold, first_seed=seed)
        for result in results
        for seed, fold in enumerate(folds)
    ]
    done = iter(_make(setup, recipes, seeds=1))
    return [[next(done) for _ in folds] for _ in results]


def _make(setup: Setup, recipes: Sequence[Recipe], seeds: int) -> list[Outcome]:
    """All their runs go side by side."""

    @cache  # its checks read every row
    def task_on(data: Dataset, setting: str, on: str, shots: int) -> Task:
        return Task.of(data, setting, on, shots)

    def plan(recipe: Recipe) -> Job | NotRun:
        label, name, fixed, experiment, data, first_seed = recipe
        try:
            task = task_on(data, experiment.setting, experiment.on, experiment.shots)
            task.check(setup.params.method(name, data, **fixed))  # before any tuning
            method = _method(setup, name, data, fixed)
            job = Job.of(method, replace(task, peeks=experiment.peek), label)
        except Unsupported as error:
            return NotRun(data, str(error))
        return job._replace(first_seed=first_seed)

    plans = [plan(recipe) for recipe in recipes]
    jobs = {number: one for number, one in enumerate(plans) if isinstance(one, Job)}
    choices = {number: recipes[number].experiment.choose for number in jobs}
    for choice in {repr(choice): choice for choice in choices.values() if choice}.values():
        own = {number: job for number, job in jobs.items() if repr(choices[number]) == repr(choice)}
        chosen = tuning.choose([*own.values()], *choice, setup.workers, setup.store)
        jobs |= dict(zip(own, chosen, strict=True))
    attempts = iter(sweep.attempt_all([*jobs.values()], seeds, setup.workers, setup.store))
    outcomes = [_outcome(setup, p, next(attempts)) if isinstance(p, Job) else p for p in plans]
    setup.runs += records([outcomes])
    for outcome, recipe in zip(outcomes, recipes, strict=True):
        setup.recipes[id(outcome)] = outcome, recipe  # an id is unique only while its object lives
    return outcomes


def model(setup: Setup, name: str, data: Dataset, setting: str, fixed: Mapping[str, Any]) -> Method:
    job = Job.of(_method(setup, name, data, fixed), Task.of(data, setting, "test"))
    first = Run(job, 0, setup.workers)
    setup.runs.append(first.head)
    return sweep.model(first, setup.workers, setup.store)


def search(setup: Setup, name: str, data: Dataset) -> tuning.Search | Unsupported:
    """Once for a method and a dataset, so that its variants differ only in what they fix."""
    key, params = (registry.lookup(name), data), setup.params
    if key not in setup.searches:
        start = params.method(name, data)
        space = params.search_space(start, data)
        try:
            found = tuning.search(start, data, params.trials, setup.workers, setup.out, space=space)
        except Unsupported as error:
            setup.searches[key] = error
        else:
            found.save(setup.out / "tuned", setup.options.get(data) or DataOptions(data=data.name))
            setup.searches[key] = found
    return setup.searches[key]


def _method(setup: Setup, name: str, data: Dataset, fixed: Mapping[str, Any]) -> Method:
    found = search(setup, name, data) if setup.params.trials else None
    tuned = found.chosen if isinstance(found, tuning.Search) else {}
    return setup.params.method(name, data, **{**tuned, **fixed})


def _outcome(setup: Setup, job: Job, attempt: Result | Exception) -> Outcome:
    """A method may find out only in its fit that it cannot take this data."""
    if isinstance(attempt, Unsupported):
        return NotRun(job.task.origin, str(attempt))
    is_tuned = isinstance(setup.searches.get((type(job.method), job.task.origin)), tuning.Search)
    return replace(sweep.succeeded(attempt), trials=setup.params.trials if is_tuned else 0)
