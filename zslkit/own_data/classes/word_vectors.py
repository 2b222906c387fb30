"""Class descriptions from a text file of word vectors, as GloVe, word2vec and fastText write it.

A line has a word and then its numbers, with spaces between them. The file may have millions of
lines, so it is read once, and only the words of the classes are kept. word2vec cuts a long word
even within a character, so the file need not be valid UTF-8.
"""

import re
import statistics
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from zslkit.errors import ZslkitError
from zslkit.own_data.classes import names
from zslkit.own_data.tables import cells

NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
VECTOR = re.compile(rf"\S+\s+{NUMBER.pattern}( +{NUMBER.pattern})+")
WORD = re.compile(r"\w+(?:['.]\w+)*")
SAMPLE = 100  # lines, which tell the format and the length of a vector
MISSING_SHOWN = 5


def holds(path: Path) -> bool:
    """Whether most of its first lines are vectors, and it is more than a matrix of numbers."""
    sample = [line for _, line in islice(cells.filled_lines(path), SAMPLE)]
    vectors = [line for line in sample if VECTOR.fullmatch(line)]
    has_words = not all(NUMBER.fullmatch(line.split()[0]) for line in vectors)
    return has_words and 2 * len(vectors) >= len(sample)


def of_classes(path: Path, labels: Sequence[str]) -> pd.DataFrame:
    """For each class, the file's vector of its whole name, or else the mean of its words'."""
    words = {label: WORD.findall(names.name(normalize("NFC", label))) for label in labels}
    whole = {label: [label, "_".join(own), "-".join(own)] for label, own in words.items()}
    found = _read(path, {word.casefold() for c in labels for word in [*words[c], *whole[c]]})

    def parts(label: str) -> list[str]:
        entries = [entry for entry in whole[label] if entry.casefold() in found]
        return entries[:1] or words[label] or [label]

    def vector(word: str) -> np.ndarray:
        """In the word's own letter case, or else in the first that the file has."""
        spellings = found[word.casefold()]
        return spellings.get(word, next(iter(spellings.values())))

    missing = {word: c for c in labels for word in parts(c) if word.casefold() not in found}
    if missing:
        raise ZslkitError(_explain(path, missing))
    rows = [np.mean([vector(word) for word in parts(label)], axis=0) for label in labels]
    table = pd.DataFrame(rows, labels)
    return table.rename(columns=lambda number: f"word2vec_{number + 1}")


def _read(path: Path, wanted: Collection[str]) -> dict[str, dict[str, np.ndarray]]:
    """By each `wanted` word, which is in lower case: the vector of each of its spellings."""
    sample = (line for _, line in islice(cells.filled_lines(path), SAMPLE))
    size = statistics.mode(len(line.split()) - 1 for line in filter(VECTOR.fullmatch, sample))
    found: dict[str, dict[str, np.ndarray]] = {}
    for number, line in cells.filled_lines(path):
        word = normalize("NFC", line.split(maxsplit=1)[0])
        if word.casefold() not in wanted:
            continue
        values = line.split()[1:]
        is_sizes = number == 1 and len(values) == 1  # word2vec starts with its two sizes
        is_text = values and not NUMBER.fullmatch(values[0]) and len(values) != size
        if is_sizes or is_text:  # a title, or one of GloVe's few entries with a space in them
            continue
        if len(values) != size or not all(map(NUMBER.fullmatch, values)):
            raise ZslkitError(
                f'{path}, line {number}: "{word}" must have {size} numbers, as the other words do. '
                "The file is damaged or cut short."
            )
        found.setdefault(word.casefold(), {}).setdefault(word, np.array(values, dtype=float))
    return found


def _explain(path: Path, missing: dict[str, str]) -> str:
    """`missing` has a class for each word."""
    shown = [
        f'"{word}"' if word == label else f'"{word}" (in the class "{label}")'
        for word, label in islice(missing.items(), MISSING_SHOWN)
    ]
    more = f", or for {len(missing) - len(shown)} more" if len(missing) > len(shown) else ""
    return (
        f"{path} has no vector for {', '.join(shown)}{more}. Add a line for each of these words, "
        "or for the whole name of its class, with _ between the words."
    )
