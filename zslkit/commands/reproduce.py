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
    _refuse_to_replace(chosen, files.expand(params.out) / "notebooks")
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
        if cause := _execute(notebook, setup.out, values):
            files.write(failure, failed.setdefault(notebook.stem, cause))
            print(f"{notebook.stem} failed: {cause}", file=sys.stderr)
        else:
            print(f"Done in {time.perf_counter() - started:.0f} s.", file=sys.stderr)
    page, stale = report.write(setup, notebooks)
    for name, why in stale.items():
        print(f"Stale: {setup.out / name} was {why}.", file=sys.stderr)
    return page, failed


def _select(notebooks: list[Path], only: str) -> list[Path]:
    """A word is a notebook's name, the start of one, or a number, which several may have."""
    words = [word.strip().removesuffix(".ipynb") for word in only.split(",") if word.strip()]
    stems, wanted = [notebook.stem for notebook in notebooks], list[str]()
    for word in words or [only]:
        number, _, rest = word.partition("_")
        name = f"{number.zfill(2)}_{rest}"
        found = [stem for stem in stems if stem in (word, name)]
        if not (found := found or [stem for stem in stems if stem.startswith(name)]):
            raise ZslkitError(f'There is no notebook "{word}". Known: {", ".join(stems)}.')
        wanted += found
    return [notebook for notebook in notebooks if notebook.stem in wanted]


def _refuse_to_replace(notebooks: list[Path], folder: Path) -> None:
    """The executed copies go to `folder`, where `zslkit init` may have put the user's own."""
    for notebook in notebooks:
        if (target := folder / notebook.name).exists() and (
            target.samefile(notebook) or b'"papermill": {' not in target.read_bytes()
        ):
            raise ZslkitError(
                f"{target} is your own notebook, and its executed copy would replace it. Give "
                f"--out another folder, such as {folder.parent / 'results'}."
            )


def _execute(source: Path, out: Path, values: dict[str, Any]) -> str | None:
    """Run one notebook into `out`/notebooks, and return the cause if it fails."""
    logging.getLogger("papermill").setLevel(logging.ERROR)
    try:
        notebook = nbformat.read(source, as_version=4)
    except Exception as error:  # nbformat raises a different type for each kind of damage
        return f"{source} is not a readable notebook ({str(error)[:200]})."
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
                notebook,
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
        except Exception as error:  # the kernel died, or the notebook names none
            return str(error) or repr(error)
        finally:
            if draft.exists():
                files.write_output(out, f"notebooks/{source.name}", draft.read_bytes())
    return None
