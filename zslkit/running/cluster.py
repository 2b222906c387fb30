"""The workers of a Dask cluster, which need no disk in common with the caller.

Dask's client is used directly. Its joblib backend leaves each argument on a single worker, so that
a run is lost with that worker.
"""

import io
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, NamedTuple

import joblib
import numpy as np

from zslkit.errors import ZslkitError
from zslkit.estimator.base import Method
from zslkit.running.workers import Machine, Workers

try:
    import cloudpickle
    import dask
    import distributed

    from zslkit.running import remote
except ImportError:
    raise ZslkitError("A scheduler needs Dask: pip install dask distributed.") from None

CONNECT_SECONDS, WORKER_SECONDS = 5, 30  # how long to wait for the scheduler, and for any worker
LEAST_KEPT, MOST_SENT = 2**14, 2**26  # bytes: of a matrix that a worker keeps, and of a message
WORKING_BYTES = 10**9  # what a worker needs beside the data
# A call may meet one of these before the client has noticed that its scheduler is gone.
LOST = (CancelledError, ConnectionError, distributed.comm.CommClosedError)


class _Call(NamedTuple):
    """A pickled call, less the matrices that it names."""

    number: int
    content: bytes
    matrices: dict[str, np.ndarray]


class Cluster(Workers):
    """Each worker must have one thread, the caller's code, and the same hardware as the others."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._machines: dict[tuple[str, str], Machine] = {}
        self._names: dict[int, tuple[str, np.ndarray]] = {}  # held, so that no id is used again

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
        packeds = (self._pack(number, function, call) for number, call in enumerate(calls))
        running: dict[distributed.Future, _Call] = {}

        def submit(packed: _Call) -> None:
            future = client.submit(remote.call, packed.content, [*packed.matrices], pure=False)
            running[future] = packed

        with self._connected() as client:
            self._check_workers(client, [*self._machines])
            while count:
                for packed in islice(
                    packeds, max(0, len(self._threads_by_worker(client)) - len(running))
                ):
                    submit(packed)
                with suppress(TimeoutError), client.as_current():
                    distributed.wait(list(running), timeout=1, return_when="FIRST_COMPLETED")
                for future in [future for future in running if future.done()]:
                    packed, value = running.pop(future), self._value(client, future)
                    if isinstance(value, remote.NeedsMatrices):
                        self._send_matrices(client, value.worker, packed.matrices)
                        submit(packed)
                    else:
                        count -= 1
                        yield packed.number, value

    @contextmanager
    def _connected(self) -> Iterator[distributed.Client]:
        try:
            client = distributed.Client(
                self._address, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except Exception as error:  # Dask has a type for each way in which an address is wrong
            raise ZslkitError(
                f'No Dask scheduler answers at "{self._address}". Give the address that '
                "`dask scheduler` printed, such as tcp://127.0.0.1:8786."
            ) from error
        try:  # a call may carry a stored model, which Dask would warn of as a large graph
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
        answers = client.run(remote.describe_worker, asked, workers=[*threads], on_error="return")
        for worker, answer in answers.items():
            if isinstance(answer, OSError):  # it has just died
                continue
            if isinstance(answer, ZslkitError):
                raise ZslkitError(f"On the worker {worker}: {answer}")
            if isinstance(answer, Exception) or answer[0] != remote.CODE:
                found = repr(answer) if isinstance(answer, Exception) else f"source {answer[0]}"
                raise ZslkitError(
                    f"The worker {worker} does not run the same zslkit code ({found}; here, source "
                    f"{remote.CODE}). Install this version there, and restart the workers."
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

    def _send_matrices(
        self, client: distributed.Client, worker: str, matrices: dict[str, np.ndarray]
    ) -> None:
        """A new worker has none of them, and so is checked here before its first run."""
        self._check_workers(
            client, [*self._machines], sum(matrix.nbytes for matrix in matrices.values())
        )
        with suppress(OSError, KeyError):  # it has died, and the call will go to another
            for name in client.run(remote.lacking, [*matrices], workers=[worker])[worker]:
                matrix = matrices[name]
                size = max(1, MOST_SENT // matrix[0].nbytes)
                for start in range(0, len(matrix), size):
                    rows = np.asarray(matrix[start : start + size])
                    client.run(remote.receive, name, len(matrix), start, rows, workers=[worker])

    def _pack(self, number: int, function: Callable[..., Any], call: tuple[Any, ...]) -> _Call:
        names, matrices, content = self._names, {}, io.BytesIO()

        class Packer(cloudpickle.Pickler):
            def reducer_override(self, value: Any) -> Any:
                if isinstance(value, type) and issubclass(value, Method):
                    _send_source(value.__module__)
                elif _is_kept(value):
                    if id(value) not in names:
                        names[id(value)] = joblib.hash(value), value
                    matrices[name := names[id(value)][0]] = value
                    return remote.matrix, (name,)
                return super().reducer_override(value)

        Packer(content).dump((function, call))
        return _Call(number, content.getvalue(), matrices)


def _is_kept(value: Any) -> bool:
    is_matrix = isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype.kind == "f"
    return is_matrix and value.nbytes >= LEAST_KEPT


def _send_source(module: str) -> None:
    """A user's method travels with the call, so the workers need not have its file."""
    if module.partition(".")[0] != "zslkit" and module in sys.modules:
        cloudpickle.register_pickle_by_value(sys.modules[module])
