"""From images and class names to predictions, with no training images."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from zslkit import checks, files
from zslkit.applying import predict
from zslkit.applying.reader import Classes, Inputs, Place, Reader, Source
from zslkit.data.images import backbones
from zslkit.errors import ZslkitError, warn
from zslkit.estimator import model_file
from zslkit.estimator.inputs import given_classes
from zslkit.estimator.rows import Rows
from zslkit.methods import registry


def classify(
    images: Source,
    classes: Classes,
    examples: Place | None = None,
    *,
    backbone: str = backbones.VISION_LANGUAGE,
    prompt: str | Sequence[str] = (),
    adapt: bool = True,
    reject: float | None = None,
    top: int = 1,
    save: Place | None = None,
    report: Place | None = None,
    device: str = "auto",
) -> pd.DataFrame:
    """Give each image one of `classes`, by `TextGaussian` on a vision-language model.

    Parameters:
        images: A folder, an image or a list of images.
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
    model.check_parameters()
    name = backbones.resolve(str(backbone))
    reader = Reader(
        backbones.shared_space(name, [prompt] if isinstance(prompt, str) else prompt), device
    )
    if (table := reader.table(classes)).labels.nunique() < 2:
        raise ZslkitError(f"{table.sheet.path} needs two classes or more, one a line.")
    output = predict.Output(top, reject, report).checked()
    if save:
        model_file.refuse_to_replace_other(files.expand(save))
    reader.require(images)
    if not ((cache := reader.cache()) and any(cache.iterdir())):  # asking takes seconds
        backbones.require_two_towers(name)

    shots = reader.examples(examples, table.labels.unique(), table.sheet.path) if examples else None
    checks.warn_of_alike(candidates := reader.classes(table))
    inputs = reader.inputs(images, candidates.index)
    X, y = (shots.X, shots.true or []) if shots else (np.empty((0, inputs.X.shape[1])), [])
    given = _given(inputs, shots, candidates.index) if shots else None
    model.fit(X, y, candidates, unlabeled=inputs.X if adapt else None, novel=candidates.index)
    if save:
        model.save(files.expand(save))
    output.require_threshold(model)
    if reject and (note := model.rejection_note()):
        warn(note)
    return predict.answers(model, inputs, candidates, output, given, is_pool=adapt)


def _given(inputs: Inputs, examples: Inputs, classes: pd.Index) -> np.ndarray:
    """For each image that is also an example, the position of its class. Otherwise -1."""
    y, rows = classes.get_indexer(examples.true), Rows.of(examples.X, "examples")
    same = given_classes(rows, rows, np.arange(len(rows)))
    for row in np.flatnonzero((same >= 0) & (y[same] != y))[:1]:
        first, second = (examples.ids[n] if examples.ids else f"row {n}" for n in (same[row], row))
        raise ZslkitError(
            f"The examples {first} and {second} are the same, but one is of "
            f'"{classes[y[same[row]]]}" and the other of "{classes[y[row]]}". Remove one of them.'
        )
    return given_classes(Rows.of(inputs.X, "images"), rows, y)
