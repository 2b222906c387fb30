import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from toy import SMALL, small

import zslkit as zk

SETS = [word for name, value in SMALL.items() for word in ("--set", f"{name}={value}")]


def test_run_prints_one_json_object_with_the_python_result(cli, toy, toy_folder):
    outcome = cli("run", "detc", "--data", toy_folder, "--setting", "gzsl", "--json", *SETS)
    printed = json.loads(outcome.stdout)
    assert outcome.returncode == 0
    assert (printed["method"], printed["setting"], printed["shots"]) == ("detc", "gzsl", 0)
    assert list(printed["data"]) == ["name", "features", "embeddings", "split", "fingerprint"]
    assert list(printed["runs"][0]) == ["seed", "fit_seconds", "metrics"]
    assert printed["params"]["hidden"] == 64
    assert printed["mean"] == zk.run(small("detc"), toy, setting="gzsl").mean
    assert printed["sd"] == {"unseen": None, "seen": None, "harmonic": None, "ausuc": None}
    assert len(list(Path("results/runs").iterdir())) == 1


def test_predictions_name_rows_of_the_feature_file_whether_stored_or_not(cli, toy, toy_folder):
    for name in ("cold.csv", "new/stored.csv"):
        cli("run", "vzsl", "--data", toy_folder, "--seeds", 2, "--predictions", name, *SETS)
    table = pd.read_csv("cold.csv")
    assert list(table) == ["seed", "row", "predicted", "true"]
    assert table["row"].tolist() == [*range(240, 300)] * 2
    assert table["true"].tolist() == [f"class {row // 10}" for row in table["row"]]
    assert Path("new/stored.csv").read_bytes() == Path("cold.csv").read_bytes()


@pytest.mark.filterwarnings("ignore:.*chance level")
def test_a_params_file_fills_in_what_the_command_line_leaves_out(cli, toy_folder):
    values = {"datasets": [str(toy_folder)], "seeds": 2, "overrides": {"detc": SMALL}, "out": "o"}
    Path("p.yaml").write_text(json.dumps(values))
    outcome = cli("run", "detc", "--params", "p.yaml", "--set", "epochs=2", "--json")
    printed = json.loads(outcome.stdout)
    assert (printed["params"]["epochs"], printed["params"]["hidden"]) == (2, 64)
    assert len(list(Path("o/runs").iterdir())) == len(printed["runs"]) == 2


def test_a_users_method_in_the_working_directory_runs_in_parallel(toy_folder):
    Path("mine.py").write_bytes(Path(__file__).with_name("toy.py").read_bytes())
    script = Path(sys.executable).with_name("zslkit")
    arguments = ["run", "mine:First", "--data", toy_folder, "--seeds", "2", "--jobs", "2"]
    outcome = subprocess.run([script, *arguments], capture_output=True, text=True, check=True)
    assert outcome.stdout.splitlines()[-2].split()[:2] == ["mean", "16.7"]
    assert "Warning: mine:First scores at chance level" in outcome.stderr


def test_methods_lists_names_and_defaults(cli):
    listed = json.loads(cli("methods", "--json").stdout)
    names = [method["name"] for method in listed]
    assert names[:4] == ["vzsl", "detc", "kernel-gaussian", "svm"]
    assert {"eszsl", "f-clswgan", "cn-zsl"} < set(names)
    assert f"margin = {zk.DETC().margin}" in cli("methods").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run dect", 'Did you mean "detc"'),
        ("run nowhere:Method", "Cannot import"),
        ("run json:loads", "not a subclass"),
        ("run detc --data CUB", "zslkit fetch xlsa17"),
        ("run detc --set lr", "NAME=VALUE"),
        ("run detc --set lr=fast", "lr must be"),
        ("run detc --set lrate=1", "no parameter"),
        ("run detc --set seed=1 --data TOY", "Set seeds instead"),
        ("run detc --setting fewshot --data TOY", "Known: zsl, gzsl"),
        ("run detc --seeds 0", "--seeds"),
        ("run detc --data TOY --out file/below", "file/below"),
        ("run detc --data TOY --set lr=1e20", "NaN"),
        ("run detc --params missing.yaml", "no params file"),
        ("reproduce --only 04,99", 'no notebook "99"'),
        ("run detc --data TOY --setting transductive", "cannot use unlabeled"),
        ("run svm --data TOY", "set shots"),
        ("run vzsl --data TOY --split standard", "no standard split"),
    ],
)
def test_a_mistake_is_status_2_and_one_message(arguments, message, cli, toy_folder):
    Path("file").touch()
    outcome = cli(*(toy_folder if word == "TOY" else word for word in arguments.split()))
    assert (outcome.returncode, outcome.stdout) == (2, "")
    assert message in outcome.stderr
    assert outcome.stderr.count("Error") == 1


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import zslkit.commands.cli", ["torch", "pandas"]),
        ("from zslkit import DETC, load, run", ["matplotlib", "papermill", "pooch"]),
    ],
)
def test_imports_load_only_what_they_need(code, absent):
    check = f"{code}; import sys; print([name for name in {absent} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "[]"


def test_predictions_replace_earlier_predictions_and_no_other_file(cli, toy_folder):
    command = ["run", "eszsl", "--data", toy_folder, "--predictions"]
    assert [cli(*command, "p.csv", "--seeds", n).returncode for n in (1, 2)] == [0, 0]
    Path("p.csv").write_text(edited := Path("p.csv").read_text() + "my remark")
    cli(*command, "p.csv")
    assert [path.read_text() for path in Path().glob("*.bak")] == [edited]
    Path("labels.csv").write_text("class\nwren\n")
    assert "not a file of predictions" in cli(*command, "labels.csv").stderr
    assert Path("labels.csv").read_text() == "class\nwren\n"
