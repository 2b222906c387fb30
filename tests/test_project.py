"""A paper of one's own, in a folder from `zslkit init`."""

import subprocess
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from zslkit.commands.progress import Progress

NOTEBOOK = Path("paper/notebooks/20_my_paper.ipynb")
NBVAL = ["pytest", "--nbval-lax", "--nbval-current-env", NOTEBOOK.relative_to("paper")]


def in_project(*command):
    options = {"cwd": "paper", "capture_output": True, "text": True, "check": False}
    return subprocess.run([sys.executable, "-m", *map(str, command)], **options)


def test_three_tools_find_the_same_module_and_store_and_nbval_compares_the_table(cli, toy_folder):
    cli("init", "paper")
    Path("paper/mine.py").write_text(Path(__file__).with_name("toy.py").read_text("utf-8"), "utf-8")
    Path("paper/toy").symlink_to(toy_folder)
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    notebook.cells[1].source = notebook.cells[1].source.replace('["glyphs"]', '["toy"]')
    last = notebook.cells[-1]
    last.source = "from mine import Ridge\n" + last.source.replace('"SAE": "sae"', '"Mine": Ridge')

    as_jupyterlab = {"metadata": {"path": NOTEBOOK.parent}}
    nbformat.write(NotebookClient(notebook, resources=as_jupyterlab).execute(), NOTEBOOK)
    runs = {path: path.stat().st_mtime_ns for path in Path("paper").rglob("runs/*")}
    assert [path.parent for path in runs] == [Path("paper/results/runs")] * 4
    for command in (["papermill", NBVAL[-1], "executed.ipynb"], NBVAL):
        outcome = in_project(*command)
        assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    assert {path: path.stat().st_mtime_ns for path in Path("paper").rglob("runs/*")} == runs
    page = Path(cli("report", "paper/results").stdout.strip()).read_text("utf-8")
    assert ("Mine" in page, "VZSL" in page) == (True, False)

    [table] = [output["data"] for output in last.outputs if "data" in output]
    table["text/plain"] = table["text/plain"].replace("100.0", "80.0")
    nbformat.write(notebook, NOTEBOOK)
    assert "The table is now" in in_project(*NBVAL).stdout


def test_the_line_of_progress_counts_runs_and_shows_each_warning_once(capsys):
    progress = Progress(2)
    for _ in range(2):
        progress.read("04", "[1/2] DETC on toy: Top-1 9.0 (1.0 s)\nzslkit:0: ZslkitWarning: Low.\n")
        progress.read("04", "3 of 4 runs were already stored.\nNot reused: sae, since it is old.\n")
    progress.finish("04")
    progress.close()
    *said, last = [line.rpartition("\r")[2] for line in capsys.readouterr().err.split("\n")[:-1]]
    assert said == ["Warning: Low.", "Not reused: sae, since it is old."]
    assert (last.startswith("1 of 2 notebooks"), last.strip().endswith("2 new runs")) == (
        True,
        True,
    )
