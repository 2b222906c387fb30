"""Run records and fitted models on disk, by their keys. Nothing here is ever deleted."""

import json
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from zslkit import files
from zslkit.errors import ZslkitError
from zslkit.estimator.base import Method
from zslkit.methods import registry
from zslkit.running.keys import Head, fit_key, run_key


def open_model(content: bytes | None, params: dict[str, Any]) -> Method | None:
    """A stored model with a run's own `params`, or None if there is none that can be read."""
    if content is None:
        return None
    with tempfile.TemporaryDirectory(prefix="zslkit-") as folder, suppress(ZslkitError):
        path = Path(folder, "model")
        path.write_bytes(content)
        return registry.load_model(path, device=params.get("device")).set_params(**params)
    return None


class Store:
    """`runs/` and `models/` under one folder. A file that cannot be read counts as absent.

    With no folder it keeps nothing. Of a user's method it keeps only the records, since a model
    file cannot hold everything that such a method may.
    """

    def __init__(self, folder: Path | None, *, keeps_models: bool = True) -> None:
        self.folder, self._keeps_models = folder, keeps_models
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)  # fail now, not after the training

    def record(self, head: Head) -> dict[str, Any] | None:
        if path := self._path("runs", head, f"{run_key(head)}.json"):
            with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
                record = json.loads(path.read_bytes())
                if record.pop("checksum") == files.digest(record):
                    return record
        return None

    def keep_record(self, record: dict[str, Any]) -> None:
        if path := self._path("runs", record, f"{run_key(record)}.json"):
            with suppress(TypeError):  # a user's `history_` may hold what JSON cannot
                files.write(path, json.dumps(record | {"checksum": files.digest(record)}))

    def takes_model(self, head: Head) -> bool:
        return self._keeps_models and self._model_path(head, False) is not None

    def model(self, head: Head, adapted: bool = False) -> bytes | None:
        """The file of the inductive fit behind a run, or of the `adapted` one."""
        path = self._model_path(head, adapted)
        return path.read_bytes() if path and path.is_file() else None

    def keep_model(self, head: Head, content: bytes, adapted: bool = False) -> None:
        if path := self._model_path(head, adapted):
            files.write(path, content)

    def _model_path(self, head: Head, adapted: bool) -> Path | None:
        name = f"{run_key(head) if adapted else fit_key(head)}.safetensors"
        return self._path("models", head, name) if head["method"] in registry.METHODS else None

    def _path(self, kind: str, head: Head, name: str) -> Path | None:
        if self.folder is None or head["source"] is None:
            return None
        return self.folder / kind / re.sub(r"[^\w.-]", "-", f"{head['method']}-{name}")
