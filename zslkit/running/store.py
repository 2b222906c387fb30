"""Run records and fitted models on disk, by their keys. Nothing here is ever deleted."""

import json
import tempfile
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from zslkit import files
from zslkit.errors import ZslkitError
from zslkit.estimator.base import Method
from zslkit.methods import registry
from zslkit.protocol import records
from zslkit.protocol.records import Record
from zslkit.running.keys import Head, run_key

SAME_RUN = ("setting", "shots", "on", "peeks", "seed", "name", "features", "embeddings", "split")
CAUSES = {
    "source": "other code",
    "fingerprint": "other data",
    "columns": "other data",
    "torch": "other versions of the libraries",
    "libraries": "other versions of the libraries",
    "device": "another device",
    "precision": "another precision",
}


def open_model(content: bytes | None, like: Method, device: str | None = None) -> Method | None:
    """A stored model with the parameters of `like`, or None if there is none that can be read."""
    if content is None:
        return None
    params = like.get_params(deep=False) | {"calibrate": like.calibrate}
    params |= {"device": device} if device and "device" in params else {}
    with tempfile.TemporaryDirectory(prefix="zslkit-") as folder, suppress(ZslkitError):
        path = Path(folder, "model")
        path.write_bytes(content)
        model = registry.load_model(path, cls=type(like), device=params.get("device"))
        return model.set_params(**params)
    return None


class Store:
    """`runs/` and `models/` under one folder. A file that cannot be read counts as absent.

    With no folder it keeps nothing. It keeps the models of the built-in methods and of their
    subclasses. Any other method may hold what a model file cannot.
    """

    def __init__(self, folder: Path | None, *, keeps_models: bool = True) -> None:
        self.folder, self._keeps_models = folder, keeps_models
        self._earlier: dict[str, dict[str, Head]] = {}
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)  # fail now, not after the training

    def record(self, head: Head) -> Record | None:
        path = self._record_path(head)
        return records.read_record(path) if path else None

    def keep_record(self, record: Record) -> None:
        if path := self._record_path(record):
            with suppress(TypeError):  # a user's `history_` may hold what JSON cannot
                files.write(path, json.dumps(record | {"checksum": files.digest(record)}))

    def why_absent(self, head: Head, in_use: Container[str]) -> str:
        """Why it is not stored, if a user may expect it to be. `in_use` has other runs' keys."""
        if self.folder is None:
            return ""
        if (path := self._record_path(head)) is None:
            return (
                "it is made in a notebook, a script or a function, was edited after its import, or "
                "has a parameter that is no number or text, so nothing of it is stored"
            )
        if path.exists():
            return "its record is damaged"
        if (method := head["method"]) not in self._earlier:
            found = records.stored_records(self.folder, method)
            heads = ({k: v for k, v in one.items() if k in head} for one in found)
            self._earlier[method] = {run_key(one): one for one in heads if one["method"] == method}
        others = [one for key, one in self._earlier[method].items() if key not in in_use]
        causes = min(filter(None, (_causes(head, one) for one in others)), key=len, default=[])
        return f"the stored run was made with {' and '.join(causes)}" if causes else ""

    def takes_model(self, method: Method, head: Head) -> bool:
        is_known = isinstance(method, tuple(registry.METHODS.values()))
        return is_known and self._keeps_models and self._record_path(head) is not None

    def has_model(self, head: Head, key: str) -> bool:
        path = self._path("models", head, f"{key}.safetensors")
        return bool(path and path.is_file())

    def model(self, head: Head, key: str) -> bytes | None:
        """`key` is that of an inductive fit, or that of a run for its finished model."""
        path = self._path("models", head, f"{key}.safetensors")
        return path.read_bytes() if path and path.is_file() else None

    def keep_model(self, head: Head, key: str, content: bytes | None) -> None:
        if content and (path := self._path("models", head, f"{key}.safetensors")):
            files.write(path, content)

    def _record_path(self, head: Head) -> Path | None:
        return self._path(records.FOLDER, head, f"{run_key(head)}.json")

    def _path(self, kind: str, head: Head, name: str) -> Path | None:
        if self.folder is None or head["source"] is None:
            return None
        return self.folder / kind / records.file_name(head["method"], name)


def _causes(wanted: Head, stored: Head) -> list[str]:
    """What sets them apart, if they are one run to a user. A release may have added parameters."""
    now, then = (head | head["data"] for head in (wanted, stored))
    shared = (now["params"].keys() & then["params"].keys()) - {"device", "precision"}
    is_same = all(now[name] == then[name] for name in SAME_RUN)
    if not (is_same and all(now["params"][name] == then["params"][name] for name in shared)):
        return []
    return [*{why: None for part, why in CAUSES.items() if now[part] != then.get(part, now[part])}]
