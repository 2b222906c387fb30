"""Where runs are computed: in this process, or in several on this machine."""

import multiprocessing
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import scipy
import sklearn
import torch
from joblib import Parallel, delayed, parallel_config

from zslkit import hardware, source
from zslkit.errors import ZslkitError
from zslkit.training import loop

Machine = dict[str, str]
"""The properties of a machine that can change a result. They are part of a run's key."""


def this_machine(device: str, precision: str) -> Machine:
    resolved = hardware.resolve_device(device)
    return {
        "device": hardware.device_name(resolved),
        "precision": hardware.resolve_precision(precision, resolved),
        "torch": str(torch.__version__),
        "libraries": ", ".join(f"{m.__name__} {m.__version__}" for m in (np, pd, scipy, sklearn)),
    }


def quietly(function: Callable[..., Any], *arguments: Any) -> Any:
    """For calls made side by side, whose progress bars would write over one another."""
    token = loop.show_progress.set(False)
    try:
        return function(*arguments)
    finally:
        loop.show_progress.reset(token)


class Workers:
    """`jobs` processes of one thread each. joblib maps one copy of the features into them all."""

    def __init__(self, jobs: int = 1) -> None:
        if not isinstance(jobs, Integral) or jobs < 1:
            raise ZslkitError(f"jobs must be a whole number, 1 or more, not {jobs!r}.")
        self._jobs: int = jobs
        self._gpus: list[int] = []

    def machine(self, device: str, precision: str) -> Machine:
        """The real device and precision for those two parameters, where the runs are computed."""
        if hardware.resolve_device(device) == torch.device("cuda"):  # no one GPU is named
            self._gpus = hardware.equal_gpus()
        return this_machine(device, precision)

    def place(self, runs: int) -> str | None:
        """Where that many runs would go, unless they stay in this process."""
        count = min(self._jobs, runs)
        return f"{count} workers" if count > 1 else None

    def map(
        self, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]], count: int
    ) -> Iterator[tuple[int, Any]]:
        """The number and the value of each of the `count` calls, as each ends.

        A call that could not be completed may have an exception as its value.
        """
        if not self.place(count):
            yield from enumerate(function(*arguments) for arguments in calls)
            return
        # Workers keep what they have imported. joblib starts new ones if these arguments change.
        code = {"initializer": _take_gpu, "initargs": (self._gpus, source.of_users_modules())}
        with parallel_config("loky", inner_max_num_threads=1, **code):
            pool = Parallel(min(self._jobs, count), return_as="generator_unordered", batch_size=1)
        try:
            yield from pool(delayed(_numbered)(n, function, call) for n, call in enumerate(calls))
        except BrokenProcessPool as error:
            raise ZslkitError("A worker died, perhaps out of memory. Try fewer jobs.") from error


def _take_gpu(gpus: list[int], code: str) -> None:
    """As a worker starts. They are numbered in a row, and take the GPUs in turn."""
    if gpus:
        number = int(multiprocessing.current_process().name.rpartition("-")[2])
        torch.cuda.set_device(gpus[number % len(gpus)])


def _numbered(number: int, function: Callable[..., Any], call: tuple[Any, ...]) -> tuple[int, Any]:
    return number, quietly(function, *call)
