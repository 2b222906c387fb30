"""Where the kit's own files are, and how it writes new ones."""

import hashlib
import json
import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from zslkit.errors import ZslkitError

if TYPE_CHECKING:
    import pandas as pd

PACKAGE = Path(__file__).parent
WRITTEN = ".written"  # in a results folder: the hash of each file that a user may go on to edit
# An amount, a phone number or a lone sign is none.
FORMULA = re.compile(r"(?![-+][-\d .,()%]*\Z)[=+\-@\t\r]")

PathLike: TypeAlias = str | os.PathLike[str]


class Kind(NamedTuple):
    """A kind of file that the kit writes under a name of the user's choice."""

    name: str
    mark: bytes
    """A pattern that the start of such a file has."""


MODEL = Kind("a model", rb'(?s)\A.{8}\{"__metadata__":\{"zslkit":')
REVIEW_PAGE = Kind("a review page", rb'<meta name="generator" content="zslkit review">')
PREDICTIONS = Kind("a file of predictions", rb"\Aseed,row,predicted,true\n")
EXECUTED_NOTEBOOK = Kind("an executed notebook", rb'"papermill": \{')
EXTRACTED = Kind("from `zslkit extract`", rb"(?!)")  # only the manifest beside it can tell


def check_outputs(
    *outputs: tuple[PathLike | None, Kind], inputs: Iterable[Path] = (), advice: str = ""
) -> None:
    """An output may replace an earlier file of its own kind, but no input and no other file.

    Call it before any slow work. It also makes the folders, so that a wrong one shows early.
    """
    advice = advice or "Choose another name."
    taken = {path.resolve(): "an input" for path in inputs}
    for given, kind in outputs:
        if not given:
            continue
        path = expand(given)
        if path.is_dir():
            raise ZslkitError(f"{path} is a folder. {advice}")
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(2**16)
            if start and not re.search(kind.mark, start):
                raise ZslkitError(f"{path} would be replaced, and is not {kind.name}. {advice}")
        if other := taken.get(path.resolve()):
            raise ZslkitError(f"{path} cannot be both {other} and {kind.name}. {advice}")
        taken[path.resolve()] = kind.name
        path.parent.mkdir(parents=True, exist_ok=True)


def shipped(folder: str) -> Path:
    """`notebooks`, `params` or `template`: in the package in a wheel, beside it in a checkout."""
    return PACKAGE / folder if (PACKAGE / folder).is_dir() else PACKAGE.parent / folder


def write(path: Path, content: str | bytes, keep_old: bool = False) -> None:
    """Write by temporary file and rename, so that an interruption never leaves half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    data = content.encode() if isinstance(content, str) else content
    if path.exists() and not (path.is_file() or path.is_dir()):  # such as /dev/stdout
        path.write_bytes(data)
        return
    temporary = path.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        with temporary.open("wb") as file:
            if path.is_file():  # a private file stays private
                shutil.copymode(path, temporary)
            file.write(data)
        if keep_old and path.exists() and path.read_bytes() not in (b"", data):
            set_aside(path)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_output(out: Path, name: str | Path, content: str | bytes, keep_old: bool = False) -> None:
    """Write `out / name`. A file that is there is kept too, unless it is as the kit wrote it."""
    path = out / name
    write(path, content, keep_old or not is_unedited(out, name))
    if path.is_file():
        write(out / WRITTEN / digest(str(name)), content_hash(path))


def write_outputs(
    out: Path, stem: str, contents: Mapping[str, str | bytes], keep_old: bool = False
) -> None:
    """The files of one table or figure. `contents` has them by suffix."""
    for suffix, content in contents.items():
        write_output(out, f"{stem}.{suffix}", content, keep_old)


def is_unedited(out: Path, name: str | Path) -> bool:
    """Whether the file is as `write_output` left it."""
    path, mark = out / name, out / WRITTEN / digest(str(name))
    return path.is_file() and mark.is_file() and mark.read_bytes() == content_hash(path).encode()


def expand(path: PathLike) -> Path:
    """As in a shell: "~name" stays as it is if there is no such user. `Path` would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def set_aside(path: Path) -> None:
    """Rename a file that a user may have made, instead of replacing it."""
    kept = path.replace(path.with_name(f"{path.name}.{content_hash(path)[:8]}.bak"))
    print(f"{path} differed from the new one, and is now {kept.name}", file=sys.stderr)


def content_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def to_csv(table: "pd.DataFrame") -> str:
    """A text cell that a spreadsheet would run as a formula gets a leading apostrophe."""

    import numpy as np

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell

    safe = table.rename(columns=inert)
    for place, kind in enumerate(table.dtypes):
        if kind.kind == "O":
            safe.isetitem(place, np.array([*map(inert, table.iloc[:, place])], dtype=object))
    # The writer puts quotes only around the characters that end its lines, so it gets both.
    text = safe.to_csv(index=False, lineterminator="\r\n")
    return re.sub(r'("[^"]*")|\r\n', lambda found: found[1] or "\n", text)


def digest(value: object) -> str:
    """A short, stable name for a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
