"""From a folder of images to a dataset folder in the plain layout."""

import io
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from zslkit import files
from zslkit.data import manifest
from zslkit.data.images import backbones, image_files, labels
from zslkit.data.manifest import Origin
from zslkit.data.tables import class_table, own_files, sentences
from zslkit.data.tables.class_table import ClassTable
from zslkit.errors import ZslkitError, warn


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
    origin = _origin(out, backbone, sentence_model and backbones.resolve(sentence_model), prompts)
    named = "prompts" in origin  # so a class needs only its name
    found = image_files.listed(source)
    filed = [image for image in found if "/" in image]
    loose = [image for image in found if "/" not in image] if filed else []
    if not found:
        raise ZslkitError(f"{source} has no images.")
    own = own_files.find(out, "classes") if out.is_dir() else None
    path = classes or own_files.find(source, "classes") or own or class_table.find(source, named)
    table = ClassTable.read(path, named).without_bookkeeping() if path else None
    label_of = labels.of(filed, table.labels if table else None, source)
    if table:
        table.require(label_of.values(), (f"the image {source / image}" for image in label_of))
        if not (named or table.sheet.columns or path == own):
            table.sentences()
    (out / backbones.CACHE).mkdir(parents=True, exist_ok=True)
    if table:
        _copy(table, out, own)
    elif label_of:
        _write_template(out, sorted(set(label_of.values())), named)
        table = ClassTable.read(out / "classes.csv", named) if named else None

    if sentence_model or (table and "description" in table.sheet.text):
        chosen = sentence_model or origin.get("sentence_model", sentences.MODEL)
        origin["sentence_model"] = backbones.resolve(chosen)
    if table and (named or all(table.sheet.text.get("description", [""]))):
        sentences.of_classes(table, origin, out, keep=True, device=device)

    ids, X, unreadable = image_files.encode(
        source, filed or found, origin, out / backbones.CACHE, device, precision
    )
    rows = pd.DataFrame({"class": [label_of[i] for i in ids], "id": ids} if filed else {"id": ids})
    buffer = io.BytesIO()
    np.save(buffer, X)
    files.write(out / "features.npy", buffer.getvalue())
    files.write(out / "labels.csv", files.to_csv(rows), keep_old=True)
    manifest.write(out, origin, source)

    left = unreadable | dict.fromkeys(loose, "not in a class's folder")
    (out / "skipped.csv").unlink(missing_ok=True)
    if left:
        skipped = pd.DataFrame(left.items(), columns=["id", "why"]).map(labels.printable)
        files.write(out / "skipped.csv", files.to_csv(skipped))
        lines = [f"  {image}: {why}" for image, why in skipped.head(10).itertuples(index=False)]
        print(
            f"Skipped {len(left)}, all listed in {out / 'skipped.csv'}:",
            *lines,
            sep="\n",
            file=sys.stderr,
        )
    kinds = f" of {rows['class'].nunique()} classes" if filed else ", unlabelled"
    features = f"{X.shape[1]} features from {origin['backbone']}"
    return f"{out}: {len(ids)} images{kinds}, with {features}."


def _origin(
    out: Path, backbone: str | None, sentence_model: str | None, prompts: Sequence[str]
) -> Origin:
    """That of an earlier extraction in `out`, brought up to date. Other features are left alone.

    A vision-language backbone also embeds the classes, unless another sentence model is asked for,
    or `out` was made with that backbone in another way.
    """
    if out.is_dir() and not ((out / manifest.NAME).exists() or (out / backbones.CACHE).is_dir()):
        for path in out.iterdir():
            if path.stem.casefold() in ("features", "labels", "skipped") and path.is_file():
                raise ZslkitError(f"{path} would be replaced. Give --out another folder.")
    try:
        origin = manifest.read(out)
    except manifest.Damaged:
        warn(f"{out / manifest.NAME} is damaged, and is written again from today's options.")
        origin = {}
    name = backbones.resolve(backbone or origin.get("backbone", backbones.BACKBONE))
    if sentence_model not in (None, name):
        if prompts:
            raise ZslkitError(
                "--prompt is for the backbone's own text model. Drop --sentence-model."
            )
    elif prompts or (
        (sentence_model or "prompts" in origin or origin.get("backbone") != name)
        and backbones.has_two_towers(name)
    ):
        backbones.require_two_towers(name)
        return backbones.shared_space(name, prompts or origin.get("prompts", []))
    if "prompts" in origin:
        origin = {}
    if (origin.get("format"), origin.get("backbone")) != (manifest.FORMAT, name):
        origin["preparation"] = backbones.preparation_for(name)
    return origin | {"format": manifest.FORMAT, "backbone": name}


def _copy(table: ClassTable, out: Path, own: Path | None) -> None:
    """To `out`, in place of its `own` table. JSON and lists become CSV."""
    sheet, suffix = table.sheet, table.sheet.path.suffix.casefold()
    for note in sheet.notes:
        warn(note)
    if sheet.path == own:
        return
    content: str | bytes = sheet.path.read_bytes()
    if not sheet.lines or (table.names_suffice and not sheet.columns):
        numbers = pd.DataFrame(sheet.numbers, columns=sheet.columns)
        content = files.to_csv(pd.concat([pd.DataFrame(sheet.text), numbers], axis=1))
        suffix = ".csv"
    target = out / f"classes{'.xlsx' if suffix == '.xlsx' else '.csv'}"
    if own and own != target:
        files.set_aside(own)
    files.write(target, content, keep_old=True)


def _write_template(out: Path, names: list[str], names_suffice: bool) -> None:
    template = pd.DataFrame({"class": names, "description": ""})
    files.write(out / "classes.csv", "\ufeff" + files.to_csv(template))  # marked, for Excel
    advice = (
        "Every class needs a description, those with images too: from them the model learns what "
        f"the words mean. Fill in {out / 'classes.csv'} before `zslkit fit`."
    )
    if names_suffice:
        advice = f"The folders name the classes. You may add sentences in {out / 'classes.csv'}."
    print(advice, file=sys.stderr)
