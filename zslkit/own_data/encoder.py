"""A user's classes and items, brought into the form that a model takes."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from zslkit import bookkeeping, checks, hardware
from zslkit.errors import ZslkitError, warn
from zslkit.own_data.classes import reading
from zslkit.own_data.classes.class_list import ClassList
from zslkit.own_data.encoders import backbones, manifest, sentences
from zslkit.own_data.encoders.cache import Cache
from zslkit.own_data.encoders.manifest import Origin
from zslkit.own_data.images import image_files
from zslkit.own_data.inputs import Items, Kind
from zslkit.own_data.tables import cells
from zslkit.own_data.tables.sheets import Sheet
from zslkit.own_data.tables.texts import has_words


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

    @property
    def kind(self) -> Kind:
        if self.origin.get("backbone"):
            return "images"
        return "texts" if self.origin.get("prompts") else "features"

    def table(self, classes: reading.Classes) -> ClassList:
        table = reading.read(classes, "prompts" in self.origin)
        if self.columns is None:
            table = table.without_bookkeeping()
        table = table.merged(self.learned)
        for note in table.notes:
            warn(note)
        if self._embeds(table) and table.names_suffice:
            if not self.learned.issuperset(table.labels):
                table.require_names(may_be_numbers=bool(backbones.own_prompts(self.origin)))
            print(table.summary(), file=sys.stderr)
        return table

    def descriptions(self, table: ClassList) -> pd.DataFrame:
        """A row for each class, in the order of the labels."""
        parts = []
        if self._embeds(table):
            parts.append(self._sentences(table))
        elif self.origin.get("sentence_model") and table.columns[0] not in (self.columns or []):
            raise ZslkitError(
                f'The model was fitted on sentences: {table.path} needs a "description" column.'
            )
        if not parts or (table.names_suffice and table.columns):
            parts.append(table.attributes())
        described = pd.concat(parts, axis=1).sort_index()
        described.attrs["origin"] = self.origin
        return _matched(described, self.columns, table.path) if self.columns else described

    def rows(self, items: Items) -> Items:
        """The items with their features in `X`, and without any that cannot be read."""
        if items.features:
            self._require_same_origin(items)
            return replace(items, X=self._features(items.features, Path(items.source)))
        device, precision = hardware.for_backbone(self.device)
        if items.texts is not None:
            return self._texts(items, device)
        images, ids = items.images or [], items.ids or []
        X, unreadable = image_files.encode(images, self.origin, Cache(), device, precision, ids)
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

    def _embeds(self, table: ClassList) -> bool:
        """Whether the classes come as text, and not as the vectors of that text."""
        if not self.origin.get("sentence_model"):
            return False
        if table.names_suffice:
            return "sent_1" not in table.columns
        return "description" in table.text or not table.columns

    def _sentences(self, table: ClassList) -> pd.DataFrame:
        """An older model read names in a worse way. That stays only for the classes it learned."""
        device, _ = hardware.for_backbone(self.device)
        parts = [(table, self.origin)]
        if table.names_suffice and self.origin["format"] < 3:
            is_learned, today = table.labels.isin(self.learned), {"format": manifest.FORMAT}
            kinds = [(is_learned, self.origin), (~is_learned, self.origin | today)]
            parts = [(table.only(rows), origin) for rows, origin in kinds if rows.any()]
        return pd.concat(
            sentences.of_classes(part, origin, table.path.parent, device=device)
            for part, origin in parts
        )

    def _require_same_origin(self, items: Items) -> None:
        made, needed, folder = items.origin, self.origin, items.source
        if not (made.get("backbone") and needed.get("backbone")):
            return
        same = "backbone_revision"
        if not (same in made and same in needed):  # earlier formats did not record it
            same = "backbone"
        if made[same] != needed[same]:
            whose = "other weights of " if made["backbone"] == needed["backbone"] else ""
            raise ZslkitError(
                f"{folder} has features from {whose}{made['backbone']}, but the model needs "
                f"those of its own {needed['backbone']}. Give the images themselves."
            )
        if made["preparation"] != needed["preparation"]:
            raise ZslkitError(
                f"The images of {folder} were prepared in another way ({made['preparation']}) than "
                f"the model's ({needed['preparation']}). Give the images themselves."
            )

    def _features(self, rows: Sheet, source: Path) -> np.ndarray:
        X, notes = rows.numbers, list(rows.notes)
        width = self.width or X.shape[1]
        if not rows.columns and X.shape[1] > width:
            X, _, notes = bookkeeping.without_in_rows(X, None, None, source)
        for note in notes:
            warn(note)
        if rows.columns and self.feature_names:
            X = _matched(pd.DataFrame(X, None, rows.columns), self.feature_names, source).to_numpy()
        elif X.shape[1] != width:
            hint = " Is it transposed?" if len(X) == width else ""
            raise ZslkitError(
                f"{source} has {X.shape[1]} features a row, but the model takes {width}.{hint}"
            )
        if rows.lines and len(bad := np.flatnonzero(~np.isfinite(X).all(1))):
            raise ZslkitError(f"{rows.place(bad[0])}: that row has a NaN or infinite feature.")
        return checks.matrix(X, str(source))


def _matched(table: pd.DataFrame, names: list[str], path: Path) -> pd.DataFrame:
    """A file's columns in the model's order and spelling."""
    spelt = table.rename(columns={cells.key(name): name for name in names})
    for column in spelt.columns.difference(names):
        if not (spelt[column] % 1).any():  # such as an id, which the fit left out too
            warn(f'The column "{column}" of {path} was not in the training data, so it is ignored.')
            spelt = spelt.drop(columns=column)
    return checks.columns(spelt, names, str(path))
