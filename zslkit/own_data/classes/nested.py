"""Classes as JSON, YAML or Python's own lists and dictionaries."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from zslkit.errors import ZslkitError
from zslkit.own_data.classes import columns, names
from zslkit.own_data.tables import cells, sheets
from zslkit.own_data.tables.sheets import Sheet

YAML = (".yaml", ".yml")
LIST_KEYS = ("names", "id2label", "label2id", "classes", "class_names", "labels", "categories")
MOST_YAML_BYTES = 2_000_000
FENCE = re.compile(rb"(?m)^```.*")  # of Markdown

Row = tuple[str, str, str]
"""A label, a description and an id."""


class Pairs(tuple[tuple[Any, Any], ...]):
    """A dictionary in which a key that is given twice loses nothing."""


class _Loader(yaml.BaseLoader):
    """Every value stays text, so a class named "no" or "007" stays as it is."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        return Pairs(self.construct_pairs(node, deep))


def holds(path: Path) -> bool:
    """By its suffix, or by its first lines if it was saved as plain text."""
    if path.suffix.casefold() in (*YAML, ".json"):
        return True
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        start = file.read(4096)
    return bool(re.search(r"(?m)\A\s*(\{|\[\s*[\"'{])|^names: *\[|^nc: \d", start))


def read(path: Path, names_suffice: bool) -> Sheet:
    is_json = path.suffix.casefold() == ".json"
    if not is_json and path.stat().st_size > MOST_YAML_BYTES:
        raise ZslkitError(f"{path} is too large: the limit for YAML is {MOST_YAML_BYTES:,} bytes.")
    content = FENCE.sub(b"", path.read_bytes())
    try:
        if is_json:
            value = json.loads(content, object_pairs_hook=Pairs)
        else:
            value = yaml.load(content, _Loader)
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        kind, cause = "JSON" if is_json else "YAML", " ".join(str(error).split())[:200]
        raise ZslkitError(f"{path} is not valid {kind}: {cause}.") from None
    return sheet(value, path, names_suffice)


def sheet(value: Any, path: Path, names_suffice: bool) -> Sheet:
    """Where names do not suffice, a key is always a label, and its value describes it."""
    value = Pairs(value.items()) if hasattr(value, "items") else value
    if names_suffice and (inner := _list_inside(value)) is not None:
        value = Pairs(inner.items()) if isinstance(inner, Mapping) else inner
        if isinstance(value, list) and path.suffix.casefold() in YAML:  # YOLO counts them from 0
            value = Pairs(enumerate(value))
    elif path.suffix.casefold() in YAML and isinstance(value, Pairs) and _is_yolo(value):
        raise ZslkitError(f'{path} is for YOLO, and needs "names" and a CLIP or SigLIP model.')

    if isinstance(value, Pairs):
        rows = (names_suffice and _paired_with_ids(value)) or _described(value, path)
    elif isinstance(value, list) and value and all(isinstance(v, Pairs | Mapping) for v in value):
        return _records([dict(record) for record in value], path)
    elif isinstance(value, list) and all(map(_is_scalar, value)):
        rows = [(str(label), "", "") for label in value]
    else:
        rows = []
    if not rows:
        raise _not_understood(path)
    labels, texts, ids = ([*map(sheets.label, column)] for column in zip(*rows, strict=True))
    return Sheet.of_text(path, {"class": labels, "description": texts, "id": ids})


def _list_inside(value: Any) -> Any:
    """The classes in a larger file, such as YOLO's data.yaml or a model's config.json."""
    if not isinstance(value, Pairs):
        return None
    parts = {key: part for key, part in value if isinstance(key, str)}
    are_sentences = len(parts) > 1 and all(
        isinstance(part, list) and all(isinstance(text, str) for text in part[:1])
        for part in parts.values()
    )
    found = (parts.get(key) for key in LIST_KEYS if not are_sentences or _is_yolo(value))
    return next((part for part in found if isinstance(part, list | Pairs | Mapping)), None)


def _paired_with_ids(pairs: Pairs) -> list[Row]:
    """{"name": 0}, {"0": "name"} or Keras's {"0": ["n01440764", "name"]}. Otherwise nothing."""
    if all(_is_id(value) for _, value in pairs) and not all(_is_id(key) for key, _ in pairs):
        return [(str(key), "", str(value)) for key, value in pairs]
    if not all(_is_id(key) for key, _ in pairs):
        return []
    if all(_is_scalar(value) for _, value in pairs) and any(value != "" for _, value in pairs):
        return [(str(value), "", str(key)) for key, value in pairs]
    if all(
        isinstance(v, list) and len(v) == 2 and _is_id(v[0]) and _is_scalar(v[1]) for _, v in pairs
    ):
        return [(str(name), "", f"{key} {other}") for key, (other, name) in pairs]
    return []


def _described(pairs: Pairs, path: Path) -> list[Row]:
    """Each label has a sentence, or a list of them."""
    rows = []
    for label, value in pairs:
        texts = (value or [""]) if isinstance(value, list) else [value]
        if not (_is_scalar(label) and all(isinstance(text, str) for text in texts)):
            raise _not_understood(path)
        rows += [(str(label), text, "") for text in texts]
    return rows


def _records(records: list[dict[Any, Any]], path: Path) -> Sheet:
    """[{"id": 1, "name": "person"}, ...] is a table."""
    keys = [key for key, value in records[0].items() if _is_scalar(value)]
    if not all(_is_scalar(record.get(key, "")) for record in records for key in keys):
        raise _not_understood(path)
    text = {
        cells.key(k): [sheets.label(str(record.get(k, ""))) for record in records] for k in keys
    }
    return columns.of_text(text, path)


def _is_yolo(pairs: Pairs) -> bool:
    return any(key in ("nc", "val") for key, _ in pairs)


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | np.integer)


def _is_id(value: Any) -> bool:
    return _is_scalar(value) and names.is_id(str(value))


def _not_understood(path: Path) -> ZslkitError:
    return ZslkitError(
        f'{path} must be like ["wren", ...], {{"0": "wren", ...}} or {{"wren": ["A sentence.", '
        f"...], ...}}. For numbers: {cells.CLASS_FORM}"
    )
