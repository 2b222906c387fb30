"""The test rows of eight datasets, each in one space with its class names."""

import zslkit as zk
from studies.folders import Labelled
from zslkit.data import folders
from zslkit.own_data import inputs
from zslkit.own_data.encoder import Encoder
from zslkit.own_data.encoders import backbones, sentences
from zslkit.own_data.encoders.pretrained import Pretrained

SPACES = {"CUB": "siglip", "FLO": "siglip", "PLACES": "siglip", "INTENTS": "minilm"}
PHOTOGRAPHS, MESSAGES = ("groceries", "clothes"), ("home-commands", "flight-questions")
IMAGES = ("CUB", "FLO", "PLACES", *PHOTOGRAPHS)
TEXTS = ("INTENTS", *MESSAGES)
ALL = (*IMAGES, *TEXTS)


def benchmark(name: str, more: str = "") -> zk.Dataset:
    return zk.load(name, features=SPACES[name], embeddings=SPACES[name] + more)


def test_rows(name: str) -> Labelled:
    """Photographs and messages are embedded here, once."""
    origin = backbones.shared_space(Pretrained.named(backbones.VISION_LANGUAGE), [])
    if name in SPACES:
        found = Labelled.of_unseen(benchmark(name))
        found.classes.attrs["origin"] = origin if name in IMAGES else {}
        return found
    return own_rows(name, "test")


def own_rows(name: str, part: str, sentence_model: str = sentences.MODEL) -> Labelled:
    """The "test" or "validation" part of some photographs or messages."""
    folder = folders.data_home() / name
    if name in PHOTOGRAPHS:
        origin = backbones.shared_space(Pretrained.named(backbones.VISION_LANGUAGE), [])
    else:
        origin = backbones.shared_space(Pretrained.named(sentence_model), [], for_images=False)
        part = f"{part}.csv"
    encoder = Encoder(origin, "auto")
    table = encoder.table(folder / "names.txt")
    items = encoder.rows(inputs.find(folder / part, table.spellings(), encoder.kind))
    return Labelled.of(items.X, items.true or [], encoder.descriptions(table))
