"""Class names as the only description: lists of them, and the words that they stand for."""

import re
from pathlib import Path

import numpy as np

from zslkit.data.tables import cells, sheets
from zslkit.data.tables.sheets import Sheet
from zslkit.errors import ZslkitError

HEADINGS = ("classes", "class name", "name", "names", "label", "labels", "category", "species")
NO_NAME = re.compile(r"# |```|sep=.$")  # a comment, a Markdown fence, or Excel's note


def words(name: str) -> str:
    """001.Black_footed_Albatross, grizzly+bear and SeaLake as a person would write them."""
    name = re.sub(r"^(\d+[.)]|0\d+[-_ ])[_ ]*(?=[^\W\d])", "", name)
    return " ".join(re.sub(r"_|(?<=\w)\+(?=\w)|(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name).split())


def key(name: str) -> str:
    """Equal for two spellings of one name."""
    return words(name).replace("-", " ").casefold()


def listed(path: Path) -> Sheet | None:
    """A file with one name a line, if it is not a table with a "class" heading.

    Numbers in front of the names are dropped if they count the lines, so "747 jet" stays whole.
    """
    rows = list(cells.read(path, ["class"])[1]) if path.suffix.casefold() == ".xlsx" else []
    if not rows:
        lines = [(n, line.strip()) for n, line in enumerate(cells.lines(path), start=1)]
        rows = [(n, [line.strip(cells.SEPARATORS)]) for n, line in lines if not NO_NAME.match(line)]
    found = {n: text for n, row in rows if (text := "\t".join(filter(str.strip, row)))}
    if not found:
        raise ZslkitError(f"{path} is empty.")
    parts = [re.split(f"[{cells.SEPARATORS}]", text) for text in found.values()]
    if any(cells.key(cell.strip(' "')) == "class" for row in parts[: cells.SAMPLE] for cell in row):
        return None
    if cells.key(parts[0][0].strip('"')) in HEADINGS and len(parts[0]) == 1:
        del found[min(found)]
    numbered = [re.fullmatch(r'"?(\d+)"?[\s,;:]+(.+)', text) for text in found.values()]
    numbers = [int(match[1]) for match in numbered if match]
    counted = numbers in ([*range(len(found))], [*range(1, len(found) + 1)])
    names = [match[2] for match in numbered if match] if counted else list(found.values())
    is_table = path.suffix.casefold() in (".csv", ".tsv")
    if any(re.search(r'^[^"]*[\t;|,]' if is_table else r"\t", name) for name in names):
        return None  # it has several columns
    names = [sheets.label(re.sub(r'^"(.*)"$', r"\1", name)) for name in names]
    return Sheet(path, list(found), {"class": names}, [], np.empty((len(names), 0)))
