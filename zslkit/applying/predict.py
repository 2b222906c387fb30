"""A saved model, new rows and a class table in; a table of predictions out."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from zslkit import bookkeeping, checks
from zslkit.data import manifest
from zslkit.data.manifest import Origin
from zslkit.data.tables import cells, own_files, sentences
from zslkit.data.tables.class_table import ClassTable
from zslkit.errors import ZslkitError, warn
from zslkit.estimator.base import Method
from zslkit.maths import metrics

OTHER_FORMATS = (".h5", ".hdf5", ".mat", ".npz", ".parquet", ".pkl", ".pt", ".pth", ".xls")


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
    table, origin = ClassTable.read(path), manifest.completed(model.origin_)
    for note in table.sheet.notes:
        warn(note)
    if origin.get("sentence_model"):
        if "description" in table.sheet.text or not table.sheet.columns:
            return sentences.embed(table.sentences(), origin, path.parent).sort_index()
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
    origin, suffixes = manifest.completed(model.origin_), [*cells.SUFFIXES, ".npy"]
    backbone = origin.get("backbone")
    if source.is_dir() and own_files.find(source, "features", suffixes):
        made = manifest.read(source)
        if (used := made.get("backbone")) and backbone and used != backbone:
            raise ZslkitError(
                f"{source} has features from {used}, but the model needs {backbone}'s."
            )
        if used and backbone and made["preparation"] != origin["preparation"]:
            raise ZslkitError(
                f"The images of {source} were prepared in another way ({made['preparation']}) than "
                f"the model's ({origin['preparation']}). Give predict the images themselves."
            )
        rows = own_files.rows_in(source, labelled=False)
    elif source.is_file() and source.suffix.casefold() in [*suffixes, ".txt"]:
        rows = own_files.rows_of(source, labelled=False)
    elif source.suffix.casefold() in OTHER_FORMATS:
        raise ZslkitError(f"The format of {source} is not read. Write a .npy or .csv file.")
    elif backbone:
        return _images(source, origin)
    else:
        if source.is_dir():
            own_files.refuse_other_format(source, "features")
        raise ZslkitError(
            f"{source} is not a table of features (.csv, .xlsx or .npy). This model cannot take "
            "images, since its own features did not come from `zslkit extract`."
        )
    X, notes = rows.X, list(rows.sheet.notes if rows.sheet else ())
    if not rows.names and X.shape[1] > model.n_features_in_:
        X, _, notes = bookkeeping.without_in_rows(X, None, None, source)
    for note in notes:
        warn(note)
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


def _images(source: Path, origin: Origin) -> tuple[dict[str, object], np.ndarray]:
    from zslkit.data.images import image_files

    found = (
        (source, image_files.listed(source)) if source.is_dir() else (source.parent, [source.name])
    )
    ids, X, unreadable = image_files.encode(*found, origin)
    for image, why in unreadable.items():
        warn(f"Skipped {image!a}: {why}")
    return {"id": ids}, X


def _matched(table: pd.DataFrame, names: list[str], path: Path) -> pd.DataFrame:
    """A file's columns in the model's order and spelling."""
    spelt = table.rename(columns={cells.key(name): name for name in names})
    for column in spelt.columns.difference(names):
        if not (spelt[column] % 1).any():  # such as an id, which the fit left out too
            warn(f'The column "{column}" of {path} was not in the training data, so it is ignored.')
            spelt = spelt.drop(columns=column)
    return checks.columns(spelt, names, str(path))
