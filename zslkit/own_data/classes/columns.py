"""Classes as a table: which of its columns has the names, and which have ids."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from zslkit.errors import ZslkitError
from zslkit.own_data.classes import names
from zslkit.own_data.tables import cells, sheets
from zslkit.own_data.tables.sheets import Sheet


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
RANKS = {"kingdom", "phylum", "order", "family", "genus"}  # beside these, "class" is a rank too
SAMPLE = 2000  # rows that tell the columns apart


def read(path: Path, names_suffice: bool) -> Sheet:
    """Only where names suffice may their column have another heading than "class"."""
    separator, rows = cells.read(path, NAME_HEADINGS + ID_HEADINGS if names_suffice else ["class"])
    headings, first = sheets.headings_of(next(rows)[1]), list(islice(rows, SAMPLE))
    if not first:
        raise ZslkitError(f"{path} has a header and no rows.")
    name, ids, parents = "class", ["id"] if "id" in headings else [], _spelt("parent, parent id")
    is_by_index = headings[:1] == [""] and "class" not in headings  # as pandas writes it
    if names_suffice:
        found = {h: [cells.at(row, n).strip() for _, row in first] for n, h in enumerate(headings)}
        is_by_index = is_by_index and not found.keys() & NAME_HEADINGS
        is_by_index = is_by_index and not all(map(names.is_id, found[""]))
        found.pop("", None)
        name, ids = (name, [*found.keys() & ID_HEADINGS]) if is_by_index else choose(found, path)
    if is_by_index:
        headings[0] = name
    hint = (
        'If its first column has the classes, call that "class". If the header has them, it is '
        "transposed: it needs a row for each."
    )
    sheets.require_heading(path, headings, name, hint)
    text = [name, "description", *ids, *(parents if names_suffice else [])]
    sheet = sheets.parse(path, separator, headings, chain(first, rows), text, float)
    return _as_classes(sheet, name, ids)


def of_frame(table: pd.DataFrame, path: Path, names_suffice: bool) -> Sheet:
    """Without a column of names, the index has them."""
    table = table.rename(columns=cells.key)
    numbers = table.select_dtypes(["number", "bool"])
    has_names = names_suffice and set(table) & set(NAME_HEADINGS) and table.index.dtype.kind in "iu"
    if "class" not in table and not has_names:
        table = table.assign(**{"class": table.index})
    headings = [h for h in table if h not in numbers or h in ("class", *ID_HEADINGS)]
    text = {h: [sheets.label(str(v)) for v in table[h].fillna("")] for h in headings}
    name, ids = choose(text, path) if names_suffice else ("class", [])
    numbers = numbers.drop(columns=[name, *ids], errors="ignore")
    return _as_classes(Sheet(path, text, numbers.to_numpy(float), [*numbers]), name, ids)


def of_text(text: dict[str, list[str]], path: Path) -> Sheet:
    return _as_classes(Sheet.of_text(path, text), *choose(text, path))


def choose(columns: Mapping[str, Sequence[str]], path: Path) -> tuple[str, list[str]]:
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
    if ids and "text" in words:  # as labelling tools export their labels
        return "text", ids
    if "class" in ids and not words:
        return "class", [heading for heading in ids if heading != "class"]
    raise ZslkitError(
        f"{path} has the columns {', '.join([*columns][:8])}, and it is not clear which has the "
        'names of the classes. Call that one "class", and no other.'
    )


def _as_classes(sheet: Sheet, name: str, ids: list[str]) -> Sheet:
    """Several ids of one class share their cell."""
    text = {"class": sheet.filled(name)}
    if ids:
        text["id"] = [" ".join(row) for row in zip(*(sheet.text[h] for h in ids), strict=True)]
    if "description" in sheet.text:
        text["description"] = sheet.text["description"]
    return replace(sheet, text=text)
