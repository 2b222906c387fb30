"""A notebook's parameters cell."""

import ast
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

from zslkit.protocol.params import FOR_COMMANDS, INCIDENTAL, Params

NAME_VARIABLE = "ZSLKIT_NOTEBOOK"  # `zslkit reproduce` sets it in each kernel


class ParametersCell:
    """`namespace` has the notebook's variables. There, `overrides` may name a params file."""

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self._namespace = namespace
        self._passed = _passed_by_papermill(namespace)
        self._lists_read = self._lists()

    def read(self) -> Params:
        """A params file under papermill gives the result that it gives under `zslkit reproduce`."""
        names = (Params.model_fields.keys() - FOR_COMMANDS) | self._passed
        values = {name: self._namespace[name] for name in names if name in self._namespace}
        if isinstance(values.get("overrides"), str):
            is_replaced = "overrides" not in self._passed and self._passed - INCIDENTAL
            file = Path(values["overrides"])
            values["overrides"] = {} if is_replaced else Params.read(file).overrides
        params = Params.of(values, "parameters")
        self._lists_read = self._lists()
        return params

    def has_run_again(self) -> bool:
        """The cell then makes new lists. Another cell may well use `out` for something else."""
        return any(
            now is not then for now, then in zip(self._lists(), self._lists_read, strict=True)
        )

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


def _passed_by_papermill(namespace: Mapping[str, Any]) -> set[str]:
    """The names in the cell that papermill adds. It only warns of a misspelt one, and goes on."""
    added = [cell for cell in namespace.get("In", []) if cell.startswith("# Parameters\n")]
    try:
        nodes = ast.walk(ast.parse("\n".join(added)))
    except SyntaxError:  # a cell of the user's that happens to start so
        return set()
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
