"""A table, a figure or a set of verdicts, stored with the stamp of the run that made it."""

import html
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from time import time
from typing import Any

from zslkit import files
from zslkit.errors import warn
from zslkit.protocol.notebook import NAME_VARIABLE
from zslkit.reporting.report import migrations
from zslkit.reporting.report.stamps import Stamp, stamp_of
from zslkit.running import keys
from zslkit.running.setup import Setup

FOLDER, FORMAT = "exhibits", 2


@dataclass(frozen=True, repr=False)
class Output:
    name: str
    """Its files under `out`, without their suffixes."""
    caption: str
    content: dict[str, str]
    """By MIME type."""
    claims: list[dict[str, Any]] = field(default_factory=list)
    finding: str = ""
    """What it shows, for the opening of the report."""
    runs: list[str] = field(default_factory=list)
    """Their keys."""
    stamp: Stamp = field(default_factory=dict)
    notebook: str | None = None
    """Known only under `reproduce`."""
    time: float = 0.0
    format: int = FORMAT

    def __repr__(self) -> str:
        return self.content.get("text/plain", self.caption)

    def _ipython_display_(self) -> None:
        from IPython.display import display  # IPython is what calls this

        content = {"text/plain": self.caption} | self.content
        picture = content.pop("image/png", None)
        if picture:
            display({"image/png": picture, "text/plain": self.caption}, raw=True)
        caption = f'<p class="tex2jax_ignore mathjax_ignore"><i>{html.escape(self.caption)}</i></p>'
        display({"text/html": caption} | content, raw=True)


def publish(
    output: Output, setup: Setup, runs: Iterable[keys.Head], contents: Mapping[str, str | bytes]
) -> Output:
    """Store it, and write its files, which `contents` has by suffix. Nothing else is lost."""
    notebook, old = os.environ.get(NAME_VARIABLE), read_output(path_of(setup.out, output.name))
    if old and notebook and old.notebook not in (None, notebook):
        name = f"{output.name}_{notebook}"
        if contents:
            warn(f"{old.notebook} has written {output.name}, so this one is {name}.")
        return publish(replace(output, name=name), setup, runs, contents)
    names = [f"{output.name}.{suffix}" for suffix in contents]
    if not setup.datasets and (old or any((setup.out / name).exists() for name in names)):
        warn(f"No dataset is here, so what {setup.out} has is left as it is.")
        return output
    # Outside `reproduce`, only its caption tells a table from another notebook's of the same name.
    is_another = old and (
        old.notebook != notebook or not (notebook or old.caption == output.caption)
    )
    files.write_outputs(setup.out, output.name, contents, bool(is_another) and "csv" in contents)
    made = {"runs": [*map(keys.run_key, runs)], "stamp": stamp_of(setup), "notebook": notebook}
    output = replace(output, **made, time=time())  # type: ignore[arg-type]
    files.write(path_of(setup.out, output.name), json.dumps(asdict(output)))
    return output


def path_of(out: Path, name: str) -> Path:
    return out / FOLDER / f"{name}.json"


def read_output(path: Path) -> Output | None:
    with suppress(OSError, ValueError, TypeError, KeyError):
        return Output(**migrations.of_exhibit(json.loads(path.read_bytes())))
    return None


def stored_outputs(out: Path) -> list[Output]:
    """In the order in which they were made."""
    found = filter(None, map(read_output, (out / FOLDER).glob("*/**/*.json")))
    return sorted(found, key=lambda output: output.time)
