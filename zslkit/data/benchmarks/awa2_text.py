"""The text files of Animals with Attributes 2 (Xian et al., 2018)."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from zslkit.data.benchmarks import standard, text_files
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
    """Its split is called standard only if testclasses.txt lists the standard test classes."""

    def needed(file: str) -> Path:
        if (path := find(folder, file)) is None:
            raise ZslkitError(f"{folder} has no {file}, which comes with the AwA2 archives.")
        return path

    names = pd.Index(text_files.names(needed("classes.txt")), name="class")
    attributes = pd.DataFrame(text_files.matrix(needed("predicate-matrix-continuous.txt")))
    if len(attributes) != len(names) or names.has_duplicates:
        raise ZslkitError(
            f"In {folder}, the predicate matrix needs a row for each class, listed once."
        )
    listed = {"testclasses.txt": text_files.names(needed("testclasses.txt"))}
    train, rest = find(folder, "trainclasses.txt"), names.difference(listed["testclasses.txt"])
    listed["trainclasses.txt"] = text_files.names(train) if train else list(rest)
    for file, classes in listed.items():
        if len(unknown := pd.Index(classes).difference(names)):
            raise ZslkitError(f'{file} in {folder} has "{unknown[0]}", but classes.txt does not.')
    unseen, seen = map(names.get_indexer, listed.values())
    X, y = (
        text_files.matrix(needed(FEATURES), np.float32),
        text_files.matrix(needed("AwA2-labels.txt"))[:, 0],
    )
    data = standard.dataset(folder, name, "res101", X, y, attributes.set_axis(names), seen, unseen)
    return data if standard.is_standard(data) else replace(data, split="own")
