"""Fixtures: a folder of made-up photographs, and tiny untrained models in local folders."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

NAMES = ["007", "=SUM(A1)", "Grünspecht", "NA"]


@pytest.fixture
def photos():
    rng = np.random.default_rng(0)
    for name in NAMES:
        Path("photos", name).mkdir(parents=True)
        look = rng.integers(200, size=(32, 40, 3))
        for number in range(5):
            pixels = (look + rng.integers(50, size=look.shape)).astype(np.uint8)
            Image.fromarray(pixels).save(Path("photos", name, f"{number}.png"))
    return Path("photos")


@pytest.fixture
def tiny_models():
    """Untrained, in local folders. The classifier has no pooler, like most published ones."""
    import transformers as hf

    sizes = {
        "hidden_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 8,
    }
    torch.manual_seed(0)
    vision = hf.ViTForImageClassification(hf.ViTConfig(image_size=32, **sizes)).eval()
    vision.save_pretrained("vision")
    Path("vision/preprocessor_config.json").write_text(
        '{"size": 32, "image_mean": 0.4, "image_std": 0.2}'
    )
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcde"]
    hf.BertModel(hf.BertConfig(vocab_size=len(words), **sizes)).save_pretrained("text")
    hf.BertTokenizer(vocab={word: n for n, word in enumerate(words)}).save_pretrained("text")
    return vision


def two_towers(kind):
    """A "CLIP" or "Siglip" model in a folder of that name, with its tokenizer and its processor."""
    import transformers as hf
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 8}
    letters = [chr(code) for code in range(32, 256)]
    vocab = {token: n for n, token in enumerate(["<s>", "<pad>", "?!", "</s>", *letters])}
    text = {"vocab_size": len(vocab), "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 3}
    text |= {"max_position_embeddings": 48}
    parts = {
        "text_config": sizes | text,
        "vision_config": sizes | {"image_size": 32, "patch_size": 8},
    }
    torch.manual_seed(0)
    config = getattr(hf, f"{kind}Config")(
        **parts, **({"projection_dim": 12} if kind == "CLIP" else {})
    )
    model = getattr(hf, f"{kind}Model")(config).eval()
    letter_by_letter = Tokenizer(models.WordLevel(vocab, "?!"))
    letter_by_letter.pre_tokenizer = pre_tokenizers.Split("", "isolated")
    letter_by_letter.post_processor = processors.TemplateProcessing("$A </s>", None, [("</s>", 3)])
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=letter_by_letter, pad_token="<pad>")
    square = {"height": 32, "width": 32}
    size = (
        {"size": {"shortest_edge": 32}, "crop_size": square} if kind == "CLIP" else {"size": square}
    )
    processor = getattr(hf, f"{kind}ImageProcessorPil")(**size)
    for part in (model, tokenizer, processor):
        part.save_pretrained(kind)
    return model, tokenizer, processor
