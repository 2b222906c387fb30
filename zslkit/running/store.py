"""Run records and fitted models on disk, keyed by everything that can change them."""

import json
import tempfile
from pathlib import Path
from typing import Any

from zslkit import files
from zslkit.errors import ZslkitError
from zslkit.estimator.base import Method
from zslkit.methods import registry
from zslkit.protocol.task import Task
from zslkit.running.workers import Machine

FORMAT = 1
DATA = ("name", "features", "embeddings", "split", "fingerprint")

# Taken at import, so that it describes the code that is running and not a later edit.
SOURCE = files.source_digest(
    *(f"{d}/**/*.py" for d in ("data", "maths", "estimator", "training", "methods")),
    "protocol/task.py",
)


def describe(method: Method, task: Task, machine: Machine) -> dict[str, Any]:
    """The head of a run's record: what was run, on what, and with what."""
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
        **machine,
        "source": SOURCE,
    }


def run_key(head: dict[str, Any]) -> str:
    return _key(head, ["setting", "shots", "peeks"], ())


def fit_key(head: dict[str, Any]) -> str:
    """Equal for the runs that can start from one inductive fit."""
    later = registry.METHODS.get(head["method"], Method).later_parameters
    return _key(head, [], ("calibrate", *later))


def _key(head: dict[str, Any], also: list[str], ignored: tuple[str, ...]) -> str:
    names = ["format", "method", "on", "seed", "device", "precision", "torch", "source", *also]
    key = {name: head[name] for name in names}
    # As resolved, above: "auto" and the "cpu" that it stands for are the same run.
    key["params"] = {k: v for k, v in head["params"].items() if k not in (*key, *ignored)}
    return files.digest(key | {"data": head["data"]["fingerprint"]})


def open_model(content: bytes | None, settings: dict[str, Any]) -> Method | None:
    """A stored model with a run's own `settings`, or None if there is none that can be read."""
    if content is None:
        return None
    with tempfile.TemporaryDirectory(prefix="zslkit-") as folder:
        (path := Path(folder, "model")).write_bytes(content)
        try:
            return registry.load_model(path, device=settings.get("device")).set_params(**settings)
        except ZslkitError:
            return None


class Store:
    """`runs/` and `models/` under one folder. Whatever cannot be read there counts as absent.

    With no folder it keeps nothing. Nor does it keep methods from outside the package, whose
    source the key does not cover.
    """

    def __init__(self, folder: Path | None, *, keeps_models: bool = True) -> None:
        self.folder, self._keeps_models = folder, keeps_models
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)  # fail now, not after the training

    def record(self, head: dict[str, Any]) -> dict[str, Any] | None:
        if path := self._record_path(head):
            try:
                record = json.loads(path.read_bytes())
                if record.pop("checksum") == files.digest(record):
                    return record | head
            except (OSError, ValueError, KeyError, TypeError, AttributeError):
                pass
        return None

    def takes_model(self, head: dict[str, Any]) -> bool:
        return self._keeps_models and self._model_path(head, False) is not None

    def model(self, head: dict[str, Any], adapted: bool = False) -> bytes | None:
        """The file of the inductive fit behind a run, or of the `adapted` one."""
        path = self._model_path(head, adapted)
        return path.read_bytes() if path and path.is_file() else None

    def keep_record(self, record: dict[str, Any]) -> None:
        if path := self._record_path(record):
            files.write(path, json.dumps(record | {"checksum": files.digest(record)}))

    def keep_model(self, head: dict[str, Any], content: bytes, adapted: bool = False) -> None:
        if path := self._model_path(head, adapted):
            files.write(path, content)

    def _record_path(self, head: dict[str, Any]) -> Path | None:
        return self._path("runs", head, run_key(head), "json")

    def _model_path(self, head: dict[str, Any], adapted: bool) -> Path | None:
        key = run_key(head) if adapted else fit_key(head)
        return self._path("models", head, key, "safetensors")

    def _path(self, kind: str, head: dict[str, Any], key: str, suffix: str) -> Path | None:
        if self.folder is None or head["method"] not in registry.METHODS:
            return None
        return self.folder / kind / f"{head['method']}-{key}.{suffix}"
