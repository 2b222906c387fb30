"""Where the kit's own files are, and how it writes new ones."""

import hashlib
import json
import sys
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

PACKAGE = Path(__file__).parent


def shipped(folder: str) -> Path:
    """`notebooks` or `params`: inside the package in a wheel, beside it in a checkout."""
    return PACKAGE / folder if (PACKAGE / folder).is_dir() else PACKAGE.parent / folder


def write(path: Path, content: str | bytes, keep_old: bool = False) -> None:
    """Write by temporary file and rename, so that an interruption never leaves half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    data = content.encode() if isinstance(content, str) else content
    if keep_old and path.exists() and path.read_bytes() != data:
        set_aside(path)
    temporary = path.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        temporary.write_bytes(data)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def set_aside(path: Path) -> None:
    """Rename a file that a user may have made, instead of replacing it."""
    with path.open("rb") as file:
        mark = hashlib.file_digest(file, "sha256").hexdigest()[:8]
    kept = path.replace(path.with_name(f"{path.name}.{mark}.bak"))
    print(f"{path} differed from the new one, and is now {kept.name}", file=sys.stderr)


def to_csv(table: "pd.DataFrame") -> str:
    """A text cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    inert = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    return inert.to_csv(index=False, lineterminator="\n")


def digest(value: object) -> str:
    """A short, stable name for a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
