"""From a folder of images to a dataset folder in the plain layout."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from zslkit import files
from zslkit.data.images import backbones, image_files
from zslkit.data.tables import own_files, sentences, sheets
from zslkit.data.tables.own_files import FORMAT, MANIFEST, ClassTable
from zslkit.errors import ZslkitError


def extract(
    source: Path, out: Path, classes: Path | None, backbone: str | None, sentence_model: str | None
) -> str:
    """A subfolder of `source` is a class. With none, the rows are unlabelled, for `predict`.

    Whatever can be refused is refused before the slow part. Returns a summary.
    """
    if not source.is_dir():
        raise ZslkitError(f"{source} is not a folder.")
    made = _earlier_manifest(out)
    made["backbone"] = backbones.resolve(backbone or made.get("backbone", backbones.BACKBONE))
    found = image_files.listed(source)
    filed = [image for image in found if "/" in image]
    loose = [image for image in found if "/" not in image] if filed else []
    if not found:
        raise ZslkitError(f"{source} has no images.")
    (out / backbones.CACHE).mkdir(parents=True, exist_ok=True)

    labels = {image: sheets.label(_printable(image).partition("/")[0]) for image in filed}
    table = _class_table(source, out, classes, sorted(set(labels.values())))
    if table and "description" in table.sheet.text:
        chosen = sentence_model or made.get("sentence_model", sentences.MODEL)
        made["sentence_model"] = backbones.resolve(chosen)
        if all(table.sheet.text["description"]):
            sentences.embed(table.sentences(), made["sentence_model"], out, keep=True)
    elif sentence_model:
        made["sentence_model"] = backbones.resolve(sentence_model)

    ids, X, unreadable = image_files.encode(
        source, filed or found, made["backbone"], out / backbones.CACHE
    )
    rows = pd.DataFrame({"class": [labels[i] for i in ids], "id": ids} if filed else {"id": ids})
    buffer = io.BytesIO()
    np.save(buffer, X)
    files.write(out / "features.npy", buffer.getvalue())
    files.write(out / "labels.csv", files.to_csv(rows), keep_old=True)
    files.write(out / MANIFEST, json.dumps({"format": FORMAT, **made}, indent=2))

    left = unreadable | dict.fromkeys(loose, "not in a class's folder")
    (out / "skipped.csv").unlink(missing_ok=True)
    if left:
        skipped = pd.DataFrame(left.items(), columns=["id", "why"]).map(_printable)
        files.write(out / "skipped.csv", files.to_csv(skipped))
        lines = [f"  {image}: {why}" for image, why in skipped.head(10).itertuples(index=False)]
        print(
            f"Skipped {len(left)}, all listed in {out / 'skipped.csv'}:",
            *lines,
            sep="\n",
            file=sys.stderr,
        )
    kinds = f" of {rows['class'].nunique()} classes" if filed else ", unlabelled"
    return f"{out}: {len(ids)} images{kinds}, with {X.shape[1]} features from {made['backbone']}."


def _earlier_manifest(out: Path) -> dict[str, str]:
    """The manifest of an earlier extraction there. Features from anywhere else are left alone."""
    if out.is_dir() and not ((out / MANIFEST).exists() or (out / backbones.CACHE).is_dir()):
        for path in out.iterdir():
            if path.stem.casefold() in ("features", "labels") and path.is_file():
                raise ZslkitError(f"{path} would be replaced. Give --out another folder.")
    return own_files.manifest(out)


def _class_table(
    source: Path, out: Path, given: Path | None, labels: list[str]
) -> ClassTable | None:
    """Copy the class table to `out`, or with none, write a template there."""
    own = own_files.find(out, "classes")
    if (path := given or own_files.find(source, "classes") or own) is None:
        if labels:
            template = pd.DataFrame({"class": labels, "description": ""})
            files.write(out / "classes.csv", "\ufeff" + files.to_csv(template))  # marked, for Excel
            print(
                "Every class needs a description, those with images too: from them the model "
                f"learns what the words mean. Fill in {out / 'classes.csv'} before `zslkit fit`.",
                file=sys.stderr,
            )
        return None
    table = ClassTable.read(path)
    table.require(labels, [f"a folder in {source}"] * len(labels))
    if not table.sheet.columns and path != own:
        table.sentences()
    target = out / f"classes{'.xlsx' if path.suffix.casefold() == '.xlsx' else '.csv'}"
    content = path.read_bytes()
    if own and own != target:
        files.set_aside(own)
    files.write(target, content, keep_old=True)
    return table


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()
