"""A user's class table in place of a dataset's own descriptions, matched by class name."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from zslkit.data.dataset import Dataset
from zslkit.data.encoders import manifest, sentences
from zslkit.data.tables import names
from zslkit.data.tables.class_table import ClassTable
from zslkit.errors import ZslkitError, suggest


def attach(data: Dataset, path: Path) -> Dataset:
    """The table's numbers, or else its sentences. The rows and the split stay as they are."""
    if not path.is_file():
        raise ZslkitError(f"There is no file {path} to read descriptions from.")
    if not len(data.classes):
        data.check()
    table = ClassTable.read(path).without_bookkeeping()
    labels = data.classes.index[data.classes.index.isin(data.y)]
    rows, notes = _rows_for(labels, table.labels.unique(), path), [*table.sheet.notes]
    if extra := table.labels.nunique() - len(set(rows)):
        notes.append(f"{path.name} also describes {extra} classes that have no rows here.")

    origin = {"format": manifest.FORMAT} | data.origin
    origin |= {"descriptions": f"from {path.name}", "descriptions_replaced": True}
    if table.sheet.columns:
        classes, origin["sentence_model"] = table.attributes(), None
        if "description" in table.sheet.text:
            notes.append(f"{path.name}'s numbers are used. Remove them to use its sentences.")
    else:
        origin = sentences.with_model(origin)
        classes = sentences.of_classes(table, origin)
    return replace(
        data,
        embeddings=path.name,
        classes=classes.loc[rows].set_axis(labels),
        notes=(*data.notes, *notes),
        origin=origin,
        shared_space="prompts" in origin and not table.sheet.columns,
    )


def _rows_for(labels: pd.Index, listed: pd.Index, path: Path) -> list[str]:
    """Each label's name in the file: the same text, or else the same words."""
    spellings: dict[str, list[str]] = {}
    for name in listed:
        spellings.setdefault(names.key(name), []).append(name)
    found = {
        label: [label] if label in listed else spellings.get(names.key(label), [])
        for label in map(str, labels)
    }
    if missing := [label for label, rows in found.items() if not rows]:
        unused = listed.difference([row for rows in found.values() for row in rows])
        hint = f" {suggest(names.name(missing[0]), unused)}" if len(unused) else ""
        more = f", or for {len(missing) - 1} more of the dataset's classes" if missing[1:] else ""
        raise ZslkitError(f'{path} has no row for "{missing[0]}"{more}.{hint}')
    taken: dict[str, str] = {}
    for label, (row, *others) in found.items():
        if others:
            raise ZslkitError(f'{path}: "{row}" and "{others[0]}" both stand for "{label}".')
        if taken.setdefault(row, label) != label:
            raise ZslkitError(
                f'{path}: "{row}" could be "{taken[row]}" or "{label}". Spell both names exactly.'
            )
    return list(taken)
