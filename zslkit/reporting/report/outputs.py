"""A table, a figure or a set of verdicts, stored with what it was made from."""

import html
import json
import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from zslkit import files
from zslkit.errors import ZslkitError
from zslkit.methods import registry
from zslkit.protocol import notebook
from zslkit.running import keys
from zslkit.running.setup import Setup

FOLDER, FORMAT = "exhibits", 1
CODE = ("method", "source", "torch", "libraries")


@dataclass(frozen=True, repr=False)
class Output:
    name: str
    """Its files under `out`, without their suffixes."""
    caption: str
    content: dict[str, str]
    """By MIME type."""
    claims: list[dict[str, Any]]
    runs: dict[str, dict[str, Any]]
    """By key, the parts of each run's key that the parameters and the data do not set."""
    parameters: dict[str, str]
    data: list[str]
    notebook: str | None
    time: float
    format: int = FORMAT
    finding: str = ""
    """What it shows, for the opening of the report."""

    @classmethod
    def keep(
        cls,
        setup: Setup,
        name: str,
        caption: str,
        content: Any,
        runs: Any,
        claims: Any = (),
        finding: str = "",
    ) -> Self:
        """Store a new one. Outside `reproduce`, it keeps the notebook of the one it replaces."""
        path = setup.out / FOLDER / f"{name}.json"
        made_by = os.environ.get(notebook.NAME_VARIABLE) or getattr(
            cls.read(path), "notebook", None
        )
        code = {keys.run_key(run): {part: run[part] for part in CODE} for run in runs}
        inputs = setup.given.digests({run["method"] for run in runs}), setup.fingerprints()
        output = cls(
            name, caption, content, [*claims], code, *inputs, made_by, time.time(), finding=finding
        )
        files.write(path, json.dumps(asdict(output)))
        return output

    @classmethod
    def read(cls, path: Path) -> Self | None:
        with suppress(OSError, ValueError, TypeError, KeyError):
            stored = cls(**json.loads(path.read_bytes()))
            for row in stored.claims:  # earlier releases did not store these
                row.setdefault("statement", row["claim"])
                row.setdefault("where", row["dataset"])
                row.setdefault("splits", 1)
            return stored
        return None

    @classmethod
    def stored(cls, out: Path) -> dict[Path, Self]:
        """In the order in which they were made."""
        read = ((path, cls.read(path)) for path in (out / FOLDER).rglob("*.json"))
        found = [(path, one) for path, one in read if one]
        return dict(sorted(found, key=lambda pair: pair[1].time))

    def stale(self, setup: Setup) -> str:
        """Why `setup` would not make it again, or "" if it would."""
        now = setup.given.digests({run["method"] for run in self.runs.values()})
        if changed := [name for name, value in now.items() if self.parameters.get(name) != value]:
            return f"made with other parameters ({', '.join(changed)})"
        if not set(self.data) <= set(setup.fingerprints()):
            return "made from other data"
        machine = setup.workers.machine(setup.params.device, "auto")
        for method, source, *versions in {tuple(run.values()) for run in self.runs.values()}:
            if versions != [machine["torch"], machine["libraries"]]:
                return "made with other versions of the libraries"
            with suppress(ZslkitError):
                if not source or source == keys.source_of(registry.lookup(method)):
                    continue
            return f"made with other code for {method}"
        return ""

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
