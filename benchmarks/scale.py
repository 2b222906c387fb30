"""Generated data of the size of VZSL's ImageNet experiment, and a very long list of classes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import psutil

import zslkit as zk
from benchmarks import generated, measure
from benchmarks.generated import IMAGENET

ROWS, TEST_ROWS = 200_000, 54_000
QUERIES, CLASSES = 100_000, 20_000


def imagenet(device: str) -> Iterator[dict[str, Any]]:
    """One epoch, then scoring among the 360 unseen classes. The memory includes the data."""
    for method in _methods(device):
        for share in (10, 1):
            yield measure.alone(_run, method, ROWS // share, TEST_ROWS // share)


def classes(device: str) -> Iterator[dict[str, Any]]:
    """`predict` for 100,000 rows among 20,000 classes, at ImageNet's widths."""
    for method in _methods(device):
        yield measure.alone(_predict, method)


def _methods(device: str) -> list[zk.Method]:
    parameters: dict[str, Any] = IMAGENET.parameters | {"epochs": 1, "device": device}
    return [zk.VZSL(**parameters), zk.DETC(**parameters), zk.KernelGaussian(device=device)]


def _run(method: zk.Method, rows: int, test_rows: int) -> dict[str, Any]:
    data, runs = generated.dataset(IMAGENET, rows, test_rows), []
    seconds = measure.seconds(lambda: runs.extend(zk.run(method, data).runs))
    return {
        "Model": type(method).__name__,
        "Training rows": f"{len(data.train):,}",
        "Test rows": f"{len(data.test_unseen):,}",
        "Fit, s": f"{runs[0]['fit_seconds']:.0f}",
        "In all, s": f"{seconds:.0f}",
        "Data, GB": f"{data.X.nbytes / measure.GB:.1f}",
        "Peak, GB": f"{measure.peak_memory():.1f}",
    }


def _predict(method: zk.Method) -> dict[str, Any]:
    table, y = generated.descriptions(IMAGENET, CLASSES), np.arange(2000) % 100
    method.fit(generated.features(IMAGENET, table, y), y, table[:100])
    X = generated.features(IMAGENET, table, np.arange(QUERIES) % 1000)
    before = psutil.Process().memory_info().rss / measure.GB
    seconds = measure.seconds(method.predict, X, table)
    return {
        "Model": type(method).__name__,
        "Seconds": f"{seconds:.0f}",
        "Above the input, GB": f"{measure.peak_memory() - before:.2f}",
    }


def pool(device: str) -> Iterator[dict[str, str]]:
    """text-gaussian on an unlabelled pool of 768 features, as `classify` fits and judges it."""
    for rows, count in [(3000, 50), (100_000, 1000), (1000, 2000), (1000, 4000), (1000, 20_000)]:
        seconds, memory = measure.alone(_pool, rows, count, device)
        sizes = {"Rows": f"{rows:,}", "Classes": f"{count:,}"}
        yield sizes | {"Seconds": f"{seconds:.1f}", "Peak, GB": f"{memory:.2f}"}


def _pool(rows: int, count: int, device: str) -> tuple[float, float]:
    shape = generated.Shape("", 768, 64, 0, count, {})
    described = generated.descriptions(shape, count)
    X = generated.features(shape, described, np.arange(rows) % count)
    text = pd.DataFrame(generated.features(shape, described, np.arange(count)))  # a row of each
    model = zk.TextGaussian(device=device)
    seconds = measure.seconds(lambda: model.fit(X[:0], [], text, unlabeled=X).membership(X, text))
    return seconds, measure.peak_memory(device)
