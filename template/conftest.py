"""How nbval tests the notebooks: `pytest --nbval-lax --nbval-current-env notebooks`.

Every cell must run. A cell with the tag `compare-table` must also give the table that is saved.
"""

import os
import re
from pathlib import Path

import pytest

TOLERANCE = 5  # points. Another processor rounds differently, which acts like another seed
SCORE = re.compile(r"\d+\.\d+")


def pytest_configure():
    """A kernel starts in the notebook's folder, and should find the modules in this one."""
    folders = [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Under `--dist loadgroup`, the cells of a notebook go to one worker, in their order."""
    for item in items:
        if item.path.suffix == ".ipynb":
            if config.pluginmanager.hasplugin("xdist"):
                item.add_marker(pytest.mark.xdist_group(item.path.stem))
            if "compare-table" in item.cell.metadata.get("tags", []):
                item.options["check"] = True
                item.compare_outputs = compare_tables


def compare_tables(outputs, stored):
    """The words must be equal, and each score within the tolerance."""
    new, old = (table_of(one) for one in (outputs, stored))
    shown = f"The table is now\n{new}\nThe notebook has\n{old}"
    assert SCORE.sub("", new).split() == SCORE.sub("", old).split(), shown
    scores, expected = ([*map(float, SCORE.findall(text))] for text in (new, old))
    assert scores == pytest.approx(expected, abs=TOLERANCE), shown
    return True


def table_of(outputs):
    """Without the marks of significance, which a small change can add or remove."""
    texts = [output["data"]["text/plain"] for output in outputs if "data" in output]
    return "\n".join(texts).replace("†", "")
