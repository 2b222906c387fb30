"""Pretrained networks that turn images into vectors."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from scipy.spatial.distance import cosine

from zslkit.errors import ZslkitError
from zslkit.own_data.encoders import pretrained
from zslkit.own_data.encoders.manifest import FORMAT, PROCESSOR, PROJECTED, WHOLE_IMAGE, Origin
from zslkit.own_data.encoders.pretrained import PIXELS, Pretrained

VISION_LANGUAGE, PROMPT = "google/siglip-base-patch16-224", "a photo of a {}."
PIXELS_SIDE = 24
RESIZED_WHOLE = ("resnet", "dinov2", "timm_wrapper")  # kinds of model
LARGE = 10**7  # weights. A smaller model is quick in fp32
SAME_COSINE = 0.999
# Under its short name, transformers 5.4 to 5.17 refuses this class unless torchvision is installed.
PROCESSOR_LOADER = (
    "transformers.models.auto.image_processing_auto.AutoImageProcessor.from_pretrained"
)

Inputs = dict[str, np.ndarray]


class Backbone(NamedTuple):
    prepare: Callable[[Image.Image], Inputs]
    """From an RGB image of any size to the network's arguments."""
    run: Callable[[Inputs], np.ndarray]
    """From those of several images, stacked, to [images, features]."""
    side: int = 224
    """Of the pictures that the network gets, in pixels, and at least the usual one."""

    def encode(self, images: list[Inputs]) -> np.ndarray:
        if len({image["pixel_values"].shape for image in images}) > 1:  # some keep the proportions
            return np.concatenate([self.encode([image]) for image in images])
        return self.run({name: np.stack([image[name] for image in images]) for name in images[0]})


def preparation_for(backbone: Pretrained) -> str:
    """The usual backbones get the whole image, with no crop. Others get their own processor's."""
    return WHOLE_IMAGE if backbone.kind() in (PIXELS, *RESIZED_WHOLE) else PROCESSOR


def shared_space(
    model: Pretrained, prompts: str | Sequence[str], for_images: bool = True
) -> Origin:
    """How one model embeds both the items and the names of the classes."""
    prompts = [prompts] if isinstance(prompts, str) else list(prompts)
    for prompt in prompts:
        if "{}" not in prompt:
            raise ZslkitError(f'The prompt "{prompt}" needs {{}} where the name of a class goes.')
    origin = {"format": FORMAT, "shared_space": True, **model.recorded_as("sentence_model")}
    if not for_images:
        return origin | {"prompts": prompts or ["{}"]}
    if model.kind() not in pretrained.TWO_TOWERS:
        raise ZslkitError(
            f'"{model.name}" cannot compare images with class names. That takes a CLIP or SigLIP '
            f"model, such as {VISION_LANGUAGE}."
        )
    origin |= {"prompts": prompts or [PROMPT], "preparation": PROJECTED}
    return origin | model.recorded_as("backbone")


def own_prompts(origin: Origin) -> list[str]:
    """Those that the user gave in place of the default."""
    default = PROMPT if "backbone" in origin else "{}"
    return [] if origin.get("prompts", [default]) == [default] else origin["prompts"]


def for_images(
    source: Pretrained, preparation: str, device: str | None = None, precision: str = "fp32"
) -> Backbone:
    """Refuses a model that does not give one repeatable vector for an image.

    With "bf16", a large model runs in bfloat16, unless that changes its vector for a test image.
    """

    def resized(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
        return np.asarray(image.resize(size, Image.Resampling.BILINEAR), dtype=np.float32) / 255

    name = source.name
    if name == PIXELS:
        size = (PIXELS_SIDE, PIXELS_SIDE)
        return Backbone(
            lambda image: {"pixel_values": 1 - resized(image.convert("L"), size).ravel()},
            lambda batch: batch["pixel_values"],
        )

    model, untrained = source.network(device)
    if preparation == WHOLE_IMAGE:
        size, mean, sd = _size_and_scale(source, model.config)
    else:
        processor = source.load(PROCESSOR_LOADER, backend="pil", trust_remote_code=False)

    def prepare(image: Image.Image) -> Inputs:
        if preparation == WHOLE_IMAGE:
            return {"pixel_values": ((resized(image, size) - mean) / sd).transpose(2, 0, 1)}
        return {key: value[0] for key, value in processor(image, return_tensors="np").items()}

    backbone = Backbone(prepare, _runner(model, untrained, preparation))
    try:
        probe = [prepare(Image.linear_gradient("L").convert("RGB"))]
        first, second = backbone.encode(probe), backbone.encode(probe)
    except Exception as error:  # a model of another kind may fail in any way
        cause = " ".join(str(error).split())[:200]
        raise ZslkitError(f'zslkit cannot get image features from "{name}": {cause}') from error
    if not np.allclose(first, second, rtol=1e-3, atol=1e-4):
        raise ZslkitError(f'"{name}" gives other features each time it runs, so it cannot be used.')
    backbone = backbone._replace(side=max(backbone.side, *probe[0]["pixel_values"].shape))
    if precision == "bf16" and model.num_parameters() > LARGE:
        quick = backbone._replace(run=_runner(model, untrained, preparation, in_bfloat16=True))
        if 1 - cosine(first[0], quick.encode(probe)[0]) >= SAME_COSINE:
            return quick
    return backbone


def _runner(
    model: Any, untrained: bool, preparation: str, in_bfloat16: bool = False
) -> Callable[[Inputs], np.ndarray]:
    """The pooled output, or else the class token, or else the mean over the image."""
    import torch

    whole = preparation == WHOLE_IMAGE
    project = getattr(model, "get_image_features", None)
    model = getattr(model, "vision_model", model)  # models such as CLIP also have a text part
    forward = project if project and preparation == PROJECTED else model
    names = " ".join(dict(model.named_parameters()))
    takes_first = whole or "cls_token" in names or "class_embedding" in names
    if model.config.model_type == "vit_mae" and not whole:
        model.config.mask_ratio = 0.0  # it hides most of the image, and shuffles the rest

    def run(batch: Inputs) -> np.ndarray:
        inputs = {key: torch.from_numpy(value).to(model.device) for key, value in batch.items()}
        if whole:  # the order of sums depends on the layout, so it stays the same
            inputs["pixel_values"] = inputs["pixel_values"].contiguous(
                memory_format=torch.channels_last
            )
        if model.config.is_encoder_decoder:
            raise ValueError("it has a decoder, and so no one vector for an image.")
        lower_precision = torch.autocast(model.device.type, torch.bfloat16, in_bfloat16)
        with pretrained.naming_faults_of(model.device), torch.inference_mode(), lower_precision:
            output = forward(**inputs)
        pooled = None if untrained else getattr(output, "pooler_output", None)
        if pooled is None and (hidden := output.last_hidden_state).ndim == 3:
            pooled = hidden[:, 0] if takes_first else hidden.mean(1)
        return (hidden.mean((2, 3)) if pooled is None else pooled).flatten(1).float().cpu().numpy()

    return run


def _size_and_scale(
    source: Pretrained, config: Any
) -> tuple[tuple[int, int], np.ndarray, np.ndarray]:
    """The size, and the mean and deviation by channel, that the model was trained on."""
    if timm := getattr(config, "pretrained_cfg", None):
        size, mean, sd = timm["input_size"][:0:-1], timm["mean"], timm["std"]
    else:
        given = source.load("transformers.ImageProcessingMixin.get_image_processor_dict")[0]
        size = (given.get("do_center_crop") and given.get("crop_size")) or given.get("size", 224)
        if isinstance(size, dict):
            size = size.get("shortest_edge") or (size["width"], size["height"])
        scales = given.get("do_normalize", True)
        mean, sd = (
            (given.get(key, 0.5) for key in ("image_mean", "image_std")) if scales else (0, 1)
        )
    width, height = (size, size) if isinstance(size, int) else size
    return (width, height), np.array(mean, np.float32), np.array(sd, np.float32)
