"""The same work by two versions of the kit, each in a process of its own."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parent.parent
NOW = "now"
NOTEBOOKS = ",".join(map(str, range(11)))  # those of the first release

Seconds = dict[str, float]
"""By the name of the work."""


def side_by_side(
    work: Callable[[Path], Seconds], versions: Sequence[str]
) -> Iterator[dict[str, str]]:
    """`work` takes the folder of a version. A version is a git commit, or "now"."""
    found = {}
    for version in versions:
        with _checkout(version) as folder:
            found[version] = work(folder)
    first, last = found[versions[0]], found[versions[-1]]
    for name in first:
        times = {f"{version}, s": f"{own[name]:,.1f}" for version, own in found.items()}
        yield {"Work": name, **times, "Speed-up": f"{first[name] / last[name]:.1f}"}


def reproduce(folder: Path) -> Seconds:
    """`zslkit reproduce` with the first release's notebooks, methods, datasets and seeds."""
    with tempfile.TemporaryDirectory() as out:
        command = ["zslkit", "reproduce", "--only", NOTEBOOKS, "--out", out]
        started = time.time()
        with _python(folder, *command) as process:
            while process.poll() is None and not Path(out, "report.html").exists():
                time.sleep(0.2)
            first = time.time() - started
        cold = time.time() - started
        return {
            "From nothing": cold,
            "Until the first report": first,
            "Again, with nothing to train": _seconds(folder, *command),
        }


def tests(folder: Path) -> Seconds:
    """`make test`, each version with all of its own tests, once its environment is built."""
    subprocess.run(["make", ".venv/ready"], cwd=folder, stdout=sys.stderr, check=True)
    command = ["make", "test"]
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, env=_environment(folder), stdout=sys.stderr, check=True)
    return {"make test": time.perf_counter() - started}


def fits(folder: Path) -> Seconds:
    """Closed forms on wide features, and on ten times the classes."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("closed_forms.py"))]
    printed = subprocess.check_output(command, env=_environment(folder), text=True)
    rows = (line.rsplit(" ", 1) for line in printed.splitlines())
    return {name: float(seconds) for name, seconds in rows}


@contextmanager
def _checkout(version: str) -> Iterator[Path]:
    if version == NOW:
        yield ROOT
        return
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", version], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield Path(folder)


def _environment(folder: Path) -> dict[str, str]:
    """As a user has it: the limits on threads are those of the other benchmarks."""
    kept = {name: value for name, value in os.environ.items() if "_NUM_THREADS" not in name}
    return kept | {"PYTHONPATH": str(folder)}


@contextmanager
def _python(folder: Path, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-m", *arguments]
    with subprocess.Popen(
        command, cwd=folder, env=_environment(folder), stdout=sys.stderr
    ) as process:
        yield process
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)


def _seconds(folder: Path, *arguments: str) -> float:
    started = time.perf_counter()
    with _python(folder, *arguments):
        pass
    return time.perf_counter() - started
