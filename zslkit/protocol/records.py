"""The stored run records. Reading them needs no data, no GPU and no torch."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from zslkit import files
from zslkit.errors import ZslkitError, warn

FOLDER = "runs"
CALIBRATED = {name: f"{name}_calibrated" for name in ("unseen", "seen", "harmonic")}
FIRST = ["method", "dataset", "setting", "shots", "on", "seed"]
MADE_WITH = ["device", "precision", "torch", "libraries", "source"]

Record = dict[str, Any]


def load_results(folder: files.PathLike) -> pd.DataFrame:
    """One row for each run that is stored in a results folder. Accuracies are in percent.

    The columns are `method`, `dataset`, `setting`, `shots`, `on` and `seed`, then the metrics, the
    parameters, and what the run was made from. Runs under other code or data have rows of their
    own, and `source` and `fingerprint` tell them apart.
    """
    runs = files.expand(folder) / FOLDER
    if not (paths := sorted(runs.glob("*.json"))):
        raise ZslkitError(
            f'{folder} has no stored runs. Give the folder that has "{FOLDER}" in it.'
        )
    found = {path: read_record(path) for path in paths}
    if damaged := [path.name for path, record in found.items() if record is None]:
        warn(
            f"{len(damaged)} of the runs in {runs} are damaged, and left out. One is {damaged[0]}."
        )
    records = list(filter(None, found.values()))
    first = pd.DataFrame([r | {"dataset": r["data"]["name"]} for r in records], columns=FIRST)
    metrics = pd.DataFrame(
        [{metric_name(r, m): v for m, v in r["metrics"].items()} for r in records]
    )
    made = pd.DataFrame(
        [r | r["data"] for r in records],
        columns=[
            "features",
            "embeddings",
            "split",
            "peeks",
            "fit_seconds",
            *MADE_WITH,
            "fingerprint",
        ],
    )
    taken = {*first, *metrics, *made}
    params = pd.DataFrame([record["params"] for record in records])
    params = params.rename(columns=lambda name: f"{name} (parameter)" if name in taken else name)
    return pd.concat([first, metrics, params, made], axis=1).sort_values(FIRST, ignore_index=True)


def metric_name(record: Record, metric: str) -> str:
    """As a column. With a seen-class offset, U, S and H have other names than without one."""
    return CALIBRATED.get(metric, metric) if record["params"].get("calibrate") else metric


def read_record(path: Path) -> Record | None:
    """None if it is absent or damaged."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        record = json.loads(path.read_bytes())
        if record.pop("checksum") == files.digest(record):
            return record
    return None


def stored_records(folder: Path, method: str | None = None) -> Iterator[Record]:
    start = "" if method is None else file_name(method, "")
    return filter(None, map(read_record, (folder / FOLDER).glob(f"{start}*.json")))


def file_name(method: str, rest: str) -> str:
    return re.sub(r"[^\w.-]", "-", f"{method}-{rest}")
