import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toy import SMALL, plain_tables, problem, write_plain, write_xlsa17

import zslkit as zk


def table(outcome):
    assert outcome.returncode == 0, outcome.stderr
    return pd.read_csv(io.StringIO(outcome.stdout), dtype={"id": str})


@pytest.fixture
def fitted(cli, toy):
    """A model of the seen rows, with the unseen rows in new.csv and their classes in c.csv."""
    tables = plain_tables(toy)
    tables["features"][240:].drop(columns=["class", "part"]).to_csv("new.csv", index=False)
    tables["classes"][24:].to_csv("c.csv", index=False)
    folder = write_plain("mine", toy, features=lambda rows: rows[:240])
    outcome = cli("fit", "kernel-gaussian", "--data", folder, "--model", "m")
    assert "240 rows of 24 classes" in outcome.stdout
    return tables


def test_predict_keeps_ids_and_ranks_classes_that_the_fit_had_no_row_of(cli, fitted, toy):
    found = table(cli("predict", "m", "new.csv", "--classes", "c.csv", "--top", 99))
    assert found["id"].tolist() == [f"{row:04}" for row in range(240, 300)]
    assert (found["predicted"] == toy.y[240:]).mean() > 0.9
    confidences = found.filter(like="confidence").to_numpy()
    assert confidences.shape == (60, 6)
    assert np.diff(confidences).max() <= 0
    np.testing.assert_allclose(confidences.sum(1), 1, atol=1e-3)


def test_columns_are_matched_by_name_on_the_command_line_and_in_python(cli, fitted, toy):
    expected = cli("predict", "m", "new.csv", "--classes", "c.csv").stdout
    for name in ("new.csv", "c.csv"):
        rows = pd.read_csv(name, dtype=str).iloc[:, ::-1].rename(columns=str.upper)
        rows.to_csv(f"other {name}", sep="\t")
    assert cli("predict", "m", "other new.csv", "--classes", "other c.csv").stdout == expected
    X, model = fitted["features"].iloc[:, 3:], zk.load_model("m")
    np.testing.assert_array_equal(
        *(model.predict(x, toy.classes) for x in (toy.X, X.iloc[:, ::-1]))
    )


def test_input_that_does_not_fit_the_model_gets_one_message(cli, fitted, toy):
    np.save("narrow.npy", toy.X[:, :5])
    np.save("turned.npy", toy.X.T)
    fitted["features"].rename(columns={"f3": "g3"}).to_csv("renamed.csv")
    fitted["features"].assign(f3="inf").to_csv("infinite.csv")
    fitted["classes"].drop(columns="att_2").to_csv("short.csv")
    for rows, classes, message in [
        ("narrow.npy", "c.csv", "5 features a row, but the model takes 24"),
        ("turned.npy", "c.csv", "transposed"),
        ("renamed.csv", "c.csv", 'renamed.csv has no column "f3"'),
        ("infinite.csv", "c.csv", "infinite.csv, line 2"),
        ("new.csv", "short.csv", 'short.csv has no column "att_2"'),
        (".", "c.csv", "cannot take images"),
        ("nowhere", "c.csv", "no file or folder"),
    ]:
        outcome = cli("predict", "m", rows, "--classes", classes)
        assert (outcome.returncode, outcome.stdout) == (2, "")
        assert message in outcome.stderr


def test_names_stay_text_and_no_spreadsheet_runs_them(cli, fitted):
    names = ["NA", "None", "007", "Grünspecht", "=SUM(A1)", "a,b"]
    fitted["classes"][24:].assign(**{"class": names}).to_csv("c.csv", index=False)
    printed = cli("predict", "m", "new.csv", "--classes", "c.csv").stdout
    found = pd.read_csv(io.StringIO(printed), dtype=str, na_filter=False)["predicted"]
    assert set(found) == {*names} - {"=SUM(A1)"} | {"'=SUM(A1)"}


@pytest.mark.parametrize("name", ["kernel-gaussian", "detc"])
def test_the_estimate_and_the_confidences_match_what_new_classes_get(name, cli):
    variables = problem(train=40, val=20, unseen=15, rows=20, attributes=12, noise=4.5)
    data = zk.load(write_xlsa17(Path("all"), variables))
    write_plain("known", data, features=lambda rows: rows[:1200], split=None)
    write_plain("new", data, features=lambda rows: rows[1200:], classes=lambda rows: rows[60:])
    settings = [f"--set={k}={v}" for k, v in SMALL.items() if name == "detc"]
    printed = cli("fit", name, "--data", "known", "--model", "m", *settings).stdout
    expected = float(re.findall(r"new classes: ([\d.]+)% among about 15", printed)[0])
    found = table(cli("predict", "m", "new", "--classes", "new/classes.csv"))
    right = 100 * (found["predicted"] == data.y[1200:]).mean()
    assert 40 < right < 95
    assert [expected, 100 * found["confidence"].mean()] == pytest.approx([right, right], abs=12)
    assert zk.load_model("m").calibrate


def test_a_methods_own_setting_named_temperature_does_not_scale_the_confidences(cli, fitted, toy):
    cli("fit", "conse", "--data", "mine", "--model", "m", "--set", "temperature=1")
    model = zk.load_model("m")
    odds = np.exp(model.decision_function(toy.X[240:], toy.classes[24:]) / model.temperature_)
    found = table(cli("predict", "m", "new.csv", "--classes", "c.csv"))
    np.testing.assert_allclose(found["confidence"], odds.max(1) / odds.sum(1), atol=1e-3)


def test_fit_replaces_an_earlier_model_and_no_other_file(cli, fitted):
    before = Path("c.csv").read_bytes()
    assert cli("fit", "toy:Ridge", "--data", "mine", "--model", "c.csv").returncode == 2
    assert Path("c.csv").read_bytes() == before
    assert cli("fit", "toy:Ridge", "--data", "mine", "--model", "m").returncode == 0
    command = ["predict", "m", "new.csv", "--classes", "c.csv"]
    assert "--method module:Ridge" in cli(*command).stderr
    assert len(table(cli(*command, "--method", "toy:Ridge"))) == 60


def test_init_copies_what_is_missing_and_overwrites_nothing(cli):
    assert cli("init", "work").returncode == 0
    Path("work/params/quick.yaml").write_text("seeds: 7")
    Path("work/notebooks/00_data.ipynb").unlink()
    assert "Kept your" in cli("init", "work").stderr
    assert Path("work/params/quick.yaml").read_text() == "seeds: 7"
    assert Path("work/notebooks/00_data.ipynb").exists()
