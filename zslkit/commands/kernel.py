"""A Jupyter kernel in which papermill runs one notebook after another."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

from zslkit import files
from zslkit.errors import NothingRun
from zslkit.protocol.notebook import NAME_VARIABLE

RESET = "get_ipython().reset(); __import__('os').environ[{variable!r}] = {name!r}"


class Kernel:
    """It is this interpreter, whatever kernels the user has installed.

    Between two notebooks it forgets their variables, and keeps its imports and its workers.
    """

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._manager: Any = None

    def execute(
        self, source: Path, out: Path, values: dict[str, Any], read: Callable[[str], None]
    ) -> str | None:
        """Run one notebook into `out`/notebooks, and return the cause if it fails.

        `read` gets what it writes to stderr.
        """
        logging.getLogger("papermill").setLevel(logging.CRITICAL)  # the caller reports the cause
        try:
            notebook = nbformat.read(source, as_version=4)
        except Exception as error:  # nbformat raises a different type for each kind of damage
            return f"{source} is not a readable notebook ({str(error)[:200]})."
        draft = self._scratch.with_suffix(".ipynb")
        try:
            self._prepare(source.stem)
            stderr = SimpleNamespace(write=read, flush=lambda: None)
            options = {"progress_bar": False, "stderr_file": stderr, "km": self._manager}
            papermill.execute_notebook(notebook, draft, values, language="python", **options)
        except papermill.PapermillExecutionError as error:
            return None if error.ename == NothingRun.__name__ else f"{error.ename}: {error.evalue}"
        except Exception as error:  # the kernel died, or the notebook names none
            return str(error) or repr(error)
        finally:
            if draft.exists():
                files.write_output(out, f"notebooks/{source.name}", draft.read_bytes())
                draft.unlink()
        return None

    def stop(self) -> None:
        """The next notebook starts a new one."""
        manager, self._manager = self._manager, None
        if manager is not None and manager.has_kernel:
            run_sync(manager.shutdown_kernel)()

    def _prepare(self, name: str) -> None:
        if self._manager is None:
            self._manager = AsyncKernelManager(
                kernel_spec_manager=KernelSpecManager(kernel_dirs=[])
            )
            if os.name == "posix":  # kernels that start together can race for a TCP port
                self._manager.transport, self._manager.ip = "ipc", str(self._scratch)
            arguments = ["--log-level=CRITICAL", "--HistoryManager.hist_file=:memory:"]
            start = run_sync(self._manager.start_kernel)
            start(env=os.environ | {"TQDM_DISABLE": "1"}, extra_arguments=arguments)
        client = self._manager.blocking_client()
        client.start_channels()
        try:
            client.wait_for_ready(timeout=120)
            client.execute(RESET.format(variable=NAME_VARIABLE, name=name), silent=True, reply=True)
        finally:
            client.stop_channels()
