"""Class descriptions from a text file of word vectors, as GloVe, word2vec and fastText write it.

A line has a word and then its numbers, with spaces between them. The file may have millions of
lines, so it is read once, and only the words of the classes are kept.
"""

import re
import statistics
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from zslkit.data.tables import cells, names
from zslkit.errors import ZslkitError

NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
VECTOR = re.compile(rf"\S+\s+{NUMBER.pattern}( +{NUMBER.pattern})+")
WORD = re.compile(r"\w+(?:['.]\w+)*")
SAMPLE = 100  # lines, which tell the format and the length of a vector
MISSING_SHOWN = 5


def holds(path: Path) -> bool:
    """Whether most of its first lines are vectors, and it is more than a matrix of numbers."""
    sample = [line for _, line in islice(_lines(path), SAMPLE)]
    vectors = [line for line in sample if VECTOR.fullmatch(line)]
    has_words = not all(NUMBER.fullmatch(line.split()[0]) for line in vectors)
    return has_words and 2 * len(vectors) >= len(sample)


def of_classes(path: Path, labels: Sequence[str]) -> pd.DataFrame:
    """For each class, the file's vector of its whole name, or else the mean of its words'."""
    words = {label: WORD.findall(names.name(normalize("NFC", label))) for label in labels}
    whole = {label: [label, "_".join(own), "-".join(own)] for label, own in words.items()}
    found = _read(path, {word.casefold() for c in labels for word in [*words[c], *whole[c]]})

    def vector(word: str) -> np.ndarray | None:
        """In the word's own letter case, or else in the first that the file has."""
        spellings = found.get(word.casefold(), {})
        return spellings.get(word, next(iter(spellings.values()), None))

    rows, missing = [], dict[str, str]()
    for label in labels:
        entries = [entry for entry in whole[label] if entry.casefold() in found]
        parts = entries[:1] or words[label] or [label]
        vectors = [one for one in map(vector, parts) if one is not None]
        missing |= {word: label for word in parts if word.casefold() not in found}
        if not missing:
            rows.append(np.mean(vectors, axis=0))
    if missing:
        raise ZslkitError(_explain(path, missing))
    table = pd.DataFrame(rows, labels)
    return table.rename(columns=lambda number: f"word2vec_{number + 1}")


def _read(path: Path, wanted: Collection[str]) -> dict[str, dict[str, np.ndarray]]:
    """By each `wanted` word, which is in lower case: the vector of each of its spellings."""
    sample = [line for _, line in islice(_lines(path), SAMPLE) if VECTOR.fullmatch(line)]
    size = statistics.mode(len(line.split()) - 1 for line in sample)
    found: dict[str, dict[str, np.ndarray]] = {}
    for number, line in _lines(path):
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


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """word2vec cuts a long word even within a character, so a bad byte is no error."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(lambda: file.readline(cells.MOST_IN_LINE), ""), 1):
            if text := line.strip():
                yield number, text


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
