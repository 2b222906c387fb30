"""What a results folder holds, and which of that is stale.

A call of `reproduce` says what the folder is about. What was made before that call under another
stamp is stale. What a notebook makes later, by hand, is not: the report says how it was made.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from time import time

from zslkit import files
from zslkit.reporting.report import migrations
from zslkit.reporting.report.outputs import FOLDER, FORMAT, Output, path_of, stored_outputs
from zslkit.reporting.report.stamps import Stamp, difference, stamp_of
from zslkit.running.setup import Setup

CALL, STALE = f"{FOLDER}/reproduce.json", "tables/STALE.txt"
CLAIMS, FOREST = "tables/claims", "figures/claims"


@dataclass(frozen=True)
class Contents:
    stamp: Stamp
    """Of the last `reproduce`, or else of the last output."""
    titles: dict[str, str]
    """Of the notebooks that `reproduce` had, by name."""
    outputs: list[Output]
    stale: dict[str, str]
    """By name, why an output is stale, or a file that belongs to none."""
    failures: dict[str, str]

    def stale_files(self) -> dict[str, str]:
        return {name: why for name, why in self.stale.items() if not name.startswith("claims/")}


def note_call(setup: Setup, titles: dict[str, str]) -> None:
    """As `reproduce` starts."""
    own = {name for one in stored_outputs(setup.out) for name in one.stamp.get("own_methods", {})}
    call = {"format": FORMAT, "time": time(), "stamp": stamp_of(setup, own), "titles": titles}
    files.write(setup.out / CALL, json.dumps(call))


def note_end(out: Path, notebook: str, started: float, failure: str | None) -> None:
    """A notebook that has run to its end no longer makes what it has not stored again."""
    path = out / FOLDER / f"{notebook}.failed"
    if failure:
        files.write(path, failure)
        return
    path.unlink(missing_ok=True)
    for output in stored_outputs(out):
        if output.notebook == notebook and output.time < started:
            path_of(out, output.name).unlink(missing_ok=True)


def read_contents(out: Path) -> Contents:
    outputs = stored_outputs(out)
    if (out / CALL).is_file():
        call = json.loads((out / CALL).read_bytes())
        earlier = [one for one in outputs if one.time < call["time"] or not one.stamp]
        stale = {one.name: why for one in earlier if (why := difference(one.stamp, call["stamp"]))}
    else:
        outputs = outputs or [Output(**one) for one in migrations.of_executed_notebooks(out)]
        call = {"stamp": outputs[-1].stamp if outputs else {}, "titles": {}}
        stale = _marked_stale(out, [one for one in outputs if not one.stamp])
    known = {CLAIMS, FOREST, *(one.name for one in outputs)}
    for path in sorted([*out.glob("tables/*.csv"), *out.glob("figures/*.png")]):
        if (name := f"{path.parent.name}/{path.stem}") not in known:
            stale[name] = "left by an earlier run"
    failures = {path.stem: path.read_text("utf-8") for path in out.glob(f"{FOLDER}/*.failed")}
    return Contents(call["stamp"], call["titles"], outputs, stale, failures)


def list_stale(out: Path, stale: dict[str, str]) -> None:
    """For a reader of the folder itself."""
    (out / STALE).unlink(missing_ok=True)
    if lines := [f"{name}: {why}\n" for name, why in stale.items()]:
        files.write(
            out / STALE, "".join(["These are stale, and are not in report.html.\n", *lines])
        )


def _marked_stale(out: Path, outputs: Collection[Output]) -> dict[str, str]:
    """Without a stamp, a notebook's outputs are stale if their release listed one of them so."""
    lines = (out / STALE).read_text("utf-8").splitlines() if (out / STALE).is_file() else []
    listed = {name: why for name, _, why in (line.partition(": ") for line in lines)}
    notebooks = {one.notebook: listed[one.name] for one in outputs if one.name in listed}
    return {one.name: notebooks[one.notebook] for one in outputs if one.notebook in notebooks}
