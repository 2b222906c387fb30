"""The workers of a Dask cluster, which need no disk in common with the caller.

Dask's client is used directly. Its joblib backend leaves each argument on a single worker, so that
a run is lost with that worker.
"""

import ctypes
import io
import math
import pickle
import platform
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import numpy as np

from zslkit import source
from zslkit.errors import ZslkitError
from zslkit.estimator.base import Method
from zslkit.running.workers import Machine, Workers, quietly, this_machine

try:
    import cloudpickle
    import dask
    import distributed
except ImportError:
    raise ZslkitError("A scheduler needs Dask: pip install dask distributed.") from None

CODE = source.of_package("**/*.py")
CONNECT_SECONDS, WORKER_SECONDS = 5, 30  # how long to wait for the scheduler, and for any worker
LEAST_SHARED = 2**14  # bytes of a matrix that is sent once for all the calls that use it
WORKING_BYTES = 10**9  # what a worker needs beside the data
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h
# A call may meet one of these before the client has noticed that its scheduler is gone.
LOST = (CancelledError, ConnectionError, distributed.comm.CommClosedError)


class Cluster(Workers):
    """Each worker must have one thread, the caller's code, and the same hardware as the others."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._machines: dict[tuple[str, str], Machine] = {}

    def machine(self, device: str, precision: str) -> Machine:
        if (device, precision) not in self._machines:
            with self._connected() as client:
                while (device, precision) not in self._machines:  # again, if all died meanwhile
                    self._check_workers(client, [(device, precision)])
        return self._machines[device, precision]

    def place(self, runs: int) -> str:
        return f"the cluster at {self._address}"

    def map(
        self, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]], count: int
    ) -> Iterator[tuple[int, Any]]:
        """One call at a time for each worker. Dask repeats a call whose worker dies."""
        numbered, running, checked = enumerate(calls), dict[Any, int](), dict[str, int]()
        shared: dict[int, tuple[np.ndarray, distributed.Future]] = {}  # held, so no id is reused

        def submit(call: tuple[Any, ...]) -> distributed.Future:
            content, matrices = _pack(function, call)
            for key in matrices.keys() - shared.keys():
                size = sum(matrix.nbytes for matrix in matrices.values())
                self._check_workers(client, [*self._machines], size)
                # A task, since Dask cannot replace scattered data that is lost with its worker.
                shared[key] = matrices[key], client.submit(np.asarray, matrices[key], pure=False)
            return client.submit(_call, content, {k: shared[k][1] for k in matrices}, pure=False)

        with self._connected() as client:
            while count:
                done = [future for future in running if future.done()]
                if (workers := self._threads_by_worker(client)) != checked:  # before any is used
                    self._check_workers(client, [*self._machines])
                for future in done:
                    yield running.pop(future), self._value(client, future)
                count, checked = count - len(done), workers
                for number, call in islice(numbered, max(0, len(workers) - len(running))):
                    running[submit(call)] = number
                with suppress(TimeoutError), client.as_current():
                    distributed.wait(list(running), timeout=1, return_when="FIRST_COMPLETED")

    @contextmanager
    def _connected(self) -> Iterator[distributed.Client]:
        try:
            client = distributed.Client(self._address, None, CONNECT_SECONDS, set_as_default=False)
        except Exception as error:  # Dask has a type for each way in which an address is wrong
            raise ZslkitError(
                f'No Dask scheduler answers at "{self._address}". Give the address that '
                "`dask scheduler` printed, such as tcp://127.0.0.1:8786."
            ) from error
        try:  # a call may carry a matrix or a stored model, which Dask would call a large graph
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
                yield client
        except Exception as error:
            if client.status == "running" and not isinstance(error, LOST):
                raise
            raise ZslkitError(
                f"The scheduler at {self._address} went away. Start it, and run this again."
            ) from error
        finally:
            client.close()

    def _threads_by_worker(self, client: distributed.Client) -> dict[str, int]:
        """The workers, with the threads of each."""
        deadline = time.monotonic() + WORKER_SECONDS
        while not (threads := client.nthreads()):
            if time.monotonic() > deadline:
                raise ZslkitError(
                    f"The scheduler at {self._address} has had no worker for {WORKER_SECONDS} s. "
                    f"Start some, as with `dask worker {self._address} --nthreads 1`."
                )
            time.sleep(0.2)
        return threads

    def _check_workers(
        self, client: distributed.Client, asked: list[tuple[str, str]], data_bytes: int = 0
    ) -> None:
        """Refuse workers that could not finish, or whose results would not match their keys."""
        threads, needed = self._threads_by_worker(client), WORKING_BYTES + data_bytes
        for worker, count in threads.items():
            if count > 1:
                raise ZslkitError(
                    f"The worker {worker} has {count} threads, which would share torch's random "
                    "state. Start each worker with --nthreads 1, and use --nworkers for more."
                )
        limits = client.run(
            lambda dask_worker: dask_worker.memory_manager.memory_limit, on_error="ignore"
        )
        for worker, limit in limits.items():
            if limit and limit < needed:  # its nanny would kill it and start it again, for ever
                raise ZslkitError(
                    f"The worker {worker} may use {limit / 1e9:.1f} GB, and needs at least "
                    f"{needed / 1e9:.1f}. Raise its --memory-limit, or set it to 0 for none."
                )
        answers = client.run(_describe_worker, asked, workers=[*threads], on_error="return")
        for worker, answer in answers.items():
            if isinstance(answer, OSError):  # it has just died
                continue
            if isinstance(answer, ZslkitError):
                raise ZslkitError(f"On the worker {worker}: {answer}")
            if isinstance(answer, Exception) or answer[0] != CODE:
                found = repr(answer) if isinstance(answer, Exception) else f"source {answer[0]}"
                raise ZslkitError(
                    f"The worker {worker} does not run the same zslkit code ({found}; here, source "
                    f"{CODE}). Install this version there, and restart the workers."
                )
            for pair, machine in zip(asked, answer[1], strict=True):
                if machine != (first := self._machines.setdefault(pair, machine)):
                    raise ZslkitError(
                        f"The workers differ, and so would their results: {worker} has {machine}, "
                        f"and another has {first}. Use one kind of machine."
                    )

    def _value(self, client: distributed.Client, future: distributed.Future) -> Any:
        try:
            return future.result()
        except distributed.KilledWorker:
            return ZslkitError("Several workers died on it. They may have run out of memory.")
        except LOST:
            raise
        except Exception as error:
            self._check_workers(client, [*self._machines])  # the likeliest cause
            return ZslkitError(
                f"The cluster could not run it: {error!r}. The scheduler and the workers need the "
                "packages that are installed here."
            )


def _pack(function: Callable[..., Any], call: tuple[Any, ...]) -> tuple[bytes, dict[int, Any]]:
    """The pickled call, and by id, the large matrices that it leaves out."""
    matrices, content = dict[int, Any](), io.BytesIO()

    class Packer(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            if isinstance(value, type) and issubclass(value, Method):
                _send_source(value.__module__)
            if isinstance(value, np.ndarray) and value.ndim == 2 and value.nbytes >= LEAST_SHARED:
                return id(matrices.setdefault(id(value), value))
            return None

    Packer(content).dump((function, call))
    return content.getvalue(), matrices


def _send_source(module: str) -> None:
    """A user's method travels with the call, so the workers need not have its file."""
    if module.partition(".")[0] != "zslkit" and module in sys.modules:
        cloudpickle.register_pickle_by_value(sys.modules[module])


def _describe_worker(asked: list[tuple[str, str]], dask_worker: Any) -> tuple[str, list[Machine]]:
    """On a worker: its code and its hardware. It is also set up for training."""
    # A worker near its limit pauses until memory is freed, and here none would be.
    dask_worker.memory_manager.memory_pause_fraction = math.inf
    # Dask has glibc return freed memory at once, so each training step would map its own again.
    # These are the thresholds to which glibc rises by itself in any other process.
    if platform.libc_ver()[0] == "glibc":
        for option, size in {M_MMAP_THRESHOLD: 2**25, M_TRIM_THRESHOLD: 2**26}.items():
            ctypes.CDLL(None).mallopt(option, size)
    return CODE, [this_machine(*pair) for pair in asked]


def _call(content: bytes, matrices: dict[int, np.ndarray]) -> Any:
    """On a worker: what `_pack` packed."""

    class Unpacker(pickle.Unpickler):
        persistent_load = staticmethod(matrices.__getitem__)

    function, arguments = Unpacker(io.BytesIO(content)).load()
    return quietly(function, *arguments)
