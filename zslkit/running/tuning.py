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
from sklearn.base import clone

import zslkit
from zslkit import files
from zslkit.data.dataset import Dataset
from zslkit.data.layouts.folders import BUILT_IN
from zslkit.data.splits import draw_classes
from zslkit.errors import Unsupported, ZslkitError, ZslkitWarning
from zslkit.estimator.base import Method
from zslkit.methods import registry
from zslkit.protocol.params import DataOptions
from zslkit.protocol.task import METRIC_NAMES, Task
from zslkit.running import sweep
from zslkit.running.keys import SOURCE
from zslkit.running.runs import Job
from zslkit.running.store import Store
from zslkit.running.workers import Workers

BATCH = 4  # trials proposed together, before any of their scores is known
ENOUGH_CLASSES, MOST_FOLDS = 30, 3

Candidates = tuple[Method, Sequence[Task], dict[str, dict[str, Any]]]
"""A method, the validation tasks to score it on, and by label, the values to try."""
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
        made = f"zslkit {zslkit.__version__}, source {SOURCE}, data {data.fingerprint}"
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


def search(
    method: Method,
    data: Dataset,
    trials: int,
    workers: Workers,
    out: Path | None,
    setting: str = "zsl",
    shots: int = 0,
    space: Mapping[str, Any] | None = None,
) -> Search:
    """Try `trials` points of `space`, or else of the method's own."""
    try:
        import optuna
    except ImportError:
        raise ZslkitError("Tuning needs Optuna: pip install optuna.") from None
    name = registry.name_of(type(method))
    space = method.search_space_for(setting, shots) if space is None else space
    if not space:
        raise Unsupported(f"{name} has nothing to tune: its search_space is empty, or all set.")
    if unknown := space.keys() - method.get_params().keys() - {"calibrate"}:
        raise ZslkitError(f'{name}\'s search_space has "{min(unknown)}", which is not a parameter.')
    tasks = [Task.of(fold, setting, "validation", shots) for fold in class_folds(data)]
    store = Store(out, keeps_models=False)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=2 * BATCH - 1)
    study = optuna.create_study(direction="maximize", sampler=sampler)

    tried: list[dict[str, Any]] = []
    outcomes: list[Score] = []
    for start in range(0, trials, BATCH):
        asked = [study.ask() for _ in range(max(1, start), min(trials, start + BATCH))]
        batch = [{k: _propose(trial, k, values) for k, values in space.items()} for trial in asked]
        if not start:
            batch.insert(0, {k: getattr(method, k) for k in space})
        candidates = {f"trial {n}": values for n, values in enumerate(batch, start)}
        [scores] = _score([(method, tasks, candidates)], workers, store)
        for trial, score in zip(asked, scores[len(batch) - len(asked) :], strict=True):
            study.tell(trial, 0.0 if isinstance(score, Exception) else score)
        tried, outcomes = tried + batch, outcomes + scores
        best = max((s for s in outcomes if isinstance(s, float)), default=np.nan)
        print(f"{name}: {len(tried)} of {trials} trials, the best {best:.1f}.", file=sys.stderr)

    winner = _best(outcomes)
    table = pd.DataFrame(tried, dtype=object).rename(columns={"score": "score (parameter)"})
    table["score"] = [np.nan if isinstance(s, Exception) else s for s in outcomes]
    return Search(method, tried[winner], table, tasks)


def choose(
    jobs: Sequence[Job], name: str, values: Sequence[Any], workers: Workers, store: Store
) -> list[Job]:
    """The jobs, each with the value of `name` that has the best top-1 on validation."""
    groups, values = list[Candidates](), [*{str(value): value for value in values}.values()]
    for method, task, label, _ in jobs:
        candidates = {f"{label} with {name}={value}": {name: value} for value in values}
        groups.append((method, [Task.of(task.origin, "zsl", "validation")], candidates))
    # A job that this data cannot support keeps any value, and its own run then says why.
    rows = _score(groups, workers, store)
    best = [{name: values[0 if _unsupported(s) else _best(s)]} for s in rows]
    pairs = zip(jobs, best, strict=True)
    return [job._replace(method=clone(job.method).set_params(**value)) for job, value in pairs]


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


def _score(groups: Sequence[Candidates], workers: Workers, store: Store) -> list[list[Score]]:
    """The mean of each candidate over its tasks, with seed 0. All groups run side by side."""
    jobs = [
        Job.of(clone(method).set_params(**values), task, label)
        for method, tasks, candidates in groups
        for label, values in candidates.items()
        for task in tasks
    ]
    with warnings.catch_warnings(action="ignore", category=ZslkitWarning):  # bad trials are normal
        outcomes = iter(sweep.attempt_all(jobs, 1, workers, store))

    def mean(size: int) -> Score:
        try:
            results = map(sweep.succeeded, [*islice(outcomes, size)])
            return statistics.fmean(result.mean[result.task.metric] for result in results)
        except ZslkitError as error:
            return error

    return [[mean(len(tasks)) for _ in candidates] for _, tasks, candidates in groups]


def _best(scores: Sequence[Score]) -> int:
    """The position of the first highest score. If all failed, the first failure is raised."""
    best = int(np.argmax([-1.0 if isinstance(score, Exception) else score for score in scores]))
    sweep.succeeded(scores[best])
    return best


def _unsupported(scores: Sequence[Score]) -> bool:
    return all(isinstance(score, Unsupported) for score in scores)
