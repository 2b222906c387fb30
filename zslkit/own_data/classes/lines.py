"""Classes as a list with one name on each line, and perhaps an id beside it."""

import re
from pathlib import Path

from zslkit.errors import ZslkitError
from zslkit.own_data.classes import names
from zslkit.own_data.classes.columns import ID_HEADINGS, NAME_HEADINGS
from zslkit.own_data.tables import cells, sheets
from zslkit.own_data.tables.sheets import Sheet

# As the first line of a text file, these may as well be a class.
DOUBTFUL_HEADINGS = ("name", "common", "label", "category", "species", "breed", "intent")
# A comment or a Markdown heading, a fence, a rule, Excel's note, or a line such as "Birds:".
NO_NAME = re.compile(r"#+(\s.*)?|(```|~~~).*|[-=*_]{3,}|sep=.?|.*:")
LONG_LIST = 20  # classes
BULLET = re.compile(r"[-*+•]\s+")
ID_FIRST = re.compile(r'"?(?P<id>[^\s,;:|"]+)"?(?P<joint>\s*[,;:|]\s*|\s+(?:-\s+)?)(?P<name>.+)')
ID_LAST = re.compile(r'(?P<name>.*[^\s,;:|])(?P<joint>\s*[,;:|]\s*|\s+)"?(?P<id>[^\s,;:|"]+)"?')


def read(path: Path) -> Sheet | None:
    """None for a table of several columns."""
    lines = _lines(path)
    if not lines:
        raise ZslkitError(f"{path} is empty.")
    if any(_is_header(text) for text in [*lines.values()][: cells.SAMPLE]):
        return None
    first, notes = lines[min(lines)], []
    if cells.key(first) in DOUBTFUL_HEADINGS and path.suffix.casefold() not in cells.SUFFIXES:
        notes.append(f'"{first}" in {path.name} is read as a class. If it is a heading, delete it.')
    else:
        lines = _below_heading(lines)
    texts = [
        text[found.end() :] if (found := BULLET.match(text)) else text for text in lines.values()
    ]
    ids, labels = _without_ids(texts)
    if not any(ids) and len(texts) > 2 and any((below := _without_ids(texts[1:]))[0]):
        del lines[min(lines)]  # the one line without an id is a heading
        (ids, labels), notes = below, []
    has_cells = r'^[^"]*[\t;|,]|^"[^"]*$' if path.suffix.casefold() in (".csv", ".tsv") else r"\t"
    if any(re.search(has_cells, label) for label in labels):
        return None
    labels = [sheets.label(cells.unquoted(label)) for label in labels]
    return Sheet.of_text(path, {"class": labels, "id": ids}, lines=list(lines), notes=tuple(notes))


def _lines(path: Path) -> dict[int, str]:
    """By number, those that may be a class. Tabs separate the cells of a spreadsheet."""
    if path.suffix.casefold() == ".xlsx":
        rows = cells.excel_rows(path, NAME_HEADINGS)
        lines = {n: "\t".join(cell.strip() for cell in row) for n, row in rows}
    else:
        lines = dict(enumerate(cells.lines(path), start=1))
    found: dict[int, str] = {}
    for number, line in lines.items():
        cells.refuse_long(line, f"{path}, line {number}", cells.MOST_IN_LINE)
        text = line.strip().strip(cells.SEPARATORS + " ")
        if re.fullmatch("={3,}|-{3,}", text) and [*found] == [number - 1]:  # it is underlined
            found.clear()
        if text.strip(cells.SEPARATORS + '"') and not NO_NAME.fullmatch(text):
            found[number] = text
    return found


def _is_header(line: str) -> bool:
    headings = [cells.key(cell.strip(' "')) for cell in re.split(f"[{cells.SEPARATORS}]", line)]
    known = [heading in (*NAME_HEADINGS, *ID_HEADINGS, "description") for heading in headings]
    return len(headings) > 1 and ("class" in headings or sum(known) > 1)


def _below_heading(lines: dict[int, str]) -> dict[int, str]:
    """A heading is the first line, or stands below a title. Further down, "label" is a class."""
    numbers = [*lines]
    for place, number in enumerate(numbers[:4]):
        heading = cells.key(cells.unquoted(lines[number]))
        is_first = place == 0 or heading == "class" or number - 1 not in lines
        if is_first and heading in NAME_HEADINGS and numbers[place + 1 :]:
            return {n: lines[n] for n in numbers[place + 1 :]}
    return lines


def _without_ids(texts: list[str]) -> tuple[list[str], list[str]]:
    """The ids and the names, if every line has an id on the same side."""
    for pattern in (ID_FIRST, ID_LAST):
        short = (text for text in texts if len(text) <= cells.MOST_IN_NAME)
        found = [match for text in short if (match := pattern.fullmatch(text))]
        ids, labels = [match["id"] for match in found], [match["name"] for match in found]
        if len(found) < len(texts) or not all(map(names.is_id, ids)):
            continue
        if any(match["joint"].strip(" ") for match in found) or _are_ids(ids, labels):
            return ids, labels
    return [""] * len(texts), texts


def _are_ids(ids: list[str], labels: list[str]) -> bool:
    """Beside a mere space, numbers must count the lines: "747 jet" and "2 cents" stay.

    Only a long list may skip numbers or repeat a name, as COCO's and ImageNet's do.
    """
    if not all(text.isdecimal() for text in ids):
        return not any(re.fullmatch(r"[-+\d.]+", text) for text in ids)
    numbers = {int(text) for text in ids}
    if len(numbers) < len(ids) or min(numbers) > 1:
        return False
    distinct = len({label.removesuffix("s") for label in labels})
    if len(ids) < LONG_LIST:
        return max(numbers) - min(numbers) < len(ids) == distinct
    return max(numbers) < 2 * len(ids) and distinct > len(ids) / 2
