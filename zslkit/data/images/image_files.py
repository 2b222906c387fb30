"""Image files to feature rows."""

import functools
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zslkit import files
from zslkit.data.encoders import backbones
from zslkit.data.encoders.cache import Cache, Vectors
from zslkit.data.encoders.manifest import Origin
from zslkit.data.encoders.pretrained import Pretrained
from zslkit.data.images import pictures
from zslkit.errors import ZslkitError

BATCH = 32
SORTED_RECORD = ".zslkit-sorted.json"  # in a folder of copies that --sort-into made
NOT_IMAGES = re.compile(
    r"(?i)\.(aae|bak|csv|db|html|ini|json|md|names|np[yz]|safetensors|tsv|txt|xlsx|xm[lp]|ya?ml)"
)
# Hidden files, and the thumbnails, snapshots and bins of macOS, Windows, Synology and QNAP.
SKIPPED = re.compile(
    r"(?is)\..*|__MACOSX|[#@$]recycle(\.bin)?|System Volume Information"
    r"|@(eaDir|__thumb|Transcode|Recently-Snapshot)|#snapshot"
)


class Encoded(NamedTuple):
    X: np.ndarray
    """A row for each readable file."""
    unreadable: dict[int, str]
    """Why each of the others is not, by its position."""


def listed(folder: Path, without: Collection[Path] = ()) -> list[str]:
    """Every file at any depth that may be an image. Linked folders count."""

    def below(path: Path, above: set[Path]) -> Iterator[Path]:
        if not path.is_dir():
            yield path
        elif path.resolve() not in above:  # a link may point at a folder that holds it
            for entry in path.iterdir():
                if not (SKIPPED.fullmatch(entry.name) or (entry / SORTED_RECORD).exists()):
                    yield from below(entry, above | {path.resolve()})

    root = folder.resolve()
    left_out = {path.resolve() for path in without} - {root}
    found = (path for path in below(folder, left_out) if not NOT_IMAGES.fullmatch(path.suffix))
    return sorted(path.relative_to(folder).as_posix() for path in found)


def encode(
    paths: Sequence[pictures.Source],
    origin: Origin,
    cache: Cache,
    device: str | None = None,
    precision: str = "fp32",
) -> Encoded:
    """An image whose content is in the `cache` is not decoded, and needs no backbone."""
    source = Pretrained.of(origin, "backbone")
    full_range = origin["format"] == 1
    method = files.digest([source.revision, origin["preparation"], full_range, precision])
    load = functools.cache(backbones.for_images)  # only once there is a picture for it
    keys, unreadable, damaged = dict[int, str](), dict[int, str](), dict[str, str]()
    for position, path in enumerate(paths):
        try:
            keys[position] = f"{method} {pictures.content_hash(path)}"
        except Exception as error:  # Pillow raises a different type for each kind of damage
            unreadable[position] = _cause(error)
    path_of = {key: paths[position] for position, key in keys.items()}

    def compute(part: list[str]) -> Vectors:
        batch = {}
        for key in part:
            try:
                picture = pictures.read(path_of[key], full_range)
            except Exception as error:
                damaged[key] = _cause(error)
                continue
            backbone = load(source, origin["preparation"], device, precision)
            batch[key] = backbone.prepare(picture)
        return dict(zip(batch, backbone.encode([*batch.values()]), strict=True)) if batch else {}

    vectors = cache.vectors([*path_of], compute, BATCH, "Images")
    unreadable |= {position: damaged[key] for position, key in keys.items() if key in damaged}
    if not vectors:
        raise ZslkitError(f"There is no readable image. {str(paths[0])!r}: {unreadable[0]}.")
    X = np.stack([vectors[key] for key in keys.values() if key in vectors])
    return Encoded(X, dict(sorted(unreadable.items())))


def _cause(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__
