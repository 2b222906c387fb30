"""Notebooks that run side by side share the workers, and never make the same fit at once.

They agree through a temporary folder, which has a file for each lane that is busy, and one for each
fit that a lane is making. Outside `zslkit reproduce` there is one lane, and no folder.
"""

import os
from contextlib import suppress
from pathlib import Path

VARIABLE = "ZSLKIT_LANE"  # the file of this kernel's lane
LANE, FIT = ".lane", ".fit"


def count() -> int:
    own = os.environ.get(VARIABLE)
    return max(1, len([*Path(own).parent.glob(f"*{LANE}")])) if own else 1


def claim(key: str) -> bool:
    """False while another lane has it."""
    if not (own := os.environ.get(VARIABLE)):
        return True
    path = Path(own).with_name(key + FIT)
    with suppress(FileExistsError), path.open("x", encoding="utf-8") as file:
        file.write(own)
    return _owner(path) == own


def release(key: str = "*", lane: Path | None = None) -> None:
    """By default, all that this lane has."""
    if own := lane or os.environ.get(VARIABLE):
        for path in Path(own).parent.glob(key + FIT):
            if _owner(path) == str(own):
                path.unlink()


def _owner(path: Path) -> str | None:
    with suppress(FileNotFoundError):
        return path.read_text("utf-8")
    return None
