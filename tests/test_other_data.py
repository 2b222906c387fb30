"""Random class splits, a user's descriptions on a benchmark, and `reproduce --data`."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toy import write_plain

import zslkit as zk
from zslkit.data import random_split
from zslkit.protocol.params import Params

pytestmark = pytest.mark.filterwarnings("ignore:.*drawn at random")


@pytest.mark.parametrize("has_seen_test_rows", [True, False])
def test_a_random_split_has_the_same_sizes_and_serves_every_setting(has_seen_test_rows, toy):
    if not has_seen_test_rows:
        toy = replace(toy, train=np.union1d(toy.train, toy.test_seen), test_seen=toy.train[:0])
    drawn = [random_split.draw(toy, seed) for seed in (0, 1, 2, 0)]
    assert len({tuple(data.unseen) for data in drawn}) == 3
    assert drawn[0].fingerprint == drawn[3].fingerprint
    for data in drawn:
        assert not any(data.faults().values())
        assert (len(data.seen), len(data.unseen), len(data.val_classes)) == (24, 6, 6)
        assert sorted([*data.train, *data.test_seen, *data.test_unseen]) == [*range(300)]
        assert pd.Series(data.y[data.test_seen]).value_counts().tolist() == [2] * 24
        assert not np.isin(toy.test_seen, data.train).any()
    assert zk.run("eszsl", drawn[1], setting="gzsl", on="validation").mean["harmonic"] > 40


def test_a_shuffled_folder_gets_the_same_random_split(toy):
    def tested(folder):
        data = zk.load(folder, split="Random: 4")
        return sorted(map(tuple, data.X[data.test_seen])), list(data.unseen), data.label

    shuffled = dict.fromkeys(
        ["features", "classes"], lambda table: table.sample(frac=1, random_state=0)
    )
    expected = tested(write_plain("a/birds", toy))
    assert tested(write_plain("b/birds", toy, **shuffled)) == expected
    assert expected[2] == "birds (att, random:4)"


def test_a_random_split_warns_of_the_backbone_and_needs_a_number(cli, toy_folder):
    with pytest.warns(zk.ZslkitWarning, match="training data of the backbone"):
        zk.load(toy_folder, split="random:0")
    for split in ("random", "random:-1", "random:x"):
        assert 'as in "random:0"' in cli("audit", "--data", toy_folder, "--split", split).stderr


def save(toy, change=lambda table: table):
    """The dataset's own descriptions, with other spellings and in another order."""
    table = toy.classes.rename(lambda name: name.title().replace(" ", "_"))[::-1]
    change(table).to_csv("mine.csv", index_label="class")
    return "mine.csv"


def test_descriptions_are_matched_by_name(cli, toy, toy_folder):
    mine = zk.load(toy_folder, descriptions=save(toy))
    np.testing.assert_allclose(mine.classes, toy.classes)
    assert (list(mine.classes.index), mine.label) == (
        list(toy.classes.index),
        "toy (res101, mine.csv)",
    )

    save(toy, lambda table: table.set_axis(np.roll(table.index, 1)))
    command = ["run", "eszsl", "--data", toy_folder, "--descriptions", "mine.csv", "--json"]
    with pytest.warns(zk.ZslkitWarning, match="chance"):
        assert json.loads(cli(*command).stdout)["data"]["embeddings"] == "mine.csv"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.rename({"Class_7": "Clas_7"}), 'no row for "class 7". Did you mean "Clas_7"'),
        (lambda t: t[3:], 'no row for "class 27", or for 2 more'),
        (lambda t: pd.concat([t, t[:1].set_axis(["CLASS 29"]) + 1]), 'both stand for "class 29"'),
    ],
)
def test_a_name_that_is_missing_or_ambiguous_is_refused(change, message, toy, toy_folder):
    with pytest.raises(zk.ZslkitError, match=message):
        zk.load(toy_folder, descriptions=save(toy, change))


def test_a_tuned_file_finds_the_descriptions_from_any_folder(cli, toy, toy_folder, monkeypatch):
    data = ["--data", toy_folder, "--descriptions", save(toy), "--split", "random:1"]
    tuned = Path(cli("tune", "sae", *data, "--trials", 1).stdout.strip()).absolute()
    monkeypatch.chdir("results")
    printed = json.loads(cli("run", "sae", "--params", tuned, "--json").stdout)["data"]
    assert (printed["embeddings"], printed["split"]) == ("mine.csv", "random:1")


def test_data_takes_the_place_of_a_params_files_datasets_and_of_their_overrides():
    overrides = {"sae": {"code_weight": 2, "birds": {"code_weight": 3}}}
    params = Params.of({"datasets": ["birds", "CUB"], "overrides": overrides}, "test")
    changed = Params.of(params.on_data(data="fish", split=None).model_dump(), "test")
    assert [entry.data for entry in changed.datasets] == ["fish"]
    assert changed.overrides == {"sae": {"code_weight": 2}}
    assert [entry.split for entry in params.on_data(split="random:2").datasets] == ["random:2"] * 2


def test_a_study_on_a_benchmark_loads_no_reader_of_users_files(toy_folder):
    script = f"""
import sys, zslkit as zk, zslkit.reporting.plots
zk.Study({{"datasets": [{str(toy_folder)!r}]}}).run({{"a": "eszsl"}})
print([name for name in sys.modules if "own_data" in name])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "[]", done.stderr
