"""What runs on a worker of a `cluster.Cluster`.

Dask drops the copies of scattered data that no task needs at the moment. So a worker keeps the
matrices that it has been sent here, until it stops.
"""

import ctypes
import math
import pickle
import platform
from typing import Any, NamedTuple

import distributed
import numpy as np

from zslkit import source
from zslkit.running.workers import Machine, quietly, this_machine

CODE = source.of_package("**/*.py")
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h

_kept: dict[str, np.ndarray] = {}  # by a digest of the content
_arriving: dict[str, np.ndarray] = {}


class NeedsMatrices(NamedTuple):
    """The answer of a worker that lacks a call's matrices."""

    worker: str


def describe_worker(asked: list[tuple[str, str]], dask_worker: Any) -> tuple[str, list[Machine]]:
    # A worker near its limit pauses until memory is freed, and here none would be.
    dask_worker.memory_manager.memory_pause_fraction = math.inf
    return CODE, [this_machine(*pair) for pair in asked]


def lacking(names: list[str]) -> list[str]:
    return [name for name in names if name not in _kept]


def receive(name: str, length: int, start: int, rows: np.ndarray) -> None:
    if name not in _kept:
        if name not in _arriving:
            _arriving[name] = np.empty((length, rows.shape[1]), rows.dtype)
        _arriving[name][start : start + len(rows)] = rows
        if start + len(rows) == length:
            _kept[name] = _arriving.pop(name)
            _kept[name].flags.writeable = False


def matrix(name: str) -> np.ndarray:
    return _kept[name]


def call(content: bytes, names: list[str]) -> Any:
    if lacking(names):
        return NeedsMatrices(distributed.get_worker().address)
    function, arguments = pickle.loads(content)
    _reuse_memory()
    return quietly(function, *arguments)


def _reuse_memory() -> None:
    """Dask's nanny has glibc return freed memory at once, so each step would map its own anew.

    These are the thresholds to which glibc rises by itself in any other process.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, size in {M_MMAP_THRESHOLD: 2**25, M_TRIM_THRESHOLD: 2**26}.items():
            ctypes.CDLL(None).mallopt(option, size)
