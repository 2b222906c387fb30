"""A notebook's parameters cell."""

import ast
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from zslkit.data.dataset import Dataset
from zslkit.errors import Interrupted, ZslkitError, warn
from zslkit.methods import registry
from zslkit.protocol.params import FOR_COMMANDS, INCIDENTAL, Params

NAME_VARIABLE = "ZSLKIT_NOTEBOOK"  # `zslkit reproduce` sets it in each kernel
PAPERMILLS_CELL = "# Parameters\n"
CHANGED = (
    "The parameters have changed since the earlier cells ran, and this cell uses what they made. "
    "Run the cells above it again."
)

_loaded_with = WeakKeyDictionary[Dataset, dict[str, Any]]()
"""The parameters under which a notebook loaded each dataset, and so made each result on it."""


class ParametersCell:
    """`namespace` has the notebook's variables.

    There, `overrides` may name a params file, or be a list of files and mappings.
    """

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self._namespace = namespace
        added = [cell for cell in namespace.get("In", []) if cell.startswith(PAPERMILLS_CELL)]
        self._passed = _names("\n".join(added), ast.Store)  # it only warns of a misspelt one
        self._lists_read = self._lists()

    def read(self) -> Params:
        """A params file under papermill gives the result that it gives under `zslkit reproduce`."""
        _check_typed_names(self._namespace.get("In", []))
        names = (Params.model_fields.keys() - FOR_COMMANDS) | self._passed
        values = {name: self._namespace[name] for name in names if name in self._namespace}
        if isinstance(given := values.get("overrides"), str | list):
            layers = [given] if isinstance(given, str) else given
            if "overrides" not in self._passed and self._passed - INCIDENTAL:
                layers = [layer for layer in layers if not isinstance(layer, str)]
            values["overrides"] = reduce(_on_top, layers, dict[str, Any]())
        return Params.of(values, "parameters")

    def has_run_again(self) -> bool:
        """The cell then makes new lists. Another cell may well use `out` for something else."""
        return any(
            now is not then for now, then in zip(self._lists(), self._lists_read, strict=True)
        )

    def note(self, datasets: Iterable[Dataset], params: Params) -> None:
        """Remember that the notebook has taken these parameters, and loaded these datasets."""
        self._lists_read = self._lists()
        if "In" in self._namespace:
            _loaded_with.update(dict.fromkeys(datasets, params.model_dump(exclude=INCIDENTAL)))

    def require_current(self, datasets: Iterable[Dataset], params: Params) -> None:
        """Refuse what an earlier cell made under other parameters."""
        now = params.model_dump(exclude=INCIDENTAL)
        if "In" in self._namespace and any(_loaded_with.get(d, now) != now for d in datasets):
            raise ZslkitError(CHANGED)

    def is_being_edited(self) -> bool:
        """Whether a person runs it, in JupyterLab or VS Code, and so may have changed any cell."""
        in_editor = "JPY_SESSION_NAME" in os.environ or "__vsc_ipynb_file__" in self._namespace
        return in_editor and NAME_VARIABLE not in os.environ and not self._passed

    @contextmanager
    def training(self) -> Iterator[None]:
        """Around any long work: plain progress, and one line for an interrupt."""
        try:
            with self._plain_progress():
                yield
        except KeyboardInterrupt:
            raise Interrupted("The runs that had finished are stored.") from None

    @contextmanager
    def _plain_progress(self) -> Iterator[None]:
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
                if not isinstance(block.get(name, {}), dict):
                    example = {method: {name: {"epochs": 5}}}
                    raise ZslkitError(f'overrides: "{name}" needs a mapping, as in {example}.')
                value = {key: one for key, one in value.items() if key not in block}
                value |= block.get(name, {})
            kept[name] = value
        changed = {k: v for k, v in block.items() if not isinstance(kept.get(k), dict)}
        merged[method.casefold()] = kept | changed
    return merged


def _check_typed_names(cells: list[str]) -> None:
    """Of the parameters cell, which is the last that set `datasets` or `skip`, and two more.

    A name that the cell itself reads is a helper. Any other has no effect on the study.
    """
    known = [name for name in Params.model_fields if name not in FOR_COMMANDS]
    for cell in reversed(cells):
        names = set() if cell.startswith(PAPERMILLS_CELL) else _names(cell, ast.Store)
        if names & {"datasets", "skip"} and len(names & set(known)) >= 3:
            break
    else:
        return
    of_methods = {name for cls in registry.METHODS.values() for name in cls().get_params()}
    for name in sorted(names - Params.model_fields.keys() - _names(cell, ast.Load)):
        start = f'The parameters cell sets "{name}", which is not a parameter of the notebook.'
        if close := get_close_matches(name.casefold(), known, n=1, cutoff=0.8):
            raise ZslkitError(f'{start} Did you mean "{close[0]}"?')
        if name in of_methods:
            example = ["quick.yaml", {"METHOD": {name: "VALUE"}}]
            raise ZslkitError(f"{start} It is a method's: write overrides = {example}.")
        warn(f"{start} The study ignores it, and takes only {', '.join(known)}.")


def _names(cell: str, use: type[ast.expr_context]) -> set[str]:
    """The variables that a cell sets, or reads."""
    try:
        nodes = ast.walk(ast.parse(cell))
    except SyntaxError:  # it did not run
        return set()
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, use)}
