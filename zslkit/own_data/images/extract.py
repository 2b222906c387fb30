"""From a folder of images to a dataset folder in the plain layout."""

import io
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from zslkit import files
from zslkit.errors import ZslkitError, warn
from zslkit.own_data.classes import names, reading
from zslkit.own_data.classes.class_list import ClassList
from zslkit.own_data.encoders import backbones, manifest, sentences
from zslkit.own_data.encoders.cache import Cache
from zslkit.own_data.encoders.manifest import Origin
from zslkit.own_data.encoders.pretrained import TWO_TOWERS, Pretrained
from zslkit.own_data.images import image_files, labels
from zslkit.own_data.tables import features

CACHE = ".cache"
WRITTEN = ("features", "labels", "skipped")


def extract(
    source: Path,
    out: Path,
    classes: Path | None,
    backbone: str | None,
    sentence_model: str | None,
    prompts: Sequence[str] = (),
    device: str = "cpu",
    precision: str = "fp32",
) -> str:
    """A subfolder of `source` is a class. With none, the rows are unlabelled, for `predict`.

    Whatever can be refused is refused before the slow part. Returns a summary.
    """
    if not source.is_dir():
        raise ZslkitError(f"{source} is not a folder.")
    origin = _origin(out, backbone, sentence_model, prompts)
    named = "prompts" in origin  # so a class needs only its name
    found = image_files.listed(source)
    filed = [image for image in found if "/" in image]
    loose = [image for image in found if "/" not in image] if filed else []
    if not found:
        raise ZslkitError(f"{source} has no images.")
    own = features.find(out, "classes") if out.is_dir() else None
    path = classes or features.find(source, "classes") or own or reading.find(source, named)
    table = reading.read(path, named).without_bookkeeping() if path else None
    if table and path != own:
        table = table.merged()
    label_of = labels.of(filed, table.spellings() if table else None, source)
    if table:
        table.require(label_of.values(), (f"the image {source / image}" for image in label_of))
        if not (named or table.columns or path == own):
            table.require_sentences()
    (out / CACHE).mkdir(parents=True, exist_ok=True)
    cache = Cache(out / CACHE)
    if table:
        _copy(table, out, own)
    elif label_of:
        folders = sorted(set(label_of.values()))
        _write_template(out, folders, named and not all(map(names.is_id, folders)))
        table = reading.read(out / "classes.csv", named) if named else None

    has_own_prompts = bool(backbones.own_prompts(origin))
    if table and named and table.has_only_ids and not has_own_prompts:
        if not (table.columns or table.path.parent == out):
            table.require_names(may_be_numbers=False)
        table = None  # its numbers describe the classes, or it has yet to be filled in
    if table and named:
        table.require_names(may_be_numbers=has_own_prompts)
        print(table.summary(), file=sys.stderr)
    if not named and (sentence_model or (table and "description" in table.text)):
        chosen = sentence_model or origin.get("sentence_model", sentences.MODEL)
        origin |= Pretrained.named(chosen).recorded_as("sentence_model")
    if table and (named or all(table.text.get("description", [""]))):
        sentences.of_classes(table, origin, out, cache, device, store=True)

    ids = filed or found
    paths = [source / image for image in ids]
    X, unreadable = image_files.encode(paths, origin, cache, device, precision, ids)
    left = {ids[position]: why for position, why in unreadable.items()}
    left |= dict.fromkeys(loose, "not in a class's folder")
    ids = [image for image in ids if image not in left]
    rows = pd.DataFrame({"class": [label_of[i] for i in ids], "id": ids} if filed else {"id": ids})
    buffer = io.BytesIO()
    np.save(buffer, X)
    files.write(out / "features.npy", buffer.getvalue())
    files.write(out / "labels.csv", files.to_csv(rows), keep_old=True)
    manifest.write(out, origin, source)

    (out / "skipped.csv").unlink(missing_ok=True)
    if left:
        skipped = pd.DataFrame(left.items(), columns=["id", "why"]).map(labels.printable)
        files.write(out / "skipped.csv", files.to_csv(skipped))
        lines = [f"  {image}: {why}" for image, why in skipped.head(10).itertuples(index=False)]
        lines.insert(0, f"Skipped {len(left)}, all listed in {out / 'skipped.csv'}:")
        print("\n".join(lines), file=sys.stderr)
    kinds = f" of {rows['class'].nunique()} classes" if filed else ", unlabelled"
    return f"{out}: {len(X)} images{kinds}, with {X.shape[1]} features from {origin['backbone']}."


def _origin(
    out: Path, backbone: str | None, sentence_model: str | None, prompts: Sequence[str]
) -> Origin:
    """That of an earlier extraction in `out`, brought up to date. Other features are left alone.

    A vision-language backbone also embeds the classes, unless another sentence model is asked for,
    or `out` was made with that backbone in another way.
    """
    if out.is_dir() and not ((out / manifest.NAME).exists() or (out / CACHE).is_dir()):
        taken = [p for p in out.iterdir() if p.stem.casefold() in WRITTEN and p.is_file()]
        outputs = ((path, files.EXTRACTED) for path in taken)
        files.check_outputs(*outputs, advice="Give --out another folder.")
    try:
        origin = manifest.read(out)
    except manifest.Damaged:
        warn(f"{out / manifest.NAME} is damaged, and is written again from today's options.")
        origin = {}
    model = Pretrained.named(backbone or origin.get("backbone", backbones.VISION_LANGUAGE))
    is_new = origin.get("backbone") != model.name
    if sentence_model and Pretrained.named(sentence_model) != model:
        if prompts:
            raise ZslkitError("--prompt is for the backbone's text model. Drop --sentence-model.")
    elif prompts or (
        (sentence_model or "prompts" in origin or is_new) and model.kind() in TWO_TOWERS
    ):
        return backbones.shared_space(model, prompts or origin.get("prompts", []))
    if "prompts" in origin:
        origin = {}
    origin["preparation"] = backbones.preparation_for(model)
    return origin | {"format": manifest.FORMAT} | model.recorded_as("backbone")


def _copy(table: ClassList, out: Path, own: Path | None) -> None:
    """To `out`, in place of its `own` table. JSON and lists become CSV."""
    for note in table.notes:
        warn(note)
    if table.path == own:
        return
    content: str | bytes = table.path.read_bytes()
    suffix = table.path.suffix.casefold()
    if not table.lines or table.names_suffice:
        text = {name: cells for name, cells in table.text.items() if name != "id" or any(cells)}
        numbers = pd.DataFrame(table.numbers, columns=list(table.columns))
        content, suffix = files.to_csv(pd.DataFrame(text).join(numbers)), ".csv"
    target = out / f"classes{'.xlsx' if suffix == '.xlsx' else '.csv'}"
    if own and own != target:
        files.set_aside(own)
    files.write(target, content, keep_old=True)


def _write_template(out: Path, labels: list[str], names_suffice: bool) -> None:
    template = pd.DataFrame({"class": labels, "description": ""})
    files.write(out / "classes.csv", "\ufeff" + files.to_csv(template))  # marked, for Excel
    advice = (
        "Every class needs a description, those with images too: from them the model learns what "
        f"the words mean. Fill in {out / 'classes.csv'} before `zslkit fit`."
    )
    if names_suffice:
        advice = f"The folders name the classes. You may add sentences in {out / 'classes.csv'}."
    print(advice, file=sys.stderr)
