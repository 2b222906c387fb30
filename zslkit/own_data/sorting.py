"""Copies of the images, in a folder for each class.

A hidden record lists each copy with its hash. Only a file that still matches it is ever removed.
"""

import json
import re
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, count, filterfalse
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from unicodedata import normalize

from filelock import FileLock

from zslkit import files
from zslkit.errors import ZslkitError
from zslkit.own_data.images.image_files import SKIPPED, SORTED_RECORD
from zslkit.own_data.inputs import Items

FORMAT = 1
NO_CLASS = "none of these"
MOST_BYTES = 120  # in a name, before a number is added
UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]|^[. ]|[. ]$')
WINDOWS_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?")


class Copy(NamedTuple):
    original: str
    hash: str


def check(given: files.PathLike | None, items: Items, *examples: Items) -> None:
    """Refuse, before the slow part, a folder that `sort` could not fill safely."""
    if not given:
        return
    folder = files.expand(given)
    if not items.images or not all(isinstance(image, Path) for image in items.images):
        raise ZslkitError("Only image files can be sorted into folders.")
    if folder.exists() and not folder.is_dir():
        raise ZslkitError(f"{folder} is a file. Give --sort-into a new or an empty folder.")
    root = folder.resolve()
    for image in (image for part in (items, *examples) for image in part.images or []):
        if isinstance(image, Path) and image.resolve().is_relative_to(root):
            raise ZslkitError(f"{folder} holds {image}, an input. Give --sort-into another folder.")
    if folder.is_dir() and _record(folder) is None:
        for path in sorted(folder.iterdir()):
            if not path.name.startswith("."):
                raise ZslkitError(
                    f"{folder} holds other files, such as {path.name}. Give --sort-into a new or "
                    "an empty folder."
                )


def sort(folder: Path, items: Items, labels: Iterable[object]) -> None:
    """An empty label means none of the classes. The copies of other batches stay."""
    folder.mkdir(parents=True, exist_ok=True)
    images = [image for image in items.images or [] if isinstance(image, Path)]
    copies = [Copy(str(image.absolute()), files.content_hash(image)) for image in images]
    with FileLock(folder / ".lock"):
        _place(folder, copies, list(map(str, labels)))
    print(f"Copied {len(images):,} images into {folder}.", file=sys.stderr)


def _place(folder: Path, copies: list[Copy], labels: list[str]) -> None:
    recorded = _record(folder) or {}
    earlier = {name: copy for name, copy in recorded.items() if _is_at(folder, name, copy)}
    hashes = {copy.hash for copy in copies}
    own = {name: copy for name, copy in earlier.items() if copy.hash in hashes}
    planned = _plan(folder, copies, labels, own)
    stale = {name for name, copy in own.items() if planned.get(name, ("", ""))[1] != copy.hash}
    for name in stale:
        (folder / name).unlink(missing_ok=True)
        with suppress(OSError):  # it holds other files
            (folder / name).parent.rmdir()

    # The record comes first, so that the copies of an interrupted run are known.
    known = {name: copy for name, copy in earlier.items() if name not in own} | planned
    files.write(folder / SORTED_RECORD, json.dumps({"format": FORMAT, "copies": known}))
    for name, copy in planned.items():
        if name in stale or name not in own:
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copy2(copy.original, folder / ".copying")
            (folder / ".copying").replace(folder / name)


def _plan(
    folder: Path, copies: list[Copy], labels: list[str], own: dict[str, Copy]
) -> dict[str, Copy]:
    """By its path below the folder, each copy. No two names differ in letter case alone."""
    taken: set[str] = set()

    def claim(name: str, is_folder: bool) -> str:
        def is_taken(name: str) -> bool:
            path = folder / name
            is_blocked = path.is_symlink() or (path.is_file() if is_folder else path.exists())
            return name.casefold() in taken or (is_blocked and name not in own)

        suffix = "" if is_folder else PurePosixPath(name).suffix
        numbered = (f"{name.removesuffix(suffix)} ({number}){suffix}" for number in count(2))
        free = next(filterfalse(is_taken, chain([name], numbered)))
        taken.add(free.casefold())
        return free

    # A label that is safe as it stands gets that name, before others that become the same.
    in_order = sorted(set(labels), key=lambda label: (_safe(label) != label, label))
    folders = {label: claim(_safe(label or NO_CLASS), is_folder=True) for label in in_order}
    planned = {}
    for copy, label in zip(copies, labels, strict=True):
        image = Path(copy.original)
        wanted = f"{folders[label]}/{_safe(image.stem)}{image.suffix[:16]}"
        planned[claim(wanted, is_folder=False)] = copy
    return planned


def _safe(name: str) -> str:
    """A name that any file system takes, and that no reader of images skips."""
    name = normalize("NFC", name).encode(errors="replace")[:MOST_BYTES].decode(errors="ignore")
    name = UNSAFE.sub("_", name)
    return f"_{name}" if WINDOWS_DEVICE.fullmatch(name) or SKIPPED.fullmatch(name) else name


def _record(folder: Path) -> dict[str, Copy] | None:
    path = folder / SORTED_RECORD
    if not path.is_file():
        return None
    try:
        record = json.loads(path.read_bytes())
        is_newer = record["format"] > FORMAT
        copies = {} if is_newer else {name: Copy(*one) for name, one in record["copies"].items()}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ZslkitError(f"{path} is damaged. Give --sort-into a new folder.") from None
    if is_newer:
        raise ZslkitError(f"{folder} was sorted by a later release. Upgrade zslkit.")
    return copies


def _is_at(folder: Path, name: str, copy: Copy) -> bool:
    """Whether that copy lies unchanged in the folder itself, and not behind a link."""
    path = folder / name
    is_inside = path.resolve() == folder.resolve() / name and path.is_relative_to(folder)
    return is_inside and path.is_file() and files.content_hash(path) == copy.hash
