"""Vectors for the names and sentences that describe classes, and for texts to classify."""

import hashlib
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from zslkit import files
from zslkit.errors import ZslkitError, warn
from zslkit.own_data.classes.class_list import ClassList
from zslkit.own_data.encoders import manifest, text_models
from zslkit.own_data.encoders.cache import Cache, Vectors
from zslkit.own_data.encoders.manifest import Origin
from zslkit.own_data.encoders.pretrained import Pretrained
from zslkit.own_data.tables.texts import digest

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_FOR_TEXTS = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_FOR_IMAGES = "google/siglip2-base-patch16-224"
STORED = "sentences.npz"
BATCH = 16  # of the texts of classes
TEXTS_BATCH = 512


def with_model(origin: Origin) -> Origin:
    """`origin` with a sentence model. The default one, unless it has another."""
    if origin.get("sentence_model") or origin["format"] < 3:  # those may open without the model
        return origin | {"sentence_model": origin.get("sentence_model") or MODEL}
    return origin | Pretrained.named(MODEL).recorded_as("sentence_model")


def of_texts(texts: list[str], origin: Origin, cache: Cache, device: str | None) -> np.ndarray:
    """A row for each text. One in a script that the model cannot read gets zeros.

    A text that is too long for the model gets the mean direction of its pieces.
    """
    source = Pretrained.of(origin, "sentence_model")
    keys = [f"{source.revision} whole text {digest(text)}" for text in texts]
    text_of = dict(zip(keys, texts, strict=True))

    def compute(batches: list[list[str]]) -> Iterator[Vectors]:
        model = text_models.load(source, origin["format"], device)
        for batch in batches:
            pieces = [model.pieces(text_of[key]) for key in batch]
            found = model.encode([piece for parts in pieces for piece in parts])
            vectors = np.add.reduceat(found, np.cumsum([0, *map(len, pieces[:-1])]))
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
            vectors[[not model.can_read(text_of[key]) for key in batch]] = 0
            yield dict(zip(batch, vectors, strict=True))

    by_length = sorted(text_of, key=lambda key: len(text_of[key]))  # so a batch has little padding
    found = cache.vectors(by_length, compute, TEXTS_BATCH, "Texts")
    return np.stack([found[key] for key in keys])


def of_classes(
    table: ClassList,
    origin: Origin,
    folder: Path | None = None,
    cache: Cache | None = None,
    device: str | None = None,
    store: bool = False,
) -> pd.DataFrame:
    """The mean vector of each class's sentences, and of its name in any prompts of `origin`.

    Those that a dataset `folder` has stored need no model. `store` adds the new ones to it.
    """
    texts = table.texts(origin.get("prompts", []), origin["format"])
    keys = [_stored_key(prompt.replace("{}", text), origin) for _, prompt, text in texts]
    vectors = _read(folder / STORED) if folder else {}
    if new := {key: text[1:] for key, text in zip(keys, texts, strict=True) if key not in vectors}:
        vectors |= _embed(new, origin, cache or Cache(), device)

    labels = pd.Index([label for label, _, _ in texts], name="class")
    means = pd.DataFrame(np.array([vectors[key] for key in keys], np.float64), labels)
    if labels.has_duplicates:
        means = means.groupby(level=0, sort=False).mean()
        means = means.div(np.linalg.norm(means, axis=1), axis=0).fillna(0)
    if len(unread := means.index[~means.any(axis=1)]):
        is_for_images = origin.get("preparation") == manifest.PROJECTED
        other = MULTILINGUAL_FOR_IMAGES if is_for_images else MULTILINGUAL_FOR_TEXTS
        raise ZslkitError(
            f'{origin["sentence_model"]} cannot read the script of the class "{unread[0]}" '
            f"({len(unread)} of the {len(means)} classes in {table.path}), so its answers "
            'would be guesses. Give them English names, or an English "description" each. Or use '
            f"a multilingual model, such as {other}."
        )
    if store and folder and new:
        buffer = io.BytesIO()
        np.savez(buffer, keys=np.array(list(vectors)), vectors=np.stack(list(vectors.values())))
        files.write(folder / STORED, buffer.getvalue())
    return means.rename(columns=lambda number: f"sent_{number + 1}")


def _embed(
    texts: dict[str, tuple[str, str]], origin: Origin, cache: Cache, device: str | None
) -> Vectors:
    """By key, the vector of each text in its prompt. One that the model cannot read gets zeros."""
    source, version = Pretrained.of(origin, "sentence_model"), origin["format"]
    key_of = {f"{source.revision} {key}": key for key in texts}

    def vector(model: text_models.TextModel, prompt: str, text: str) -> np.ndarray:
        whole = prompt.replace("{}", text)
        # One at a time, since padding would let the other texts change the last digits.
        found = model.encode([whole])[0]
        if version >= 3 and not model.can_read(text):
            return np.zeros_like(found)
        if model.is_too_long(whole):
            warn(f'Only the first {model.most_tokens} tokens of "{whole[:40]}..." are read.')
        return found

    def compute(batches: list[list[str]]) -> Iterator[Vectors]:
        model = text_models.load(source, version, device)
        return ({key: vector(model, *texts[key_of[key]]) for key in batch} for batch in batches)

    found = cache.vectors([*key_of], compute, BATCH, "Classes")
    return {key: found[cached] for cached, key in key_of.items()}


def _stored_key(text: str, origin: Origin) -> str:
    name, version = origin["sentence_model"], origin["format"]
    start = {1: name, 2: f"2\n{name}"}.get(version, f"3\n{origin.get('sentence_model_revision')}")
    return hashlib.sha256(f"{start}\n{text}".encode()).hexdigest()


def _read(path: Path) -> Vectors:
    """A damaged file holds nothing, so its vectors are computed again."""
    try:
        with np.load(path, allow_pickle=False) as file:
            return dict(zip(file["keys"].tolist(), file["vectors"], strict=True))
    except Exception:
        return {}
