"""Pretrained networks that turn images into vectors."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from zslkit.data import pretrained

if TYPE_CHECKING:
    from PIL.Image import Image

BACKBONE = "microsoft/resnet-50"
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

    model, untrained = pretrained.load_model(name)
    size, mean, sd = _preparation(name, model.config)
    model = getattr(model, "vision_model", model)  # models such as CLIP also have a text part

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


def _preparation(name: str, config: Any) -> tuple[tuple[int, int], np.ndarray, np.ndarray]:
    """The size, and the mean and deviation by channel, that the model was trained on."""
    if timm := getattr(config, "pretrained_cfg", None):
        size, mean, sd = timm["input_size"][:0:-1], timm["mean"], timm["std"]
    else:
        given = pretrained.load_part("ImageProcessingMixin", name, "get_image_processor_dict")[0]
        size = (given.get("do_center_crop") and given.get("crop_size")) or given.get("size", 224)
        if isinstance(size, dict):
            size = size.get("shortest_edge") or (size["width"], size["height"])
        scales = given.get("do_normalize", True)
        mean, sd = (
            (given.get(key, 0.5) for key in ("image_mean", "image_std")) if scales else (0, 1)
        )
    width, height = (size, size) if isinstance(size, int) else size
    return (width, height), np.array(mean, np.float32), np.array(sd, np.float32)
