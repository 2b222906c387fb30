"""One image file as the picture that a viewer shows: upright, in sRGB, with 8 bits a channel."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageFile, ImageFilter, ImageOps

from zslkit import files

FORMATS = ["AVIF", "BMP", "GIF", "HEIF", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP"]
MOST_PIXELS, MOST_ASPECT = 210_000_000, 200
ENOUGH_SIDE = 2048  # pixels, up to dataset format 3. Since then, it is twice the backbone's side
WHITES = [1, *(2**bits - 1 for bits in (8, 10, 12, 14, 16, 24, 31, 32))]
HOT_SHARE = 0.001  # of the pixels, at either end, that may be faults of the sensor
FEWEST_LEVELS = 16  # an image with fewer is a mask, and all its values count
NEAR_WHITE = 224
PHOTOMETRIC_TAG, WHITE_IS_ZERO = 262, 0  # in TIFF


Source = Path | Image.Image


@contextmanager
def without_pillows_limit() -> Iterator[None]:
    """Ours is higher. All threads share Pillow's, so lift it before any of them reads."""
    limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = limit


@contextmanager
def opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    """The file, of which only the header is read so far. Refuses one that is past the limits."""
    if not path.is_file():  # reading a pipe would wait for ever
        raise ValueError("not a regular file" if path.exists() else "there is no such file")
    try:
        # Given a path, Pillow maps an uncompressed TIFF with the wrong size if it is turned.
        with without_pillows_limit(), path.open("rb") as stream:
            file = Image.open(stream, formats=_formats())
            _check_size(file)
            yield file
    except Image.UnidentifiedImageError:
        if path.suffix.casefold() in (".heic", ".heif") and "HEIF" not in _formats():
            raise ValueError("HEIC needs a library: pip install pillow-heif") from None
        raise ValueError("not an image in a known format") from None


def content_hash(source: Source) -> str:
    if isinstance(source, Path):
        with opened(source):
            return files.content_hash(source)
    picture = read(source)
    return f"{picture.size} {hashlib.sha256(picture.tobytes()).hexdigest()}"


def read(source: Source, full_range: bool = False, side: int = ENOUGH_SIDE) -> Image.Image:
    """A large image comes back smaller, with `side` pixels or more on each side.

    With `full_range`, a 16-bit image is taken to use all its bits, as in dataset format 1.
    """
    with opened(source) if isinstance(source, Path) else nullcontext(source) as file:
        _check_size(file)
        is_deep = ";16" in str([tile[3] for tile in getattr(file, "tile", [])])
        is_negative = getattr(file, "tag_v2", {}).get(PHOTOMETRIC_TAG) == WHITE_IS_ZERO
        profile = file.info.get("icc_profile")
        if isinstance(source, Path):  # a user's own object must stay as it is
            file.draft(None, (side, side))
        file.load()
        image = ImageOps.exif_transpose(_smaller(file, side))
    if image.mode.startswith(("I", "F")):  # deep grey, which `convert` would clip
        values = np.asarray(image, np.float64)
        if full_range and image.mode.startswith("I;16"):
            levels = 255 - values / 257 if is_negative else values / 257
        else:
            levels = _to_8_bits(values, is_negative)
        return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8)).convert("RGB")
    if is_deep and not full_range and 0 < np.asarray(image.convert("RGB")).max() < 64:
        raise ValueError("16-bit colour that uses under 15 bits: save it with 8 bits a channel")
    colours = _in_srgb(image, profile)
    if image.has_transparency_data:
        return _on_a_ground(colours, image.convert("RGBA").getchannel("A"))
    return colours


def thumbnail(source: Source, side: int) -> Image.Image:
    image = read(source, side=side)
    image.thumbnail((side, side))
    return image


@cache
def _formats() -> list[str]:
    with suppress(ImportError):
        import pillow_heif

        pillow_heif.register_heif_opener()
    Image.init()
    return [name for name in FORMATS if name in Image.OPEN]


def _check_size(image: Image.Image) -> None:
    size = f"{image.width:,} × {image.height:,} pixels"
    if image.width * image.height > MOST_PIXELS:
        raise ValueError(f"{size}, where the limit is {MOST_PIXELS // 10**6} megapixels")
    if max(image.size) > MOST_ASPECT * min(image.size):
        raise ValueError(f"{size}, where the limit for the sides is {MOST_ASPECT} to 1")


def _smaller(image: Image.Image, side: int) -> Image.Image:
    """Before anything copies it. Averaging would spread a no-data value, or mix up a palette."""
    factor = min(image.size) // side
    if factor < 2:
        return image
    if image.mode in ("L", "RGB", "CMYK"):
        return image.reduce(factor)
    return image.resize((image.width // factor, image.height // factor), Image.Resampling.NEAREST)


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode not in ("L", "RGB", "CMYK"):
        plain = "L" if image.mode in ("1", "LA") else "RGB"
        image = (image.convert("RGBA") if image.mode == "P" else image).convert(plain)
    if profile:
        with suppress(ImageCms.PyCMSError):  # viewers too ignore a profile that is damaged
            srgb = ImageCms.createProfile("sRGB")
            converted = ImageCms.profileToProfile(
                image, io.BytesIO(profile), srgb, outputMode="RGB"
            )
            image = converted or image
    return image.convert("RGB")


def _on_a_ground(colours: Image.Image, alpha: Image.Image) -> Image.Image:
    """Over white, or over black if most of the outline is white and would not show."""
    opacity = np.asarray(alpha)
    outline = (opacity > 0) & (np.asarray(alpha.filter(ImageFilter.MinFilter(5))) < 255)
    is_white = np.asarray(colours)[outline].min(1) >= NEAR_WHITE
    weights = opacity[outline]
    ground = "black" if weights[is_white].sum() > weights.sum() / 2 else "white"
    return Image.composite(colours, Image.new("RGB", colours.size, ground), alpha)


def _to_8_bits(values: np.ndarray, is_negative: bool) -> np.ndarray:
    """White is the first usual limit that holds the values: 1 for floats, 4095 for 12 bits, ...

    An image with negative values, or one that would be nearly blank, is stretched from its lowest
    value to its highest.
    """
    low, high = _range_of_picture(values)
    white = next((limit for limit in WHITES if high <= limit), high)
    if is_negative:
        return _to_8_bits(white - values, is_negative=False)
    if high > low and (low < 0 or high < white / 16):
        values, white = values - low, high - low
    return np.nan_to_num(values * (255 / white))


def _range_of_picture(values: np.ndarray) -> tuple[float, float]:
    """The lowest and the highest value, without a no-data value or hot pixels."""
    kept = values[np.isfinite(values)]
    if not len(kept):
        raise ValueError("it has no finite pixel")
    levels = np.unique(kept)
    if len(levels) >= FEWEST_LEVELS:
        kept = _near(kept, levels[1], levels[-2])  # a no-data value may fill most of an image
        kept = _near(kept, *np.quantile(kept, [HOT_SHARE, 1 - HOT_SHARE]))
    return kept.min(), kept.max()


def _near(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Those that lie no further outside that range than it is wide."""
    width = high - low
    return values[(low - width <= values) & (values <= high + width)] if width else values
