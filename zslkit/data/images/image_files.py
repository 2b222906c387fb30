"""Image files to feature rows."""

import hashlib
import re
import uuid
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps
from tqdm import tqdm

from zslkit.data import pretrained
from zslkit.data.images import backbones
from zslkit.errors import ZslkitError

BATCH = 32
NOT_IMAGES = re.compile(r"\.(bak|csv|db|ini|json|md|np[yz]|tsv|txt|xlsx)", re.IGNORECASE)
FORMATS = ["AVIF", "BMP", "GIF", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP"]


class Encoded(NamedTuple):
    """By each image's path within its folder."""

    ids: list[str]
    X: np.ndarray
    unreadable: dict[str, str]


def listed(folder: Path) -> list[str]:
    """Every file at any depth that is not hidden and may be an image. Linked classes count."""
    found = [p for entry in folder.iterdir() for p in [entry, *entry.rglob("*")] if not p.is_dir()]
    return sorted(
        path.as_posix()
        for path in (path.relative_to(folder) for path in found)
        if not NOT_IMAGES.fullmatch(path.suffix)
        and not any(part.startswith((".", "__MACOSX")) for part in path.parts)
    )


def picture(path: Path) -> Image.Image:
    """Upright and in RGB, with anything transparent laid over white."""
    Image.init()
    with Image.open(path, formats=[name for name in FORMATS if name in Image.OPEN]) as file:
        image = ImageOps.exif_transpose(file)
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")


def encode(folder: Path, ids: list[str], name: str, cache: Path | None = None) -> Encoded:
    """Each batch goes to `cache` as it is done, and an image that is found there is not redone."""
    known: dict[str, np.ndarray] = {}
    for part in cache.glob("*.npz") if cache else []:
        known |= pretrained.read_vectors(part)
    keys = {image: _key(folder / image, image, name) for image in ids}
    pending, unreadable = [image for image in ids if keys[image] not in known], {}
    backbone = backbones.for_images(name) if pending else None
    with tqdm(total=len(ids), initial=len(ids) - len(pending), desc="Images", unit="") as bar:
        for start in range(0, len(pending), BATCH):
            assert backbone is not None
            batch = {}
            for image in pending[start : start + BATCH]:
                try:
                    image.encode()  # an id must be text
                    batch[keys[image]] = backbone.prepare(picture(folder / image))
                except Exception as error:  # Pillow raises a different type for each kind of damage
                    unknown = isinstance(error, Image.UnidentifiedImageError)
                    unreadable[image] = "not an image in a known format" if unknown else str(error)
            if batch:
                done = dict(zip(batch, backbone.encode(np.stack([*batch.values()])), strict=True))
                known |= done
                if cache:
                    pretrained.write_vectors(cache / f"{uuid.uuid4().hex}.npz", done)
            bar.update(len(pending[start : start + BATCH]))
    if not (read := [image for image in ids if image not in unreadable]):
        first = "".join(f" {image}: {why}." for image, why in list(unreadable.items())[:1])
        raise ZslkitError(f"{folder} has no readable image.{first}")
    return Encoded(read, np.stack([known[keys[image]] for image in read]), unreadable)


def _key(path: Path, image: str, backbone: str) -> str:
    stamp = (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None
    return hashlib.sha256(ascii([image, stamp, backbone]).encode()).hexdigest()[:32]
