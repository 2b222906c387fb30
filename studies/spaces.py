"""The test rows of eight datasets, each in one space with its class names."""

import pandas as pd

import zslkit as zk
from studies.folders import Labelled
from zslkit.applying.reader import Reader
from zslkit.data import folders, manifest
from zslkit.data.images import backbones
from zslkit.data.tables import names, sentences

SPACES = {"CUB": "siglip", "FLO": "siglip", "PLACES": "siglip", "INTENTS": "minilm"}
PHOTOGRAPHS, MESSAGES = ("groceries", "clothes"), ("home-commands", "flight-questions")
IMAGES = ("CUB", "FLO", "PLACES", *PHOTOGRAPHS)
ALL = (*IMAGES, "INTENTS", *MESSAGES)


def benchmark(name: str, more: str = "") -> zk.Dataset:
    return zk.load(name, features=SPACES[name], embeddings=SPACES[name] + more)


def test_rows(name: str) -> Labelled:
    """Photographs and messages are embedded here, once."""
    origin = backbones.shared_space(backbones.VISION_LANGUAGE, [])
    if name in SPACES:
        found = Labelled.of_unseen(benchmark(name))
        found.classes.attrs["origin"] = origin if name in IMAGES else {}
        return found
    folder = folders.data_home() / name
    labels = (folder / "names.txt").read_text(encoding="utf-8").split()
    words = pd.Series([names.words(label).replace("-", " ") for label in labels], labels)
    if name in PHOTOGRAPHS:
        reader = Reader(origin, "auto")
        classes = sentences.embed(words.map(backbones.PROMPT.format), origin, reader.cache(), True)
        classes.attrs["origin"] = origin
        images = reader.inputs(folder / "test", labels)
        return Labelled.of(images.X, images.true or [], classes)
    origin = {"format": manifest.FORMAT, "sentence_model": sentences.MODEL}
    table, cache = pd.read_csv(folder / "test.csv"), Reader(origin, "auto").cache()
    rows, classes = (
        sentences.embed(texts, origin, cache, True) for texts in (table["text"], words)
    )
    return Labelled.of(rows.to_numpy("float32"), table["class"], classes)
