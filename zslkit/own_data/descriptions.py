"""A user's class table or word vectors in place of a dataset's own descriptions."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from zslkit.data.dataset import Dataset
from zslkit.errors import ZslkitError, suggest
from zslkit.own_data.classes import names, reading, word_vectors
from zslkit.own_data.encoders import manifest, sentences
from zslkit.own_data.tables import cells

FORMS = "Give a class table as CSV or .xlsx, or word vectors as an unpacked text file."


def attach(data: Dataset, path: Path) -> Dataset:
    """The rows and the split stay as they are."""
    if not path.is_file():
        raise ZslkitError(f"There is no file {path} to read descriptions from.")
    cells.refuse_binary(path, FORMS)
    if not len(data.classes):
        data.check()
    origin = {"format": manifest.FORMAT} | data.origin
    origin |= {"descriptions": f"from {path.name}", "descriptions_replaced": True}
    labels = data.classes.index[data.classes.index.isin(data.y)]
    data = replace(
        data, embeddings=path.name, origin=origin, shared_space=False, attribute_names={}
    )
    if not word_vectors.holds(path):
        return _with_table(data, labels, path)
    classes = word_vectors.of_classes(path, list(map(str, labels)))
    return replace(data, classes=classes.set_axis(labels), origin=origin | {"sentence_model": None})


def _with_table(data: Dataset, labels: pd.Index, path: Path) -> Dataset:
    """The table's numbers, or else its sentences."""
    table = reading.read(path).without_bookkeeping()
    rows, notes = _rows_for(labels, table.labels.unique(), path), [*table.notes]
    if extra := table.labels.nunique() - len(set(rows)):
        notes.append(f"{path.name} also describes {extra} classes that have no rows here.")

    if table.columns:
        classes, origin = table.attributes(), data.origin | {"sentence_model": None}
        if "description" in table.text:
            notes.append(f"{path.name}'s numbers are used. Remove them to use its sentences.")
    else:
        origin = sentences.with_model(data.origin)
        classes = sentences.of_classes(table, origin)
    return replace(
        data,
        classes=classes.loc[rows].set_axis(labels),
        notes=(*data.notes, *notes),
        origin=origin,
        shared_space="prompts" in origin and not table.columns,
    )


def _rows_for(labels: pd.Index, listed: pd.Index, path: Path) -> list[str]:
    """Each label's name in the file: the same text, or else the same words."""
    spellings = names.spellings(listed)
    rows = pd.Series([names.label_of(str(label), spellings) for label in labels], labels)
    if missing := list(rows.index[rows == ""]):
        unused = listed.difference(rows)
        if alike := [row for row in unused if names.key(row) == names.key(str(missing[0]))]:
            raise ZslkitError(f'{path}: "{alike[0]}" and another both stand for "{missing[0]}".')
        hint = f" {suggest(names.name(str(missing[0])), unused)}" if len(unused) else ""
        more = f", or for {len(missing) - 1} more of the dataset's classes" if missing[1:] else ""
        raise ZslkitError(f'{path} has no row for "{missing[0]}"{more}.{hint}')
    for row in rows[rows.duplicated()]:
        both = '" or "'.join(map(str, rows.index[rows == row]))
        raise ZslkitError(f'{path}: "{row}" could be "{both}". Spell both names exactly.')
    return list(rows)
