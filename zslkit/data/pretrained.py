"""Pretrained models from Hugging Face, and files of the vectors that they gave.

Only safetensors weights are opened, and no code that comes with a model is run.
"""

import io
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from zslkit import files
from zslkit.errors import ZslkitError

SEPARATE = "Install that in a separate environment, since it replaces the locked version of torch."


def load_part(loader: str, name: str, method: str = "from_pretrained", **options: Any) -> Any:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # it lists every unused weight
    try:
        import transformers
    except ImportError:
        raise ZslkitError(f"Running {name} needs transformers: pip install transformers.") from None
    try:
        return getattr(getattr(transformers, loader), method)(name, **options)
    except Exception as error:  # from the hub, the disk, or a library that the model needs
        cause = " ".join(str(error).split())[:400]
        if isinstance(error, ImportError) and (needed := re.search("(?i)timm|torchvision", cause)):
            cause = f"it needs {needed[0].lower()}. {SEPARATE}"
        raise ZslkitError(f'Cannot load the model "{name}": {cause}') from error


def load_model(name: str) -> tuple[Any, bool]:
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
    return model.eval().to("cuda" if torch.cuda.is_available() else "cpu"), bool(missing)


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
