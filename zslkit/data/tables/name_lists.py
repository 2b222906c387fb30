"""Classes that need only their names, as a text with one a line or as a table with a column.

Both give a sheet whose "class" has the labels, and whose "id" has any ids that came with them.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from zslkit.data.tables import cells, names, sheets
from zslkit.data.tables.sheets import Sheet
from zslkit.errors import ZslkitError


def _spelt(headings: str) -> list[str]:
    """Each of them with each of the usual joints between its words."""
    joints = (" ", "_", "-", "")
    return [text.replace(" ", joint) for text in headings.split(", ") for joint in joints]


NAME_HEADINGS = _spelt(  # the first that a table has is its column of names
    "class, class name, class names, name, names, label name, category name, display name, "
    "common name, common, class label, label, labels, classes, category, categories, species, "
    "breed, intent, intents"
)
ID_HEADINGS = _spelt(
    "id, index, idx, no, number, code, wnid, synset, class id, class index, label id, category id, "
    "unique id"
)
# As the first line of a text file, these may as well be a class.
DOUBTFUL_HEADINGS = ("name", "common", "label", "category", "species", "breed", "intent")
RANKS = {"kingdom", "phylum", "order", "family", "genus"}  # beside these, "class" is a rank too
# A comment or a Markdown heading, a fence, a rule, Excel's note, or a line such as "Birds:".
NO_NAME = re.compile(r"#+(\s.*)?|(```|~~~).*|[-=*_]{3,}|sep=.?|.*:")
LONG_LIST = 20  # classes
BULLET = re.compile(r"[-*+•]\s+")
ID_FIRST = re.compile(r'"?(?P<id>[^\s,;:|"]+)"?(?P<joint>\s*[,;:|]\s*|\s+(?:-\s+)?)(?P<name>.+)')
ID_LAST = re.compile(r'(?P<name>.*[^\s,;:|])(?P<joint>\s*[,;:|]\s*|\s+)"?(?P<id>[^\s,;:|"]+)"?')


def read(path: Path) -> Sheet:
    lines = _lines(path)
    if not lines:
        raise ZslkitError(f"{path} is empty.")
    if any(_is_header(text) for text in [*lines.values()][: cells.SAMPLE]):
        return _table(path)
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
        return _table(path)
    labels = [sheets.label(cells.unquoted(label)) for label in labels]
    columns = {"class": labels, "id": ids}
    return Sheet(path, list(lines), columns, [], np.empty((len(labels), 0)), tuple(notes))


def choose_columns(columns: Mapping[str, Sequence[str]], path: Path) -> tuple[str, list[str]]:
    """The heading of the names, and the headings of any ids."""
    ids = [
        heading
        for heading, column in columns.items()
        if heading in ID_HEADINGS or (heading in NAME_HEADINGS and all(map(names.is_id, column)))
    ]
    known = [h for h in dict.fromkeys(NAME_HEADINGS) if h in columns and h not in ids]
    if RANKS & columns.keys() and known[:1] == ["class"]:
        known.remove("class")
    words = [h for h in columns if h not in (*ids, "description") and sheets.is_text(columns[h])]
    distinct = {heading: len(set(column)) for heading, column in columns.items()}
    if "description" not in columns:  # a column that repeats itself groups the classes
        most = max((distinct[heading] for heading in words), default=0)
        known = [heading for heading in known if distinct[heading] > most / 2]
    if known:
        return known[0], ids
    if ids and len(words) == 1 and distinct[words[0]]:
        return words[0], ids
    if "class" in ids and not words:
        return "class", [heading for heading in ids if heading != "class"]
    raise ZslkitError(
        f"{path} has the columns {', '.join([*columns][:8])}, and it is not clear which has the "
        'names of the classes. Call that one "class", and no other.'
    )


def _table(path: Path) -> Sheet:
    expected = [*NAME_HEADINGS, *ID_HEADINGS]
    header, *rows = (row for _, row in cells.read(path, expected)[1])
    if not rows:
        raise ZslkitError(f"{path} has a header and no rows.")
    columns = {
        sheets.heading_of(cell): [row[place].strip() if place < len(row) else "" for row in rows]
        for place, cell in enumerate(header)
    }
    has_index = not sheets.heading_of(header[0]) and not columns.keys() & set(NAME_HEADINGS)
    if has_index and not all(map(names.is_id, columns[""])):  # pandas' index names the rows
        name, ids = "class", [heading for heading in ID_HEADINGS if heading in columns]
    else:
        name, ids = choose_columns({h: column for h, column in columns.items() if h}, path)
    text = [name, "description", *ids, *_spelt("parent, parent id")]
    sheet = sheets.read(path, text, required=name, dtype=np.float64, index_names_rows=True)
    return with_names_as_class(sheet, name, ids)


def with_names_as_class(sheet: Sheet, name: str, ids: list[str]) -> Sheet:
    """Several ids of one class share their cell."""
    labels = sheet.filled(name)
    joined = [" ".join(sheet.text[heading][row] for heading in ids) for row in range(len(labels))]
    text = {"class": labels, "id": joined}
    if "description" in sheet.text:
        text["description"] = sheet.text["description"]
    return replace(sheet, text=text)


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
