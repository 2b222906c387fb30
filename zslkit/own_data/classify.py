"""From images or texts, and the names of classes, to answers. It needs no training data."""

import os
import shlex
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from zslkit import checks, files, hardware
from zslkit.errors import ZslkitError
from zslkit.files import PathLike
from zslkit.methods import registry
from zslkit.own_data import answers, examples, inputs, sorting
from zslkit.own_data.answers import Options
from zslkit.own_data.classes.reading import Classes
from zslkit.own_data.encoder import Encoder
from zslkit.own_data.encoders import backbones, sentences
from zslkit.own_data.encoders.pretrained import Pretrained
from zslkit.own_data.examples import NO_CLASS, Labelled
from zslkit.own_data.examples import Source as ExampleSource
from zslkit.own_data.inputs import Items, Source
from zslkit.own_data.review import page
from zslkit.own_data.tables.texts import Columns

CORRECTIONS = "corrections.csv"


def classify(
    images: Source,
    classes: Classes,
    examples: ExampleSource | None = None,
    *,
    backbone: str = backbones.VISION_LANGUAGE,
    prompt: str | Sequence[str] = (),
    adapt: bool = True,
    reject: float | None = None,
    top: int = 1,
    save: PathLike | None = None,
    report: PathLike | None = None,
    sort_into: PathLike | None = None,
    device: str = "auto",
) -> pd.DataFrame:
    """Give each image one of `classes`, by `TextGaussian` on a vision-language model.

    Parameters:
        images: A folder, an image, a list of those or of PIL images, or a table of paths.
        classes: A list of names, sentences by name, a DataFrame, or a file of one of these.
        examples: A folder with a folder of labelled images for any of the classes, or a table of
            corrections with the columns id and class. It may also be a list of those.
        backbone: A CLIP or SigLIP model on Hugging Face, or a folder that holds one.
        prompt: One text or several, with {} where a name goes. By default "a photo of a {}.".
        adapt: Whether to learn from `images` too, as unlabelled rows.
        reject: The share of the images that do belong which may be rejected.
        top: How many classes to give for each image.
        save: A file for the model, which `zslkit predict` takes.
        report: An HTML file for a page on which to review and correct the answers.
        sort_into: A folder, into which each image is copied under its class.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".

    Returns the columns id, predicted and confidence, then nearest with `reject`, true if the
    images lie in class folders, membership if it can be judged, and given with `examples`.
    """
    options = Options(top, reject, report, sort_into, save).checked()
    origin = backbones.shared_space(Pretrained.named(str(backbone)), prompt)
    return _classify(
        images, classes, examples, Encoder(origin, device), options, adapt, column=None
    )


def classify_text(
    texts: Iterable[str] | pd.DataFrame | PathLike,
    classes: Classes,
    examples: ExampleSource | None = None,
    *,
    column: Columns = None,
    backbone: str = sentences.MODEL,
    prompt: str | Sequence[str] = (),
    adapt: bool = True,
    reject: float | None = None,
    top: int = 1,
    save: PathLike | None = None,
    report: PathLike | None = None,
    device: str = "auto",
) -> pd.DataFrame:
    """Give each text one of `classes`, by `TextGaussian` on a sentence model.

    Parameters:
        texts: A list of strings, a DataFrame, a table in a file, or a file with a text a line.
        examples: A table with the text column and class, or with id and class as corrections. It
            may also be a dictionary with a list of texts for each class.
        column: The column that has the texts, unless it is called text, message or sentence. The
            columns of a list are joined.
        backbone: A sentence model on Hugging Face, or a folder that holds one.
        prompt: One text or several, with {} where a name goes. By default the name stands alone.

    The other parameters are those of `classify`. Returns your own columns, and then its columns.
    """
    options = Options(top, reject, report, save=save).checked()
    origin = backbones.shared_space(Pretrained.named(str(backbone)), prompt, for_images=False)
    return _classify(texts, classes, examples, Encoder(origin, device), options, adapt, column)


def _classify(
    source: Any,
    classes: Classes,
    example_source: ExampleSource | None,
    encoder: Encoder,
    options: Options,
    adapt: bool,
    column: Columns,
) -> pd.DataFrame:
    hardware.for_backbone(encoder.device)  # refuses one that is not there
    table = encoder.table(classes)
    if table.labels.nunique() < 2:
        raise ZslkitError(f"{table.path} needs two classes or more, one a line.")
    sources = examples.listed(example_source)
    paths = [files.expand(one) for one in sources if isinstance(one, str | os.PathLike)]
    spellings = table.spellings()
    items = inputs.find(source, spellings, encoder.kind, paths, column)
    print(items.summary(), file=sys.stderr)
    listed = examples.find(sources, items, spellings, table.path)
    sorting.check(options.sort_into, items, *listed.items)

    candidates = encoder.descriptions(table)
    checks.warn_of_alike(candidates)
    encoder = replace(encoder, width=int(candidates.columns.str.fullmatch(r"sent_\d+").sum()))
    items = encoder.rows(items)
    labelled, uncorrected = listed.embedded(encoder, items, candidates.index)
    model, found = _fit(items, candidates, labelled, encoder.device, adapt, options)
    settings = _settings(classes, encoder, adapt)
    if options.save:
        model.defaults_ = {  # so that `predict` needs none of them again
            "labels": list(candidates.index),
            "descriptions": candidates.to_numpy(np.float32),
            "spellings": spellings,
            "column": list(map(str, items.user.columns)) if items.user else None,
            "reject": options.reject,
            "settings": None if sources else settings,  # no command could give the examples again
        }
        model.save(options.save)

    if options.report:
        shown = found
        if len(labelled.y):  # the page marks what the latest examples have changed
            earlier = uncorrected if listed.corrections else labelled.take(np.arange(0))
            before = _fit(items, candidates, earlier, encoder.device, adapt, Options())[1]
            shown = found.assign(before=before["predicted"])
        command = next_command(items, settings, options, listed.other_sources)
        facts = model.display_name, options.reject, command, listed.corrections
        files.write(files.expand(options.report), page.render(shown, items, candidates, *facts))
    return answers.deliver(found, items, options, has_examples=bool(sources))


def _fit(
    items: Items,
    classes: pd.DataFrame,
    labelled: Labelled,
    device: str,
    adapt: bool,
    options: Options,
) -> tuple[registry.TextGaussian, pd.DataFrame]:
    """The model learns nothing from an item that the user marked as none of the classes."""
    given = labelled.given(items.X)
    in_pool = (given != NO_CLASS) & adapt
    pool = items.X if in_pool.all() else items.X[in_pool] if in_pool.any() else None
    shots = labelled.take(labelled.y != NO_CLASS)
    model = registry.TextGaussian(device=device)
    model.fit(shots.X, classes.index[shots.y], classes, unlabeled=pool, novel=classes.index)
    options.require_threshold(model)
    options.explain_rate(model, len(items.X))
    return model, answers.of(model, items, classes, options, given, in_pool)


def _settings(classes: Classes, encoder: Encoder, adapt: bool) -> list[str] | None:
    """The options of the command that make this classifier. None if its classes are no file."""
    if not isinstance(classes, str | os.PathLike):
        return None
    words = ["--classes", os.fspath(classes)]
    name = encoder.origin["sentence_model"]
    if name != (sentences.MODEL if encoder.kind == "texts" else backbones.VISION_LANGUAGE):
        words += ["--backbone", name]
    words += [word for one in backbones.own_prompts(encoder.origin) for word in ("--prompt", one)]
    return words if adapt else [*words, "--no-adapt"]


def next_command(
    items: Items, settings: list[str] | None, options: Options, example_sources: Sequence[Any] = ()
) -> str | None:
    """The command that classifies the same inputs with the corrections from the page."""
    are_files = all(isinstance(one, str | os.PathLike) for one in example_sources)
    if not (settings and items.arguments and are_files):
        return None
    paths = [f"./{path}" if path.startswith("-") else path for path in items.arguments]
    words = ["zslkit", "classify", *paths, *settings]
    if items.user and items.user.header is not None:
        words += [word for column in items.user.columns for word in ("--column", str(column))]
    for source in [*example_sources, CORRECTIONS]:
        words += ["--examples", os.fspath(source)]
    taken = {Path(word).name for word in words}
    out = next(one for one in ("corrected.csv", "corrected-2.csv", "new.csv") if one not in taken)
    return shlex.join([*words, *options.as_words(), "--out", out])
