"""Pretrained networks that turn images and sentences into vectors.

Only safetensors weights are opened, and no code that comes with a model is run.
"""

import hashlib
import io
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from zslkit import files
from zslkit.errors import ZslkitError, ZslkitWarning

if TYPE_CHECKING:
    from PIL.Image import Image

BACKBONE, SENTENCE_MODEL = "microsoft/resnet-50", "sentence-transformers/all-MiniLM-L6-v2"
PIXELS, PIXELS_SIDE = "pixels", 24
CACHE = ".cache"


class Backbone(NamedTuple):
    prepare: Callable[["Image"], np.ndarray]
    """From an RGB image of any size."""
    encode: Callable[[np.ndarray], np.ndarray]
    """From a stack of prepared images, to [images, features]."""


def resolve(name: str) -> str:
    """A name on the hub as it is, and a local folder as a path that works from anywhere."""
    folder = Path(name).expanduser()
    return str(folder.absolute()) if name != PIXELS and folder.is_dir() else name


def for_images(name: str) -> Backbone:
    """The whole image is resized, not cropped, so that nothing near its edge is lost."""
    from PIL.Image import Resampling

    def resized(image: "Image", size: tuple[int, int]) -> np.ndarray:
        return np.asarray(image.resize(size, Resampling.BILINEAR), dtype=np.float32) / 255

    if name == PIXELS:
        size = (PIXELS_SIDE, PIXELS_SIDE)
        return Backbone(lambda image: 1 - resized(image.convert("L"), size).ravel(), np.asarray)

    import torch

    model, untrained = _load(name)
    size, mean, sd = _preparation(name, model.config)
    model = getattr(model, "vision_model", model)  # CLIP and its kin also have a text half

    def encode(batch: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            output = model(
                pixel_values=torch.from_numpy(batch).permute(0, 3, 1, 2).to(model.device)
            )
        pooled = None if untrained else getattr(output, "pooler_output", None)
        if pooled is None:
            hidden = output.last_hidden_state
            pooled = hidden[:, 0] if hidden.ndim == 3 else hidden.mean((2, 3))
        return pooled.flatten(1).cpu().numpy()

    return Backbone(lambda image: (resized(image, size) - mean) / sd, encode)


def embed(sentences: pd.Series, name: str, folder: Path | None, keep: bool = False) -> pd.DataFrame:
    """A class table: the mean of each sentence's token vectors, at unit length.

    Sentences that `folder` has stored need no model. `keep` stores these.
    """
    stored, path = {}, folder / "sentences.npz" if folder else None
    if path and path.exists():
        stored = read_vectors(path)
    keys = [hashlib.sha256(f"{name}\n{text}".encode()).hexdigest() for text in sentences]
    if new := {k: text for k, text in zip(keys, sentences, strict=True) if k not in stored}:
        stored |= zip(new, _sentence_vectors(list(new.values()), name), strict=True)
    if keep and path:
        write_vectors(path, {key: stored[key] for key in keys})
    table = pd.DataFrame(np.array([stored[key] for key in keys], np.float64), sentences.index)
    return table.rename(columns=lambda number: f"sent_{number + 1}")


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


def _sentence_vectors(texts: list[str], name: str) -> list[np.ndarray]:
    """One at a time, since padding would let a sentence's neighbours change its last digits."""
    import torch

    model, _ = _load(name)
    tokenizer = _pretrained("AutoTokenizer", name, trust_remote_code=False)
    if model.main_input_name != "input_ids":
        raise ZslkitError(f'"{name}" is not a model of text.')
    most = min(tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 512))
    vectors = []
    for text in texts:
        tokens = tokenizer(text, truncation=True, max_length=most, return_tensors="pt")
        if tokens["input_ids"].shape[1] == most:
            message = f'Only the first {most} tokens of "{text[:40]}..." are read.'
            warnings.warn(message, ZslkitWarning, stacklevel=2)
        with torch.inference_mode():
            mean = model(**tokens.to(model.device)).last_hidden_state[0].mean(0)
        vectors.append((mean / mean.norm()).cpu().numpy())
    return vectors


def _pretrained(loader: str, name: str, method: str = "from_pretrained", **options: Any) -> Any:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # it lists every unused weight
    try:
        import transformers
    except ImportError:
        raise ZslkitError(f"Running {name} needs transformers: pip install transformers.") from None
    try:
        return getattr(getattr(transformers, loader), method)(name, **options)
    except Exception as error:  # from the hub, the disk, or a library that the model needs
        cause = " ".join(str(error).split())[:400]
        raise ZslkitError(f'Cannot load the model "{name}": {cause}') from error


def _load(name: str) -> tuple[Any, bool]:
    """The model, and whether its pooler is untrained, as in a classifier that had none."""
    import torch

    options: dict[str, Any] = {
        "use_safetensors": True,
        "trust_remote_code": False,
        "dtype": torch.float32,
    }
    model, report = _pretrained("AutoModel", name, output_loading_info=True, **options)
    missing = [key for key in report["missing_keys"] if not key.endswith("num_batches_tracked")]
    if random := [key for key in missing if "pooler" not in key]:
        raise ZslkitError(
            f'"{name}" has no weights for {min(random)}, so its output would be noise.'
        )
    return model.eval().to("cuda" if torch.cuda.is_available() else "cpu"), bool(missing)


def _preparation(name: str, config: Any) -> tuple[tuple[int, int], np.ndarray, np.ndarray]:
    """The size, and the mean and deviation by channel, that the model was trained on."""
    if timm := getattr(config, "pretrained_cfg", None):
        size, mean, sd = timm["input_size"][:0:-1], timm["mean"], timm["std"]
    else:
        given = _pretrained("ImageProcessingMixin", name, "get_image_processor_dict")[0]
        size = (given.get("do_center_crop") and given.get("crop_size")) or given.get("size", 224)
        if isinstance(size, dict):
            size = size.get("shortest_edge") or (size["width"], size["height"])
        scales = given.get("do_normalize", True)
        mean, sd = (
            (given.get(key, 0.5) for key in ("image_mean", "image_std")) if scales else (0, 1)
        )
    width, height = (size, size) if isinstance(size, int) else size
    return (width, height), np.array(mean, np.float32), np.array(sd, np.float32)
