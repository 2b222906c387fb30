"""From sentences that describe classes to a class table."""

import hashlib
from pathlib import Path

import numpy as np
import pandas as pd

from zslkit.data import pretrained
from zslkit.errors import ZslkitError, warn

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def embed(sentences: pd.Series, name: str, folder: Path | None, keep: bool = False) -> pd.DataFrame:
    """A class table: the mean of each sentence's token vectors, at unit length.

    Sentences that `folder` has stored need no model. `keep` stores these.
    """
    stored, path = {}, folder / "sentences.npz" if folder else None
    if path and path.exists():
        stored = pretrained.read_vectors(path)
    keys = [hashlib.sha256(f"{name}\n{text}".encode()).hexdigest() for text in sentences]
    if new := {k: text for k, text in zip(keys, sentences, strict=True) if k not in stored}:
        stored |= zip(new, _sentence_vectors(list(new.values()), name), strict=True)
    if keep and path:
        pretrained.write_vectors(path, {key: stored[key] for key in keys})
    table = pd.DataFrame(np.array([stored[key] for key in keys], np.float64), sentences.index)
    return table.rename(columns=lambda number: f"sent_{number + 1}")


def _sentence_vectors(texts: list[str], name: str) -> list[np.ndarray]:
    """One at a time, since padding would let a sentence's neighbours change its last digits."""
    import torch

    model, _ = pretrained.load_model(name)
    tokenizer = pretrained.load_part("AutoTokenizer", name, trust_remote_code=False)
    if model.main_input_name != "input_ids":
        raise ZslkitError(f'"{name}" is not a model of text.')
    most = min(tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 512))
    vectors = []
    for text in texts:
        tokens = tokenizer(text, truncation=True, max_length=most, return_tensors="pt")
        if tokens["input_ids"].shape[1] == most:
            message = f'Only the first {most} tokens of "{text[:40]}..." are read.'
            warn(message)
        with torch.inference_mode():
            mean = model(**tokens.to(model.device)).last_hidden_state[0].mean(0)
        vectors.append((mean / mean.norm()).cpu().numpy())
    return vectors
