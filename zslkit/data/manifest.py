"""zslkit.json: how `extract` made a dataset folder. A model keeps the same facts as `origin_`."""

import json
from pathlib import Path
from typing import Any

from zslkit import files
from zslkit.errors import ZslkitError

NAME, FORMAT = "zslkit.json", 2
WHOLE_IMAGE, PROCESSOR = "whole image", "processor"  # the values of "preparation"

Origin = dict[str, Any]
"""`format`, and any of `backbone`, `preparation` and `sentence_model`."""


class Damaged(ZslkitError):
    """`extract` can replace such a file."""


def completed(origin: Origin) -> Origin:
    """Release 0.1.0 resized every image whole, and its models recorded no format."""
    return {"format": 1, "preparation": WHOLE_IMAGE} | origin


def read(folder: Path) -> Origin:
    """A folder without the file has today's format, and no backbone."""
    if not (path := folder / NAME).exists():
        return {"format": FORMAT}
    try:
        values = json.loads(path.read_bytes())
        newer = values["format"] > FORMAT
        names = [key for key in ("backbone", "preparation", "sentence_model") if key in values]
    except (ValueError, KeyError, TypeError) as error:
        advice = "Run `zslkit extract` again, and name the --backbone that it had."
        raise Damaged(f"{path} is damaged. {advice}") from error
    if newer:
        raise ZslkitError(f"{folder} is in dataset format {values['format']}. Upgrade zslkit.")
    return completed({"format": values["format"]} | {key: str(values[key]) for key in names})


def write(folder: Path, origin: Origin) -> None:
    files.write(folder / NAME, json.dumps(origin, indent=2))
