"""The key of a run: everything that can change its result, and nothing else."""

import sys
from typing import Any

import numpy as np

from zslkit import files, source
from zslkit.estimator import users_code
from zslkit.estimator.base import Method
from zslkit.methods import registry
from zslkit.protocol.task import Task
from zslkit.running.workers import Machine

FORMAT = 1
DATA = ("name", "features", "embeddings", "split", "fingerprint")
FIT = ("format", "method", "on", "seed", "columns", "device", "precision", "torch", "libraries")

# Taken at import, so that they describe the code that is running and not a later edit. The
# readers are not here: the fingerprint covers what they have read.
SHARED_FILES = [
    "maths/**/*.py",
    "estimator/**/*.py",
    "training/**/*.py",
    "checks.py",
    "hardware.py",
    "data/dataset.py",
    "data/splits.py",
    "protocol/task.py",
    "running/runs.py",
]
SHARED = source.of_package(*SHARED_FILES)
SOURCE = files.digest([SHARED, source.of_package("methods/**/*.py", "models/*.py")])

Head = dict[str, Any]
"""The first part of a run's record: what was run, on what, and with what."""


def source_of(cls: type[Method]) -> str | None:
    """The digest of the code that computes its runs, or None if that code is not known."""
    if cls in registry.METHODS.values():
        return files.digest([SHARED, cls.source_digest])
    importable = getattr(sys.modules.get(cls.__module__), cls.__qualname__, None) is cls
    if not (importable and cls.source_digest and cls.source_digest == source.of_class(cls, True)):
        return None
    return files.digest([SOURCE, cls.source_digest])  # it may call any of the kit's methods


def describe(method: Method, task: Task, machine: Machine) -> Head:
    """Its "source" is None where a key could miss something. Such a run is never stored."""
    known = all(map(_is_plain, method.get_params(deep=False).values()))
    return {
        "format": FORMAT,
        "method": registry.name_of(type(method)),
        "params": registry.parameters_of(method),
        "setting": task.setting,
        "shots": task.shots,
        "on": task.on,
        "peeks": task.peeks,
        "seed": int(method.seed),
        "data": {name: getattr(task.origin, name) for name in DATA},
        "columns": files.digest(list(map(str, task.origin.classes.columns))),
        **machine,
        "source": source_of(type(method)) if known else None,
    }


def run_key(head: Head) -> str:
    return _key(head, (*FIT, "setting", "shots", "peeks"), ())


def fit_key(head: Head, method: Method) -> str:
    """Equal for the runs that can start from one inductive fit.

    A user's subclass may read, in that fit, a parameter that its parent reads only later.
    """
    later = {*method.traits.later_parameters} - method._passed_parameters()
    if users_code.functions(type(method)):
        later = set()
    return _key(head, FIT, ("calibrate", *later))


def _key(head: Head, names: tuple[str, ...], ignored: tuple[str, ...]) -> str:
    key = {name: head[name] for name in (*names, "source") if name in head}
    # Two parameters count as the machine resolved them: "auto" and "cpu" may be the same run.
    params = {k: v for k, v in head["params"].items() if k not in ("device", "precision", *ignored)}
    return files.digest(key | {"params": params, "data": head["data"]["fingerprint"]})


def _is_plain(value: Any) -> bool:
    """A record holds only the `repr` of a function or an array, which does not identify it."""
    if isinstance(value, list | tuple | dict):
        return all(map(_is_plain, value.items() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | int | float | np.generic)
