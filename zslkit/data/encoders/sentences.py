"""From the names and sentences that describe classes to a class table."""

import functools
import hashlib
import io
from pathlib import Path

import numpy as np
import pandas as pd

from zslkit import files
from zslkit.data.encoders import text_models
from zslkit.data.encoders.cache import Cache, Vectors
from zslkit.data.encoders.manifest import Origin
from zslkit.data.encoders.pretrained import Pretrained
from zslkit.data.encoders.scripts import Vocabulary
from zslkit.data.tables.class_table import ClassTable
from zslkit.errors import ZslkitError, warn

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = (
    "google/siglip2-base-patch16-224 for images, or "
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 for sentences"
)
STORED = "sentences.npz"
BATCH = 16


def with_model(origin: Origin) -> Origin:
    """`origin` with a sentence model. The default one, unless it has another."""
    if origin.get("sentence_model"):
        return origin
    if origin["format"] < 3:  # these have no revisions, and may open without the model
        return origin | {"sentence_model": MODEL}
    return origin | Pretrained.named(MODEL).recorded_as("sentence_model")


def of_classes(
    table: ClassTable,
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
        raise ZslkitError(
            f'{origin["sentence_model"]} cannot read the script of the class "{unread[0]}" '
            f"({len(unread)} of the {len(means)} classes in {table.sheet.path}), so its answers "
            'would be guesses. Give them English names, or an English "description" each. Or use '
            f"a multilingual --backbone: {MULTILINGUAL}."
        )
    if store and folder and new:
        _write(folder / STORED, vectors)
    return means.rename(columns=lambda number: f"sent_{number + 1}")


def _embed(
    texts: dict[str, tuple[str, str]], origin: Origin, cache: Cache, device: str | None
) -> Vectors:
    """By key, the vector of each text in its prompt. One that the model cannot read gets zeros."""
    source, version = Pretrained.of(origin, "sentence_model"), origin["format"]
    key_of = {f"{source.revision} {key}": key for key in texts}

    @functools.cache
    def load() -> tuple[text_models.TextModel, Vocabulary]:
        model = text_models.load(source, version, device)
        return model, Vocabulary(model.tokenizer)

    def vector(prompt: str, text: str) -> np.ndarray:
        model, vocabulary = load()
        whole = prompt.replace("{}", text)
        # One at a time, since padding would let the other texts change the last digits.
        found = model.encode([whole])[0]
        if version >= 3 and not vocabulary.can_read(text):
            return np.zeros_like(found)
        if len(model.tokenizer(whole, verbose=False)["input_ids"]) > model.most_tokens:
            warn(f'Only the first {model.most_tokens} tokens of "{whole[:40]}..." are read.')
        return found

    def compute(keys: list[str]) -> Vectors:
        return {key: vector(*texts[key_of[key]]) for key in keys}

    found = cache.vectors([*key_of], compute, BATCH, "Texts")
    return {key: found[cached] for cached, key in key_of.items()}


def _stored_key(text: str, origin: Origin) -> str:
    name, version = origin["sentence_model"], origin["format"]
    start = {1: name, 2: f"2\n{name}", 3: f"3\n{origin.get('sentence_model_revision')}"}[version]
    return hashlib.sha256(f"{start}\n{text}".encode()).hexdigest()


def _read(path: Path) -> Vectors:
    """A damaged file holds nothing, so its vectors are computed again."""
    try:
        with np.load(path, allow_pickle=False) as file:
            return dict(zip(file["keys"].tolist(), file["vectors"], strict=True))
    except Exception:
        return {}


def _write(path: Path, vectors: Vectors) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, keys=np.array(list(vectors)), vectors=np.stack(list(vectors.values())))
    files.write(path, buffer.getvalue())
