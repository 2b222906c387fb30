import importlib
import json
import multiprocessing
import shutil
import subprocess
import sys
import time
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from toy import SMALL, Ridge, small

import zslkit as zk
from zslkit import files, hardware, source
from zslkit.methods.registry import METHODS
from zslkit.models import DETCModel, VZSLModel
from zslkit.protocol.result import Result
from zslkit.protocol.task import Task
from zslkit.running.runs import compute, seeded_run
from zslkit.running.store import Store
from zslkit.running.workers import Workers, _take_gpu, this_machine

pytestmark = pytest.mark.filterwarnings("ignore:.*chance level")
QUICK = small("detc", epochs=3)


@pytest.fixture
def fits(monkeypatch):
    """The seed of every DETC fit that is made."""
    seeds, original = [], zk.DETC._fit
    monkeypatch.setattr(zk.DETC, "_fit", lambda m, *a: (seeds.append(m.seed), original(m, *a)))
    return seeds


def test_a_rerun_trains_only_what_is_new(toy, fits):
    first = zk.run(QUICK, toy, seeds=2, out="out")
    shutil.rmtree("out/models")
    again = zk.run(QUICK, toy, seeds=3, out="out")
    assert fits == [0, 1, 2]
    assert again.runs[:2] == first.runs


def test_one_fit_serves_both_settings_with_the_result_of_a_cold_run(toy, fits):
    zk.run(QUICK, toy, out="out")
    warm = zk.run(QUICK, toy, setting="gzsl", out="out")
    assert fits == [0]
    cold = zk.run(QUICK, toy, setting="gzsl")
    pd.testing.assert_frame_equal(warm.predictions(), cold.predictions())


def test_whatever_can_change_a_result_makes_a_new_run(toy, fits, monkeypatch):
    fp32 = small("detc", epochs=3, precision="fp32")
    zk.run(fp32, toy, out="out")
    zk.run(fp32, toy, on="validation", out="out")
    for setting in [{"margin": 3.0}, {"precision": "bf16"}, {"threads": 2}]:
        zk.run(small("detc", epochs=3, **{"precision": "fp32"} | setting), toy, out="out")
    changes = [{"X": toy.X + 1}, {"classes": toy.classes + 1}, {"train": toy.train[1:]}]
    for change in [*changes, {"classes": toy.classes.add_prefix("new ")}]:
        zk.run(fp32, replace(toy, **change), out="out")
    libraries = ["torch", "numpy", "pandas", "scipy", "sklearn"]
    for target in ["zslkit.running.keys.SHARED", *(f"{name}.__version__" for name in libraries)]:
        with monkeypatch.context() as patch:
            patch.setattr(target, "2.99.0")
            zk.run(fp32, toy, out="out")
    assert len(fits) == len(list(Path("out/runs").iterdir())) == 15


def test_the_same_data_under_another_name_is_reused_and_reported_under_that_name(toy, fits):
    zk.run(QUICK, toy, out="out")
    assert zk.run(QUICK, replace(toy, name="copy"), out="out").to_dict()["data"]["name"] == "copy"
    assert fits == [0]


def test_an_edit_repeats_exactly_the_runs_that_it_can_change(toy_folder):
    shutil.copytree(files.PACKAGE, "zslkit")
    code = f"""if True:
        import json, zslkit as zk
        from zslkit.methods import registry
        methods = [registry.create(name, {{"epochs": 2}}) for name in ("ale", "sje")]
        runs = [zk.run(m, {str(toy_folder)!r}, out="out").runs[0] for m in [*methods, "sae"]]
        print(json.dumps({{run["method"]: run for run in runs}}))"""

    def after(*edits):
        for name, old, new in edits:
            text = (path := Path("zslkit", name)).read_text("utf-8")
            assert old in text
            path.write_text(text.replace(old, new), "utf-8")
        return json.loads(subprocess.check_output([sys.executable, "-B", "-c", code]))

    first = after()
    second = after(
        ("maths/losses.py", "def all_triplets(", "# A comment.\ndef all_triplets("),
        ("estimator/base.py", "A zero-shot classifier.", "Another docstring."),
        ("estimator/scoring.py", "its fit diverged", "another message"),
        ("own_data/tables/sheets.py", '"yes": "1"', '"yes": "1", "ja": "1"'),
        ("methods/baselines/ale.py", "rank_weighted_triplets", "all_triplets"),
    )
    assert second | {"ale": first["ale"]} == first  # even to the seconds that they took
    assert second["ale"]["history"] != first["ale"]["history"]

    third = after(("maths/losses.py", "nearest_other + margin", "nearest_other + 2 * margin"))
    assert third["sje"]["history"]["loss"][0] > first["sje"]["history"]["loss"][0] + 0.9
    assert len(list(Path("out/runs").iterdir())) == len(list(Path("out/models").iterdir())) == 7


def test_a_methods_key_covers_the_methods_that_it_builds_on(monkeypatch):
    read = Path.read_bytes

    def changed_by(name):
        with monkeypatch.context() as patch:
            patch.setattr(Path, "read_bytes", lambda p: read(p) + b"x = 1" * (p.name == name))
            return {n for n, c in METHODS.items() if source.of_class(c, True) != c.source_digest}

    assert changed_by("bilinear.py") == {"ale", "devise", "latem", "sje"}
    assert changed_by("embedding.py") == {"vzsl", "detc"}
    assert changed_by("pool.py") == {"text-gaussian"}


@pytest.mark.parametrize(
    "damage",
    [lambda b: b[:50], lambda b: b"[]", lambda b: b.replace(b'"top1": ', b'"top1": 1')],
    ids=["cut short", "other JSON", "edited"],
)
def test_a_damaged_record_and_model_are_made_again(damage, toy, fits):
    expected = zk.run(QUICK, toy, out="out").mean
    [record], [model] = Path("out/runs").iterdir(), Path("out/models").iterdir()
    record.write_bytes(damage(record.read_bytes()))
    model.write_bytes(model.read_bytes()[:-1])
    assert zk.run(QUICK, toy, out="out").mean == expected
    assert fits == [0, 0]


def test_a_model_whose_weights_were_zeroed_is_fitted_again(toy, fits):
    zk.run(QUICK, toy, out="out")
    [model] = Path("out/models").iterdir()
    model.write_bytes((content := model.read_bytes())[:-8192] + bytes(4096) + content[-4096:])
    warm = zk.run(QUICK, toy, setting="gzsl", out="out")
    assert fits == [0, 0]
    assert warm.mean == zk.run(QUICK, toy, setting="gzsl").mean


def test_a_failed_run_spares_the_others(toy, monkeypatch):
    original = zk.DETC._fit
    monkeypatch.setattr(zk.DETC, "_fit", lambda m, *a: original(m, *a) if m.seed else 1 / 0)
    with pytest.raises(ZeroDivisionError):
        zk.run(QUICK, toy, seeds=3, out="out")
    kept = [json.loads(path.read_text())["seed"] for path in Path("out/runs").iterdir()]
    assert sorted(kept) == [1, 2]


MINE = """
import torch
import zslkit as zk
from helper import SIGN

fits = []

class Mine(zk.Method):
    def __init__(self, weight=1.0):
        self.weight = weight

    def _fit(self, X, y, descriptions):
        fits.append(self.seed)
        self.map_, self.unsavable_ = torch.linalg.lstsq(descriptions[y], X).solution, {1}

    def _scores(self, X, descriptions):
        return SIGN * X @ (descriptions @ self.map_).T
"""


@pytest.fixture
def mine(monkeypatch, tmp_path):
    """A user's module, which imports another of theirs."""
    Path("own_module.py").write_text(MINE)
    Path("helper.py").write_text("SIGN = 1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield importlib.import_module("own_module")
    del sys.modules["own_module"], sys.modules["helper"]


def test_a_users_module_has_its_records_stored_and_no_model(mine, toy):
    first, again = (zk.run(mine.Mine(), toy, seeds=seeds, out="out") for seeds in (1, 2))
    assert (mine.fits, again.runs[0]) == ([0, 1], first.runs[0])
    assert [path.name for path in Path("out").iterdir()] == ["runs"]


def test_a_record_is_never_stored_under_code_that_did_not_compute_it(mine, toy):
    def top1():
        return zk.run(mine.Mine(), toy, out="out").mean["top1"]

    good = top1()
    Path("helper.py").write_text("SIGN = -1")
    assert top1() == good  # the old code still runs
    importlib.reload(mine)
    assert top1() == good  # and so does the old helper
    assert len(list(Path("out/runs").iterdir())) == 1
    importlib.reload(sys.modules["helper"])
    importlib.reload(mine)
    assert top1() < 10 < 70 < good
    assert len(list(Path("out/runs").iterdir())) == 2


def test_workers_that_hold_older_code_are_refused(mine, toy):
    run = seeded_run("", mine.Mine(), Task.of(toy, "zsl", "test"), 0, this_machine("cpu", "fp32"))
    error, *_ = compute(run._replace(source_digest="of the caller's newer file"), None, False)
    assert "has changed. Restart" in str(error)


@pytest.mark.parametrize("module", ["__main__", "toy"])
def test_a_method_from_a_notebook_cell_is_never_stored(module, toy):
    exec("class Cell(Ridge): pass", names := {"__name__": module, "Ridge": Ridge})
    zk.run(names["Cell"](), toy, out="out")
    assert list(Path("out").iterdir()) == []


def test_a_module_whose_file_cannot_be_read_is_never_stored(mine, toy, monkeypatch):
    with zipfile.ZipFile("packed.zip", "w") as archive:
        archive.writestr("packed.py", MINE)
    monkeypatch.syspath_prepend("packed.zip")
    zk.run("packed:Mine", toy, out="out")
    assert list(Path("out").iterdir()) == []


def test_a_parameter_that_a_record_cannot_hold_keeps_the_run_out_of_the_store(mine, toy):
    zk.run(mine.Mine(weight=np.zeros(2000)), toy, out="out")
    assert list(Path("out").iterdir()) == []


def test_a_record_in_format_1_is_found_by_its_key_opens_whole_and_is_left_alone(toy, fits):
    content = (Path(__file__).parent / "fixtures" / "record_format_1.json").read_bytes()
    files.write(path := Path("out/runs/detc-4b46e12c10f6d702.json"), content)  # as it was named
    record = Store(Path("out")).record(json.loads(content))
    result = Result([record], Task.of(toy, "zsl", "test"))
    table = result.predictions()
    assert result.mean["top1"] == pytest.approx(100 * (table["predicted"] == table["true"]).mean())
    assert (len(record["per_class"]), len(record["history"]["loss"])) == (6, 3)
    assert result.failures() == {}

    today = zk.run(zk.DETC(**record["params"]), toy, out="out")
    assert (fits, path.read_bytes()) == ([0], content)
    assert result.to_dict().keys() == today.to_dict().keys()


def not_reused(capsys):
    return [line for line in capsys.readouterr().err.splitlines() if line.startswith("Not reused")]


@pytest.mark.parametrize(
    ("target", "cause"),
    [("zslkit.running.keys.SHARED", "other code"), ("torch.__version__", "other versions of")],
)
def test_one_line_says_why_stored_runs_are_not_reused(target, cause, toy, monkeypatch, capsys):
    zk.run("sae", toy, seeds=2, out="out")
    zk.run(zk.baselines.SAE(code_weight=1.0), toy, seeds=3, out="out")
    zk.run("sae", toy, setting="gzsl", out="out")
    assert not_reused(capsys) == []  # those are other runs
    monkeypatch.setattr(target, "2.99.0")
    zk.run("sae", toy, seeds=2, out="out")
    [line] = not_reused(capsys)
    assert f"sae, since the stored run was made with {cause}" in line


def test_that_line_also_tells_of_other_data_damage_and_a_class_from_a_cell(toy, capsys):
    exec("class Cell(Ridge): pass", names := {"__name__": "__main__", "Ridge": Ridge})
    zk.run("sae", toy, out="out")
    [record] = Path("out/runs").iterdir()
    zk.run("sae", replace(toy, X=toy.X + 1), out="out")
    record.write_text("{")
    zk.run("sae", toy, out="out")
    zk.run(names["Cell"](), toy, out="out")
    causes = ["other data", "damaged", "made in a notebook"]
    assert all(cause in line for cause, line in zip(causes, not_reused(capsys), strict=True))


class Child(zk.DETC):
    pass


class CountingModel(DETCModel):
    """It learns something that is neither a weight nor a buffer."""

    def loss(self, x, y, descriptions):
        self.shift = descriptions.mean(0) + 1
        return super().loss(x, y, descriptions)

    def encode_classes(self, descriptions):
        return super().encode_classes(descriptions + getattr(self, "shift", 0))


class Counting(zk.DETC):
    model_class = CountingModel


class WarmModel(VZSLModel):
    def __init__(self, features, attributes, temperature=1.0, **options):
        super().__init__(features, attributes, **options)
        self.factor = temperature

    def loss(self, x, y, descriptions):
        return super().loss(x / self.factor, y, descriptions)


class Warm(zk.VZSL):
    model_class = WarmModel


def test_a_subclass_keeps_its_fitted_models_as_its_parent_does(toy, fits):
    sizes = SMALL | {"epochs": 3}
    zk.run(Child(**sizes), toy, out="out")
    warm = zk.run(Child(**sizes, classifier="softmax"), toy, setting="gzsl", out="out")
    model = zk.Study({"datasets": [toy], "out": "out"}).model(Child, toy, **sizes)
    assert (fits, type(model)) == ([0], Child)
    cold = zk.run(Child(**sizes, classifier="softmax"), toy, setting="gzsl")
    assert warm.runs[0]["predicted"] == cold.runs[0]["predicted"]


def test_a_model_that_its_file_would_not_restore_is_fitted_again(toy, fits):
    method = Counting(**SMALL | {"epochs": 3})
    zk.run(method, toy, out="out")
    zk.run(method, toy, setting="gzsl", out="out")
    assert (fits, Path("out/models").exists()) == ([0, 0], False)


def test_a_later_parameter_that_a_subclass_trains_with_gets_a_fit_of_its_own(toy):
    first, second = (
        zk.run(Warm(**SMALL | {"epochs": 2}, temperature=value), toy, out="out").runs[0]["history"]
        for value in (1.0, 5.0)
    )
    assert first != second


def test_the_stored_runs_are_one_table_without_their_data(toy):
    plain = zk.run("sae", toy, setting="gzsl", seeds=2, out="out")
    moved = zk.run(zk.baselines.ESZSL(calibrate=True), toy, setting="gzsl", out="out")
    shots = zk.run(zk.baselines.SAE(code_weight=2.0), toy, shots=1, on="validation", out="out")
    Path("out/runs/sae-damaged.json").write_text("{")
    with pytest.warns(zk.ZslkitWarning, match="1 of the runs .* damaged"):
        table = zk.load_results("out")
    assert table.iloc[:, :6].to_dict("split", index=False) == {
        "columns": ["method", "dataset", "setting", "shots", "on", "seed"],
        "data": [
            ["eszsl", "toy", "gzsl", 0, "test", 0],
            ["sae", "toy", "gzsl", 0, "test", 0],
            ["sae", "toy", "gzsl", 0, "test", 1],
            ["sae", "toy", "zsl", 1, "validation", 0],
        ],
    }
    assert table["harmonic"].dropna().tolist() == plain.to_frame()["harmonic"].tolist()
    assert table["harmonic_calibrated"].dropna().tolist() == [moved.mean["harmonic"]]
    assert table.loc[3, ["top1", "code_weight"]].tolist() == [shots.mean["top1"], 2.0]
    with pytest.raises(zk.ZslkitError, match="no stored runs"):
        zk.load_results("out/runs")


def test_workers_take_the_gpus_of_one_model_in_turn(monkeypatch):
    """No GPU is used: this follows the numbers from the caller to torch."""
    names, taken = ["A100", "T4", "A100"], []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(names))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda number=0: names[number])
    monkeypatch.setattr(torch.cuda, "set_device", taken.append)

    def name_of_worker():
        time.sleep(0.5)  # so that each worker gets a call
        return multiprocessing.current_process().name

    workers = set()
    while len(workers) < 2:
        workers |= {name for _, name in Workers(2).map(name_of_worker, [(), ()], 2)}
    for name in workers:
        monkeypatch.setattr(multiprocessing.current_process(), "name", name)
        _take_gpu(hardware.equal_gpus(), "")
    assert sorted(taken) == [0, 2]
