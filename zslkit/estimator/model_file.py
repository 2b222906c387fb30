"""The saved-model format: one safetensors file, with a JSON header. Nothing in it is pickled."""

import hashlib
import json
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from zslkit.errors import ZslkitError

FORMAT = 4


def content(cls: type, params: dict[str, Any], state: dict[str, Any]) -> bytes:
    tensors: dict[str, Tensor] = {}
    header = {
        "format": FORMAT,
        "class": cls.__name__,
        "built_in": cls.__module__.startswith("zslkit."),
        "params": _encode(params, "params", tensors),
        "state": _encode(state, "state", tensors),
    }
    header["checksum"] = _checksum(header, tensors)
    return safetensors.torch.save(tensors, {"zslkit": json.dumps(header)})


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], Callable[..., Any]]:
    """The header, and a function that restores a part of it onto a device."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["zslkit"])
            names = file.keys()
            # Copied, so that the model does not depend on a mapped file that may be replaced.
            tensors = {name: file.get_tensor(name).clone() for name in names}
        newer = header["format"] > FORMAT
        if 1 < header["format"] <= FORMAT and header.pop("checksum") != _checksum(header, tensors):
            raise ValueError("wrong checksum")  # format 1 has none
    except OSError as error:
        raise ZslkitError(f"Cannot open the model {path}: {error}.") from error
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ZslkitError(f"{path} is not a zslkit model, or is damaged.") from error
    if newer:
        raise ZslkitError(f"{path} is in model format {header['format']}. Upgrade zslkit.")
    return header, lambda part, device: _decode(header[part], tensors, device)


def _checksum(header: dict[str, Any], tensors: dict[str, Tensor]) -> str:
    """safetensors notices a file that is cut short, but not one whose numbers have changed."""
    content = hashlib.sha256(json.dumps(header).encode())
    for name in sorted(tensors):
        content.update(tensors[name].reshape(-1).view(torch.uint8).numpy().data)
    return content.hexdigest()


def _encode(value: Any, name: str, tensors: dict[str, Tensor]) -> Any:
    """JSON for `value`. Its tensors go to `tensors`, and leave their names behind."""
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case nn.Module():
            return _encode(value.state_dict(), name, tensors)
        case Tensor():
            key = f"{len(tensors)}:{name}"
            tensors[key] = value.detach().cpu().clone(memory_format=torch.contiguous_format)
            return {"tensor": key}
        case np.ndarray() if value.dtype.kind in "biuf":
            return {"array": _encode(torch.tensor(value.copy()), name, tensors)}
        case list() | tuple():
            items = [_encode(item, name, tensors) for item in value]
            return items if isinstance(value, list) else {"tuple": items}
        case dict() if all(isinstance(key, str) for key in value):
            return {"dict": {k: _encode(v, f"{name}.{k}", tensors) for k, v in value.items()}}
    raise ZslkitError(
        f"Cannot save {name.partition('.')[2]}, a {type(value).__name__}. A model may keep "
        "tensors, numeric arrays, numbers and text, and lists or text-keyed dicts of them."
    )


def _decode(value: Any, tensors: dict[str, Tensor], device: torch.device) -> Any:
    match value:
        case {"tensor": key}:
            return tensors[key].to(device)
        case {"array": {"tensor": key}}:
            return tensors[key].numpy()
        case {"tuple": items}:
            return tuple(_decode(items, tensors, device))
        case {"dict": items}:
            return {key: _decode(item, tensors, device) for key, item in items.items()}
        case list():
            return [_decode(item, tensors, device) for item in value]
    return value
