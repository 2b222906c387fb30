"""Pretrained models, from Hugging Face or a folder, each known by its name and its revision.

Only safetensors weights are opened, and no code that comes with a model is run.
"""

import json
import os
import pkgutil
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from zslkit import files
from zslkit.errors import ZslkitError, warn
from zslkit.own_data.encoders.manifest import Origin

PIXELS = "pixels"  # the one backbone that has no files
TWO_TOWERS = ("clip", "siglip", "siglip2")  # kinds of model that embed both images and text
CONFIG, WEIGHTS = "config.json", "model.safetensors"
MODEL_FILES = re.compile(
    r"model.*\.safetensors|.*config.*\.json|(modules|tokenizer|vocab)\.json"
    r"|(merges|vocab)\.txt|.*\.model"
)
UNUSED_WEIGHTS = re.compile(r"num_batches_tracked$|^decoder\.")  # T5 embeds without its decoder
FOLDER_REVISION = "files-"  # starts the revision of a folder, which is a hash of those files
SEPARATE = "Install that in a separate environment, since it replaces the locked version of torch."
OFFLINE = (
    'The model "{name}" is not on this machine, and huggingface.co cannot be reached. Connect '
    "once, or run `hf download {name} --local-dir model` on another machine, copy that folder "
    "here, and give its path as --backbone, or as --sentence-model where you named that."
)


class Pretrained(NamedTuple):
    name: str
    revision: str
    """A commit on the hub, or a hash of a folder's files."""

    @classmethod
    def named(cls, name: str) -> "Pretrained":
        """The model that has this name on this machine. It is not updated from the hub."""
        if name == PIXELS:
            return cls(name, name)
        if (folder := files.expand(name)).is_dir():
            return cls(str(folder.absolute()), _folder_revision(folder))
        return cls(name, _hub_revision(name))

    @classmethod
    def of(cls, origin: Origin, role: str) -> "Pretrained":
        """The "backbone" or the "sentence_model" that made some stored vectors."""
        name, revision = origin[role], origin.get(f"{role}_revision")
        name, revision = origin.get("copies", {}).get(name, (name, revision))
        if revision is None:  # earlier formats did not record it
            return cls.named(name)
        if revision.startswith(FOLDER_REVISION) and _folder_revision(Path(name)) != revision:
            raise ZslkitError(
                f"The pretrained model in {name} has changed or is gone, and the stored vectors "
                "need it. Put it back, or give a copy as --backbone. Or run `zslkit extract` or "
                "`zslkit classify` again, and fit a new model."
            )
        return cls(name, revision)

    def recorded_as(self, role: str) -> Origin:
        return {role: self.name, f"{role}_revision": self.revision}

    def load(self, loader: str, **options: Any) -> Any:
        """Calls the function with that dotted name, such as a `from_pretrained`, for this model."""
        os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # it lists every unused weight
        _require(re.split("[.:]", loader)[0], self.name)
        if not self.revision.startswith(FOLDER_REVISION):
            online = _hub_answers(
                self.name, 2 if _cached(self.name, WEIGHTS, self.revision) else 10
            )
            options |= {"revision": self.revision, "local_files_only": not online}
        try:
            return pkgutil.resolve_name(loader)(self.name, **options)
        except Exception as error:  # from the hub, the disk, or a library that the model needs
            cause = " ".join(str(error).split())[:400]
            needed = re.search("(?i)timm|torchvision", cause)
            if isinstance(error, ImportError) and needed:
                cause = f"it needs {needed[0].lower()}. {SEPARATE}"
            elif isinstance(error, OSError) and options.get("local_files_only"):
                raise ZslkitError(OFFLINE.format(name=self.name)) from error
            raise ZslkitError(f'Cannot load the model "{self.name}": {cause}') from error

    def file(self, name: str) -> Path | None:
        """One of its files, or None if it has no such file. One out of reach is an error."""
        if self.revision.startswith(FOLDER_REVISION):
            return path if (path := Path(self.name, name)).is_file() else None
        import huggingface_hub as hub

        known = hub.try_to_load_from_cache(self.name, name, revision=self.revision)
        if known is not None:  # the cache also records that a file is absent
            return Path(known) if isinstance(known, str) else None
        try:
            return Path(self.load("huggingface_hub.hf_hub_download", filename=name))
        except ZslkitError as error:
            if _is_not_found(error):
                return None
            raise

    def settings(self, name: str) -> Any:
        return json.loads(path.read_bytes()) if (path := self.file(name)) else {}

    def kind(self) -> str:
        if self.name == PIXELS:
            return PIXELS
        with suppress(TypeError, ValueError, KeyError):  # importing transformers is slow
            return self.settings(CONFIG)["model_type"]
        loader = "transformers.AutoConfig.from_pretrained"
        return self.load(loader, trust_remote_code=False).model_type

    def network(self, device: str | None = None) -> tuple[Any, bool]:
        """The model, and whether its pooler is untrained, as in a classifier that had none."""
        import torch

        model, report = self.load(
            "transformers.AutoModel.from_pretrained",
            output_loading_info=True,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=torch.float32,
        )
        missing = [key for key in report["missing_keys"] if not UNUSED_WEIGHTS.search(key)]
        if random := [key for key in missing if "pooler" not in key]:
            raise ZslkitError(
                f'"{self.name}" has no weights for {min(random)}, so its output would be noise.'
            )
        with naming_faults_of(device):
            return model.eval().to(device or "cpu"), bool(missing)


def with_copy(origin: Origin, folder: Path) -> Origin:
    """`origin`, with its pretrained model read from `folder`, which must have the same revision."""
    role = "backbone" if origin.get("backbone") else "sentence_model"
    if not (origin.get(role) and folder.is_dir()):
        raise ZslkitError(f"{folder} must be a folder, with a copy of the model's own backbone.")
    copy, needed = Pretrained.named(str(folder)), origin.get(f"{role}_revision")
    record = folder / f".cache/huggingface/download/{CONFIG}.metadata"  # from `hf download`
    commit = record.read_text("utf-8").split()[:1] if record.exists() else []
    if not (commit or (needed or "").startswith(FOLDER_REVISION)):
        warn(f"{folder} records no commit, so it is taken on trust to hold {origin[role]}.")
    elif needed and needed not in (copy.revision, *commit):
        raise ZslkitError(
            f"{folder} is not the same revision of {origin[role]}, which is {needed}."
        )
    return origin | {"copies": {origin[role]: copy}}


@contextmanager
def naming_faults_of(device: object) -> Iterator[None]:
    import torch

    try:
        yield
    except (torch.OutOfMemoryError, torch.AcceleratorError) as error:
        raise ZslkitError(
            f'The device {device} is out of memory or busy. Free it, or set device to "cpu".'
        ) from error


def _is_not_found(error: BaseException | None) -> bool:
    """Whether a 404 caused it. The client reports that of a mirror as a failed connection."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    return error is not None and (status == 404 or _is_not_found(error.__cause__))


def _require(module: str, name: str) -> None:
    if not find_spec(module):
        package = module.replace("_", "-")
        raise ZslkitError(f"Running {name} needs {package}: pip install {package}.")


def _hub_revision(name: str) -> str:
    _require("transformers", name)
    import huggingface_hub as hub

    try:
        if not (config := _cached(name, CONFIG)):
            if not _hub_answers(name, seconds=10):
                raise ZslkitError(OFFLINE.format(name=name))
            config = hub.hf_hub_download(name, CONFIG)
    except ZslkitError:
        raise
    except Exception as error:  # the hub's client has a type for each way in which a name is wrong
        cause = " ".join(str(error).split())[:400]
        raise ZslkitError(
            f'Cannot load the model "{name}". It is no folder, and Hugging Face says: {cause}'
        ) from error
    snapshot = Path(config).parent
    return snapshot.name if any(snapshot.glob("*.safetensors")) else _converted(name, snapshot)


def _converted(name: str, snapshot: Path) -> str:
    """Some models have safetensors only in a pull request, by the hub's own converter."""
    import huggingface_hub as hub

    if not _hub_answers(name, 10):
        fetched = (ref.read_text("utf-8") for ref in snapshot.parents[1].glob("refs/refs/pr/*"))
        return next(fetched, snapshot.name)
    with suppress(Exception):  # a mirror has no pull requests. Loading will say what is missing
        if not any(WEIGHTS in file for file in hub.list_repo_files(name)):
            pull = next(iter(hub.get_repo_discussions(name, author="SFconvertbot")))
            return Path(hub.hf_hub_download(name, CONFIG, revision=pull.git_reference)).parent.name
    return snapshot.name


def _cached(name: str, file: str, revision: str | None = None) -> str | None:
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(name, file, revision=revision)
    return path if isinstance(path, str) else None


def _hub_answers(name: str, seconds: float) -> bool:
    """One quick request. Without a network, the libraries would retry each file for minutes."""
    return _asked_hub(name, seconds, minute=int(time.monotonic() // 60))


@cache
def _asked_hub(name: str, seconds: float, minute: int) -> bool:
    """The answer holds for that `minute`, since a model is loaded in several parts."""
    import huggingface_hub as hub
    from huggingface_hub.errors import HfHubHTTPError

    try:
        hub.get_hf_file_metadata(hub.hf_hub_url(name, CONFIG), timeout=seconds)
    except HfHubHTTPError as error:
        return error.response.status_code in (401, 403, 404)  # the name is at fault
    except Exception:  # each version of the hub's client has its own types for this
        return False
    return True


def _folder_revision(folder: Path) -> str:
    hashes = {}
    for path in [*folder.glob("*"), *folder.glob("[!.]*/*")]:
        if MODEL_FILES.fullmatch(path.name) and path.is_file():
            status = path.stat()
            stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns
            hashes[path.relative_to(folder).as_posix()] = _file_hash(path.absolute(), stamp)
    return FOLDER_REVISION + files.digest(hashes)


@cache
def _file_hash(path: Path, stamp: tuple[int, ...]) -> str:
    """Weights are large, so a process reads them again only if their `stamp` has changed."""
    return files.content_hash(path)
