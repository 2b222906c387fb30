"""Some rows of a feature matrix, named by number so that choosing them copies nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from zslkit import checks


@dataclass(frozen=True)
class Rows:
    """Whoever makes one directly has checked that its values are finite."""

    matrix: np.ndarray
    numbers: np.ndarray

    @classmethod
    def of(cls, values: Any, name: str) -> "Rows":
        """All the rows of what a user passed as `name`."""
        if isinstance(values, Rows):
            return values
        matrix = checks.numbers(values, name)
        return cls(matrix, np.arange(len(matrix)))

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def width(self) -> int:
        return self.matrix.shape[1]

    def take(self, positions: np.ndarray | slice) -> "Rows":
        return Rows(self.matrix, self.numbers[positions])

    def copy(self) -> np.ndarray:
        return np.ascontiguousarray(self.matrix[self.numbers], dtype=np.float32)

    def chunks(self, size: int) -> Iterator["Rows"]:
        return (self.take(slice(start, start + size)) for start in range(0, len(self), size))
