"""Run records and fitted models on disk, keyed by everything that can change them."""

import hashlib
import json
from pathlib import Path
from typing import Any

import torch

from zslkit import files
from zslkit.errors import ZslkitError
from zslkit.experiments.protocol import Task
from zslkit.methods import hardware, registry
from zslkit.methods.base import Method

FORMAT = 1


def _source_digest() -> str:
    layers = ["data/**/*.py", "maths/**/*.py", "methods/**/*.py", "experiments/protocol.py"]
    paths = sorted(path for layer in layers for path in files.PACKAGE.glob(layer))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]


# Taken at import, so that it describes the code that is running and not a later edit.
SOURCE = _source_digest()


def describe(method: Method, task: Task, data: dict[str, str]) -> dict[str, Any]:
    """The head of a run's record: what was run, on what, and with what."""
    device = hardware.resolve_device(method.device)
    return {
        "format": FORMAT,
        "method": registry.name_of(type(method)),
        "params": registry.settings_of(method),
        "setting": task.setting,
        "shots": task.shots,
        "on": task.on,
        "peeks": task.peeks,
        "seed": int(method.seed),
        "data": data,
        "device": hardware.device_name(device),
        "precision": hardware.resolve_precision(method.precision, device),
        "torch": str(torch.__version__),
        "source": SOURCE,
    }


def run_key(head: dict[str, Any]) -> str:
    return _key(head, ["setting", "shots", "peeks"], ())


def fit_key(head: dict[str, Any]) -> str:
    """Equal for the runs that can start from one inductive fit."""
    later = registry.METHODS.get(head["method"], Method)._later_settings
    return _key(head, [], ("calibrate", *later))


def _key(head: dict[str, Any], also: list[str], ignored: tuple[str, ...]) -> str:
    names = ["format", "method", "on", "seed", "device", "precision", "torch", "source", *also]
    key = {name: head[name] for name in names}
    # As resolved, above: "auto" and the "cpu" that it stands for are the same run.
    key["params"] = {k: v for k, v in head["params"].items() if k not in (*key, *ignored)}
    return files.digest(key | {"data": head["data"]["fingerprint"]})


class Store:
    """`runs/` and `models/` under one folder. Whatever cannot be read there counts as absent.

    With no folder it keeps nothing. Nor does it keep methods from outside the package, whose
    source the key does not cover.
    """

    def __init__(self, folder: Path | None, *, keeps_models: bool = True) -> None:
        self.folder, self.keeps_models = folder, keeps_models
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

    def model(self, head: dict[str, Any], adapted: bool = False) -> Method | None:
        """The inductive fit behind a run, or the `adapted` one, with that run's own settings."""
        if path := self._model_path(head, adapted):
            try:
                model = registry.load_model(path, device=head["params"].get("device"))
                return model.set_params(**head["params"])
            except ZslkitError:
                pass
        return None

    def keep_record(self, record: dict[str, Any]) -> None:
        if path := self._record_path(record):
            files.write(path, json.dumps(record | {"checksum": files.digest(record)}))

    def keep_model(self, head: dict[str, Any], model: Method, adapted: bool = False) -> None:
        if self.keeps_models and (path := self._model_path(head, adapted)):
            model.save(path)

    def _record_path(self, head: dict[str, Any]) -> Path | None:
        return self._path("runs", head, run_key(head), "json")

    def _model_path(self, head: dict[str, Any], adapted: bool) -> Path | None:
        key = run_key(head) if adapted else fit_key(head)
        return self._path("models", head, key, "safetensors")

    def _path(self, kind: str, head: dict[str, Any], key: str, suffix: str) -> Path | None:
        if self.folder is None or head["method"] not in registry.METHODS:
            return None
        return self.folder / kind / f"{head['method']}-{key}.{suffix}"
