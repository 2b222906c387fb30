"""zslkit.json: how `extract` made a dataset folder. A model keeps the same facts as `origin_`."""

import json
from pathlib import Path
from typing import Any

from zslkit import files
from zslkit.errors import ZslkitError

NAME, FORMAT = "zslkit.json", 4
# The values of "preparation". The last is the second, and then the map into a shared space.
WHOLE_IMAGE, PROCESSOR, PROJECTED = "whole image", "processor", "projected"

Origin = dict[str, Any]
"""`format`, and any of the `TEXTS`, `shared_space` and `prompts`."""
ROLES = ("backbone", "sentence_model")
TEXTS = (*ROLES, *(f"{role}_revision" for role in ROLES), "preparation")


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
        if "backbone" not in values:  # as a user writes it, to declare a shared space
            values = {"format": FORMAT} | values
        newer = values["format"] > FORMAT
        texts = {key: str(values[key]) for key in TEXTS if key in values}
        shared = {"shared_space": True} if values.get("shared_space") is True else {}
        prompts = {"prompts": list(map(str, values["prompts"]))} if "prompts" in values else {}
    except (ValueError, KeyError, TypeError) as error:
        advice = "Run `zslkit extract` again, and name the --backbone that it had."
        advice += ' If you wrote it yourself, it should read {"shared_space": true}.'
        raise Damaged(f"{path} is damaged. {advice}") from error
    if newer:
        raise ZslkitError(f"{folder} is in dataset format {values['format']}. Upgrade zslkit.")
    return completed({"format": values["format"]} | texts | shared | prompts)


def image_files(folder: Path, ids: list[str] | None) -> list[Path] | None:
    """Where the images were extracted from, if they are still there. No model keeps this."""
    path = folder / NAME
    home = json.loads(path.read_bytes()).get("images") if path.exists() else None
    if ids and isinstance(home, str) and (folder / home).is_dir():
        return [folder / home / image for image in ids]
    return None


def write(folder: Path, origin: Origin, images: Path) -> None:
    files.write(folder / NAME, json.dumps(origin | {"images": str(images.absolute())}, indent=2))
