"""The text files of Animals with Attributes 2 (Xian et al., 2018)."""

from pathlib import Path

import numpy as np
import pandas as pd

from zslkit.data import limits
from zslkit.data.benchmarks import standard
from zslkit.data.dataset import Dataset
from zslkit.errors import ZslkitError

FEATURES = "AwA2-features.txt"


def find(folder: Path, name: str) -> Path | None:
    """The two archives unpack to Animals_with_Attributes2, with the features two folders down."""
    places = [
        top / below
        for top in (folder, folder / "Animals_with_Attributes2")
        for below in ("", "Features/ResNet101")
    ]
    return next((place / name for place in places if (place / name).is_file()), None)


def read(folder: Path, name: str) -> Dataset:
    def table_of(file: str, dtype: type) -> np.ndarray:
        if (path := find(folder, file)) is None:
            raise ZslkitError(f"{folder} has no {file}, which comes with the AwA2 archives.")
        with path.open("rb") as text:
            first = text.readline(2**24)
        limits.check(path, (path.stat().st_size // max(1, len(first)), len(first.split())))
        try:
            table = pd.read_csv(path, sep=r"\s+", header=None, dtype=dtype, na_filter=False)
        except ValueError as error:
            raise ZslkitError(f"{path} is damaged or cut short ({error}).") from error
        return table.to_numpy()

    names = pd.Index(table_of("classes.txt", str)[:, -1], name="class")
    attributes = pd.DataFrame(table_of("predicate-matrix-continuous.txt", np.float64))
    if len(attributes) != len(names) or names.has_duplicates:
        raise ZslkitError(
            f"In {folder}, the predicate matrix needs a row for each class, listed once."
        )
    listed = {"testclasses.txt": table_of("testclasses.txt", str)[:, 0]}
    listed["trainclasses.txt"] = names.difference(listed["testclasses.txt"]).to_numpy()
    if find(folder, "trainclasses.txt"):
        listed["trainclasses.txt"] = table_of("trainclasses.txt", str)[:, 0]
    for file, classes in listed.items():
        if len(unknown := pd.Index(classes).difference(names)):
            raise ZslkitError(f'{file} in {folder} has "{unknown[0]}", but classes.txt does not.')
    unseen, seen = map(names.get_indexer, listed.values())
    X, labels = table_of(FEATURES, np.float32), table_of("AwA2-labels.txt", np.float64)[:, 0]
    return standard.dataset(
        folder, name, "res101", X, labels, attributes.set_axis(names), seen, unseen
    )
