"""Where a project's notebooks look for modules, data and results."""

import os
import sys
from pathlib import Path

MARK = ".zslkit-project"


def enter_project() -> None:
    """JupyterLab and nbval start a kernel in the notebook's folder, and papermill in the caller's.

    In a folder from `zslkit init`, the kernel goes to that folder, whichever tool started it.
    """
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / MARK).is_file():
            os.chdir(folder)
            places = [str(folder), str(folder / "notebooks")]
            sys.path += [place for place in places if place not in sys.path]
            return
