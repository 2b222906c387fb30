"""Named arrays from a MATLAB file, with errors that name the file."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat

from zslkit.errors import ZslkitError


class MatFile:
    """The variables of one file, of which only `names` are read."""

    def __init__(self, path: Path, names: list[str]) -> None:
        self.path = path
        try:
            self._variables = loadmat(path, variable_names=names, appendmat=False)
        except NotImplementedError:
            raise ZslkitError(
                f"{path} is a MATLAB 7.3 file, which zslkit does not read. Save it with -v7."
            ) from None
        except Exception as error:  # scipy raises a different type for each kind of damage
            raise ZslkitError(
                f"{path} is not a readable MATLAB file ({error}). "
                "It may be cut short: copy or download it again."
            ) from error

    def __contains__(self, name: str) -> bool:
        return name in self._variables and self._variables[name].size > 0

    def matrix(self, name: str) -> np.ndarray:
        value = self._variable(name)
        if not isinstance(value, np.ndarray) or value.ndim != 2 or value.dtype.kind not in "biuf":
            raise ZslkitError(f'"{name}" in {self.path} must be a dense matrix of numbers.')
        return value

    def indices(self, name: str, count: int, of: str) -> np.ndarray:
        """A list of numbers from 1 to `count`, as positions from 0."""
        value = self.matrix(name)
        if min(value.shape) > 1:
            raise ZslkitError(f'"{name}" in {self.path} must be a list, not {value.shape}.')
        numbers = value.ravel().astype(np.float64)  # they arrive as uint8 or uint16, which wrap
        wrong = ~((numbers >= 1) & (numbers <= count) & (numbers == numbers.round()))
        if wrong.any():
            raise ZslkitError(
                f'"{name}" in {self.path} holds {numbers[wrong][0]:g}, but must count from 1 to '
                f"{count}, the number of {of}."
            )
        return numbers.astype(np.int64) - 1

    def strings(self, name: str) -> list[str]:
        """A cell array of text, or a padded character matrix."""
        cells = self._variable(name).ravel()
        return ["".join(map(str, np.ravel(cell))).strip() for cell in cells]

    def _variable(self, name: str) -> np.ndarray:
        if name not in self._variables:
            raise ZslkitError(f'{self.path} has no variable "{name}", which its layout requires.')
        return self._variables[name]
