"""Where the kit's own files are, and how it writes new ones."""

import hashlib
import json
import os
import sys
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

PACKAGE = Path(__file__).parent
WRITTEN = ".written"  # in a results folder: the hash of each file that a user may go on to edit


def shipped(folder: str) -> Path:
    """`notebooks` or `params`: inside the package in a wheel, beside it in a checkout."""
    return PACKAGE / folder if (PACKAGE / folder).is_dir() else PACKAGE.parent / folder


def write(path: Path, content: str | bytes, keep_old: bool = False) -> None:
    """Write by temporary file and rename, so that an interruption never leaves half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    data = content.encode() if isinstance(content, str) else content
    if path.exists() and not (path.is_file() or path.is_dir()):  # such as /dev/stdout
        path.write_bytes(data)
        return
    if keep_old and path.exists() and path.read_bytes() not in (b"", data):
        set_aside(path)
    temporary = path.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        temporary.write_bytes(data)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_output(out: Path, name: str | Path, content: str | bytes) -> None:
    """Write `out / name`. A file that is there is kept too, unless it is as the kit wrote it."""
    write(path := out / name, content, keep_old=not is_unedited(out, name))
    if path.is_file():
        write(out / WRITTEN / digest(str(name)), _hash(path))


def is_unedited(out: Path, name: str | Path) -> bool:
    """Whether the file is as `write_output` left it."""
    path, mark = out / name, out / WRITTEN / digest(str(name))
    return path.is_file() and mark.is_file() and mark.read_bytes() == _hash(path).encode()


def expand(path: str | os.PathLike[str]) -> Path:
    """As in a shell: "~name" stays as it is if there is no such user. `Path` would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def set_aside(path: Path) -> None:
    """Rename a file that a user may have made, instead of replacing it."""
    kept = path.replace(path.with_name(f"{path.name}.{_hash(path)[:8]}.bak"))
    print(f"{path} differed from the new one, and is now {kept.name}", file=sys.stderr)


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def to_csv(table: "pd.DataFrame") -> str:
    """A text cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    inert = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    return inert.to_csv(index=False, lineterminator="\n")


def digest(value: object) -> str:
    """A short, stable name for a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
