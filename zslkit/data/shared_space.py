"""Whether a dataset's rows and descriptions lie in one space. Equal widths do not prove it."""

import numpy as np
from sklearn.preprocessing import normalize

from zslkit.data import manifest
from zslkit.data.dataset import Dataset
from zslkit.errors import Unsupported

SAMPLE = 4096  # rows
FAR_ABOVE_CHANCE = 0.25  # of the way from chance to 100%


def require(data: Dataset, method: str) -> None:
    if not data.shared_space:
        raise Unsupported(
            f"{method} needs rows and descriptions in one shared space, as from SigLIP or CLIP, "
            f"and {data.label} has none. {_how_to_declare(data)}"
        )


def remarks(data: Dataset) -> list[str]:
    """For the audit: what the plain cosine says of the declaration, on training rows alone."""
    width, chance = data.X.shape[1], 1 / max(1, len(data.seen))
    if data.classes.shape[1] < width or len(data.seen) < 2:
        return []
    rows = np.random.default_rng(0).permutation(data.train)[:SAMPLE]
    text = np.nan_to_num(data.classes.loc[data.seen].to_numpy()[:, :width], posinf=0, neginf=0)
    best = (np.nan_to_num(data.X[rows], posinf=0, neginf=0) @ normalize(text).T).argmax(1)
    right = np.mean(data.seen[best] == data.y[rows])
    found = f"the plain cosine gets {right:.0%} of the training rows right (chance: {chance:.0%})"
    is_high = right > chance + FAR_ABOVE_CHANCE * (1 - chance)
    if data.shared_space:
        doubt = "" if is_high else " That is low: check that one model made both."
        return [f"Its rows and descriptions share a space, and {found}.{doubt}"]
    if is_high:
        advice = f"If one model made both, text-gaussian can use that. {_how_to_declare(data)}"
        return [f"Its rows and descriptions seem to share a space: {found}. {advice}"]
    return []


def _how_to_declare(data: Dataset) -> str:
    if data.demonstration:
        return "Use another dataset."
    if data.origin.get("descriptions", "").startswith("from "):
        return "Leave out --descriptions."
    if "descriptions" in data.origin or data.split in ("proposed", "standard"):
        return "In a benchmark folder, the first embeddings must have the name of the features."
    if data.origin.get("prompts"):
        return "Leave out --embeddings, so that the names of the classes are used."
    if "backbone" in data.origin:
        return "Run `zslkit extract` with such a --backbone, into a new folder."
    return (
        f'To declare one, put {{"shared_space": true}} in the folder\'s {manifest.NAME}, or pass '
        "shared_space=True to Dataset.from_arrays."
    )
