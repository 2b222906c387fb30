"""Named arrays from a MATLAB file, with errors that name the file."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat, whosmat

from zslkit import checks
from zslkit.errors import ZslkitError

OTHER_LAYOUT = (
    "Other layouts are not read: write the plain folder instead, with features.npy, labels.csv and "
    "classes.csv."
)
FEATURE_AXIS = dict.fromkeys(["features", "att", "cnn_feat", "train_feat", "test_feat"], 0)
FEATURE_AXIS |= dict.fromkeys(["X_tr", "X_te", "S_tr", "S_te_pro"], 1)


class MatFile:
    """The variables of one file, of which only `names` are read."""

    def __init__(self, path: Path, names: list[str]) -> None:
        self.path, self.shapes = path, dict[str, tuple[int, ...]]()
        """`shapes` lists every variable, also those that are not read."""
        import h5py

        if not path.is_file():
            raise ZslkitError(f"{path.parent} has no {path.name}, which its layout requires.")
        try:
            self._variables = (_version_7_3 if h5py.is_hdf5(path) else _version_7)(
                path, names, self.shapes
            )
        except ZslkitError:
            raise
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
            raise ZslkitError(
                f'{self.path} has no variable "{name}", which its layout requires. It has '
                f"{', '.join([*self.shapes][:8]) or 'none'}. {OTHER_LAYOUT}"
            )
        return self._variables[name]


def _version_7(path: Path, names: list[str], shapes: dict[str, Any]) -> dict[str, Any]:
    for name, shape, kind in whosmat(path, appendmat=False):
        shapes[name] = shape
        if name in names:
            checks.size(path, shape, 8 if kind == "double" else 4, FEATURE_AXIS.get(name))
    return loadmat(path, variable_names=names, appendmat=False)


def _version_7_3(path: Path, names: list[str], shapes: dict[str, Any]) -> dict[str, Any]:
    """HDF5, with every array transposed, and text as UTF-16 code units."""
    import h5py

    def value(node: Any) -> Any:
        if not isinstance(node, h5py.Dataset):
            return np.array([None])  # a struct or a sparse matrix
        if node.external or node.is_virtual:
            raise ZslkitError(
                f"{path} points to data in other files, which zslkit does not follow."
            )
        if node.attrs.get("MATLAB_empty"):
            return np.empty((0, 0))
        checks.size(path, node.shape[::-1], node.dtype.itemsize, FEATURE_AXIS.get(node.name[1:]))
        array = np.atleast_2d(node[()]).T
        if h5py.check_ref_dtype(node.dtype):
            return np.array([value(file[reference]) for reference in array.ravel()], dtype=object)
        if node.attrs.get("MATLAB_class") in (b"char", "char"):
            return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in array])
        return array

    with h5py.File(path, "r") as file:
        own = [name for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink)]
        shapes |= {name: getattr(file[name], "shape", ())[::-1] for name in own if name[0] != "#"}
        return {name: value(file[name]) for name in names if name in own}
