"""What a dataset is, and whether a result on it can be trusted."""

from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from zslkit import checks
from zslkit.data.benchmarks import xlsa17
from zslkit.data.benchmarks.matlab import MatFile
from zslkit.data.benchmarks.xlsa17 import PUBLISHED
from zslkit.data.dataset import Dataset
from zslkit.errors import Unsupported, ZslkitError

MOST_COPIES = 0.01  # of the rows scored. Public datasets have a few repeated photographs
FAR_LARGER = 20  # times the median deviation of a feature
CHUNK = 4096  # rows
FAR_ABOVE_CHANCE = 0.25  # of the way from chance to 100%


class Finding(NamedTuple):
    check: str
    found: int
    invalid: bool
    """Whether finding any stops a run."""
    detail: str = ""


def require_valid(data: Dataset, scored: np.ndarray, labels: pd.Index) -> None:
    """Refuse a run that trains as usual and scores these rows among these classes."""
    used = np.concatenate([data.train, scored])
    for finding in (_bad_rows(data, used), _bad_descriptions(data, labels), _copies(data, scored)):
        if finding.found and finding.invalid:
            raise ZslkitError(f"{data.name} cannot give a valid result: {finding.detail}")


def findings(data: Dataset) -> list[Finding]:
    test = np.concatenate([data.test_seen, data.test_unseen])
    labels = data.seen.union(data.unseen)
    splits = [Finding(check, found, True) for check, found in data.faults().items()]
    copies = [_copies(data, rows) for rows in (test, data.test_unseen)]
    table, twins = data.classes.loc[labels], checks.alike_when_scaled(data.classes)
    constant = table.columns[table.loc[data.seen].nunique() < 2]
    alike = f"at unit length, nothing tells apart {_some(twins)}."
    unused = f"nothing is learned of {_some(constant)}."
    return [
        *splits,
        _bad_rows(data, np.concatenate([data.train, test])),
        _bad_descriptions(data, labels),
        max(copies, key=lambda finding: finding.invalid),
        Finding("classes with identical descriptions", len(twins), False, alike),
        Finding("attributes constant among seen classes", len(constant), False, unused),
        _order(data),
        _units(data),
    ]


def report(data: Dataset) -> tuple[str, list[str]]:
    """The text that `zslkit audit` prints, and the checks that make a result invalid."""
    found, rowless = findings(data), len(data.classes) - len(set(data.y))
    described = data.origin.get("descriptions")
    lines = [
        data.title,
        f"{len(data.X):,} rows of {data.X.shape[1]:,} features: {len(data.train):,} to train, "
        f"{len(data.test_seen):,} seen and {len(data.test_unseen):,} unseen to test.",
        f"{len(data.classes):,} classes of {data.classes.shape[1]:,} attributes: {len(data.seen)} "
        f"seen ({len(data.val_classes)} for validation), {len(data.unseen)} unseen, {rowless} "
        "with no rows.",
        *_release(data),
        *([f"The descriptions are {described}."] if described else []),
        *_on_shared_space(data),
        *(f"Note: {note}" for note in data.notes),
        "",
    ]
    for check, count, invalid, detail in found:
        verdict = ("INVALID" if invalid else "caution") if count else "ok"
        lines.append(
            f"{verdict:8}{check}: {count:,}" + (f" ({detail[:-1]})" if count and detail else "")
        )
    return "\n".join(lines), [one.check for one in found if one.found and one.invalid]


def of_split_files(folder: Path) -> list[str]:
    """What the split files alone say, in a folder that has no features."""
    lines = []
    for path in sorted(folder.glob(f"[!.]*{xlsa17.SPLITS}.mat")):
        rows = xlsa17.row_lists(MatFile(path, xlsa17.ROW_LISTS), checks.MOST_ROWS, "rows allowed")
        parts = [rows.get(key, np.empty(0)) for key in xlsa17.ROW_LISTS[:3]]
        sizes = tuple(map(len, parts))
        lines.append(
            "{} alone: {:,} rows to train, {:,} seen and {:,} unseen to test.".format(path, *sizes)
        )
        lines += [
            f"Those are the published sizes of {name}'s proposed split."
            for name, published in PUBLISHED.items()
            if published[3:6] == sizes
        ]
        shared = sum(len(np.intersect1d(*pair)) for pair in combinations(parts, 2))
        lines.append(f"Rows shared between those parts: {shared:,}")
        lines += [f"Note: {note}" for note in xlsa17.leak(rows, path.name)]
    return lines


def _release(data: Dataset) -> list[str]:
    if not data.release:
        return []
    name = xlsa17.published_as(data)
    match = f"the published sizes of {name}'s proposed split" if name else "no published sizes"
    return [f"Its split file is laid out like the {data.release}, and has {match}."]


def _bad_rows(data: Dataset, rows: np.ndarray) -> Finding:
    finite = [
        np.isfinite(data.X[part]).all(1) for part in np.split(rows, range(CHUNK, len(rows), CHUNK))
    ]
    bad = np.sort(rows[~np.concatenate(finite)])
    detail = (
        f"its features have a missing or infinite value in row {_some(bad, 1)}, counted from 0."
    )
    return Finding("rows with a NaN or infinite value", len(bad), True, detail)


def _bad_descriptions(data: Dataset, labels: pd.Index) -> Finding:
    table = data.classes.loc[labels]
    bad = table.index[~np.isfinite(table).all(axis=1)]
    detail = f'its description of "{_some(bad, 1)}" has a missing or infinite value.'
    return Finding("descriptions with a NaN or infinite value", len(bad), True, detail)


def _copies(data: Dataset, scored: np.ndarray) -> Finding:
    trained = {hash(data.X[row].tobytes()): row for row in data.train}
    pairs = [(row, trained.get(hash(data.X[row].tobytes()))) for row in np.sort(scored)]
    copies = [f"row {row} repeats row {source}" for row, source in pairs if source is not None]
    detail = (
        f"{len(copies):,} of {len(scored):,} test rows are duplicates of training rows: "
        f"{_some(copies, 2)}, counted from 0. More than {MOST_COPIES:.0%} stops a run."
    )
    invalid = len(copies) > MOST_COPIES * len(scored)
    return Finding("test rows that duplicate a training row", len(copies), invalid, detail)


def _order(data: Dataset) -> Finding:
    """If the rows were in another order than the labels, the class means would differ by chance.

    Their spread is compared with its spread under shuffled labels.
    """
    rng = np.random.default_rng(0)
    rows = rng.permutation(data.train)[:CHUNK]
    X, y = np.nan_to_num(data.X[rows], posinf=0, neginf=0), pd.factorize(data.y[rows])[0]
    X = X / X.std(0).clip(1e-12)  # or a column with a large unit would drown the others
    X = X @ rng.normal(size=(X.shape[1], 128))  # keeps distances, and is quick to average

    def spread(labels: np.ndarray) -> float:
        groups = pd.DataFrame(X - X.mean(0)).groupby(labels)
        return float(groups.mean().pow(2).sum(axis=1) @ groups.size())

    testable = len(rows) >= 2 * len(set(y)) > 2
    chance = [spread(rng.permutation(y)) for _ in range(20)] if testable else []
    unrelated = testable and spread(y) < np.mean(chance) + 4 * np.std(chance)
    detail = "shuffled labels separate the rows as well, so they may be in another order."
    return Finding(
        "features that do not fit the order of the labels", int(unrelated), False, detail
    )


def _units(data: Dataset) -> Finding:
    rows = np.random.default_rng(0).permutation(data.train)[:CHUNK]
    deviations = np.nan_to_num(data.X[rows], posinf=0, neginf=0).std(0) if len(rows) else np.ones(1)
    usual = np.median(deviations)
    large = int((deviations > FAR_LARGER * usual).sum()) if usual else 0
    detail = (
        f"the largest deviation is {deviations.max() / (usual or 1):,.0f} times the median one. If "
        "the columns have different units, try giving each a deviation of 1."
    )
    return Finding("features that vary far more than the others", large, False, detail)


def _some(values: object, most: int = 4) -> str:
    return ", ".join(map(str, np.asarray(values)[:most]))


def require_shared_space(data: Dataset, method: str) -> None:
    if not data.shared_space:
        raise Unsupported(
            f"{method} needs rows and descriptions in one shared space, as from SigLIP or CLIP, "
            f"and {data.label} has none. {_how_to_declare(data)}"
        )


def _on_shared_space(data: Dataset) -> list[str]:
    """What the plain cosine says of the declaration, on training rows alone."""
    width, chance = data.X.shape[1], 1 / max(1, len(data.seen))
    if data.classes.shape[1] < width or len(data.seen) < 2:
        return []
    rows = np.random.default_rng(0).permutation(data.train)[:CHUNK]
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
    if data.origin.get("descriptions_replaced"):
        return 'Leave out the option "descriptions".'
    if "descriptions" in data.origin or data.split in ("proposed", "standard"):
        return "In a benchmark folder, the first embeddings must have the name of the features."
    if data.origin.get("prompts"):
        return 'Leave out the option "embeddings", so that the names of the classes are used.'
    if "backbone" in data.origin:
        return "Run `zslkit extract` with such a --backbone, into a new folder."
    return (
        'To declare one, put {"shared_space": true} in the folder\'s zslkit.json, or pass '
        "shared_space=True to Dataset.from_arrays."
    )
