"""Digests of source code. They ignore comments, docstrings, layout and the text of messages."""

import ast
import sys
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from zslkit import files

# Their versions are part of a run's key, or they cannot change a result.
LIBRARIES = {"numpy", "pandas", "scipy", "sklearn", "threadpoolctl", "torch"}
# The key of a run has only those files of these folders that its method imports.
FOLLOWED = ("zslkit.methods.", "zslkit.models.")

_first_read: dict[str, tuple[ModuleSpec, bytes]] = {}


def of_package(*patterns: str) -> str:
    """Of the files of zslkit that match. Each pattern must match, or a moved file would be lost."""
    paths = []
    for pattern in patterns:
        found = sorted(files.PACKAGE.glob(pattern))
        if not found:
            raise FileNotFoundError(
                f'No file of zslkit matches "{pattern}", so the keys of runs would miss its code.'
            )
        paths += found
    return files.digest([_parse(path.read_bytes())[0] for path in paths])


def of_class(cls: type, read_again: bool = False) -> str | None:
    """Of the modules of `cls` and its bases, and all that they import, directly or not.

    Of zslkit, only `FOLLOWED` counts. An installed library counts by the time of its file. Unless
    `read_again`, a module is taken as it was when first seen: that is the code which runs.
    None if a class was made in a notebook, a script or a function, where it can use anything.
    """
    with suppress(ImportError, KeyError, OSError):  # an import that cannot be followed
        return _of_class(cls, read_again)
    return None


def of_users_modules() -> str:
    """Of those that methods have used so far, as they were last imported or reloaded."""
    own = (name for name in _first_read if name.partition(".")[0] != "zslkit")
    return files.digest({name: _parse(_first_read[name][1])[0] for name in own})


def _of_class(cls: type, read_again: bool) -> str | None:
    pending = [base.__module__ for base in cls.__mro__]
    if "__main__" in pending or any("<locals>" in base.__qualname__ for base in cls.__mro__):
        return None
    bases, found = set(pending), dict[str, object]()
    own = {name.partition(".")[0] for name in bases}
    while pending:
        name = pending.pop()
        top = name.partition(".")[0]
        skipped = top in sys.stdlib_module_names or top in LIBRARIES or name in found
        if skipped or (top == "zslkit" and not name.startswith(FOLLOWED)):
            continue
        if (spec := _find(name)) is None or not (path := Path(spec.origin or "")).is_file():
            if name in bases:  # as from a zip file
                return None
            continue
        installed = top not in own and {"site-packages", "dist-packages"} & {*path.parts}
        if installed or path.suffix != ".py":
            found[name] = path.stat().st_mtime_ns
            continue
        found[name], imports = _parse(path.read_bytes() if read_again else _read(spec, path))
        pending += [resolve_name(i, spec.parent) for i in imports if spec.parent or i[0] != "."]
    return files.digest(found)


def _find(name: str) -> ModuleSpec | None:
    """Without importing anything."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    if not (parent := name.rpartition(".")[0]):
        return find_spec(name)
    folders = getattr(_find(parent), "submodule_search_locations", None)
    return PathFinder.find_spec(name, folders) if folders else None


def _read(spec: ModuleSpec, path: Path) -> bytes:
    if spec.name not in _first_read or _first_read[spec.name][0] is not spec:  # as after a reload
        _first_read[spec.name] = spec, path.read_bytes()
    return _first_read[spec.name][1]


@cache
def _parse(text: bytes) -> tuple[str, list[str]]:
    """A digest of the code, and the names that it imports."""
    try:
        tree, imports = ast.parse(text), list[str]()
    except SyntaxError:
        return files.digest(text.hex()), []
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                imports += [alias.name for alias in names]
            case ast.ImportFrom(module, names, level):
                start = "." * level + (f"{module}." if module else "")
                imports += ["." * level + (module or ""), *(start + one.name for one in names)]
            case ast.Raise(ast.Call() as call) | (ast.Call(ast.Name("warn")) as call):
                call.args = [argument for argument in call.args if not _is_text(argument)]
            case ast.Module() | ast.ClassDef() | ast.FunctionDef():
                node.body = [
                    s for s in node.body if not (type(s) is ast.Expr and _is_text(s.value))
                ]
    return files.digest(ast.dump(tree)), imports


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "value", None), str)
