"""Image files to feature rows."""

import functools
import hashlib
import re
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps
from tqdm import tqdm

from zslkit.data import pretrained
from zslkit.data.images import backbones
from zslkit.data.manifest import WHOLE_IMAGE, Origin
from zslkit.errors import ZslkitError

BATCH = 32
NOT_IMAGES = re.compile(r"\.(bak|csv|db|ini|json|md|np[yz]|tsv|txt|xlsx)", re.IGNORECASE)
WHITES = [1, *(2**bits - 1 for bits in (8, 10, 12, 14, 16, 24, 31, 32))]
FORMATS = ["AVIF", "BMP", "GIF", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP"]


class Encoded(NamedTuple):
    """By each image's path within its folder."""

    ids: list[str]
    X: np.ndarray
    unreadable: dict[str, str]


def listed(folder: Path) -> list[str]:
    """Every file at any depth that is not hidden and may be an image. Linked folders count."""

    def below(path: Path, above: set[Path]) -> Iterator[Path]:
        if not path.is_dir():
            yield path
        elif path.resolve() not in above:  # a link may point at a folder that holds it
            for entry in path.iterdir():
                if not entry.name.startswith((".", "__MACOSX", "@eaDir")):
                    yield from below(entry, above | {path.resolve()})

    found = (path for path in below(folder, set()) if not NOT_IMAGES.fullmatch(path.suffix))
    return sorted(path.relative_to(folder).as_posix() for path in found)


def picture(path: Path, old: bool = False, side: int | None = None) -> Image.Image:
    """Upright and in RGB, with anything transparent laid over white.

    In the `old` format 1, every 16-bit image was taken to use all its bits. If that `side` is
    enough, a JPEG may be read at a lower resolution, which is quicker.
    """
    Image.init()
    with Image.open(path, formats=[name for name in FORMATS if name in Image.OPEN]) as file:
        deep_colour = not old and ";16" in str([tile[3] for tile in file.tile])
        file.draft(None, (side, side) if side else None)
        image = ImageOps.exif_transpose(file)
    if image.mode.startswith(("I", "F")):  # deep grey, which `convert` would clip
        values = np.asarray(image, np.float64)
        levels = values / 257 if old and image.mode.startswith("I;16") else _to_8_bits(values)
        image = Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))
    elif deep_colour and 0 < np.asarray(image.convert("RGB")).max() < 64:
        raise ValueError("16-bit colour that uses under 15 bits: save it with 8 bits a channel")
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")


def thumbnail(path: Path, side: int) -> Image.Image:
    (image := picture(path, side=side)).thumbnail((side, side))
    return image


def _to_8_bits(values: np.ndarray) -> np.ndarray:
    """White is the first usual limit that holds all values: 1 for floats, 4095 for 12 bits, ...

    An image with negative values, or one that would be nearly blank, is stretched from its lowest
    value to its highest.
    """
    if not len(finite := values[np.isfinite(values)]):
        raise ValueError("it has no finite pixel")
    low, high = finite.min(), finite.max()
    white = next((limit for limit in WHITES if high <= limit), high)
    if high > low and (low < 0 or high < white / 16):
        values, white = values - low, high - low
    return np.nan_to_num(values * (255 / white))


def encode(
    folder: Path,
    ids: list[str],
    origin: Origin,
    cache: Path | None = None,
    device: str | None = None,
    precision: str = "fp32",
) -> Encoded:
    """Each batch goes to `cache` as it is done, and an image that is found there is not redone."""
    known: dict[str, np.ndarray] = {}
    for part in cache.glob("*.npz") if cache else []:
        known |= pretrained.read_vectors(part)
    keys = {image: _key(folder / image, image, origin) for image in ids}
    old = origin["format"] == 1
    pending, unreadable = [image for image in ids if keys[image] not in known], {}
    load = functools.cache(backbones.for_images)  # only once there is a picture for it
    with tqdm(total=len(ids), initial=len(ids) - len(pending), desc="Images", unit="") as bar:
        for start in range(0, len(pending), BATCH):
            batch = {}
            for image in pending[start : start + BATCH]:
                try:
                    image.encode()  # an id must be text
                    upright = picture(folder / image, old)
                    backbone = load(origin["backbone"], origin["preparation"], device, precision)
                    batch[keys[image]] = backbone.prepare(upright)
                except ZslkitError:  # the model's fault, and not the file's
                    raise
                except Exception as error:  # Pillow raises a different type for each kind of damage
                    unknown = isinstance(error, Image.UnidentifiedImageError)
                    unreadable[image] = "not an image in a known format" if unknown else str(error)
            if batch:
                done = dict(zip(batch, backbone.encode([*batch.values()]), strict=True))
                known |= done
                if cache:
                    pretrained.write_vectors(cache / f"{uuid.uuid4().hex}.npz", done)
            bar.update(len(pending[start : start + BATCH]))
    if not (read := [image for image in ids if image not in unreadable]):
        first = "".join(f" {image}: {why}." for image, why in list(unreadable.items())[:1])
        raise ZslkitError(f"{folder} has no readable image.{first}")
    return Encoded(read, np.stack([known[keys[image]] for image in read]), unreadable)


def _key(path: Path, image: str, origin: Origin) -> str:
    stamp = (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None
    how = [origin["preparation"], origin["format"]]
    if origin["preparation"] == WHOLE_IMAGE and path.suffix.casefold() in (".jpg", ".jpeg"):
        how = []  # every format has read these 8-bit files alike
    return hashlib.sha256(ascii([image, stamp, origin["backbone"], *how]).encode()).hexdigest()[:32]
