"""Features, labels, class descriptions and a split, checked against one another."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslkit import bookkeeping, checks
from zslkit.data import splits
from zslkit.errors import Unsupported, ZslkitError, warn

PARTS = ("train", "test_seen", "test_unseen")


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """A zero-shot problem. `train`, `test_seen` and `test_unseen` are row numbers in `X`."""

    name: str
    features: str
    embeddings: str
    split: str
    X: np.ndarray = field(repr=False)
    y: np.ndarray = field(repr=False)
    classes: pd.DataFrame = field(repr=False)
    train: np.ndarray = field(repr=False)
    test_seen: np.ndarray = field(repr=False)
    test_unseen: np.ndarray = field(repr=False)
    val_classes: pd.Index = field(repr=False)
    """The seen classes that act as the unseen ones in `validation()`."""
    notes: tuple[str, ...] = field(default=(), repr=False)
    """What the reader had to correct or decide."""
    demonstration: bool = False
    """Whether the data was made up to show the kit, so that no score on it is a benchmark's."""
    image_shape: tuple[int, int] | None = field(default=None, repr=False)
    """Set where a row of `X` is an image's pixels."""
    release: str = field(default="", repr=False)
    """Which release of the benchmark's split file this one is laid out like."""
    feature_names: list[str] | None = field(default=None, repr=False)
    origin: dict[str, Any] = field(default_factory=dict, repr=False)
    """What made the features and descriptions. A model needs that to treat new inputs alike."""
    shared_space: bool = field(default=False, repr=False)
    """Whether each description starts with a text embedding in the space of the features."""
    image_files: list[Path] | None = field(default=None, repr=False)
    """Each row's image, in a dataset from `extract` whose images are still there."""
    attribute_names: dict[str, str] = field(default_factory=dict, repr=False)
    """What a column of `classes` means, where a benchmark's files only number them."""
    _distinction: tuple[str, ...] = field(default=(), repr=False)
    """What its label adds, in a study where another dataset would have the same one."""

    def __post_init__(self) -> None:
        if "backbone" in self.origin or self.origin.get("sentence_model"):
            self.classes.attrs["origin"] = self.origin  # so it reaches `fit` with any part of them

    @staticmethod
    def from_arrays(
        X: Any,
        y: Iterable[Any],
        classes: pd.DataFrame,
        *,
        unseen: Iterable[Any] | None = None,
        val: Iterable[Any] | None = None,
        test: Any = None,
        name: str = "arrays",
        shared_space: bool = False,
    ) -> "Dataset":
        """Rows `X` with labels `y`, which `classes` describes (one row per label).

        `unseen` and `val` name classes, and `test` is True for each test row. What is not given is
        drawn with a fixed seed: a quarter of the classes, and a fifth of each seen class's rows.
        """
        rows = checks.matrix(X, "X")
        positions = checks.labels(y, classes, len(rows))
        labels = classes.index.to_numpy()[positions]
        test = None if test is None else np.asarray(test)
        if test is not None and (test.dtype != bool or test.shape != labels.shape):
            raise ZslkitError("test must hold True or False for each row of X.")
        checks.size(name, rows.shape, columns=1)
        roles = splits.roles_of(classes, unseen, val)
        table, notes = bookkeeping.without(classes.astype(np.float64), "classes")
        rows, names, more = bookkeeping.without_in_rows(rows, checks.names(X), labels, "X")
        fields = splits.complete(labels, table, roles, test, splits.in_fixed_order(rows))
        fields |= {"features": "own", "embeddings": "att", "feature_names": names}
        fields["notes"] = (*notes, *more, *fields["notes"])
        return Dataset(name=name, X=rows, shared_space=shared_space, **fields).checked()

    @property
    def seen(self) -> pd.Index:
        """The classes with training rows, in the order of `classes`."""
        return self._classes_of(self.train)

    @property
    def unseen(self) -> pd.Index:
        """The classes to recognise from their description alone."""
        return self._classes_of(self.test_unseen)

    @property
    def label(self) -> str:
        """A name short enough for a figure."""
        if self.demonstration:
            parts = ["demonstration set", *self._changes()]
        else:
            parts = [self.features, self.embeddings, self.split]
        usual = ("proposed", splits.CUSTOM, *splits.OWN)
        return self._named([part for part in parts if part not in usual])

    @property
    def title(self) -> str:
        """The name with all that a reader of a score must know."""
        if self.demonstration:
            kind = "rendered" if self.image_shape else "made-up"
            parts = [f"a {kind} demonstration set, not a benchmark of the papers", *self._changes()]
        else:
            features = "its own" if self.features == "own" else self.features
            split = {"own": "its own", "drawn": "a drawn"}.get(self.split, self.split)
            parts = [f"{features} features", f"{self.embeddings} embeddings", f"{split} split"]
        return self._named(parts)

    def _named(self, parts: list[str]) -> str:
        return f"{self.name} ({', '.join([*parts, *self._distinction])})"

    @cached_property
    def fingerprint(self) -> str:
        """A digest of everything here that can change a result."""
        content = hashlib.sha256(repr(self.classes.index.tolist()).encode())
        codes = self.classes.index.get_indexer
        rows = [getattr(self, part) for part in PARTS]
        arrays = [self.X, self.classes.to_numpy(), codes(self.y), codes(self.val_classes), *rows]
        for array in arrays:
            content.update(f"{array.dtype}{array.shape}".encode())
            content.update(np.ascontiguousarray(array).data)
        return content.hexdigest()[:16]

    def validation(self) -> "Dataset":
        """The same problem on the training rows alone, for choosing parameters.

        The validation classes become the unseen ones, and a fifth of each remaining class
        becomes the seen test set.
        """
        is_val = pd.Index(self.y[self.train]).isin(self.val_classes)
        if len(self.seen) - len(self.val_classes) < 2 or not is_val.any():
            raise Unsupported(f"{self.name} has too few seen classes to set any aside to validate.")
        train, held_out = splits.hold_out_rows(self.train[~is_val], self.y)
        return replace(
            self,
            train=train,
            test_seen=held_out,
            test_unseen=self.train[is_val],
            val_classes=splits.draw_val_classes(self._classes_of(train)),
        )

    def checked(self) -> "Dataset":
        """`check`, then give each note as a warning. Returns the dataset itself."""
        if len(self.classes):
            self.check()
        for note in self.notes:
            warn(f"{self.name}: {note}")
        return self

    def check(self) -> None:
        """Refuse a split that cannot give a valid result."""
        if not len(self.classes):
            raise ZslkitError(
                f"{self.name} has no labels. Its rows can be predicted, or be the unlabelled "
                "ones of a fit."
            )
        if causes := "; ".join(f"{fault}: {n}" for fault, n in self.faults().items() if n):
            advice = "its features and its split belong together, with the rows in the same order"
            if self.split == "own":
                advice = "each seen class has training rows, and that no class has two roles"
            raise ZslkitError(
                f"{self.name} cannot give a valid result ({causes}). Check that {advice}."
            )
        if len(self.seen) < 2 or len(self.unseen) < 1:
            raise ZslkitError(
                f"{self.name} needs at least two seen classes and an unseen one with rows to "
                f"score, but has {len(self.seen)} and {len(self.unseen)}. To classify classes that "
                "have no rows, use `zslkit fit` and `zslkit predict`."
            )

    def faults(self) -> dict[str, int]:
        """Faults that would make a score invalid, each with the number found."""
        rows = {part: getattr(self, part) for part in PARTS}
        found = {
            f"rows in both {a} and {b}": len(np.intersect1d(rows[a], rows[b]))
            for a, b in combinations(PARTS, 2)
        }
        found["rows listed twice in one part"] = sum(len(r) - len(set(r)) for r in rows.values())
        found["classes both seen and unseen"] = len(self.seen.intersection(self.unseen))
        found["test_seen classes with no training row"] = len(
            self._classes_of(self.test_seen).difference(self.seen)
        )
        found["validation classes that are not seen"] = len(self.val_classes.difference(self.seen))
        return found

    def _changes(self) -> list[str]:
        """A user's descriptions and a random split, which a demonstration set may also have."""
        changes = [self.embeddings] if "descriptions" in self.origin else []
        if self.split.startswith(("random", "fold")):
            changes.append(self.split)
        return changes

    def _classes_of(self, rows: np.ndarray) -> pd.Index:
        return self.classes.index[self.classes.index.isin(self.y[rows])]
