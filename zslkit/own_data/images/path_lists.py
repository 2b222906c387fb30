"""A table or a text file that lists image files."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, filterfalse, islice
from pathlib import Path

from zslkit import files
from zslkit.errors import ZslkitError
from zslkit.own_data.tables import cells, sheets

HEADINGS = ("path", "file", "filepath", "file_path", "filename", "file_name", "image", "id")
FEWEST_FEATURES = 8  # with so many fractions beside a file's name, a row is that file's features
FRACTION = re.compile(r"[-+]?\d*[.,]\d+(e[-+]?\d+)?", re.IGNORECASE)


def has_features(path: Path) -> bool:
    if path.suffix.casefold() == ".npy":
        return True
    last = [[], *islice(_rows(path), cells.SAMPLE)][-1]
    return sum(bool(FRACTION.fullmatch(cell)) for cell in last) >= FEWEST_FEATURES


def read(path: Path) -> tuple[list[str], list[str] | None, list[Path]] | None:
    """The paths as written, any classes, and the files. None if it is another kind of file.

    A relative path starts at the file's own folder, or else at the working folder.
    """
    if has_features(path):
        return None
    sample = [*islice(_rows(path), cells.SAMPLE)]
    counts = Counter(n for row in sample for n, c in enumerate(row) if cells.IMAGE_NAME.search(c))
    places = {place for place, count in counts.items() if count >= len(sample) / 2}
    if not places:
        return None
    rows = [*_rows(path)]
    has_header = not any(map(cells.IMAGE_NAME.search, rows[0]))
    headings = [cells.key(cell) for cell in rows.pop(0)] if has_header else []
    named = [headings.index(heading) for heading in HEADINGS if heading in headings]
    chosen = [place for place in named if place in places][:1] or [*places]
    if len(chosen) > 1:
        raise ZslkitError(f'{path} has several columns of images. Call the right one "path".')

    rows = [row for row in rows if cells.at(row, chosen[0])]
    ids = [sheets.FORMULA_MARK.sub("", row[chosen[0]]) for row in rows]
    written = [files.expand(image) for image in ids]
    homes = [path.parent, Path()]
    home = max(homes, key=lambda start: sum((start / p).is_file() for p in written[: cells.SAMPLE]))
    classes = None
    if "class" in headings:
        classes = [sheets.label(cells.at(row, headings.index("class"))) for row in rows]
    return ids, classes, [home / image for image in written]


def _rows(path: Path) -> Iterator[list[str]]:
    """In a text file, a line is one cell, even with a comma in it, unless there is a header."""
    if path.suffix.casefold() == ".txt":
        filled = filterfalse(cells.MARKDOWN_LINE.fullmatch, cells.lines(path))
        lines = (line.strip().strip('"') for line in filled)
        head = [*islice(lines, cells.SAMPLE)]
        headings = re.split(f"[{cells.SEPARATORS}]", head[0]) if head else []
        if not (len(headings) > 1 and any(cells.key(one) in HEADINGS for one in headings)):
            return ([line] for line in chain(head, lines))
    return ([cell.strip() for cell in row] for _, row in cells.read(path, [*HEADINGS, "class"])[1])
