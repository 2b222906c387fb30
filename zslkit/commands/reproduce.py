"""Run the notebooks headlessly with papermill, then write the report."""

import logging
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from zslkit import files
from zslkit.errors import ZslkitError
from zslkit.protocol.notebook import NAME_VARIABLE
from zslkit.protocol.params import Params
from zslkit.reporting import report
from zslkit.reporting.exhibit import Exhibit
from zslkit.running.runner import Setup


def reproduce(params: Params, only: str | None, folder: Path) -> tuple[Path, dict[str, str]]:
    """Returns the report, and why each failed notebook failed. The others still run."""
    notebooks = sorted(folder.glob("[0-9]*.ipynb"))
    if not notebooks:
        raise ZslkitError(f"{folder} has no numbered notebooks.")
    if only is None and params.only:
        only = ",".join(params.only)
    chosen = notebooks if only is None else _select(notebooks, only)
    values = params.model_dump(exclude={"only"})
    setup = Setup(params, large="too")  # a dataset that is missing shows now, before any training
    setup.workers.machine(params.device, "auto")  # and so does a cluster that cannot be used
    print(setup, file=sys.stderr)
    for options in values["datasets"]:
        options["fetch"] = False  # it has been tried

    failed: dict[str, str] = {}
    for number, notebook in enumerate(chosen, start=1):
        print(f"\nNotebook {number} of {len(chosen)}: {notebook.stem}", file=sys.stderr)
        started = time.perf_counter()
        for path, exhibit in Exhibit.stored(setup.out).items():
            if exhibit.notebook == notebook.stem:
                path.unlink()  # the notebook may no longer make it
        (failure := report.failure_file(setup.out, notebook.stem)).unlink(missing_ok=True)
        if cause := _execute(notebook, setup.out / "notebooks" / notebook.name, values):
            files.write(failure, failed.setdefault(notebook.stem, cause))
            print(f"{notebook.stem} failed: {cause}", file=sys.stderr)
        else:
            print(f"Done in {time.perf_counter() - started:.0f} s.", file=sys.stderr)
    page, stale = report.write(setup, notebooks)
    for name, why in stale.items():
        print(f"Stale: {setup.out / name} was {why}.", file=sys.stderr)
    return page, failed


def _select(notebooks: list[Path], only: str) -> list[Path]:
    by_number = {notebook.stem.partition("_")[0]: notebook for notebook in notebooks}
    wanted = [word.strip().partition("_")[0].zfill(2) for word in only.split(",") if word.strip()]
    for number in wanted or [only]:
        if number not in by_number:
            raise ZslkitError(f'There is no notebook "{number}". Known: {", ".join(by_number)}.')
    return [notebook for number, notebook in by_number.items() if number in wanted]


def _execute(source: Path, target: Path, values: dict[str, Any]) -> str | None:
    """Run one notebook into `target`, and return the cause if it fails."""
    logging.getLogger("papermill").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory(prefix="zslkit-") as scratch:
        draft = Path(scratch, source.name)

        class Kernel(AsyncKernelManager):
            """This interpreter, whatever kernels the user has installed."""

            def __init__(self, **options: Any) -> None:
                super().__init__(**options)
                self.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
                self.kernel_spec.env[NAME_VARIABLE] = source.stem  # type: ignore[union-attr]
                if os.name == "posix":  # kernels that start together can race for a TCP port
                    self.transport, self.ip = "ipc", str(Path(scratch, "kernel"))

        try:
            papermill.execute_notebook(
                nbformat.read(source, as_version=4),
                draft,
                values,
                progress_bar=False,
                stderr_file=sys.stderr,
                kernel_manager_class=Kernel,
                # Or a kernel may log the interrupt that shuts it down as an error.
                extra_arguments=["--log-level=CRITICAL"],
            )
        except papermill.PapermillExecutionError as error:
            return f"{error.ename}: {error.evalue}"
        except RuntimeError as error:  # the kernel died, and may have run out of memory
            return str(error)
        finally:
            if draft.exists():
                files.write(target, draft.read_bytes())
    return None
