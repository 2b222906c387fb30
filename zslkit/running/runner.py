"""Run recipes as they stand, in parallel if asked, doing nothing that the store already holds."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

import torch

from zslkit.errors import Unsupported, warn
from zslkit.estimator import parameters
from zslkit.estimator.base import Method
from zslkit.methods import registry
from zslkit.protocol.recipe import Recipe
from zslkit.protocol.records import Record, metric_name
from zslkit.protocol.result import Result
from zslkit.protocol.task import HEADINGS, Task
from zslkit.running.runs import Run, compute, model_files, seeded_run
from zslkit.running.store import Store, open_model
from zslkit.running.workers import Workers

NOT_REUSED = "Not reused:"

T = TypeVar("T")


def succeeded(outcome: T | Exception) -> T:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


class Runner:
    """Workers compute. Only this process writes, as each result arrives."""

    def __init__(self, workers: Workers, store: Store) -> None:
        self.workers, self.store = workers, store
        self._task_of = cache(Task.of)  # its checks read every row
        self._said = set[str]()

    def task(self, recipe: Recipe) -> Task:
        """Refuses a method and a task that do not fit together."""
        parameters.check(recipe.method)
        task = self._task_of(recipe.data, recipe.setting, recipe.on, recipe.shots)
        task.check(recipe.method)
        return replace(task, peeks=True) if recipe.peek else task

    def attempt(self, recipes: Sequence[Recipe]) -> list[Result | Exception]:
        """Each one's result, or its first failure. A run that fails does not stop the others."""
        groups = [self._runs(recipe) for recipe in recipes]
        runs = {run.key: run for group in groups if isinstance(group, list) for run in group}
        done: dict[str, Any] = {key: self.store.record(run.head) for key, run in runs.items()}
        new = [runs[key] for key, record in done.items() if record is None]
        if len(new) < len(runs):
            print(
                f"{len(runs) - len(new)} of {len(runs)} runs were already stored.", file=sys.stderr
            )
        for run in new:
            why = self.store.why_absent(run.head, runs)
            if (
                why
                and (line := f"{NOT_REUSED} {run.head['method']}, since {why}.") not in self._said
            ):
                print(line, file=sys.stderr)
                self._said.add(line)
        done |= self._compute(new)
        return [
            self._result(recipe, group, done) if isinstance(group, list) else group
            for recipe, group in zip(recipes, groups, strict=True)
        ]

    def model(self, recipe: Recipe) -> tuple[Method, Run]:
        """The finished model of its first seed. Unlike a run, this keeps an adapted one too."""
        run, store = succeeded(self._runs(recipe))[0], self.store
        key = run.key if run.task.adapts(run.method) else run.fit_key
        device = None if torch.cuda.is_available() else _without_gpu(run.method.device)
        found = None
        if store.takes_model(run.method, run.head):
            found = open_model(store.model(run.head, key), run.method, device)
            if found is None:
                call = run, store.model(run.head, run.fit_key)
                [(_, made)] = self.workers.map(model_files, [call], 1)
                inductive, finished = succeeded(made)
                store.keep_model(run.head, run.fit_key, inductive)
                store.keep_model(run.head, key, finished)
                found = open_model(finished, run.method, device)
        return found or run.task.adapt(run.task.fit(run.method)), run

    def _runs(self, recipe: Recipe) -> list[Run] | Exception:
        try:
            task = self.task(recipe)
        except Unsupported as error:
            return error
        method = recipe.method
        machine = self.workers.machine(method.device, method.precision)
        return [seeded_run(recipe.label, method, task, seed, machine) for seed in recipe.seeds]

    def _compute(self, runs: list[Run]) -> dict[str, Record | Exception]:
        """By key. The first run that needs an inductive fit makes it, and the others wait."""
        store, done = self.store, dict[str, Record | Exception]()
        keeps = {run.key for run in runs if store.takes_model(run.method, run.head)}
        waiting = keeps - {*{run.fit_key: run.key for run in reversed(runs)}.values()}
        if runs and (place := self.workers.place(len(runs))):
            print(f"Starting {len(runs)} runs on {place}.", file=sys.stderr)
        for waits in (False, True):
            wave = [run for run in runs if (run.key in waiting) == waits]
            # A stored model may be large, so it is read only when a worker is free.
            calls = ((run, self._stored_fit(run), run.key in keeps) for run in wave)
            for number, made in self.workers.map(compute, calls, len(wave)):
                run = wave[number]
                record, model, warned = (made, None, []) if isinstance(made, Exception) else made
                store.keep_model(run.head, run.fit_key, model)
                if not isinstance(record, Exception):
                    store.keep_record(record)
                done[run.key] = record
                is_reused = model is None and store.has_model(run.head, run.fit_key)
                summary = _summary(record, is_reused and not run.task.peeks)
                print(f"[{len(done)}/{len(runs)}] {run.name}: {summary}", file=sys.stderr)
                for warning in warned:
                    warn(warning)
        return done

    def _stored_fit(self, run: Run) -> bytes | None:
        return None if run.task.peeks else self.store.model(run.head, run.fit_key)

    def _result(self, recipe: Recipe, runs: list[Run], done: dict[str, Any]) -> Result | Exception:
        if failed := [done[run.key] for run in runs if isinstance(done[run.key], Exception)]:
            return failed[0]
        task = replace(runs[0].task, seed=0)
        result = Result([done[run.key] | run.head for run in runs], task, recipe=recipe)
        if note := registry.first_stage_note(result.runs[0]["method"], task.setting):
            warn(note)
        for (what, how), which in result.failures().items():
            warn(f"{recipe.label} {what} on {task.data.name} with {which}: {how}")
        return result


def _without_gpu(device: str) -> str:
    """A model may have been fitted on the GPUs of a cluster."""
    return "cpu" if device.startswith("cuda") else device


def _summary(record: Record | Exception, is_reused: bool) -> str:
    if isinstance(record, Exception):
        return f"failed. {record}"
    scores = (f"{HEADINGS[metric_name(record, m)]} {v:.1f}" for m, v in record["metrics"].items())
    cost = "from a stored fit" if is_reused else f"{record['fit_seconds']:.1f} s"
    return f"{', '.join(scores)} ({cost})"
