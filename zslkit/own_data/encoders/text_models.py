"""Pretrained networks that turn texts into vectors of unit length."""

import re
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from zslkit.errors import ZslkitError
from zslkit.own_data.encoders.pretrained import TWO_TOWERS, WEIGHTS, Pretrained
from zslkit.own_data.encoders.tokens import TextModel

SIGNS = {
    r"&": "and",
    r"\+": "plus",
    r"%": "percent",
    r"(?<=[a-z])#": "sharp",
    r"\$": "dollar",
    r"(?<=\d)\.(?=\d)": "point",
}
WORD_SEPARATORS = r"[-!\"#()*,/:;<=>?@\[\\\]^_{|}~]|(?<=\w\w)\.(?=\w)"


def load(source: Pretrained, version: int, device: str | None = None) -> TextModel:
    """It embeds texts as it did for dataset folders of that format `version`."""
    network, _ = source.network(device)
    if network.config.model_type in TWO_TOWERS:
        return _text_tower(source, network, version)
    if network.main_input_name != "input_ids":
        raise ZslkitError(f'"{source.name}" is not a model of text.')
    del network  # sentence-transformers loads its own, but would not notice missing weights
    return _sentence_model(source, version, device)


def without_punctuation(text: str) -> str:
    """For a tokenizer that deletes it, and so would read house-wren as one word, and C++ as C."""
    for sign, word in SIGNS.items():
        text = re.sub(sign, f" {word} ", text)
    return " ".join(re.sub(WORD_SEPARATORS, " ", text).split())


def _text_tower(source: Pretrained, network: Any, version: int) -> TextModel:
    """SigLIP was trained on lower case, padded to its full length, with no attention mask."""
    import torch

    is_siglip = network.config.model_type != "clip"
    # SigLIP's own class of tokenizer needs more libraries. A tokenizer.json gives the same tokens.
    is_fast = is_siglip and source.file("tokenizer.json")
    loader = "PreTrainedTokenizerFast" if is_fast else "AutoTokenizer"
    tokenizer = source.load(f"transformers.{loader}.from_pretrained", trust_remote_code=False)
    most = network.config.text_config.max_position_embeddings
    mends_punctuation = version >= 3 and tokenizer.tokenize("a-b") == tokenizer.tokenize("ab")

    def vector(text: str) -> np.ndarray:
        text = text.lower() if is_siglip else text
        text = without_punctuation(text) if mends_punctuation else text
        ids = tokenizer(text, truncation=True, max_length=most)["input_ids"]
        if is_siglip:
            ids += [tokenizer.pad_token_id] * (most - len(ids))
        with torch.inference_mode():
            output = network.get_text_features(input_ids=torch.tensor([ids], device=network.device))
        return (output.pooler_output[0] / output.pooler_output.norm()).cpu().numpy()

    return TextModel(lambda texts: np.stack([vector(text) for text in texts]), tokenizer, most)


def _sentence_model(source: Pretrained, version: int, device: str | None) -> TextModel:
    import torch

    modules = source.settings("modules.json")
    for folder in (PurePosixPath(module["path"]) for module in modules if module["path"]):
        pickled, safe = str(folder / "pytorch_model.bin"), str(folder / WEIGHTS)
        is_pickled = False
        with suppress(ZslkitError):  # a file that is out of reach cannot be unpickled either
            is_pickled = source.file(pickled) is not None
        if is_pickled and not source.file(safe):
            raise ZslkitError(f'"{source.name}" has {pickled}, and only safetensors are opened.')
    model = source.load(
        "sentence_transformers:SentenceTransformer",
        device=device or "cpu",
        trust_remote_code=False,
        model_kwargs={"use_safetensors": True, "dtype": torch.float32},
    )
    if version < 3 or not modules:
        model = _pooled_alone(model, source, version)

    def encode(texts: list[str]) -> np.ndarray:
        return model.encode(texts, normalize_embeddings=True, show_progress_bar=False)

    return TextModel(encode, model.tokenizer, model.max_seq_length)


def _pooled_alone(model: Any, source: Pretrained, version: int) -> Any:
    """Format 2 left out any prompt, and the layers after the pooling.

    Format 1 also ignored the model's own length and kind of pooling.
    """
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling

    network, config = model[0], model[0].auto_model.config
    tokenizer = source.load("transformers.AutoTokenizer.from_pretrained", trust_remote_code=False)
    most = min(tokenizer.model_max_length, getattr(config, "max_position_embeddings", 512))
    mode = "mean"
    if version > 1:
        own = source.settings("sentence_bert_config.json").get("max_seq_length")
        most = min(most, own or most)
        pooling = source.settings("1_Pooling/config.json")
        if pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls":
            mode = "cls"
    network.max_seq_length = most
    modules = [network, Pooling(config.hidden_size, mode)]
    return SentenceTransformer(modules=modules, device=str(model.device))
