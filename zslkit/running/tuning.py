"""Choosing a method's parameters on validation classes, with Optuna.

The sampler is seeded and every trial is a stored run. So a search resumes by replaying itself,
needs no database, and gives the same result with any number of workers.
"""

import re
import statistics
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from zslkit import files
from zslkit.data.dataset import Dataset
from zslkit.data.folders import BUILT_IN
from zslkit.data.splits import draw_classes
from zslkit.errors import Unsupported, ZslkitError, ZslkitWarning
from zslkit.estimator.base import Method
from zslkit.methods import registry
from zslkit.protocol.params import DataOptions
from zslkit.protocol.recipe import Recipe, Tuning
from zslkit.protocol.task import METRIC_NAMES, Task
from zslkit.running.keys import SOURCE
from zslkit.running.runner import Runner, succeeded
from zslkit.running.store import Store
from zslkit.running.workers import Workers
from zslkit.version import VERSION

BATCH = 4  # trials proposed together, before any of their scores is known
ENOUGH_CLASSES, MOST_FOLDS = 30, 3

Score = float | ZslkitError
"""Or why the training stopped."""


def class_folds(data: Dataset) -> list[Dataset]:
    """`data`, and if it has few validation classes, copies that validate on other seen classes."""
    size = len(data.val_classes)
    others = data.seen[~data.seen.isin(data.val_classes)]
    more = 0 if size >= ENOUGH_CLASSES else min(MOST_FOLDS - 1, len(others) // size)
    return [data, *(replace(data, val_classes=f) for f in draw_classes(others, [size] * more))]


@dataclass(frozen=True)
class Search:
    """A finished search. Trial 0 is the method as it was given; a failed trial scores NaN."""

    start: Method
    chosen: dict[str, Any]
    trials: pd.DataFrame
    tasks: Sequence[Task]

    def summary(self) -> list[str]:
        """How the parameters were chosen, in sentences."""
        task, scores = self.tasks[0], self.trials["score"]
        return [
            f"Tuned on the validation classes of {task.origin.title}. No test row was used.",
            f"Metric: {METRIC_NAMES[task.metric]} in the {task.name} setting, with seed 0, over "
            f"{len(self.tasks)} fold(s) of {len(task.data.unseen)} classes.",
            f"Trials: {len(scores)} (Optuna's TPE), of which {scores.isna().sum()} failed. Trial 0 "
            f"had the starting values and scored {scores[0]:.1f}.",
            f"The best is trial {scores.idxmax()}, with {scores.max():.1f}. As the best of "
            "several, that is optimistic: score the test set once, and report that.",
        ]

    def save(self, folder: Path, options: DataOptions) -> Path:
        """Write a params file, with the trials as a CSV beside it. Returns its path."""
        data, task = self.tasks[0].origin, self.tasks[0]
        name = registry.name_of(type(self.start))
        words = [name, data.name, data.features, data.embeddings, data.split, task.name]
        stem = re.sub(r"[^\w+]+", "-", " ".join(words))[:200]
        dataset = options.model_dump(exclude_defaults=True)
        if options.data != BUILT_IN and (path := files.expand(options.data)).is_dir():
            dataset["data"] = str(path.absolute())
        if options.descriptions:
            dataset["descriptions"] = str(files.expand(options.descriptions).absolute())
        params = registry.parameters_of(self.start) | self.chosen
        params.pop("device", None)  # belongs to the machine
        values: dict[str, Any] = {
            "datasets": [dataset],
            "methods": [name],
            "overrides": {name: params},
        }
        values["tuned"] = True
        made = f"zslkit {VERSION}, source {SOURCE}, data {data.fingerprint}"
        notes = [*self.summary(), f"Written {datetime.now(UTC):%Y-%m-%d} by {made}."]
        head = "".join(f"# {' '.join(note.split())}\n" for note in notes)
        trials = self.trials.rename(columns={"trial": "trial (parameter)"})
        stem = next(s for s in _numbered(stem) if self._may_replace(folder, s))
        files.write_output(folder, f"{stem}.csv", files.to_csv(trials.reset_index(names="trial")))
        text = head + yaml.safe_dump(values, sort_keys=False, allow_unicode=True)
        files.write_output(folder, f"{stem}.yaml", text)
        return folder / f"{stem}.yaml"

    def _may_replace(self, folder: Path, stem: str) -> bool:
        """An earlier search's files stay if the user has edited them, or its score was higher."""
        names = [f"{stem}.yaml", f"{stem}.csv"]
        if not all(files.is_unedited(folder, name) for name in names):
            return not any((folder / name).exists() for name in names)
        return pd.read_csv(folder / names[1])["score"].max() <= self.trials["score"].max() + 1e-9


def _numbered(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}-{number}" for number in count(2))


def search(asked: Tuning, data: Dataset, workers: Workers, out: Path | None) -> Search:
    try:
        import optuna
    except ImportError:
        raise ZslkitError("Tuning needs Optuna: pip install optuna.") from None
    method, space, trials, setting, shots = asked
    name = registry.name_of(type(method))
    if not space:
        raise Unsupported(f"{name} has nothing to tune: its search_space is empty, or all set.")
    if unknown := space.keys() - method.get_params().keys() - {"calibrate"}:
        raise ZslkitError(f'{name}\'s search_space has "{min(unknown)}", which is not a parameter.')
    runner = Runner(workers, Store(out, keeps_models=False))
    folds = [Recipe(name, method, fold, setting, shots, "validation") for fold in class_folds(data)]
    tasks = [runner.task(fold) for fold in folds]
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=2 * BATCH - 1)
    study = optuna.create_study(direction="maximize", sampler=sampler)

    tried: list[dict[str, Any]] = []
    outcomes: list[Score] = []
    for start in range(0, trials, BATCH):
        new = [study.ask() for _ in range(max(1, start), min(trials, start + BATCH))]
        batch = [{k: _propose(trial, k, values) for k, values in space.items()} for trial in new]
        if not start:
            batch.insert(0, {k: getattr(method, k) for k in space})
        candidates = [
            [_with(fold, f"trial {number}", values) for fold in folds]
            for number, values in enumerate(batch, start)
        ]
        scores = _score(candidates, runner)
        for trial, score in zip(new, scores[len(batch) - len(new) :], strict=True):
            study.tell(trial, 0.0 if isinstance(score, Exception) else score)
        tried, outcomes = tried + batch, outcomes + scores
        best = max((s for s in outcomes if isinstance(s, float)), default=np.nan)
        print(f"{name}: {len(tried)} of {trials} trials, the best {best:.1f}.", file=sys.stderr)

    winner = _best(outcomes)
    table = pd.DataFrame(tried, dtype=object).rename(columns={"score": "score (parameter)"})
    table["score"] = [np.nan if isinstance(s, Exception) else s for s in outcomes]
    return Search(method, tried[winner], table, tasks)


def choose(recipes: Sequence[Recipe], runner: Runner) -> list[Recipe]:
    """The recipes, each with those of its `choices` that have the best top-1 on validation."""
    choosing = [recipe for recipe in recipes if recipe.choose]
    candidates = [
        [
            _with(
                Recipe("", one.method, one.data, on="validation"),
                f"{one.label} with {values}",
                values,
            )
        ]
        for one in choosing
        for values in one.choices()
    ]
    scores, chosen = iter(_score(candidates, runner)), {}
    for recipe in choosing:
        own = [next(scores) for _ in recipe.choices()]
        # One that this data cannot support keeps any values, and its own run then says why.
        best = 0 if all(isinstance(score, Unsupported) for score in own) else _best(own)
        chosen[recipe] = _with(recipe, recipe.label, recipe.choices()[best])
    return [chosen.get(recipe, recipe) for recipe in recipes]


def _with(recipe: Recipe, label: str, values: Mapping[str, Any]) -> Recipe:
    return replace(recipe, label=label, method=registry.changed(recipe.method, values))


def _propose(trial: Any, name: str, values: Any) -> Any:
    """A range that starts above 0 is searched on a log scale."""
    match values:
        case list() if values:
            return values[trial.suggest_categorical(name, list(range(len(values))))]
        case (int() as low, int() as high) if low <= high:
            return trial.suggest_int(name, low, high, log=low > 0)
        case (int() | float() as low, int() | float() as high) if low <= high:
            return float(f"{trial.suggest_float(name, low, high, log=low > 0):.3g}")
    raise ZslkitError(f"search_space must give {name} a list, or a (lowest, highest) pair.")


def _score(candidates: Sequence[Sequence[Recipe]], runner: Runner) -> list[Score]:
    """The mean of each candidate over its recipes, with seed 0. All run side by side."""
    with warnings.catch_warnings(action="ignore", category=ZslkitWarning):  # bad trials are normal
        outcomes = iter(runner.attempt([recipe for own in candidates for recipe in own]))

    def mean(size: int) -> Score:
        try:
            results = map(succeeded, [*islice(outcomes, size)])
            return statistics.fmean(result.mean[result.task.metric] for result in results)
        except ZslkitError as error:
            return error

    return [mean(len(own)) for own in candidates]


def _best(scores: Sequence[Score]) -> int:
    """The position of the first highest score. If all failed, the first failure is raised."""
    best = int(np.argmax([-1.0 if isinstance(score, Exception) else score for score in scores]))
    succeeded(scores[best])
    return best
