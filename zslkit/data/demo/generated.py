"""A small made-up shared space, so that the methods for one can be shown with no download."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from zslkit.data.dataset import Dataset

CLASSES, ROWS, WIDTH, FAMILY = 120, 30, 128, 15


def build() -> Dataset:
    """It has the flaws of a vision-language model.

    Classes come in families of similar ones. A text only roughly points at its class, and all texts
    lie apart from all images. Images vary most in a few directions, as with pose or background.
    """
    rng = np.random.default_rng(0)
    families = rng.normal(size=(CLASSES // FAMILY, WIDTH)).repeat(FAMILY, axis=0)
    centres = families + 0.5 * rng.normal(size=(CLASSES, WIDTH))
    image_side, text_side = 2 * rng.normal(size=(2, WIDTH))
    text = text_side + centres + 0.8 * rng.normal(size=centres.shape)
    y = np.arange(CLASSES).repeat(ROWS)
    variation = rng.normal(size=(len(y), 8)) @ rng.normal(size=(8, WIDTH)) / 3
    X = image_side + centres[y] + variation + 1.3 * rng.normal(size=(len(y), WIDTH))

    names = pd.Index([f"class {number:03}" for number in range(CLASSES)], name="class")
    classes = pd.DataFrame(normalize(text), names).add_prefix("text_")
    unseen = rng.permutation(names)[: CLASSES // 4]
    data = Dataset.from_arrays(
        normalize(X), names[y], classes, unseen=unseen, name="generated", shared_space=True
    )
    return replace(data, embeddings="text", demonstration=True)
