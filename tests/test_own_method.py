"""The code of docs/own-method.md, run as the page says."""

import importlib
import re
import shlex
from pathlib import Path

import nbformat
import pandas as pd
import papermill
import pytest

import zslkit as zk

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/own-method.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)
LOOP, DEFINITION, TRIAL, LISTING, PARAMS, COMMAND = BLOCKS


def assert_ranked():
    table = pd.read_csv("results/tables/leaderboard_top1.csv").set_index("method")
    assert set(table.index) == {"Ridge", "ESZSL", "KernelGaussian"}
    assert table.loc["Ridge", "top1"] > 40
    assert "Ridge" in Path("results/tables/leaderboard.tex").read_text()


def test_the_loop_gives_a_score_for_each_unseen_class():
    exec(LOOP, names := {})
    assert names["scores"].shape == (32, 5)


def test_the_method_learns(capsys):
    exec(DEFINITION + TRIAL, {"__name__": "toy"})
    assert float(capsys.readouterr().out.splitlines()[-1].split()[2]) > 40  # chance: 1.5


def test_from_a_module_it_joins_the_leaderboard_under_jobs(cli, toy_folder):
    Path("mine.py").write_text(DEFINITION)
    Path("mine.yaml").write_text(f"{PARAMS}datasets: [{toy_folder}]\n")
    outcome = cli(*shlex.split(COMMAND)[1:])
    assert (outcome.returncode, "on 2 workers" in outcome.stderr) == (0, True)
    assert_ranked()


def test_from_a_notebook_it_joins_the_leaderboard_under_jobs(toy_folder):
    notebook = nbformat.read(ROOT / "notebooks/09_leaderboard.ipynb", as_version=4)
    [cell] = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    cell.source += f"\n{LISTING}"
    notebook.cells.insert(1, nbformat.v4.new_code_cell(DEFINITION))
    nbformat.write(notebook, "mine.ipynb")
    values = {"datasets": [str(toy_folder)], "jobs": 2}
    papermill.execute_notebook("mine.ipynb", "out.ipynb", values, progress_bar=False)
    assert_ranked()


@pytest.mark.filterwarnings("ignore:.*chance level")
def test_workers_run_a_module_as_it_is_after_an_edit_and_a_reload(toy, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    code = Path(__file__).with_name("toy.py").read_text("utf-8")
    Path("edited.py").write_text(code, "utf-8")
    module = importlib.import_module("edited")
    before = zk.run(module.First(), toy, seeds=2, jobs=2)
    Path("edited.py").write_text(code.replace("-torch.arange", "torch.arange"), "utf-8")
    after = zk.run(importlib.reload(module).First(), toy, seeds=2, jobs=2)
    answers = [set(result.predictions()["predicted"]) for result in (before, after)]
    assert answers == [{toy.unseen[0]}, {toy.unseen[-1]}]
