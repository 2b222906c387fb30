"""Some rows of a feature matrix, named by number so that choosing them copies nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from zslkit import checks
from zslkit.errors import ZslkitError


@dataclass(frozen=True)
class Rows:
    """Code that calls the constructor must have checked that the values are finite."""

    matrix: np.ndarray
    numbers: np.ndarray

    @classmethod
    def of(cls, values: Any, name: str, may_be_empty: bool = False) -> "Rows":
        """All the rows of what a user passed as `name`."""
        if isinstance(values, Rows):
            return values
        matrix = checks.numbers(values, name, may_be_empty)
        return cls(matrix, np.arange(len(matrix)))

    @classmethod
    def like(cls, values: Any, width: int, columns: list[str] | None, name: str = "X") -> "Rows":
        """`of`, for rows that must have the width and any named `columns` of the training rows."""
        if isinstance(values, pd.DataFrame):
            values = checks.columns(values, columns, name)
        if (rows := cls.of(values, name)).width != width:
            raise ZslkitError(f"{name} has {rows.width} columns, but the fit had {width}.")
        return rows

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def width(self) -> int:
        return self.matrix.shape[1]

    def take(self, positions: np.ndarray | slice) -> "Rows":
        return Rows(self.matrix, self.numbers[positions])

    def order(self, y: np.ndarray | None = None) -> np.ndarray:
        """Positions that sort the rows by any labels `y`, and then by their values alone."""
        content = checks.row_hashes(self.matrix, self.numbers)
        return np.lexsort([content] if y is None else [content, y])

    def copy(self) -> np.ndarray:
        return np.ascontiguousarray(self.matrix[self.numbers], dtype=np.float32)

    def chunks(self, size: int) -> Iterator["Rows"]:
        return (self.take(slice(start, start + size)) for start in range(0, len(self), size))
