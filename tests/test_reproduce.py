"""The notebooks, run as users run them. `make test` also runs their defaults under nbval."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
import zipfile
from functools import partial
from pathlib import Path

import nbformat
import pandas as pd
import papermill
import psutil
import pytest
import yaml
from toy import BRIEF, SMALL, problem, write_xlsa17

import zslkit as zk
from zslkit import files
from zslkit.commands.kernel import Kernel
from zslkit.reporting.report import page as report

ROOT = Path(__file__).parent.parent


def write_params(folder, **values):
    overrides = {"vzsl": SMALL, "detc": SMALL}
    Path("p.yaml").write_text(
        json.dumps({"datasets": [str(folder)], "overrides": overrides} | values)
    )


def python(*arguments, path):
    environment = os.environ | {"PYTHONPATH": str(path)}
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.fixture
def wheel(toy_folder, tmp_path):
    """Where the built wheel is unpacked, with a mark to tell it from the checkout."""
    assert python("build", "--wheel", "--no-isolation", "-o", "dist", ROOT, path="").returncode == 0
    zipfile.ZipFile(next(Path("dist").glob("*.whl"))).extractall("site")
    notebook = Path("site/zslkit/notebooks/00_data.ipynb")
    notebook.write_bytes(notebook.read_bytes().replace(b"# The data", b"# From the wheel"))
    shutil.copytree(toy_folder, "<b>&birds")
    write_params("<b>&birds", seeds=2, overrides=BRIEF)
    return tmp_path / "site"


def test_the_built_wheel_reproduces_a_table_outside_the_checkout(wheel):
    outcome = python("zslkit", "reproduce", "p.yaml", "--only", "00,04", path=wheel)
    assert outcome.returncode == 0, outcome.stderr
    table = pd.read_csv("results/tables/detc_table1.csv").query("source == 'this kit'")
    assert float(table.set_index("method").loc["ESZSL", "top1"]) > 70
    page = Path("results/report.html").read_text(encoding="utf-8")
    for text in ["From the wheel", "Beats those rerun", "leaves out CVAE", "&lt;b&gt;&amp;birds"]:
        assert text in page
    assert "<b>&birds" not in page


@pytest.mark.slow
def test_the_built_wheel_reproduces_everything_outside_the_checkout(wheel):
    outcome = python("zslkit", "reproduce", "p.yaml", "--out", "my {out}", path=wheel)
    assert outcome.returncode == 0, outcome.stderr
    out = Path("my {out}")
    assert outcome.stdout.strip() == str(out / "report.html")
    tables = [*(f"vzsl_table{n}" for n in "1234"), *(f"detc_table{n}" for n in "123"), "claims"]
    tables += ["leaderboard", "leaderboard_top1", "leaderboard_harmonic"]
    figures = [*(f"vzsl_figure{n}" for n in "23"), *(f"detc_figure{n}" for n in "345")]
    expected = {f"{name}.{suffix}" for name in tables for suffix in ("csv", "md", "tex")}
    expected |= {f"{name}.{suffix}" for name in figures for suffix in ("png", "pdf")}
    assert expected <= {path.name for path in out.glob("*/*")}
    assert len(list((out / "notebooks").iterdir())) == len(list(ROOT.glob("notebooks/*.ipynb")))
    claims = pd.read_csv(out / "tables/claims.csv")
    assert claims["claim"].str.partition(": ")[0].nunique() == 14
    assert set(claims["measured_on"].dropna()) == {"other data"}

    records = [json.loads(path.read_text()) for path in (out / "runs").iterdir()]
    top1 = [
        r["metrics"]["top1"] for r in records if (r["setting"], r["shots"]) == ("transductive", 3)
    ]
    table = pd.read_csv(out / "tables/vzsl_table4.csv").query("source == 'this kit'")
    assert list(table["method"]) == [
        *(f"{m}, inductive" for m in ("DeViSE", "CMT", "VZSL")),
        "VZSL",
    ]
    assert table["top1"][3] == pytest.approx(sum(top1) / 2)
    assert len(pd.read_csv(out / "tables/leaderboard_top1.csv")) == 15
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "From the wheel" in page
    assert "leaves out CVAE, f-CLSWGAN, CADA-VAE" in page
    assert page.count("As published in") == 8
    assert page.index("Reconstruction helps") < page.index("VZSL Table 1")
    assert page.count("data:image/png") == len(list((out / "figures").glob("*.pdf"))) - 1 > 0
    assert "<b>&birds" not in page
    assert "&lt;b&gt;&amp;birds" in page


ONE_TABLE = """
import zslkit as zk
study = zk.Study(globals())
results = study.run({{"a": "{method}"}}, setting="{setting}")
study.table("{name}", "Table {name}.", results, ["{metric}"])
"""


def write_table_notebook(name, method="detc", setting="zsl", folder="mine"):
    metric = "top1" if setting == "zsl" else "harmonic"
    code = ONE_TABLE.format(name=name, method=method, setting=setting, metric=metric)
    write_notebook(f"{folder}/{name}_table.ipynb", code)


@pytest.fixture
def built_in(monkeypatch):
    """The notebooks in "mine" take the place of the built-in ones, and so share their kernels."""
    shipped = files.shipped
    monkeypatch.setattr(
        files, "shipped", lambda f: Path("mine") if f == "notebooks" else shipped(f)
    )


def test_a_failure_spares_other_notebooks_and_the_report_drops_other_params(
    cli, toy_folder, built_in
):
    for name, method in {"01": "sae", "02": "vzsl", "03": "sae"}.items():
        write_table_notebook(name, method)
    write_params(toy_folder)
    assert cli("reproduce", "p.yaml", "--only", "3").returncode == 0
    assert "Table 03." in Path("results/report.html").read_text(encoding="utf-8")

    write_params(toy_folder, overrides={"vzsl": SMALL | {"lr": 1e20}})
    write_notebook("mine/04_last.ipynb", "open('ran', 'w')")
    assert cli("reproduce", "p.yaml", "--only", "01,02,04").returncode == 1
    executed = Path("results/notebooks/01_table.ipynb").read_text("utf-8")
    assert ("1 of 1 runs were already stored" in executed, Path("ran").exists()) == (True, True)
    page = Path("results/report.html").read_text(encoding="utf-8")
    assert "02_table failed" in page
    assert "loss became NaN" in page
    assert ("Table 01." in page, "Table 03." in page) == (True, False)
    assert "tables/03</code>: made with other parameters (overrides" in page


def test_a_killed_reproduction_resumes_without_repeating_a_run(cli, toy_folder):
    write_params(toy_folder, seeds=8)
    write_table_notebook("01", "vzsl")
    command = [sys.executable, "-m", "zslkit", "reproduce", "p.yaml", "--notebooks", "mine"]
    with subprocess.Popen(command, start_new_session=True) as process:
        while len(list(Path().glob("results/runs/*.json"))) < 2 and process.poll() is None:
            time.sleep(0.02)
        for victim in [*psutil.Process(process.pid).children(recursive=True), process]:
            victim.kill()
    finished = {path: path.stat().st_mtime_ns for path in Path("results/runs").glob("*.json")}
    assert 2 <= len(finished) < 8

    outcome = cli(*command[3:])
    assert outcome.returncode == 0
    assert f" {8 - len(finished)} new runs" in outcome.stderr
    assert {path: path.stat().st_mtime_ns for path in finished} == finished


@pytest.mark.slow
def test_with_none_of_its_data_a_papers_params_file_prints_no_figure_as_ours(cli):
    outcome = cli("reproduce", "vzsl_paper.yaml", "--only", "00,02,03,06,07")
    assert outcome.returncode == 0
    assert set(pd.read_csv("results/tables/claims.csv")["verdict"]) == {"not run"}
    assert not list(Path("results").glob("runs/*"))


def test_benchmarks_yaml_tunes_each_method_alike_and_writes_one_latex_table(cli, home):
    write_xlsa17(home / "CUB", problem(val=18, train=12))
    values = yaml.safe_load((ROOT / "params/benchmarks.yaml").read_text())
    values["datasets"] = [options | {"fetch": False} for options in values["datasets"]]
    values |= {"trials": 2, "seeds": 1, "overrides": {"vzsl": SMALL, "detc": SMALL}}
    Path("p.yaml").write_text(json.dumps(values))
    assert cli("reproduce", "p.yaml").returncode == 0
    assert [path.name for path in Path("results/notebooks").iterdir()] == ["09_leaderboard.ipynb"]
    assert [len(pd.read_csv(path)) for path in Path("results/tuned").glob("*.csv")] == [2, 2, 2]
    assert "TqdmWarning" not in Path("results/notebooks/09_leaderboard.ipynb").read_text("utf-8")

    latex = Path("results/tables/leaderboard.tex").read_text()
    assert (latex.count(r"\caption"), latex.count(r"\multicolumn{9}")) == (1, 3)
    table = pd.read_csv("results/tables/leaderboard.csv").set_index(["dataset", "method"])
    assert set(table.loc["SUN", "outcome"]) == {"not run"}
    [tuned] = Path("results/tuned").glob("detc*.yaml")
    again = cli("run", "detc", "--params", tuned, "--setting", "gzsl", "--json")
    assert "1 of 1 runs were already stored" in again.stderr
    harmonic = json.loads(again.stdout)["mean"]["harmonic"]
    assert float(table.loc[("CUB", "DETC"), "harmonic"]) == pytest.approx(harmonic)


def test_plain_papermill_gives_what_reproduce_gives_and_refuses_a_misspelt_name(cli, toy_folder):
    write_table_notebook("01", "devise")
    notebook = nbformat.read("mine/01_table.ipynb", as_version=4)
    notebook.cells.insert(0, nbformat.read(ROOT / "notebooks/00_data.ipynb", as_version=4).cells[2])
    nbformat.write(notebook, "mine/01_table.ipynb")
    shutil.copytree(toy_folder, "data/glyphs")  # the name that its parameters have overrides for
    Path("p.yaml").write_text("datasets: [data/glyphs]")
    run = partial(papermill.execute_notebook, "mine/01_table.ipynb", None, progress_bar=False)
    run({"datasets": ["data/glyphs"]})
    [record] = Path("results/runs").iterdir()
    assert json.loads(record.read_bytes())["params"]["epochs"] == 45
    assert cli("reproduce", "p.yaml", "--notebooks", "mine", "--out", "again").returncode == 0
    assert Path("again/tables/01.csv").read_bytes() == Path("results/tables/01.csv").read_bytes()
    with pytest.raises(papermill.PapermillExecutionError, match='Did you mean "seeds"'):
        run({"seed": 3})


def test_a_notebook_that_has_nothing_to_show_ends_without_a_failure(tmp_path):
    write_notebook("one.ipynb", "from zslkit.errors import NothingRun\nraise NothingRun('Ends.')")
    kernel = Kernel(tmp_path / "kernel")
    assert kernel.execute(Path("one.ipynb"), Path("out"), {}, print) is None
    kernel.stop()


def write_notebook(path, code):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "", "language": "python"}
    files.write(Path(path), nbformat.writes(notebook))


def test_the_users_own_python3_kernel_is_not_used(cli, toy_folder, monkeypatch, tmp_path):
    spec = {"argv": ["false", "{connection_file}"], "display_name": "Other", "language": "python"}
    files.write(tmp_path / "jupyter/kernels/python3/kernel.json", json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    write_params(toy_folder)
    write_notebook("mine/00_tiny.ipynb", "pass")
    as_colab_saves_it = Path("mine/00_tiny.ipynb").read_text().replace('"language": "python",', "")
    Path("mine/00_tiny.ipynb").write_text(as_colab_saves_it)
    assert cli("reproduce", "p.yaml", "--notebooks", "mine").returncode == 0


def test_each_notebook_keeps_its_own_outcome_and_is_chosen_by_its_whole_name(cli, toy_folder):
    write_params(toy_folder)
    for name, code in {"11_tiny": "1 / 0", "11_tiny-Copy1": "pass"}.items():
        write_notebook(f"mine/{name}.ipynb", code)
    Path("mine/12_damaged.ipynb").write_text("{")
    command = ["reproduce", "p.yaml", "--notebooks", "mine", "--only"]
    assert cli(*command, "11_tiny,12").returncode == 1
    assert cli(*command, "11_tiny-Copy1").returncode == 0
    page = Path("results/report.html").read_text("utf-8")
    assert "11_tiny failed.</b> ZeroDivisionError" in page
    assert "12_damaged.ipynb is not a readable notebook" in page
    assert "Copy1 failed" not in page


@pytest.mark.parametrize("more", [[], ["--notebooks", "w/notebooks"]])
def test_reproduce_never_replaces_the_users_own_notebooks(more, cli):
    cli("init", "w")
    before = Path("w/notebooks/00_data.ipynb").read_bytes()
    outcome = cli("reproduce", "--out", "w", "--only", "00", *more)
    assert (outcome.returncode, "is not an executed notebook" in outcome.stderr) == (2, True)
    assert Path("w/notebooks/00_data.ipynb").read_bytes() == before


def test_a_broken_loss_turns_nbval_red(tmp_path):
    """It keeps its value and loses its gradient, so only the check on the model can notice."""
    shutil.copytree(files.PACKAGE, "site/zslkit")
    shutil.copytree(ROOT / "params", "site/params")
    notebook = (ROOT / "notebooks/04_detc_zero_shot.ipynb").read_bytes()
    Path("broken.ipynb").write_bytes(notebook.replace(b"methods = []", b"methods = ['detc']"))
    with Path("site/zslkit/models/detc.py").open("a") as file:
        file.write("def frozen(model, *inputs, loss=DETCModel.loss):\n")
        file.write("    return {k: v.detach() + 0 * v for k, v in loss(model, *inputs).items()}\n")
        file.write("DETCModel.loss = frozen\n")
    arguments = ["pytest", "--nbval-lax", "--nbval-current-env", "--color=no", "broken.ipynb"]
    outcome = python(*arguments, path=tmp_path / "site")
    assert "1 failed" in outcome.stdout
    assert re.search(r"lead above zero .* should be above 33", outcome.stdout)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda p: p.name)
def test_a_committed_notebook_checks_a_value_shows_it_and_stands_alone(path):
    every = nbformat.read(path, as_version=4).cells
    assert not [cell for cell in every if "docs/" in cell.source]  # `zslkit init` copies no docs
    cells = [cell for cell in every if cell.cell_type == "code"]
    checked = [cell for cell in cells if "nbval-check-output" in cell.metadata.get("tags", [])]
    checked += [cell for cell in cells if "study.check(" in cell.source]
    assert checked
    assert all(cell.outputs for cell in checked)
    assert not [out for cell in cells for out in cell.outputs if out.get("name") == "stderr"]


def test_notebooks_share_their_fits_and_the_command_says_when_the_papers_are_there(
    cli, toy_folder, built_in, monkeypatch
):
    write_params(toy_folder, seeds=3, overrides=BRIEF)
    for name, setting in {"04": "zsl", "05": "gzsl", "09": "zsl"}.items():
        write_table_notebook(name, setting=setting)
    pages, write = [], report.write

    def watched(*arguments):
        pages.append((written := write(*arguments))[0].read_text("utf-8"))
        return written

    monkeypatch.setattr(report, "write", watched)
    outcome = cli("reproduce", "p.yaml")
    assert outcome.returncode == 0
    executed = "".join(path.read_text("utf-8") for path in Path("results/notebooks").iterdir())
    assert len(re.findall(r"\[\d+/\d+\] .* s\)", executed)) == 3  # the new fits
    assert outcome.stderr.count("\n") - outcome.stderr.count("Warning: ") <= 6
    assert "The papers' tables and figures are now in" in outcome.stderr
    assert "3 of 3 notebooks" in outcome.stderr
    assert ["Not finished yet" in page for page in pages] == [True, True, False]
    assert ["Table 05." in page for page in pages] == [False, True, True]

    alone = zk.run(zk.DETC(**BRIEF["detc"]), toy_folder, seeds=3).mean["top1"]
    assert pd.read_csv("results/tables/04.csv")["top1"][0] == pytest.approx(alone)


def test_a_kernel_keeps_its_imports_and_forgets_its_variables(tmp_path):
    kernel, causes = Kernel(tmp_path / "kernel"), []
    for code in ["import this; x = 1", "import sys; sys.modules['this']", "x"]:
        write_notebook("one.ipynb", code)
        causes.append(kernel.execute(Path("one.ipynb"), Path("out"), {}, print))
    kernel.stop()
    assert causes == [None, None, "NameError: name 'x' is not defined"]
