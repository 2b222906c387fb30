"""Prints the seconds of some fits. It uses only what every release has, so any can run it."""

import time
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd

import zslkit as zk

ROWS, FEATURES, ATTRIBUTES = 10, 256, 64


def report(name: str, method: zk.Method, *inputs: object) -> None:
    started = time.perf_counter()
    method.fit(*inputs)  # type: ignore[arg-type]
    print(name, time.perf_counter() - started, flush=True)


def problem(count: int) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    """Class means that are a bent map of the descriptions, and noise."""
    random, y = np.random.default_rng(0), np.repeat(np.arange(count), ROWS)
    classes = random.random((count, ATTRIBUTES))
    means = np.tanh((classes - 0.5) @ random.normal(size=(ATTRIBUTES, FEATURES)) / 2)
    return means[y] + 3 * random.normal(size=(len(y), FEATURES)), y, pd.DataFrame(classes)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for cls in (zk.KernelGaussian, zk.baselines.GFZSL):
        cls(device="cpu").fit(*problem(20))  # torch loads much at its first use
        for count in (300, 3000):
            report(f"{cls.__name__}, {count:,} classes", cls(device="cpu"), *problem(count))
    with suppress(zk.ZslkitError):  # the features may not be here
        data = zk.load("CUB", features="vgg")
        rows = data.X[data.train], data.y[data.train], data.classes
        report("KernelGaussian, CUB `vgg`", zk.KernelGaussian(device="cpu"), *rows)
