"""A user's classes and items, brought into the form that a model takes."""

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from zslkit import bookkeeping, checks, files, hardware
from zslkit.applying.inputs import Items, Kind
from zslkit.data.encoders import backbones, manifest, sentences
from zslkit.data.encoders.cache import Cache
from zslkit.data.encoders.manifest import Origin
from zslkit.data.images import image_files
from zslkit.data.tables import cells
from zslkit.data.tables.class_table import ClassTable
from zslkit.data.tables.own_files import FeatureTable
from zslkit.data.tables.texts import has_words
from zslkit.errors import ZslkitError, warn
from zslkit.estimator.base import Method
from zslkit.files import PathLike

Classes: TypeAlias = PathLike | Iterable[str] | Mapping[str, Any] | pd.DataFrame
"""A file, a list of names, sentences by name, or a class table."""


@dataclass(frozen=True)
class Encoder:
    """`origin` says how to embed. The rest is what a fitted model expects, if there is one."""

    origin: Origin
    device: str
    columns: list[str] | None = None
    width: int | None = None
    feature_names: list[str] | None = None
    learned: frozenset[str] = frozenset()
    """The classes that the model knows by their descriptions, which must not change."""

    @classmethod
    def of(cls, model: Method) -> "Encoder":
        return cls(
            manifest.completed(model.origin_),
            model.device,
            model.columns_,
            model.n_features_in_,
            model.feature_names_,
            frozenset([*model.seen_labels_, *model.novel_labels_]),
        )

    @property
    def kind(self) -> Kind:
        if self.origin.get("backbone"):
            return "images"
        return "texts" if self.origin.get("prompts") else "features"

    @property
    def has_own_prompts(self) -> bool:
        return self.origin["prompts"] != [
            sentences.PROMPT if self.kind == "texts" else backbones.PROMPT
        ]

    def check_device(self) -> None:
        hardware.for_backbone(self.device)

    def table(self, classes: Classes) -> ClassTable:
        names_suffice = "prompts" in self.origin
        if isinstance(classes, str | os.PathLike):
            table = ClassTable.read(files.expand(classes), names_suffice)
        else:
            table = ClassTable.from_python(classes, names_suffice)
        if self.columns is None:
            table = table.without_bookkeeping()
        table = table.merged(self.learned)
        for note in table.sheet.notes:
            warn(note)
        if self._embeds(table) and names_suffice:
            if not self.learned.issuperset(table.labels):
                table.require_names(may_be_numbers=self.has_own_prompts)
            print(table.summary(), file=sys.stderr)
        return table

    def descriptions(self, table: ClassTable) -> pd.DataFrame:
        """A row for each class, in the order of the labels."""
        sheet, parts = table.sheet, []
        if self._embeds(table):
            parts.append(self._sentences(table))
        elif self.origin.get("sentence_model") and sheet.columns[0] not in (self.columns or []):
            raise ZslkitError(
                f'The model was fitted on sentences: {sheet.path} needs a "description" column.'
            )
        if not parts or (table.names_suffice and sheet.columns):
            parts.append(table.attributes())
        described = pd.concat(parts, axis=1).sort_index()
        described.attrs["origin"] = self.origin
        return _matched(described, self.columns, sheet.path) if self.columns else described

    def rows(self, items: Items) -> Items:
        """The items with their features in `X`, and without any that cannot be read."""
        if items.features:
            self._require_same_origin(items)
            return replace(items, X=self._features(items.features, Path(items.source)))
        device, precision = hardware.for_backbone(self.device)
        if items.texts is not None:
            return self._texts(items, device)
        images, ids = items.images or [], items.ids or []
        X, unreadable = image_files.encode(images, self.origin, Cache(), device, precision)
        for row, why in unreadable.items():
            warn(f"Skipped {ids[row]!a}: {why}")
        return replace(items.take([n for n in range(len(ids)) if n not in unreadable]), X=X)

    def _texts(self, items: Items, device: str) -> Items:
        filled = [row for row, text in enumerate(items.texts or []) if has_words(text)]
        if empty := len(items.texts or []) - len(filled):
            warn(f"{empty:,} rows of {items.source} have no text to classify, and get no class.")
        items = items.take(filled)
        X = sentences.of_texts(items.texts or [], self.origin, Cache(), device)
        readable = np.flatnonzero(X.any(axis=1))
        if len(readable) == len(X):
            return replace(items, X=X)
        cause = (
            f"{self.origin['sentence_model']} cannot read the script of {len(X) - len(readable):,} "
            f"of the {len(X):,} texts in {items.source}"
        )
        advice = f"Use a multilingual --backbone: {sentences.MULTILINGUAL_FOR_TEXTS}."
        if len(readable) < len(X) / 2:
            raise ZslkitError(f"{cause}. {advice}")
        warn(f"{cause}, so those get no class. {advice}")
        return replace(items, X=X).take(readable.tolist())

    def _embeds(self, table: ClassTable) -> bool:
        """Whether the classes come as text, and not as the vectors of that text."""
        sheet = table.sheet
        if not self.origin.get("sentence_model"):
            return False
        if table.names_suffice:
            return "sent_1" not in sheet.columns
        return "description" in sheet.text or not sheet.columns

    def _sentences(self, table: ClassTable) -> pd.DataFrame:
        """An older model read names in a worse way. That stays only for the classes it learned."""
        parts = [(table, self.origin)]
        if table.names_suffice and self.origin["format"] < manifest.FORMAT:
            is_learned = table.labels.isin(self.learned)
            today = self.origin | {"format": manifest.FORMAT}
            parts = [(table.only(is_learned), self.origin), (table.only(~is_learned), today)]
        folder = table.sheet.path.parent
        device, _ = hardware.for_backbone(self.device)
        return pd.concat(
            sentences.of_classes(part, origin, folder, device=device)
            for part, origin in parts
            if len(part.labels)
        )

    def _require_same_origin(self, items: Items) -> None:
        made, needed, folder = items.origin, self.origin, items.source
        if not (made.get("backbone") and needed.get("backbone")):
            return
        revisions = {origin.get("backbone_revision") for origin in (made, needed)}
        if made["backbone"] != needed["backbone"] and (None in revisions or len(revisions) > 1):
            raise ZslkitError(
                f"{folder} has features from {made['backbone']}, but the model needs "
                f"{needed['backbone']}'s."
            )
        if None not in revisions and len(revisions) > 1:
            raise ZslkitError(
                f"{folder} has features from other weights of {made['backbone']} than the "
                "model's. Give the images themselves."
            )
        if made["preparation"] != needed["preparation"]:
            raise ZslkitError(
                f"The images of {folder} were prepared in another way ({made['preparation']}) than "
                f"the model's ({needed['preparation']}). Give the images themselves."
            )

    def _features(self, rows: FeatureTable, source: Path) -> np.ndarray:
        X, notes = rows.X, list(rows.sheet.notes if rows.sheet else ())
        width = self.width or X.shape[1]
        if not rows.names and X.shape[1] > width:
            X, _, notes = bookkeeping.without_in_rows(X, None, None, source)
        for note in notes:
            warn(note)
        if rows.names and self.feature_names:
            X = _matched(pd.DataFrame(X, columns=rows.names), self.feature_names, source).to_numpy()
        elif X.shape[1] != width:
            message = f"{source} has {X.shape[1]} features a row, but the model takes {width}."
            if len(X) == width:
                message += " Is it transposed?"
            raise ZslkitError(message)
        if rows.sheet and len(bad := np.flatnonzero(~np.isfinite(X).all(1))):
            raise ZslkitError(
                f"{rows.sheet.place(bad[0])}: that row has a NaN or infinite feature."
            )
        return checks.matrix(X, str(source))


def _matched(table: pd.DataFrame, names: list[str], path: Path) -> pd.DataFrame:
    """A file's columns in the model's order and spelling."""
    spelt = table.rename(columns={cells.key(name): name for name in names})
    for column in spelt.columns.difference(names):
        if not (spelt[column] % 1).any():  # such as an id, which the fit left out too
            warn(f'The column "{column}" of {path} was not in the training data, so it is ignored.')
            spelt = spelt.drop(columns=column)
    return checks.columns(spelt, names, str(path))
