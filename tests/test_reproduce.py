"""The notebooks, run as users run them. `make test` also runs their defaults under nbval."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from toy import SMALL

from zslkit import files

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


def test_the_built_wheel_reproduces_everything_outside_the_checkout(toy_folder, tmp_path):
    assert python("build", "--wheel", "--no-isolation", "-o", "dist", ROOT, path="").returncode == 0
    zipfile.ZipFile(next(Path("dist").glob("*.whl"))).extractall("site")
    notebook = Path("site/zslkit/notebooks/00_data.ipynb")
    notebook.write_bytes(notebook.read_bytes().replace(b"# The data", b"# From the wheel"))
    shutil.copytree(toy_folder, "<b>&birds")
    write_params("<b>&birds", seeds=2, jobs=2, methods=["vzsl"])

    outcome = python("zslkit", "reproduce", "p.yaml", "--out", "my {out}", path=tmp_path / "site")
    assert outcome.returncode == 0, outcome.stderr
    out = Path("my {out}")
    assert outcome.stdout.strip() == str(out / "report.html")
    names = ["vzsl_table1", "vzsl_table2", "detc_table1", "detc_table2"]
    expected = {f"{name}.{suffix}" for name in names for suffix in ("csv", "md", "tex")}
    assert {path.name for path in (out / "tables").iterdir()} == expected
    assert len(list((out / "notebooks").iterdir())) == 4
    assert len(list((out / "models").iterdir())) == 3 * 2  # VZSL#, VZSL and DETC, fitted once

    records = [json.loads(path.read_text()) for path in (out / "runs").iterdir()]
    h = [
        r["metrics"]["harmonic"] for r in records if (r["method"], r["setting"]) == ("detc", "gzsl")
    ]
    assert pd.read_csv(out / "tables/detc_table2.csv")["harmonic"][0] == pytest.approx(sum(h) / 2)
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "From the wheel" in page
    assert page.count("As published in") == 4
    assert page.count("data:image/png") == len(list((out / "figures").glob("*.pdf"))) > 0
    assert "<b>&birds" not in page
    assert "&lt;b&gt;&amp;birds" in page


def test_a_failure_spares_other_notebooks_and_the_report_drops_other_params(cli, toy_folder):
    write_params(toy_folder)
    assert cli("reproduce", "p.yaml", "--only", "5").returncode == 0
    assert "DETC Table 2:" in Path("results/report.html").read_text(encoding="utf-8")

    write_params(toy_folder, overrides={"vzsl": SMALL | {"lr": 1e20}, "detc": SMALL})
    outcome = cli("reproduce", "p.yaml", "--only", "01,04")
    assert outcome.returncode == 1
    assert "were already stored" in outcome.stderr
    page = Path("results/report.html").read_text(encoding="utf-8")
    assert "01_vzsl_inductive failed" in page
    assert "loss became NaN" in page
    assert "DETC Table 1:" in page
    assert "DETC Table 2:" not in page


def test_the_users_own_python3_kernel_is_not_used(cli, toy_folder, monkeypatch, tmp_path):
    spec = {"argv": ["false", "{connection_file}"], "display_name": "Other", "language": "python"}
    files.write(tmp_path / "jupyter/kernels/python3/kernel.json", json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    write_params(toy_folder)
    assert cli("reproduce", "p.yaml", "--only", "00").returncode == 0


def test_a_broken_loss_turns_nbval_red(tmp_path):
    """It keeps its value and loses its gradient, so only the check on the model can notice."""
    shutil.copytree(files.PACKAGE, "site/zslkit")
    shutil.copytree(ROOT / "params", "site/params")
    shutil.copy(ROOT / "notebooks/04_detc_zero_shot.ipynb", "broken.ipynb")
    with Path("site/zslkit/maths/losses.py").open("a") as file:
        file.write("def frozen(loss): return lambda d, *a: loss(d.detach(), *a) + 0 * d.sum()\n")
        file.write("all_triplets = frozen(all_triplets)\n")
        file.write("hardest_triplet = frozen(hardest_triplet)\n")
    arguments = ["pytest", "--nbval-lax", "--nbval-current-env", "--color=no", "broken.ipynb"]
    outcome = python(*arguments, path=tmp_path / "site")
    assert "1 failed" in outcome.stdout
    assert "one time in three: False" in outcome.stdout


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda p: p.name)
def test_a_committed_notebook_has_outputs_for_nbval_to_compare_and_no_noise(path):
    cells = [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]
    checked = [cell for cell in cells if "nbval-check-output" in cell.metadata.get("tags", [])]
    assert checked
    assert all(cell.outputs and "False" not in cell.outputs[0].get("text", "") for cell in checked)
    assert not [out for cell in cells for out in cell.outputs if out.get("name") == "stderr"]
