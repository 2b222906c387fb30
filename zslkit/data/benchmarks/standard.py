"""The standard splits, which VZSL used, rebuilt by class name from a folder in any other split.

Every image of a seen class trains, so there is no seen test set. Some of the test classes are
ImageNet classes, on which the features were trained: that is why the proposed splits exist.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from zslkit.data import splits
from zslkit.data.dataset import Dataset
from zslkit.errors import ZslkitError

AWA = "chimpanzee giant+panda leopard persian+cat pig hippopotamus humpback+whale raccoon rat seal"
SUN = (  # Jayaraman and Grauman, 2014
    "inn_indoor flea_market_indoor lab_classroom outhouse_outdoor chemical_plant mineshaft "
    "lake_natural shoe_shop art_school archive"
)
CUB = (  # the number that begins a name such as 001.Black_footed_Albatross
    "001 004 006 008 009 014 023 029 031 033 034 035 036 037 038 043 049 051 053 066 072 079 083 "
    "084 086 091 095 096 098 101 102 103 112 114 119 121 130 135 138 147 156 163 165 166 180 183 "
    "185 186 187 197"
)
TEST_CLASSES = {50: AWA.split(), 717: SUN.split(), 200: CUB.split()}  # by the number of classes


def split(data: Dataset) -> Dataset:
    """The same rows under the standard split, with validation classes from its own seen ones."""
    unseen = _test_classes(data.classes.index)
    if unseen is None:
        raise ZslkitError(
            f"{data.name} has no standard split. Only AwA, CUB and SUN do, and they are known by "
            "their class names."
        )
    seen = data.classes.index[data.classes.index.isin(data.y)].difference(unseen, sort=False)
    return replace(data, **splits.standard(data.y, seen, unseen))


def is_standard(data: Dataset) -> bool:
    """Xian et al. also distribute the standard splits, in files with the same names."""
    unseen = _test_classes(data.classes.index)
    return unseen is not None and data.unseen.equals(unseen) and not len(data.test_seen)


def _test_classes(classes: pd.Index) -> pd.Index | None:
    wanted = TEST_CLASSES.get(len(classes), [])
    found = classes[[name.partition(".")[0] in wanted for name in classes]]
    return found if 0 < len(found) == len(wanted) else None


def dataset(
    folder: Path,
    name: str,
    features: str,
    X: np.ndarray,
    labels: np.ndarray,
    attributes: pd.DataFrame,
    seen: np.ndarray,
    unseen: np.ndarray,
) -> Dataset:
    """From files that list the classes. `labels` count from 1, and `seen` and `unseen` from 0."""
    if len(X) != len(labels):
        raise ZslkitError(
            f"{folder} has {len(X):,} rows of features and {len(labels):,} labels. Is a file cut "
            "short, or transposed?"
        )
    if not np.isin(labels, np.arange(1, len(attributes) + 1)).all():
        raise ZslkitError(f"The labels in {folder} must count from 1 to {len(attributes)}.")
    y, notes = attributes.index.to_numpy()[labels.astype(np.int64) - 1], []
    known, new = (attributes.index[np.isin(range(len(attributes)), c)] for c in (seen, unseen))
    if missing := int((attributes == -1).sum().sum()):
        attributes = attributes.mask(attributes == -1)
        attributes = attributes.fillna(attributes.loc[known].mean())
        notes.append(
            f"{missing} attribute values are missing (-1), and take the seen classes' mean."
        )
    return Dataset(
        name=name,
        features=features,
        embeddings="att",
        X=np.ascontiguousarray(X, dtype=np.float32),
        classes=attributes.rename(columns=lambda number: f"att_{number + 1}"),
        notes=tuple(notes),
        **splits.standard(y, known, new),
    )
