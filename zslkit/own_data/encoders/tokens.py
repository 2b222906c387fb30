"""What a text model can read, judged by its tokens: how long a text, and in which scripts."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

MULTILINGUAL_SHARE = 0.1  # of tokens in other scripts than Latin. English models have under 0.05
FEWEST_TOKENS = 20  # in a script that a multilingual model knows
READABLE_SHARE = 1 / 3  # of a text's letters. A name beside its translation has about that
LATIN = "LATIN"


@dataclass
class TextModel:
    encode: Callable[[list[str]], np.ndarray]
    tokenizer: Any
    most_tokens: int

    def is_too_long(self, text: str) -> bool:
        return len(self.tokenizer(text, verbose=False)["input_ids"]) > self.most_tokens

    def pieces(self, text: str) -> list[str]:
        """The text is halved, between words if it has any, until each piece fits."""
        if len(text) <= self.most_tokens or not self.is_too_long(text):
            return [text]
        middle = max(text.rfind(" ", len(text) // 4, len(text) // 2), 0) or len(text) // 2
        return self.pieces(text[:middle]) + self.pieces(text[middle:])

    def can_read(self, text: str) -> bool:
        if text.isascii():
            return True
        scripts = _scripts(text)
        needed = READABLE_SHARE * len(scripts)
        if scripts.count(LATIN) >= needed:
            return True
        return sum(script in self._known_scripts for script in scripts) >= needed

    @cached_property
    def _known_scripts(self) -> set[str]:
        """An English model has some foreign letters too, but it has not learned their words."""
        tokens = self.tokenizer.batch_decode([[n] for n in range(len(self.tokenizer))])
        counts = Counter(script for token in tokens for script in set(_scripts(token)))
        if counts.total() - counts[LATIN] < MULTILINGUAL_SHARE * len(tokens):
            return {LATIN}
        return {LATIN} | {script for script, count in counts.items() if count >= FEWEST_TOKENS}


def _scripts(text: str) -> list[str]:
    """For each letter, the first word of its name in Unicode."""
    letters = [letter for letter in unicodedata.normalize("NFKC", text) if letter.isalpha()]
    return [unicodedata.name(letter, "").partition(" ")[0] for letter in letters]
