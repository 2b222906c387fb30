"""Classes as AwA and CUB ship them: a list of names, and a matrix beside it."""

import re
from itertools import islice
from pathlib import Path

import numpy as np

from zslkit.data.benchmarks.text_files import matrix, names
from zslkit.errors import ZslkitError
from zslkit.own_data.classes import word_vectors
from zslkit.own_data.tables import cells
from zslkit.own_data.tables.sheets import Sheet

NAMES = "classes.txt"
NUMBERS = r"([-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?\s+){2,}"
BOX = re.compile(r"\d+(\s+([01](\.\d+)?)){4,}")  # the number of a class, and shares of an image
MOST_BYTES = 10**7  # of a matrix that is looked for. Larger files beside it are about the images


def beside(path: Path) -> Path | None:
    """The matrix beside a list of names that has a row for each. A continuous one is preferred."""
    near = [*path.parent.glob("*.txt"), *path.parent.glob("attributes/*.txt")]
    near = [p for p in sorted(near) if p.is_file() and p.stat().st_size < MOST_BYTES]
    images = {p.stem for p in path.parent.iterdir() if cells.IMAGE_NAME.search(p.name)}
    found = [p for p in near if _is_matrix(p) and p.stem not in images]
    count = len(names(path)) if found else 0
    found = [p for p in found if "continuous" in p.name or _has_rows(p, count)]
    if len(found := [p for p in found if "continuous" in p.name] or found) > 1:
        raise ZslkitError(f"Both {found[0]} and {found[1].name} could describe {NAMES}. Keep one.")
    return found[0] if found else None


def read(path: Path) -> Sheet | None:
    """If `path` is such a matrix or its list of names, the two as one table."""
    if path.suffix.casefold() in cells.SUFFIXES:
        return None
    if path.name.casefold() == NAMES and (found := beside(path)):
        listed, path = path, found
    elif word_vectors.holds(path):
        raise ZslkitError(
            f"{path} has word vectors, and is no list of classes. To describe the classes of a "
            "dataset by them, give it to --descriptions."
        )
    elif _is_matrix(path):
        places = [path.with_name(NAMES), path.absolute().parent.with_name(NAMES)]
        if not (listed := next((place for place in places if place.is_file()), places[0])).exists():
            raise ZslkitError(f"{path} has only numbers. List its classes beside it, in {NAMES}.")
    else:
        return None
    labels, numbers, notes = names(listed), matrix(path), []
    if len(labels) != len(numbers):
        hint = " Is it transposed?" if len(labels) == numbers.shape[1] else ""
        raise ZslkitError(f"{path} has {len(numbers)} rows, but {listed} has {len(labels)}.{hint}")
    if (missing := numbers == -1).any() and (numbers[~missing] >= 0).all() and numbers.max() > 1:
        numbers = np.where(missing, np.ma.array(numbers, mask=missing).mean(0).filled(0), numbers)
        notes.append(f"{missing.sum()} values of {path.name} are missing (-1), and take the mean.")
    columns = [f"att_{number + 1}" for number in range(numbers.shape[1])]
    return Sheet(listed, {"class": labels}, numbers, columns, notes=tuple(notes))


def _has_rows(path: Path, count: int) -> bool:
    """Whether it is a matrix of that many rows, and not the boxes that YOLO has for an image."""
    rows = [line.strip() for line in cells.lines(path) if line.strip()]
    return len(rows) == count and not all(BOX.fullmatch(row) and "." in row for row in rows)


def _is_matrix(path: Path) -> bool:
    """The second line tells more than the first, which may be a header."""
    first = [line for _, line in islice(cells.filled_lines(path), 2)]
    return bool(first and re.fullmatch(NUMBERS, f"{first[-1]} ", re.IGNORECASE))
