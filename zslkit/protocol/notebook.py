"""What depends on running inside a notebook: its parameters cell, its name, and its end."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from zslkit.protocol.params import INCIDENTAL, Params

NAME_VARIABLE = "ZSLKIT_NOTEBOOK"  # `zslkit reproduce` sets it in each kernel


def params(namespace: Mapping[str, Any]) -> Params:
    """From a notebook's variables. Here `overrides` may name a params file that has them.

    That file is dropped when papermill says what to run, so that a params file gives the result
    that it gives under `zslkit reproduce`.
    """
    # papermill only warns about a name that the notebook does not have, so look in its cell.
    cells = [cell for cell in namespace.get("In", []) if cell.startswith("# Parameters\n")]
    passed = set(re.findall(r"^(\w+) = ", "\n".join(cells), re.MULTILINE))
    values = {name: namespace[name] for name in {*Params.model_fields, *passed} & namespace.keys()}
    if isinstance(file := values.get("overrides"), str):
        dropped = "overrides" not in passed and passed - INCIDENTAL
        values["overrides"] = {} if dropped else Params.read(Path(file)).overrides
    return Params.of(values, "parameters")


def end(reason: str) -> NoReturn:
    print(f"{reason} The notebook ends here.")
    sys.exit(0)  # papermill takes this as a clean end
