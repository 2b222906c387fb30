"""What each built-in params file would cost at full size, from timed epochs on generated rows.

The notebooks run once on a tiny dataset, which lists their runs. Each run then gets the time of its
stages at a benchmark's size. Scoring, drawing and notebooks 07 and 10 to 12 are not counted.
"""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

import zslkit as zk
from benchmarks import generated, measure
from zslkit import files
from zslkit.commands.reproduce import reproduce
from zslkit.methods import registry
from zslkit.methods.embedding import ROUND_STEPS, GaussianEmbedding
from zslkit.protocol.params import DataOptions, Params
from zslkit.running.tuning import ENOUGH_CLASSES, MOST_FOLDS
from zslkit.training import loop


class Size(NamedTuple):
    rows: int
    seen: int
    unseen: int
    attributes: int
    features: int = 2048


SIZES = {
    ("AWA2", "proposed"): Size(23_527, 40, 10, 85),
    ("CUB", "proposed"): Size(7_057, 150, 50, 312),
    ("SUN", "proposed"): Size(10_320, 645, 72, 102),
    ("AWA1", "standard"): Size(24_295, 40, 10, 85),
    ("CUB", "standard"): Size(8_855, 150, 50, 312),
    ("SUN", "standard"): Size(14_140, 707, 10, 102),
    ("FLO", None): Size(5_631, 82, 20, 1024),
    ("ImageNet", None): Size(200_000, 1000, 360, 1000, 1024),
}
NOTEBOOKS, LARGE_SCALE = (1, 2, 3, 4, 5, 6, 8, 9), 8
TIMED_ROWS = 1024
VALIDATION = 0.6  # the share of the training rows that a fit on validation or in calibration has
TINY = {"epochs": 1, "hidden": 8, "adapt_rounds": 1, "samples": 8}


def cost() -> Iterator[dict[str, str]]:
    """Core-hours of training, on one thread in fp32 unless bfloat16 is native."""
    planned = _planned_runs()
    for path in sorted(files.shipped("params").glob("*.yaml")):
        params, hours = Params.read(path), {}
        wanted = [int(number) for number in params.only] or NOTEBOOKS
        large = [one for one in params.datasets if one.data == "ImageNet"] or params.datasets[:1]
        for options in params.datasets:
            notebooks = {*wanted} - {LARGE_SCALE} if options.data != "ImageNet" else set()
            notebooks |= {*wanted} & {LARGE_SCALE} if options in large else set()
            runs = planned[planned["notebook"].isin(notebooks)]
            hours[options.data] = _seconds(runs, params, options) / 3600
        parts = ", ".join(f"{name} {value:.1f}" for name, value in hours.items())
        yield {"File": path.name, "Core-hours": f"{sum(hours.values()):.1f}", "By dataset": parts}


def _planned_runs() -> pd.DataFrame:
    """Of every method, with two seeds and two class splits."""
    data, found = _dataset(Size(450, 18, 6, 8, 16), rows=450), []
    overrides = {
        name: {key: value for key, value in TINY.items() if key in cls().get_params()}
        for name, cls in registry.METHODS.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "features.npy"), data.X)
        pd.DataFrame({"class": data.y}).to_csv(Path(folder, "labels.csv"), index=False)
        data.classes.add_prefix("a").to_csv(Path(folder, "classes.csv"), index_label="class")
        values = {"datasets": [folder], "seeds": 2, "splits": 2, "skip": [], "overrides": overrides}
        for number in NOTEBOOKS:
            params = Params.of(values | {"out": f"{folder}/{number}"}, "cost")
            if failed := reproduce(params, str(number), files.shipped("notebooks"))[1]:
                raise zk.ZslkitError(f"The runs could not be listed: {failed}")
            found.append(zk.load_results(params.out).assign(notebook=number))
    return pd.concat(found, ignore_index=True)


def _seconds(planned: pd.DataFrame, params: Params, options: DataOptions) -> float:
    size, total, fitted, made = _size(options), 0.0, set(), set()
    named = replace(_dataset(Size(8, 4, 2, 2, 2), rows=8), name=options.data)
    listed = params.methods or registry.METHODS.keys() - set(params.skip)
    for run in planned[planned["method"].isin(listed)].to_dict("records"):
        is_fold = run["split"].startswith("fold")
        if (is_fold and not params.splits) or (
            run["setting"] == "gzsl" and options.split == "standard"
        ):
            continue
        fixed = {"latent": 500} if (run["notebook"], run["method"]) == (LARGE_SCALE, "vzsl") else {}
        method: Any = params.method(run["method"], named, **fixed)
        fit = _fit_seconds(method, size)
        own = {name: str(run.get(name)) for name in [*method.get_params(), "calibrate"]}
        which = tuple(run[name] for name in ("method", "on", "split", "seed", "peeks"))
        later = {"calibrate", *method.traits.later_parameters}
        fit_key = (*which, *(value for name, value in own.items() if name not in later))
        run_key = (*which, *own.values(), run["setting"], run["shots"])
        if run_key in made:  # another notebook has it too
            continue
        seconds = 0 if fit_key in fitted else fit
        if run["shots"] or run["setting"] == "transductive":
            seconds += _adapt_seconds(
                method, fit, size, bool(run["shots"]) + (run["setting"] != "zsl")
            )
        if run["setting"] == "gzsl" and run["calibrate"]:
            seconds += VALIDATION * fit  # one that holds out more folds chooses nothing in them
        if params.trials and run["method"] not in made:
            folds = 1 if size.seen // 3 >= ENOUGH_CLASSES else MOST_FOLDS
            total += params.trials * folds * VALIDATION * fit
        fitted.add(fit_key)
        made |= {run_key, run["method"]}
        # The second seed and the second split stand for all that follow the first.
        is_second = run["split"].startswith("fold:2") if is_fold else run["seed"] == 1
        count = (params.splits if is_fold else params.seeds) - 1 if is_second else 1
        total += count * seconds * (VALIDATION if run["on"] == "validation" else 1)
    return total


def _adapt_seconds(method: Any, fit: float, size: Size, kinds: int) -> float:
    """VZSL and DETC take some steps, on half a batch of each kind of row. The others fit again."""
    if not isinstance(method, GaussianEmbedding):
        return fit
    rows = method.adapt_rounds * ROUND_STEPS * method.batch_size / 2 * (1 + kinds)
    return fit * rows / (method.epochs * size.rows)


_timed: dict[tuple[str, Size], float] = {}


def _fit_seconds(method: Any, size: Size) -> float:
    """A network's second epoch is timed on few rows. Any other fit is timed whole."""
    if method.traits.needs_shots:  # it learns from a few rows alone
        return 0
    if (key := (f"{method.display_name} {method.get_params()}", size)) not in _timed:
        is_network = hasattr(method, "epochs")
        data = _dataset(size, TIMED_ROWS if is_network else min(size.rows, 25_000))
        copy, ends = clone(method).set_params(calibrate=False), list[float]()
        token = loop.after_epoch.set(lambda: ends.append(time.perf_counter()))
        copy.set_params(**{"epochs": 2} if is_network else {})
        try:
            whole = measure.seconds(copy.fit, data.X[data.train], data.y[data.train], data.classes)
            seconds = (ends[1] - ends[0]) * method.epochs if is_network else whole
        finally:
            loop.after_epoch.reset(token)
        _timed[key] = seconds * size.rows / len(data.train)
    return _timed[key]


def _size(options: DataOptions) -> Size:
    if options.data == "glyphs":
        data = options.load()
        return Size(
            len(data.train),
            len(data.seen),
            len(data.unseen),
            data.classes.shape[1],
            data.X.shape[1],
        )
    size = SIZES[options.data, options.split]
    size = size._replace(attributes=1024) if options.embeddings == "sent" else size
    return size._replace(features=4096) if options.features == "vgg19" else size


@lru_cache(maxsize=3)
def _dataset(size: Size, rows: int) -> zk.Dataset:
    shape = generated.Shape("", size.features, size.attributes, size.seen, size.unseen, {})
    data = generated.dataset(shape, rows, 25 * size.unseen)
    return replace(data, classes=data.classes.abs())  # attributes are never negative
