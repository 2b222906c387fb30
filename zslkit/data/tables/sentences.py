"""From sentences that describe classes to a class table."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from zslkit.data import pretrained
from zslkit.data.manifest import Origin
from zslkit.data.tables.class_table import ClassTable
from zslkit.errors import ZslkitError, warn

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
OPTIONS = ("sentence_bert_config.json", "1_Pooling/config.json")  # of sentence-transformers


def of_classes(
    table: ClassTable,
    origin: Origin,
    folder: Path | None,
    keep: bool = False,
    device: str | None = None,
) -> pd.DataFrame:
    """`embed` for the table's sentences, and for its names too if `origin` has prompts."""
    texts = table.prompted(origin["prompts"]) if "prompts" in origin else table.sentences()
    return embed(texts, origin, folder, keep, device)


def embed(
    sentences: pd.Series,
    origin: Origin,
    folder: Path | None,
    keep: bool = False,
    device: str | None = None,
) -> pd.DataFrame:
    """A class table, from the sentence model of `origin`. A class's sentences are averaged.

    Sentences that `folder` has stored need no model. `keep` stores these.
    """
    name, old = origin["sentence_model"], origin["format"] == 1
    stored, path = {}, folder / "sentences.npz" if folder else None
    if path and path.exists():
        stored = pretrained.read_vectors(path)
    start = name if old else f"2\n{name}"
    keys = [hashlib.sha256(f"{start}\n{text}".encode()).hexdigest() for text in sentences]
    if new := {k: text for k, text in zip(keys, sentences, strict=True) if k not in stored}:
        stored |= zip(new, _sentence_vectors(list(new.values()), name, old, device), strict=True)
    if keep and path and new:
        pretrained.write_vectors(path, stored)
    table = pd.DataFrame(np.array([stored[key] for key in keys], np.float64), sentences.index)
    if sentences.index.has_duplicates:
        table = table.groupby(level=0, sort=False).mean()
        table = table.div(np.linalg.norm(table, axis=1), axis=0)
    return table.rename(columns=lambda number: f"sent_{number + 1}")


def _sentence_vectors(
    texts: list[str], name: str, old: bool, device: str | None
) -> list[np.ndarray]:
    """At unit length. One at a time, since padding would let neighbours change the last digits.

    In the `old` format 1, a model's own length and pooling were not read.
    """
    import torch

    model, _ = pretrained.load_model(name, device)
    if model.config.model_type in pretrained.TWO_TOWERS:
        return _text_tower_vectors(texts, name, model)
    tokenizer = pretrained.load_part("AutoTokenizer", name, trust_remote_code=False)
    if model.main_input_name != "input_ids":
        raise ZslkitError(f'"{name}" is not a model of text.')
    most = min(tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 512))
    own, pooling = ({}, {}) if old else (_options(name, file) for file in OPTIONS)
    most, vectors = min(most, own.get("max_seq_length") or most), []
    for text in texts:
        tokens = _tokens(tokenizer, text, most)
        with torch.inference_mode():
            hidden = model(**tokens.to(model.device)).last_hidden_state[0]
        first = pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls"
        vector = hidden[0] if first else hidden.mean(0)
        vectors.append((vector / vector.norm()).cpu().numpy())
    return vectors


def _text_tower_vectors(texts: list[str], name: str, model: Any) -> list[np.ndarray]:
    """SigLIP was trained on lower case, padded to its full length, with no attention mask."""
    import torch

    is_siglip, vectors = model.config.model_type != "clip", []
    # SigLIP's own class of tokenizer needs sentencepiece. Its tokenizer.json gives the same tokens.
    loader = "PreTrainedTokenizerFast" if is_siglip else "AutoTokenizer"
    tokenizer = pretrained.load_part(loader, name, trust_remote_code=False)
    most = model.config.text_config.max_position_embeddings
    for text in tqdm(texts, desc="Texts", unit=""):
        ids = _tokens(tokenizer, text.lower() if is_siglip else text, most)["input_ids"]
        if is_siglip:
            ids = torch.nn.functional.pad(
                ids, (0, most - ids.shape[1]), value=tokenizer.pad_token_id
            )
        with torch.inference_mode():
            vector = model.get_text_features(input_ids=ids.to(model.device)).pooler_output[0]
        vectors.append((vector / vector.norm()).cpu().numpy())
    return vectors


def _tokens(tokenizer: Any, text: str, most: int) -> Any:
    tokens = tokenizer(text, truncation=True, max_length=most, return_tensors="pt")
    if tokens["input_ids"].shape[1] == most:
        warn(f'Only the first {most} tokens of "{text[:40]}..." are read.')
    return tokens


def _options(name: str, file: str) -> dict[str, Any]:
    """Empty for a model that has no such file."""
    from transformers.utils import cached_file

    try:
        return json.loads(Path(cached_file(name, file)).read_bytes())
    except OSError:
        return {}
