"""`glyphs`: a rendered demonstration set that needs no download. It is not a benchmark.

A class is an accented Latin letter, and its description is its Unicode decomposition: base
letter, case and marks. An unseen letter is a new combination of parts that seen letters have.
"""

import unicodedata
from collections import Counter
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.ft2font import FT2Font
from PIL import Image, ImageDraw, ImageFont

from zslkit.data.dataset import Dataset
from zslkit.data.splits import hold_out_rows

SIDE = 24
IMAGES_PER_CLASS = 32
OVERSAMPLE = 2  # letters are drawn and turned at twice the size, then averaged down
EM = 16.5  # pixels; leaves room for two marks above a capital and one below

# Named one by one: matplotlib also ships a font that has a box for every character.
FONTS = [
    Path(matplotlib.get_data_path(), "fonts", "ttf", f"DejaVu{family}{style}.ttf")
    for family, slant in [("Sans", "Oblique"), ("SansMono", "Oblique"), ("Serif", "Italic")]
    for style in ["", "-Bold", f"-{slant}", f"-Bold{slant}"]
]


def build() -> Dataset:
    """The same letters, images and split on every call."""
    rng = np.random.default_rng(0)
    parts = _letters()
    letters = pd.Index(list(parts), name="class")
    columns = sorted(set().union(*parts.values()))
    table = [[float(column in parts[letter]) for column in columns] for letter in letters]
    unseen = _set_aside(parts, rng)
    val = _set_aside({letter: parts[letter] for letter in parts if letter not in unseen}, rng)

    y = np.repeat(letters.to_numpy(), IMAGES_PER_CLASS)
    is_unseen = pd.Index(y).isin(unseen)
    train, test_seen = hold_out_rows(np.flatnonzero(~is_unseen), y)
    return Dataset(
        name="glyphs",
        features="pixels",
        embeddings="att",
        split="built-in",
        X=_images().copy(),
        y=y,
        classes=pd.DataFrame(table, index=letters, columns=columns),
        train=train,
        test_seen=test_seen,
        test_unseen=np.flatnonzero(is_unseen),
        val_classes=letters[letters.isin(val)],
        demonstration=True,
        image_shape=(SIDE, SIDE),
    )


@cache
def _letters() -> dict[str, frozenset[str]]:
    """The accented letters that every font can draw, each with its parts."""
    drawable = set.intersection(*(set(FT2Font(str(font)).get_charmap()) for font in FONTS))
    by_parts: dict[frozenset[str], str] = {}
    for letter in map(chr, sorted(drawable)):
        base, *marks = list(unicodedata.normalize("NFD", letter))
        if marks and base.isascii() and unicodedata.name(letter).startswith("LATIN"):
            names = [unicodedata.name(mark).removeprefix("COMBINING ").lower() for mark in marks]
            case = "upper" if base.isupper() else "lower"
            parts = [f"base: {base.lower()}", f"case: {case}", *(f"mark: {n}" for n in names)]
            # Two letters that stack the same marks in another order would share a description.
            by_parts.setdefault(frozenset(parts), letter)
    return {letter: parts for parts, letter in by_parts.items()}


def _set_aside(parts: dict[str, frozenset[str]], rng: np.random.Generator) -> list[str]:
    """Draw a fifth of the letters, leaving each of their parts in two other letters at least."""
    remaining = Counter(part for letter in parts for part in parts[letter])
    chosen: list[str] = []
    for letter in rng.permutation(list(parts)).tolist():
        if len(chosen) < len(parts) // 5 and all(remaining[part] > 2 for part in parts[letter]):
            chosen.append(letter)
            remaining.subtract(parts[letter])
    return chosen


@cache
def _images() -> np.ndarray:
    rng = np.random.default_rng(1)
    fonts = [
        ImageFont.truetype(font, EM * OVERSAMPLE, layout_engine=ImageFont.Layout.BASIC)
        for font in FONTS
    ]
    images = []
    for letter in _letters():
        upright = [_draw(letter, font) for font in fonts]
        for choice in rng.integers(len(fonts), size=IMAGES_PER_CLASS):
            images.append(_distort(upright[choice], rng))
    pixels = np.stack(images).reshape(len(images), -1) / 255
    return (pixels + rng.normal(0, 0.05, pixels.shape)).clip(0, 1).astype(np.float32)


def _draw(letter: str, font: ImageFont.FreeTypeFont) -> Image.Image:
    side = SIDE * OVERSAMPLE
    image = Image.new("L", (side, side))
    ImageDraw.Draw(image).text((side / 2, 0.77 * side), letter, fill=255, font=font, anchor="ms")
    return image


def _distort(image: Image.Image, rng: np.random.Generator) -> np.ndarray:
    """Resize by up to 5%, turn by up to 5 degrees and shift by up to half a pixel."""
    size, angle = rng.uniform(0.95, 1.05), np.radians(rng.uniform(-5, 5))
    shift = rng.uniform(-0.5, 0.5, 2) * OVERSAMPLE
    matrix = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) / size
    centre = np.array(image.size) / 2
    affine = np.column_stack([matrix, centre - matrix @ (centre + shift)]).ravel().tolist()
    moved = image.transform(image.size, Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR)
    return np.asarray(moved.reduce(OVERSAMPLE))
