"""A stamp says what one run of a notebook was made from: parameters, data, code and libraries.

It is plain JSON, so the report can describe and compare results without any of those.
"""

import json
import platform
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from zslkit.errors import ZslkitError
from zslkit.methods import registry
from zslkit.protocol.params import FOR_COMMANDS, INCIDENTAL
from zslkit.running import keys
from zslkit.running.setup import Setup
from zslkit.version import VERSION

Stamp = dict[str, Any]
"""It is empty for the results of a release that kept none."""


def stamp_of(setup: Setup, own_methods: Iterable[str] = ()) -> Stamp:
    """Its code is the kit's, and that of the user's methods: those run so far, and those named."""
    left_out: Any = dict.fromkeys(INCIDENTAL | FOR_COMMANDS, True)
    left_out["datasets"] = {"__all__": {"fetch"}}
    given = setup.given.model_dump(exclude=left_out, exclude_defaults=True)
    code = {name: _source_of(name) for name in own_methods}
    code |= {run["method"]: run["source"] for run in setup.runs if run["source"]}
    machine = setup.workers.machine(setup.params.device, "auto")
    return {
        "parameters": json.loads(json.dumps({"seeds": setup.given.seeds} | given, default=repr)),
        "datasets": [
            {name: getattr(data, name) for name in ("label", "title", "notes", "fingerprint")}
            | {"seen": len(data.seen), "unseen": len(data.unseen)}
            for data in setup.datasets
        ],
        "missing": {data.label: data.reason for data in setup.missing},
        "skipped": setup.params.skip_note() if setup.params.skipped() else "",
        "data": [data.fingerprint for data in setup.listed if not data.demonstration],
        "source": keys.SOURCE,
        "own_methods": {name: code[name] for name in code.keys() - registry.METHODS.keys()},
        "zslkit": VERSION,
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        **machine,
    }


def difference(stamp: Stamp, other: Stamp) -> str:
    """How `stamp` was made otherwise than `other`, or "" if both give the same results."""
    if not (stamp and other):
        return "" if stamp == other else "made by an earlier release"
    own, theirs = stamp["parameters"], other["parameters"]
    if changed := [name for name in own | theirs if own.get(name) != theirs.get(name)]:
        return f"made with other parameters ({', '.join(changed)})"
    if not set(stamp["data"]) <= set(other["data"]):
        return "made from other data"
    if any(stamp[part] != other[part] for part in ("torch", "libraries")):
        return "made with other versions of the libraries"
    if stamp["source"] != other["source"]:
        return "made with other code"
    for name, source in stamp["own_methods"].items():
        if other["own_methods"].get(name, source) != source:
            return f"made with other code for {name}"
    return ""


def _source_of(method: str) -> str | None:
    with suppress(ZslkitError):
        return keys.source_of(registry.lookup(method))
    return None
