"""One run, as the caller names it and as a worker computes it. A worker writes nothing."""

import uuid
import warnings
from contextlib import suppress
from typing import Any, NamedTuple

from sklearn.base import clone

from zslkit.errors import ZslkitError
from zslkit.estimator import state
from zslkit.estimator.base import Method
from zslkit.methods import registry
from zslkit.protocol.task import Task
from zslkit.running import keys
from zslkit.running.store import open_model
from zslkit.running.workers import Machine


class Run(NamedTuple):
    """One seed of a recipe."""

    name: str
    method: Method
    task: Task
    head: keys.Head
    key: str
    fit_key: str
    source_digest: str | None
    """Of the method, as the caller has it."""


def seeded_run(label: str, method: Method, task: Task, seed: int, machine: Machine) -> Run:
    method, task = clone(method), task.draw(seed)
    method.seed = seed  # set directly, since a user's method need not take one
    head = keys.describe(method, task, machine)
    key = keys.run_key(head) if head["source"] else uuid.uuid4().hex
    on = "" if task.on == "test" else f", {task.on}"
    name = f"{label} on {task.data.label}, {task.name}{on}, seed {seed}"
    return Run(name, method, task, head, key, keys.fit_key(head, method), method.source_digest)


def compute(
    run: Run, stored: bytes | None, wants_model: bool
) -> tuple[dict[str, Any] | Exception, bytes | None, list[Warning | str]]:
    """Its record or its error, the file of any new inductive fit that is wanted, and its warnings.

    `stored` is the file of that fit, if the store has it.
    """
    task, content, reused = run.task, None, open_model(stored, run.method)
    method = reused or clone(run.method)
    record: dict[str, Any] | Exception
    with warnings.catch_warnings(record=True) as caught:
        try:
            if run.source_digest != method.source_digest:
                raise ZslkitError(f"The code of {method.display_name} has changed. Restart Python.")
            extras = {"by_epoch": task.peek(method)} if task.peeks else {}
            if reused is None and not task.peeks:
                task.fit(method)
            if reused is None and wants_model:
                content = _model_file(method)
            method = task.adapt(method)
            record = {
                **run.head,
                "fit_seconds": method.fit_seconds_,
                "history": method.history_,
                "adapt_history": method.adapt_history_,
                **extras,
                **task.score(method),
                "failure": list(method.training_failure() or ()),
            }
        except Exception as error:
            record = error
    return record, content, [warning.message for warning in caught]


def model_files(run: Run, stored: bytes | None) -> tuple[bytes | None, bytes | None]:
    """Of the inductive model and of the finished one, with nothing scored."""
    inductive = open_model(stored, run.method) or run.task.fit(clone(run.method))
    return _model_file(inductive), _model_file(run.task.adapt(inductive))


def _model_file(model: Method) -> bytes | None:
    """None if a user's subclass keeps something that the file would lose."""
    with suppress(ZslkitError):
        content = state.to_bytes(model)
        if type(model) in registry.METHODS.values():
            return content
        if (copy := open_model(content, model)) is not None and state.is_restored(model, copy):
            return content
    return None
