"""Sweeps on generated data of CUB's size: work that is shared, and work side by side."""

import io
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from statistics import median
from typing import Any

import distributed

import zslkit as zk
from benchmarks import generated, measure

SEEDS = 4


def start() -> Iterator[dict[str, Any]]:
    """The median of eleven calls."""
    command = [sys.executable, "-m", "zslkit", "--help"]
    times = [measure.seconds(subprocess.check_output, command) for _ in range(11)]
    yield {"Command": "`zslkit --help`", "Seconds": f"{median(times):.2f}"}


def shared(device: str) -> Iterator[dict[str, Any]]:
    """Each run from nothing, and then after those above it in one store. Fits have 3 epochs."""
    data = _data()
    runs: list[tuple[type[zk.DETC | zk.VZSL], dict[str, Any], dict[str, Any]]] = [
        (zk.DETC, {}, {"setting": "zsl"}),
        (zk.DETC, {}, {"setting": "gzsl"}),
        (zk.DETC, {"classifier": "softmax", "ratio": 1}, {"setting": "gzsl"}),
        (zk.DETC, {"classifier": "softmax", "ratio": 3}, {"setting": "gzsl"}),
        (zk.VZSL, {}, {"setting": "zsl"}),
        (zk.VZSL, {}, {"setting": "transductive"}),
        (zk.VZSL, {}, {"setting": "zsl", "shots": 2}),
    ]
    with tempfile.TemporaryDirectory() as out:
        for cls, parameters, task in runs:
            method = cls(epochs=3, adapt_rounds=3, device=device, **parameters)
            cold, cold_seconds, _ = _run(method, data, **task)
            warm, warm_seconds, log = _run(method, data, out=out, **task)
            words = [
                cls.__name__,
                *(f"{name}={value}" for name, value in (task | parameters).items()),
            ]
            yield {
                "Run": " ".join(words),
                "Cold, s": f"{cold_seconds:.1f}",
                "With the store, s": f"{warm_seconds:.1f}",
                "Fit": "reused" if "from a stored fit" in log else "made",
                "Equal": "yes" if cold == warm else "NO",
            }


def workers(device: str) -> Iterator[dict[str, Any]]:
    """Four seeds of DETC with 8 epochs. Starting the workers is part of the time."""
    data, method = _data(), zk.DETC(epochs=8, device=device)
    alone, least, _ = _run(method, data, seeds=SEEDS)

    def row(name: str, outcome: Any, seconds: float, _: str = "") -> dict[str, Any]:
        return {
            "Workers": name,
            "Seconds": f"{seconds:.0f}",
            "Speed-up": f"{least / seconds:.2f}",
            "Equal": "yes" if outcome == alone else "NO",
        }

    yield row("one", alone, least)
    yield row("`jobs=2`", *_run(method, data, seeds=SEEDS, jobs=2))
    with _cluster() as address:
        yield row("two, through Dask", *_run(method, data, seeds=SEEDS, scheduler=address))
    ceiling = {"Workers": "two bare matmul loops", "Speed-up": f"{measure.two_cores():.2f}"}
    yield dict.fromkeys(row("", alone, least), "") | ceiling


@contextmanager
def _cluster() -> Iterator[str]:
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": 0}
    # Each process has a status page, which by default listens on every interface.
    pages = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(host="127.0.0.1", **pages, **options) as cluster:
        yield cluster.scheduler_address


def _data() -> zk.Dataset:
    return generated.dataset(generated.CUB, 7057, 2967)


def _run(method: zk.Method, data: zk.Dataset, **options: Any) -> tuple[Any, float, str]:
    """Every seed's losses and predictions, the seconds, and the progress messages."""
    runs: list[dict[str, Any]] = []
    with redirect_stderr(io.StringIO()) as log:
        seconds = measure.seconds(lambda: runs.extend(zk.run(method, data, **options).runs))
    outcome = [[run[part] for part in ("history", "adapt_history", "predicted")] for run in runs]
    return outcome, seconds, log.getvalue()
