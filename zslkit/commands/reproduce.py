"""Run the notebooks headlessly with papermill, then write the report."""

import json
import math
import sys
import tempfile
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from zslkit import files
from zslkit.commands.kernel import Kernel
from zslkit.commands.progress import Progress
from zslkit.errors import ZslkitError
from zslkit.protocol.params import FOR_COMMANDS, Params
from zslkit.reporting.report import contents, page
from zslkit.running.setup import Setup

REPORT_EVERY = 10  # seconds, or more if no notebook ends
# With two kernels, the papers come first, in an order in which both seldom need the same fit.
PAPERS, SLOWEST_OTHERS = ["01", "06", "02", "03", "04", "08", "07", "05", "00"], ["09", "12"]


def reproduce(params: Params, only: str | None, folder: Path) -> tuple[Path, dict[str, str]]:
    """Returns the report, and why each failed notebook failed. The others still run."""
    notebooks = sorted(folder.glob("[0-9]*.ipynb"))
    if not notebooks:
        raise ZslkitError(f"{folder} has no numbered notebooks.")
    if only is None and params.only:
        only = ",".join(params.only)
    chosen = notebooks if only is None else _select(notebooks, only)
    out = files.expand(params.out)  # `zslkit init` may have put the user's own notebooks there
    files.check_outputs(
        *((out / "notebooks" / source.name, files.EXECUTED_NOTEBOOK) for source in chosen),
        inputs=chosen,
        advice=f"Give --out another folder, such as {out / 'results'}.",
    )
    values = params.model_dump(exclude=FOR_COMMANDS)
    setup = Setup(params, large="too")  # a dataset that is missing shows now, before any training
    print(setup, file=sys.stderr)
    if not setup.datasets and any(out.glob("tables/*.csv")):
        raise ZslkitError(f"No dataset is here, so the results in {out} are left as they are.")
    contents.note_call(setup, {notebook.stem: _title(notebook) for notebook in notebooks})
    for options in values["datasets"]:
        options["fetch"] = False  # it has been tried

    # A user's notebooks may read one another's files, or change the state of their kernel.
    are_ours = folder.samefile(files.shipped("notebooks"))
    # On real data nearly all the time is training, which one kernel spreads over all the jobs.
    is_quick = all(source.demonstration for source in setup.sources) and not params.scheduler
    kernels = 2 if are_ours and is_quick and len(chosen) > 1 and params.jobs % 2 == 0 else 1
    values["jobs"] = params.jobs // kernels
    failed = _Reproduction(out, chosen, values, are_ours).run(kernels)
    report, stale = page.write(out)
    if stale:
        print(
            f"Stale: {len(stale)} tables and figures. {out / contents.STALE} says why.",
            file=sys.stderr,
        )
    return report, failed


class _Reproduction:
    """Each kernel takes the next notebook, and then writes the report as far as it goes.

    With two, one trains while the other draws. If they need the same fit at once, both make it,
    with the same result.
    """

    def __init__(self, out: Path, chosen: list[Path], values: dict[str, Any], reuse: bool) -> None:
        self._out, self._values, self._reuse = out, values, reuse
        self._queue, self._progress = deque(chosen), Progress(len(chosen))
        self._pending, self._failed = [notebook.stem for notebook in chosen], dict[str, str]()
        self._lock, self._reported = threading.Lock(), -math.inf

    def run(self, count: int) -> dict[str, str]:
        """Returns why each failed notebook failed."""
        if count > 1:
            places = {number: place for place, number in enumerate(PAPERS + SLOWEST_OTHERS)}
            self._queue = deque(sorted(self._queue, key=lambda n: places.get(n.stem[:2], math.inf)))
        with (
            tempfile.TemporaryDirectory(prefix="zslkit-") as scratch,
            ThreadPoolExecutor(count) as pool,
        ):
            kernels = [Kernel(Path(scratch, str(number))) for number in range(count)]
            try:
                list(pool.map(self._work, kernels))
            finally:  # also after Ctrl-C
                self._pending.clear()
                self._queue.clear()
                for kernel in kernels:
                    kernel.stop()
                self._progress.close()
        return self._failed

    def _work(self, kernel: Kernel) -> None:
        try:
            while notebook := self._next():
                started, read = time.time(), partial(self._progress.read, notebook.stem)
                read("")
                cause = kernel.execute(notebook, self._out, self._values, read)
                self._finish(notebook.stem, started, cause)
                if cause or not self._reuse:
                    kernel.stop()
        finally:
            kernel.stop()

    def _next(self) -> Path | None:
        with self._lock:
            return self._queue.popleft() if self._queue else None

    def _finish(self, name: str, started: float, cause: str | None) -> None:
        with self._lock:
            if name not in self._pending:  # it was interrupted
                return
            self._pending.remove(name)
            contents.note_end(self._out, name, started, cause)
            self._progress.finish(name)
            if cause:
                self._failed[name] = cause
                self._progress.say(f"{name} failed: {cause}")
            papers_left = any(other[:2] in PAPERS for other in self._pending)
            ends_papers = self._reuse and name[:2] in PAPERS and not papers_left
            if self._pending and (ends_papers or time.monotonic() > self._reported + REPORT_EVERY):
                self._reported = time.monotonic()
                report, _ = page.write(self._out, self._pending)
                self._progress.say(f"You can open {report} now. It fills in as notebooks end.")
                if ends_papers:
                    self._progress.say(f"The papers' tables and figures are now in {report}.")


def _title(notebook: Path) -> str:
    with suppress(OSError, ValueError, LookupError, TypeError):
        first = json.loads(notebook.read_bytes())["cells"][0]
        return "".join(first["source"]).splitlines()[0].lstrip("# ")
    return notebook.stem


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
