"""A notebook's parameters cell."""

import ast
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from functools import reduce
from pathlib import Path
from typing import Any

from zslkit.errors import ZslkitError
from zslkit.protocol.params import FOR_COMMANDS, INCIDENTAL, Params

NAME_VARIABLE = "ZSLKIT_NOTEBOOK"  # `zslkit reproduce` sets it in each kernel


class ParametersCell:
    """`namespace` has the notebook's variables.

    There, `overrides` may name a params file, or be a list of files and mappings.
    """

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self._namespace = namespace
        self._passed = _passed_by_papermill(namespace)
        self._lists_read = self._lists()

    def read(self) -> Params:
        """A params file under papermill gives the result that it gives under `zslkit reproduce`."""
        names = (Params.model_fields.keys() - FOR_COMMANDS) | self._passed
        values = {name: self._namespace[name] for name in names if name in self._namespace}
        if isinstance(given := values.get("overrides"), str | list):
            layers = [given] if isinstance(given, str) else given
            if "overrides" not in self._passed and self._passed - INCIDENTAL:
                layers = [layer for layer in layers if not isinstance(layer, str)]
            values["overrides"] = reduce(_on_top, layers, dict[str, Any]())
        params = Params.of(values, "parameters")
        self._lists_read = self._lists()
        return params

    def has_run_again(self) -> bool:
        """The cell then makes new lists. Another cell may well use `out` for something else."""
        return any(
            now is not then for now, then in zip(self._lists(), self._lists_read, strict=True)
        )

    def is_being_edited(self) -> bool:
        """Whether a person runs it, in JupyterLab or VS Code, and so may have changed any cell."""
        in_editor = "JPY_SESSION_NAME" in os.environ or "__vsc_ipynb_file__" in self._namespace
        return in_editor and NAME_VARIABLE not in os.environ and not self._passed

    @contextmanager
    def plain_progress(self) -> Iterator[None]:
        """Jupyter paints stderr red. So where a person is watching, only warnings go there."""
        in_jupyter = type(sys.stdout).__module__.startswith("ipykernel")
        if not in_jupyter or NAME_VARIABLE in os.environ or self._passed:
            yield
            return
        stderr = sys.stderr

        def show(message: Any, category: Any, filename: str, lineno: int, *_: Any) -> None:
            stderr.write(warnings.formatwarning(message, category, filename, lineno))

        with warnings.catch_warnings(), redirect_stderr(sys.stdout):
            warnings.showwarning = show  # type: ignore[assignment]
            yield

    def _lists(self) -> list[Any]:
        return [self._namespace.get(name) for name in ("datasets", "skip")]


def _on_top(below: dict[str, Any], layer: Any) -> dict[str, Any]:
    """A later value wins, also over an earlier one that was set for a single dataset."""
    if isinstance(layer, str):
        layer = Params.read(Path(layer)).overrides
    if not (isinstance(layer, dict) and all(isinstance(one, dict) for one in layer.values())):
        raise ZslkitError('A list of overrides is like ["quick.yaml", {"detc": {"epochs": 5}}].')
    merged = {method.casefold(): block for method, block in below.items()}
    for method, block in layer.items():
        kept = {}
        for name, value in merged.get(method.casefold(), {}).items():
            if isinstance(value, dict):  # the parameters for one dataset
                value = {key: one for key, one in value.items() if key not in block}
                value |= block.get(name, {})
            kept[name] = value
        changed = {k: v for k, v in block.items() if not isinstance(kept.get(k), dict)}
        merged[method.casefold()] = kept | changed
    return merged


def _passed_by_papermill(namespace: Mapping[str, Any]) -> set[str]:
    """The names in the cell that papermill adds. It only warns of a misspelt one, and goes on."""
    added = [cell for cell in namespace.get("In", []) if cell.startswith("# Parameters\n")]
    try:
        nodes = ast.walk(ast.parse("\n".join(added)))
    except SyntaxError:  # a cell of the user's that happens to start so
        return set()
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
