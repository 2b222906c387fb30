"""Copies of the images, in a folder for each class.

A hidden record lists each copy with its hash. Only a file that still matches it is ever removed.
"""

import json
import re
import shutil
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from unicodedata import normalize

from zslkit import files
from zslkit.applying.inputs import Items
from zslkit.data.images.image_files import SKIPPED, SORTED_RECORD
from zslkit.errors import ZslkitError, warn

FORMAT = 1
NO_CLASS = "none of these"
KEPT = ".no-original"  # the folder for old copies whose originals are gone
MOST_BYTES = 120  # in a name, before a number is added
UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]|^[. ]|[. ]$')
WINDOWS_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?")


class Copy(NamedTuple):
    original: str
    hash: str


def check(folder: Path, items: Items, *examples: Items) -> None:
    """Refuse, before the slow part, a folder that `sort` could not fill safely."""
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


def sort(folder: Path, items: Items, labels: Iterable[str]) -> None:
    """An empty label means none of the classes."""
    own = {
        name: copy for name, copy in (_record(folder) or {}).items() if _is_at(folder, name, copy)
    }
    planned = _plan(folder, items, [str(label) for label in labels], own)
    hashes = {copy.hash for copy in planned.values()}
    stale = {
        name: copy for name, copy in own.items() if planned.get(name, ("", ""))[1] != copy.hash
    }
    last_copies = [
        name for name, copy in stale.items() if not (copy.hash in hashes or _has_original(copy))
    ]
    for name in last_copies:
        (folder / KEPT / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).rename(folder / KEPT / _free(name, lambda n: (folder / KEPT / n).exists()))
    if last_copies:
        warn(
            f"The originals of {len(last_copies)} earlier copies are gone, so those copies were "
            f"moved to {folder / KEPT}."
        )
    for name in stale:
        (folder / name).unlink(missing_ok=True)
        with suppress(OSError):  # it holds other files
            (folder / name).parent.rmdir()

    # The record comes first, so that the copies of an interrupted run are known.
    files.write(folder / SORTED_RECORD, json.dumps({"format": FORMAT, "copies": planned}))
    for name, copy in planned.items():
        if name in stale or name not in own:
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copy2(copy.original, folder / ".copying")
            (folder / ".copying").replace(folder / name)
    print(f"Copied {len(planned):,} images into {folder}.", file=sys.stderr)


def _plan(folder: Path, items: Items, labels: list[str], own: dict[str, Copy]) -> dict[str, Copy]:
    """By its path below the folder, each copy. No two names differ in letter case alone."""
    taken: set[str] = set()

    def claim(name: str, is_blocked: Callable[[Path], bool]) -> str:
        def is_taken(name: str) -> bool:
            return name.casefold() in taken or (name not in own and is_blocked(folder / name))

        free = _free(name, is_taken)
        taken.add(free.casefold())
        return free

    def blocks_folder(path: Path) -> bool:
        return path.is_symlink() or path.is_file()

    # A label that is safe as it stands gets that name, before others that become the same.
    in_order = sorted(set(labels), key=lambda label: (_safe(label) != label, label))
    folders = {label: claim(_safe(label or NO_CLASS), blocks_folder) for label in in_order}
    planned = {}
    for image, label in zip(items.images or [], labels, strict=True):
        assert isinstance(image, Path)
        wanted = f"{folders[label]}/{_safe(image.stem)}{image.suffix[:16]}"
        name = claim(wanted, lambda path: path.is_symlink() or path.exists())
        planned[name] = Copy(str(image.absolute()), files.content_hash(image))
    return planned


def _safe(name: str) -> str:
    """A name that any file system takes, and that no reader of images skips."""
    name = normalize("NFC", name).encode(errors="replace")[:MOST_BYTES].decode(errors="ignore")
    name = UNSAFE.sub("_", name)
    return f"_{name}" if WINDOWS_DEVICE.fullmatch(name) or SKIPPED.fullmatch(name) else name


def _free(name: str, is_taken: Callable[[str], bool]) -> str:
    """That name, or else with the first number that makes it free."""
    suffix = PurePosixPath(name).suffix if "/" in name else ""
    numbered = (f"{name.removesuffix(suffix)} ({number}){suffix}" for number in count(2))
    return next(one for one in numbered if not is_taken(one)) if is_taken(name) else name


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


def _has_original(copy: Copy) -> bool:
    original = Path(copy.original)
    return original.is_file() and files.content_hash(original) == copy.hash
