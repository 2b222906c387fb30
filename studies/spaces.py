"""The test rows of eight datasets, each in one space with its class names."""

import pandas as pd

import zslkit as zk
from studies.folders import Labelled
from zslkit.applying import inputs
from zslkit.applying.encoder import Encoder
from zslkit.data.encoders import backbones, manifest, sentences, text_models
from zslkit.data.encoders.pretrained import Pretrained
from zslkit.data.layouts import folders

SPACES = {"CUB": "siglip", "FLO": "siglip", "PLACES": "siglip", "INTENTS": "minilm"}
PHOTOGRAPHS, MESSAGES = ("groceries", "clothes"), ("home-commands", "flight-questions")
IMAGES = ("CUB", "FLO", "PLACES", *PHOTOGRAPHS)
ALL = (*IMAGES, "INTENTS", *MESSAGES)


def benchmark(name: str, more: str = "") -> zk.Dataset:
    return zk.load(name, features=SPACES[name], embeddings=SPACES[name] + more)


def test_rows(name: str) -> Labelled:
    """Photographs and messages are embedded here, once."""
    origin = backbones.shared_space(Pretrained.named(backbones.VISION_LANGUAGE), [])
    if name in SPACES:
        found = Labelled.of_unseen(benchmark(name))
        found.classes.attrs["origin"] = origin if name in IMAGES else {}
        return found
    folder = folders.data_home() / name
    if name in PHOTOGRAPHS:
        encoder = Encoder(origin, "auto")
        table = encoder.table(folder / "names.txt")
        images = encoder.rows(inputs.find(folder / "test", table.spellings(), takes_images=True))
        return Labelled.of(images.X, images.true or [], encoder.descriptions(table))
    source, messages = Pretrained.named(sentences.MODEL), pd.read_csv(folder / "test.csv")
    origin = {"format": manifest.FORMAT, "prompts": ["{}"]} | source.recorded_as("sentence_model")
    encoder = Encoder(origin, "auto")
    classes = encoder.descriptions(encoder.table(folder / "names.txt"))
    rows = text_models.load(source, manifest.FORMAT).encode(messages["text"].tolist())
    return Labelled.of(rows, messages["class"], classes)
