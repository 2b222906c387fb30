"""One run, as the caller names it and as a worker computes it. A worker writes nothing."""

import time
import uuid
import warnings
from typing import Any, NamedTuple

from sklearn.base import clone

from zslkit.errors import ZslkitError
from zslkit.estimator import parameters, state
from zslkit.estimator.base import Method
from zslkit.methods import registry
from zslkit.protocol.task import Task
from zslkit.running import keys
from zslkit.running.store import Store, open_model
from zslkit.running.workers import Workers


class Job(NamedTuple):
    """A method and a task that fit together, with a name for messages."""

    method: Method
    task: Task
    label: str
    first_seed: int = 0

    @classmethod
    def of(cls, method: Method, task: Task, label: object = None) -> "Job":
        parameters.check(method)
        task.check(method)
        name = registry.name_of(type(method))
        if not isinstance(label, str):
            label = name if label is None else f"{name} at {label}"
        return cls(method, task, label)


class Request(NamedTuple):
    """All that a worker needs."""

    method: Method
    task: Task
    stored: bytes | None
    """The file of the inductive fit, if the store has it."""
    wants_model: bool
    source_digest: str | None
    """Of the method, as the caller has it."""


class Run:
    """One seed of a job."""

    def __init__(self, job: Job, seed: int, workers: Workers) -> None:
        self.method, self.task = _seeded(job.method, seed), job.task.draw(seed)
        machine = workers.machine(self.method.device, self.method.precision)
        self.head = keys.describe(self.method, self.task, machine)
        self.key = keys.run_key(self.head) if self.head["source"] else uuid.uuid4().hex
        on = "" if job.task.on == "test" else f", {job.task.on}"
        self.name = f"{job.label} on {job.task.data.label}, {job.task.name}{on}, seed {seed}"

    def request(self, store: Store) -> Request:
        stored = None if self.task.peeks else store.model(self.head)
        return Request(
            self.method, self.task, stored, store.takes_model(self.head), self.method.source_digest
        )


class Response(NamedTuple):
    """All that a worker returns."""

    outcome: dict[str, Any] | Exception
    seconds: float = 0.0
    reused: bool = False
    model: bytes | None = None
    """The file of a new inductive fit, if it was wanted."""
    warned: tuple[Warning | str, ...] = ()


def compute(request: Request) -> Response:
    started, task = time.perf_counter(), request.task
    stored = open_model(request.stored, registry.parameters_of(request.method))
    method, content = stored or _seeded(request.method, request.method.seed), None
    outcome: dict[str, Any] | Exception
    with warnings.catch_warnings(record=True) as caught:
        try:
            if request.source_digest != method.source_digest:
                raise ZslkitError(f"The code of {method.display_name} has changed. Restart Python.")
            extras = {"by_epoch": task.peek(method)} if task.peeks else {}
            if stored is None and not task.peeks:
                task.fit(method)
            if stored is None and request.wants_model:
                content = state.to_bytes(method)
            method = task.adapt(method)
            outcome = {
                "fit_seconds": method.fit_seconds_,
                "history": method.history_,
                "adapt_history": method.adapt_history_,
                **extras,
                **task.score(method),
                "failure": list(method.training_failure() or ()),
            }
        except Exception as error:
            outcome = error
    warned = tuple(warning.message for warning in caught)
    return Response(outcome, time.perf_counter() - started, stored is not None, content, warned)


def model_files(request: Request) -> tuple[bytes, bytes]:
    """Of the inductive model and of the finished one, with nothing scored."""
    stored = open_model(request.stored, registry.parameters_of(request.method))
    inductive = stored or request.task.fit(request.method)
    return state.to_bytes(inductive), state.to_bytes(request.task.adapt(inductive))


def _seeded(method: Method, seed: int) -> Method:
    """An unfitted copy. The seed is set directly, since a user's method need not take one."""
    copy = clone(method)
    copy.seed = seed
    return copy
