import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from toy import Ridge, small

import zslkit as zk
from zslkit import files
from zslkit.protocol.result import Result
from zslkit.protocol.task import Task
from zslkit.running import store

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
    for change in [{"X": toy.X + 1}, {"classes": toy.classes + 1}, {"train": toy.train[1:]}]:
        zk.run(fp32, replace(toy, **change), out="out")
    for target in ["zslkit.running.store.SOURCE", "torch.__version__"]:
        with monkeypatch.context() as patch:
            patch.setattr(target, "2.99.0")
            zk.run(fp32, toy, out="out")
    assert len(fits) == len(list(Path("out/runs").iterdir())) == 10


def test_the_same_data_under_another_name_is_reused_and_reported_under_that_name(toy, fits):
    zk.run(QUICK, toy, out="out")
    assert zk.run(QUICK, replace(toy, name="copy"), out="out").to_dict()["data"]["name"] == "copy"
    assert fits == [0]


def test_editing_a_loss_changes_the_source_digest(tmp_path):
    shutil.copytree(files.PACKAGE, tmp_path / "zslkit")
    with (tmp_path / "zslkit/maths/losses.py").open("a") as file:
        file.write("# edited\n")
    code = "from zslkit.running.store import SOURCE; print(SOURCE)"
    edited = subprocess.check_output([sys.executable, "-c", code], text=True).strip()
    assert len(edited) == len(store.SOURCE)
    assert edited != store.SOURCE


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


def test_a_failed_run_spares_the_others(toy, monkeypatch):
    original = zk.DETC._fit
    monkeypatch.setattr(zk.DETC, "_fit", lambda m, *a: original(m, *a) if m.seed else 1 / 0)
    with pytest.raises(ZeroDivisionError):
        zk.run(QUICK, toy, seeds=3, out="out")
    kept = [json.loads(path.read_text())["seed"] for path in Path("out/runs").iterdir()]
    assert sorted(kept) == [1, 2]


def test_a_method_from_outside_the_package_is_not_kept(toy):
    zk.run(Ridge(), toy, out="out")
    assert list(Path("out").iterdir()) == []


def test_a_record_in_format_1_opens_whole(toy, monkeypatch):
    path = Path(__file__).parent / "fixtures" / "record_format_1.json"
    monkeypatch.setattr(store.Store, "_record_path", lambda *_: path)
    record = store.Store(None).record({})
    result = Result([record], Task.of(toy, "zsl", "test"))
    table = result.predictions()
    assert result.mean["top1"] == pytest.approx(100 * (table["predicted"] == table["true"]).mean())
    assert (len(record["per_class"]), len(record["history"]["loss"])) == (6, 3)
    assert result.to_dict().keys() == zk.run(Ridge(), toy).to_dict().keys()
