"""Image files to feature rows."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from zslkit import files
from zslkit.errors import ZslkitError
from zslkit.own_data.encoders import backbones
from zslkit.own_data.encoders.cache import Cache, Vectors
from zslkit.own_data.encoders.manifest import Origin
from zslkit.own_data.encoders.pretrained import Pretrained
from zslkit.own_data.images import labels, pictures

BATCH = 32
THREADS = min(4, max(1, (os.cpu_count() or 1) // 2))  # they decode while the backbone runs
SORTED_RECORD = ".zslkit-sorted.json"  # in a folder of copies that --sort-into made
NOT_IMAGES = re.compile(
    r"(?i)\.(aae|bak|csv|db|html|ini|json|md|names|np[yz]|safetensors|tsv|txt|xlsx|xm[lp]|ya?ml)"
)
# Hidden files, and the thumbnails, snapshots and bins of macOS, Windows, Synology and QNAP.
SKIPPED = re.compile(
    r"(?is)\..*|__MACOSX|[#@$]recycle(\.bin)?|System Volume Information"
    r"|@(eaDir|__thumb|Transcode|Recently-Snapshot)|#snapshot"
)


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
    ids: Sequence[str] = (),
) -> tuple[np.ndarray, dict[int, str]]:
    """A row for each readable image, and by its position, why each of the others is not.

    An image whose content is in the `cache` is not decoded, and needs no backbone.
    """
    source, version = Pretrained.of(origin, "backbone"), origin["format"]
    method = files.digest([source.revision, origin["preparation"], version, precision])
    keys, unreadable, damaged = dict[int, str](), dict[int, str](), dict[str, str]()
    for position, path in enumerate(paths):
        try:
            if ids and labels.printable(ids[position]) != ids[position]:
                raise ValueError("its name is not valid text")
            keys[position] = f"{method} {pictures.content_hash(path)}"
        except Exception as error:  # Pillow raises a different type for each kind of damage
            unreadable[position] = _cause(error)
    path_of = {key: paths[position] for position, key in keys.items()}

    def prepared(backbone: backbones.Backbone, key: str) -> backbones.Inputs | None:
        side = 2 * backbone.side if version >= 4 else pictures.ENOUGH_SIDE
        try:
            picture = pictures.read(path_of[key], version == 1, side)
        except Exception as error:
            damaged[key] = _cause(error)
            return None
        return backbone.prepare(picture)

    def compute(batches: list[list[str]]) -> Iterator[Vectors]:
        backbone = backbones.for_images(source, origin["preparation"], device, precision)
        ahead = threads.map(partial(prepared, backbone), batches[0])
        for batch, following in pairwise([*batches, []]):
            ready = {key: inputs for key, inputs in zip(batch, ahead, strict=True) if inputs}
            ahead = threads.map(partial(prepared, backbone), following)
            yield dict(zip(ready, backbone.encode([*ready.values()]), strict=True)) if ready else {}

    with pictures.without_pillows_limit(), ThreadPoolExecutor(THREADS) as threads:
        vectors = cache.vectors([*path_of], compute, BATCH, "Images")
    unreadable |= {position: damaged[key] for position, key in keys.items() if key in damaged}
    if not vectors:
        raise ZslkitError(f"There is no readable image. {str(paths[0])!r}: {unreadable[0]}.")
    X = np.stack([vectors[key] for key in keys.values() if key in vectors])
    return X, dict(sorted(unreadable.items()))


def _cause(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__
