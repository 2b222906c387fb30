"""Pretrained models from Hugging Face, and files of the vectors that they gave.

Only safetensors weights are opened, and no code that comes with a model is run.
"""

import io
import os
import pkgutil
import re
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from zslkit import files
from zslkit.errors import ZslkitError

SEPARATE = "Install that in a separate environment, since it replaces the locked version of torch."
OFFLINE = (
    "Connect once, or run `hf download {name} --local-dir model` on another machine, copy that "
    "folder here, and give its path in place of the name."
)
OUT_OF_MEMORY = 'Out of memory on {device} for "{name}". Free some, or set device to "cpu".'
TWO_TOWERS = ("clip", "siglip", "siglip2")  # kinds of model that embed both images and text


def load_part(loader: str, name: str, method: str = "from_pretrained", **options: Any) -> Any:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # it lists every unused weight
    try:
        import transformers  # noqa: F401
    except ImportError:
        raise ZslkitError(f"Running {name} needs transformers: pip install transformers.") from None
    _announce_download(name)
    try:
        return pkgutil.resolve_name(f"transformers.{loader}.{method}")(name, **options)
    except Exception as error:  # from the hub, the disk, or a library that the model needs
        cause = " ".join(str(error).split())[:400]
        if isinstance(error, ImportError) and (needed := re.search("(?i)timm|torchvision", cause)):
            cause = f"it needs {needed[0].lower()}. {SEPARATE}"
        raise ZslkitError(f'Cannot load the model "{name}": {cause}') from error


@cache
def _announce_download(name: str) -> None:
    """Give the size of a model that is not here yet. With no network, fail now, not in minutes."""
    import huggingface_hub as hub
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    weights = "model.safetensors"
    try:
        if Path(name).is_dir() or hub.try_to_load_from_cache(name, weights):
            return
        size = hub.get_hf_file_metadata(hub.hf_hub_url(name, weights)).size or 0
    except (HfHubHTTPError, HFValidationError):  # loading will say what is wrong with the name
        return
    except Exception as error:  # each version of the hub's client has its own types for this
        raise ZslkitError(
            f'The model "{name}" is not on this machine, and huggingface.co cannot be reached. '
            + OFFLINE.format(name=name)
        ) from error
    print(f"Downloading {name}: {size / 1e6:,.0f} MB, the first time only.", file=sys.stderr)


def kind_of(name: str) -> str:
    return load_part("AutoConfig", name, trust_remote_code=False).model_type


def load_model(name: str, device: str | None = None) -> tuple[Any, bool]:
    """The model, and whether its pooler is untrained, as in a classifier that had none."""
    import torch

    options: dict[str, Any] = {
        "use_safetensors": True,
        "trust_remote_code": False,
        "dtype": torch.float32,
    }
    model, report = load_part("AutoModel", name, output_loading_info=True, **options)
    missing = [key for key in report["missing_keys"] if not key.endswith("num_batches_tracked")]
    if random := [key for key in missing if "pooler" not in key]:
        raise ZslkitError(
            f'"{name}" has no weights for {min(random)}, so its output would be noise.'
        )
    try:
        return model.eval().to(device or "cpu"), bool(missing)
    except torch.OutOfMemoryError as error:
        raise ZslkitError(OUT_OF_MEMORY.format(name=name, device=device)) from error


def read_vectors(path: Path) -> dict[str, np.ndarray]:
    """A damaged file holds nothing, so its vectors are computed again."""
    try:
        with np.load(path, allow_pickle=False) as file:
            return dict(zip(file["keys"].tolist(), file["vectors"], strict=True))
    except Exception:
        return {}


def write_vectors(path: Path, vectors: dict[str, np.ndarray]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, keys=np.array(list(vectors)), vectors=np.stack(list(vectors.values())))
    files.write(path, buffer.getvalue())
