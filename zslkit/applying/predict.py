"""A saved model, new rows and a class table in; a table of predictions out."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from zslkit import checks
from zslkit.data.tables import cells, own_files, sentences
from zslkit.errors import ZslkitError, warn
from zslkit.estimator.base import Method
from zslkit.maths import metrics


def predict(model: Method, source: Path, classes: Path, top: int) -> pd.DataFrame:
    """Each row's id, and its `top` classes, each with its probability among these candidates."""
    table = _candidates(model, classes)
    ids, X = _rows(model, source)
    if (temperature := model.softmax_temperature()) is None:
        warn("This model's confidences are not calibrated. `zslkit fit` calibrates them.")

    def best(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        p = softmax(scores.astype(np.float64) / (temperature or 1), axis=1)
        ranks = metrics.best(scores, top)
        return ranks, np.take_along_axis(p, ranks, axis=1).round(4)

    ranks, confidences = map(np.vstack, zip(*model.map_scores(best, X, table), strict=True))
    columns = dict(ids)
    for place, (rank, p) in enumerate(zip(ranks.T, confidences.T, strict=True)):
        suffix = f"_{place + 1}" if place else ""
        columns |= {f"predicted{suffix}": table.index[rank], f"confidence{suffix}": p}
    return pd.DataFrame(columns)


def _candidates(model: Method, path: Path) -> pd.DataFrame:
    table = own_files.ClassTable.read(path)
    if name := model.origin_.get("sentence_model"):
        if "description" in table.sheet.text or not table.sheet.columns:
            return sentences.embed(table.sentences(), name, path.parent).sort_index()
        if table.sheet.columns[0] not in model.columns_:
            raise ZslkitError(
                f'The model was fitted on sentences: {path} needs a "description" column.'
            )
    attributes = table.attributes().sort_index()
    return _matched(attributes, model.columns_, path)


def _rows(model: Method, source: Path) -> tuple[dict[str, object], np.ndarray]:
    """From a table, a .npy file, a dataset folder, a folder of images or one image."""
    if not source.exists():
        raise ZslkitError(f"There is no file or folder {source}.")
    backbone, suffixes = model.origin_.get("backbone"), [*cells.SUFFIXES, ".npy"]
    if source.is_dir() and own_files.find(source, "features", suffixes):
        used = own_files.manifest(source).get("backbone")
        if used and backbone and used != backbone:
            raise ZslkitError(
                f"{source} has features from {used}, but the model needs {backbone}'s."
            )
        rows = own_files.rows_in(source, labelled=False)
    elif source.is_file() and source.suffix.casefold() in [*suffixes, ".txt"]:
        rows = own_files.rows_of(source, labelled=False)
    elif backbone:
        return _images(source, backbone)
    else:
        raise ZslkitError(
            f"{source} is not a table of features (.csv, .xlsx or .npy). This model cannot take "
            "images, since its own features did not come from `zslkit extract`."
        )
    X = rows.X
    if rows.names and model.feature_names_:
        X = _matched(pd.DataFrame(X, columns=rows.names), model.feature_names_, source).to_numpy()
    elif X.shape[1] != model.n_features_in_:
        hint = " Is it transposed?" * (len(X) == model.n_features_in_)
        raise ZslkitError(
            f"{source} has {X.shape[1]} features a row, but the model takes "
            f"{model.n_features_in_}.{hint}"
        )
    if rows.sheet and len(bad := np.flatnonzero(~np.isfinite(X).all(1))):
        raise ZslkitError(f"{rows.sheet.place(bad[0])}: that row has a NaN or infinite feature.")
    ids = rows.sheet and rows.sheet.text.get("id")
    return {"id": ids} if ids else {"row": range(len(X))}, checks.matrix(X, str(source))


def _images(source: Path, backbone: str) -> tuple[dict[str, object], np.ndarray]:
    from zslkit.data.images import image_files

    found = (
        (source, image_files.listed(source)) if source.is_dir() else (source.parent, [source.name])
    )
    ids, X, unreadable = image_files.encode(*found, backbone)
    for image, why in unreadable.items():
        warn(f"Skipped {image!a}: {why}")
    return {"id": ids}, X


def _matched(table: pd.DataFrame, names: list[str], path: Path) -> pd.DataFrame:
    """A file's columns in the model's order and spelling."""
    spelt = table.rename(columns={cells.key(name): name for name in names})
    return checks.columns(spelt, names, str(path))
