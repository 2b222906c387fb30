"""The YAML of a params file, read as people mean it."""

from pathlib import Path
from typing import Any

import yaml

from zslkit import files
from zslkit.errors import ZslkitError

MOST_VALUES = 10_000  # with every alias written out
TAG = "tag:yaml.org,2002:"


def read(path: Path) -> Any:
    """A built-in file needs only its name."""
    if not path.exists():
        shipped = {file.name: file for file in sorted(files.shipped("params").glob("*.yaml"))}
        if str(path) not in shipped:
            raise ZslkitError(f"There is no params file {path}. Built in: {', '.join(shipped)}.")
        path = shipped[str(path)]
    try:
        with path.open("rb") as file:
            loader = yaml.SafeLoader(file)
            if (root := loader.get_single_node()) is None:
                return {}
        _prepare(root)
        return _migrated(loader.construct_document(root) or {}, path)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise ZslkitError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None


def _migrated(values: Any, path: Path) -> Any:
    """Before there was the parameter `tuned`, a search marked its file by this first line."""
    if isinstance(values, dict) and path.read_bytes().startswith(b"# Chosen on the validation"):
        return {"tuned": True} | values
    return values


def _prepare(root: yaml.Node) -> None:
    """Keep text as it was typed, and refuse a repeated name or an endless file.

    YAML reads `on` as true, `2024_01` as a number and `2024-13-05` as a date. Here it gives types
    only to the values under `overrides`. `Params` knows the types of the rest.
    """
    pending, typed_nodes = [(root, False)], set()
    for node, typed in pending:  # which grows
        if len(pending) > MOST_VALUES:
            raise yaml.YAMLError(f"it has over {MOST_VALUES:,} values, counting its aliases")
        if isinstance(node, yaml.SequenceNode):
            pending += [(item, typed) for item in node.value]
        elif isinstance(node, yaml.MappingNode):
            names = set()
            for key, value in node.value:
                if (name := key.value if isinstance(key, yaml.ScalarNode) else id(key)) in names:
                    raise yaml.YAMLError(f'line {key.start_mark.line + 1} sets "{name}" again')
                names.add(name)
                pending += [(key, False), (value, typed or name == "overrides")]
        elif typed and node.tag != TAG + "timestamp":
            typed_nodes.add(node)
    for node, _ in pending:
        if node.tag.removeprefix(TAG) in ("bool", "int", "float", "timestamp"):
            node.tag = node.tag if node in typed_nodes else TAG + "str"
