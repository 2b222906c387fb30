"""From images and class names to predictions, with no training images."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from zslkit import checks, files
from zslkit.applying import inputs, predict
from zslkit.applying.encoder import Classes, Encoder
from zslkit.applying.inputs import Items, Source
from zslkit.data.encoders import backbones
from zslkit.data.encoders.pretrained import Pretrained
from zslkit.errors import ZslkitError, warn
from zslkit.estimator import parameters
from zslkit.estimator.inputs import given_classes
from zslkit.estimator.rows import Rows
from zslkit.files import PathLike
from zslkit.methods import registry


def classify(
    images: Source,
    classes: Classes,
    examples: PathLike | None = None,
    *,
    backbone: str = backbones.VISION_LANGUAGE,
    prompt: str | Sequence[str] = (),
    adapt: bool = True,
    reject: float | None = None,
    top: int = 1,
    save: PathLike | None = None,
    report: PathLike | None = None,
    device: str = "auto",
) -> pd.DataFrame:
    """Give each image one of `classes`, by `TextGaussian` on a vision-language model.

    Parameters:
        images: A folder, an image, a list of those, or a table of the images' paths.
        classes: A list of names, sentences by name, a DataFrame, or a file of one of these.
        examples: A folder with a folder of labelled images for any of the classes.
        backbone: A CLIP or SigLIP model on Hugging Face, or a folder that holds one.
        prompt: One text or several, with {} where a name goes. By default "a photo of a {}.".
        adapt: Whether to learn from `images` too, as unlabelled rows.
        reject: The share of the images that do belong which may be rejected.
        top: How many classes to give for each image.
        save: A file for the model, which `zslkit predict` takes.
        report: An HTML file for a page on which to review the answers.
        device: "auto", "cpu", "cuda" or "cuda:N".

    Returns the columns id, predicted and confidence, then nearest with `reject`, true if the
    images lie in class folders, membership if it can be judged, and given with `examples`.
    """
    model = registry.TextGaussian(device=device)
    parameters.check(model)
    output = predict.Output(top, reject, report).checked()
    files.check_outputs((save, files.MODEL), (report, files.REVIEW_PAGE))
    network = Pretrained.named(str(backbone))
    backbones.require_two_towers(network)
    prompts = [prompt] if isinstance(prompt, str) else prompt
    encoder = Encoder(backbones.shared_space(network, prompts), device)
    table = encoder.table(classes)
    if table.labels.nunique() < 2:
        raise ZslkitError(f"{table.sheet.path} needs two classes or more, one a line.")
    spellings, shots = table.spellings(), None
    if examples:
        shots = inputs.examples(examples, spellings, True, table.sheet.path)
    items = inputs.find(images, spellings, True, [files.expand(examples)] if examples else [])

    checks.warn_of_alike(candidates := encoder.descriptions(table))
    encoder = replace(encoder, width=int(candidates.columns.str.fullmatch(r"sent_\d+").sum()))
    shots = encoder.rows(shots) if shots else None
    items = encoder.rows(items)
    X, y = (shots.X, shots.true or []) if shots else (items.X[:0], [])
    given = _given(items, shots, candidates.index) if shots else None
    model.fit(X, y, candidates, unlabeled=items.X if adapt else None, novel=candidates.index)
    if save:
        model.save(save)
    output.require_threshold(model)
    if reject and (note := model.rejection_note()):
        warn(note)
    return predict.answers(model, items, candidates, output, given, is_pool=adapt)


def _given(items: Items, examples: Items, classes: pd.Index) -> np.ndarray:
    """For each image that is also an example, the position of its class. Otherwise -1."""
    y, rows = classes.get_indexer(examples.true), Rows.of(examples.X, "examples")
    same = given_classes(rows, rows, np.arange(len(rows)))
    for row in np.flatnonzero((same >= 0) & (y[same] != y))[:1]:
        first, second = (examples.ids[n] if examples.ids else f"row {n}" for n in (same[row], row))
        raise ZslkitError(
            f"The examples {first} and {second} are the same, but one is of "
            f'"{classes[y[same[row]]]}" and the other of "{classes[y[row]]}". Remove one of them.'
        )
    return given_classes(Rows.of(items.X, "images"), rows, y)
