"""The plain dataset folder, datasets from arrays, and the audit."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toy import ZERO_SHOT, Ridge, brief, plain_tables, problem, write_plain, write_xlsa17

import zslkit as zk
from zslkit.own_data.encoders import sentences

pytestmark = pytest.mark.filterwarnings("ignore:.*No split is given")


def shuffled(table):
    return table.sample(frac=1, random_state=0)


@pytest.mark.parametrize("name", [n for n in ZERO_SHOT if not brief(n).needs_shared_space])
@pytest.mark.filterwarnings("ignore:.*chance level")
def test_xlsa17_files_and_a_plain_folder_give_the_same_predictions(name, tmp_path):
    variables = problem(noise=2)
    variables["trainval_loc"] = variables["trainval_loc"][::-1]
    benchmark = zk.load(write_xlsa17(tmp_path / "mat", variables))
    plain = zk.load(write_plain("plain", benchmark, classes=shuffled, split=shuffled))
    for task in [{"setting": "gzsl"}, {"shots": 1}, {"on": "validation"}]:
        tables = (zk.run(brief(name), data, **task).predictions() for data in (benchmark, plain))
        pd.testing.assert_frame_equal(*tables)


def test_npy_excel_and_arrays_are_the_same_dataset_as_the_csv_files(toy):
    expected, tables = zk.load(write_plain("csv", toy)).fingerprint, plain_tables(toy)
    folder = write_plain("npy", toy, features=None, split=None)
    np.save(folder / "features.npy", toy.X)
    tables["features"][["class", "part"]].to_csv(folder / "Labels.CSV", sep=";")
    tables["split"].assign(role=" " + tables["split"]["role"].str.upper()).to_excel(
        folder / "split.xlsx"
    )
    assert zk.load(folder).fingerprint == expected
    is_test = tables["features"]["part"] == "test"
    options = {"unseen": set(toy.unseen), "val": toy.val_classes, "test": is_test}
    assert zk.Dataset.from_arrays(toy.X, toy.y, toy.classes, **options).fingerprint == expected


def test_what_is_not_given_is_drawn_and_reported_whatever_the_order_of_classes(toy):
    bare = {"split": None, "features": lambda table: table.drop(columns="part")[10:]}
    with pytest.warns(zk.ZslkitWarning, match="7 of the 29 classes were drawn as unseen"):
        data = zk.load(write_plain("a", toy, **bare))
    assert (len(data.train), len(data.test_seen), len(data.test_unseen)) == (176, 44, 70)
    assert "class 0" in data.classes.index.difference(data.seen.union(data.unseen))
    assert zk.load(write_plain("b", toy, classes=shuffled, **bare)).fingerprint == data.fingerprint


def test_a_notebook_takes_a_dataset_object_and_a_folder_is_found_by_name(toy, home):
    data = zk.Dataset.from_arrays(toy.X, toy.y, toy.classes, name="mine")
    write_plain(home / "birds", toy)
    results = zk.Study({"datasets": [data, "Birds"]}).run({"Ridge": ("toy:Ridge", {})})
    assert [result.data.name for result in results["Ridge"]] == ["mine", "birds"]
    assert results["Ridge"][0].mean == zk.run(Ridge(), data).mean


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"classes": lambda t: t.replace("class 3", "Class 3")},
            r'"class 3" \(.*line 32\). Did you mean "Class 3"',
        ),
        ({"classes": lambda t: t.set_index("class").T.reset_index(names="class")}, "transposed"),
        ({"classes": None}, "no classes.csv"),
        ({"features": None}, "no features.csv"),
        (
            {"features": lambda t: t.replace("test", "dev")},
            "line 10: part must be one of train, test",
        ),
        ({"features": lambda t: t.assign(part="test")}, "each seen class has training rows"),
        ({"split": lambda t: t[1:]}, 'no role to "class 0"'),
        ({"split": lambda t: pd.concat([t, t[:1].assign(role="unseen")])}, "both seen and unseen"),
        (
            {"split": lambda t: t.replace("unseen", "seen"), "features": lambda t: t[:240]},
            "zslkit fit",
        ),
    ],
)
def test_files_that_do_not_agree_are_refused(changes, message, toy):
    with pytest.raises(zk.ZslkitError, match=message):
        zk.load(write_plain("mine", toy, **changes))


def test_a_transposed_array_and_a_second_copy_of_a_file_are_refused(toy):
    folder = write_plain("mine", toy)
    np.save(folder / "features.npy", toy.X.T)
    with pytest.raises(zk.ZslkitError, match=r"both features\.csv and features\.npy"):
        zk.load(folder)
    (folder / "features.csv").rename(folder / "labels.csv")
    with pytest.raises(zk.ZslkitError, match="transposed"):
        zk.load(folder)


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_dataset_folder_of_each_format_opens_with_no_model_at_hand(version, monkeypatch):
    monkeypatch.setattr("zslkit.own_data.encoders.pretrained.Pretrained.load", None)
    data = zk.load(Path(__file__).parent / "fixtures" / f"dataset_format_{version}")
    assert (data.X.shape, data.classes.shape) == ((4, 576), (4, 384))
    facts = [data.origin[key] for key in ("format", "preparation", "backbone", "sentence_model")]
    assert facts == [version, "whole image", "pixels", sentences.MODEL]


def changed(array, where, value):
    copy = array.copy()
    copy[where] = value
    return copy


def verdicts(outcome):
    return [line for line in outcome.stdout.splitlines() if line.startswith(("INVALID", "caution"))]


def test_the_audit_of_a_sound_dataset_gives_its_counts_and_finds_nothing(cli, toy_folder):
    outcome = cli("audit", "--data", toy_folder)
    assert (outcome.returncode, verdicts(outcome)) == (0, [])
    assert "300 rows of 24 features: 192 to train, 48 seen and 60 unseen" in outcome.stdout
    assert "2020 release" in outcome.stdout


V = problem()


@pytest.mark.parametrize(
    ("changes", "finding"),
    [
        ({"test_seen_loc": V["trainval_loc"][:3]}, "INVALID rows in both train and test_seen: 3"),
        ({"labels": V["labels"][::-1][np.r_[5:300, :5]]}, "INVALID classes both seen and unseen"),
        (
            {"features": changed(V["features"], np.s_[0, 250], np.inf)},
            "INVALID rows with a NaN or infinite value: 1",
        ),
        ({"att": changed(V["att"], np.s_[0, 2], np.nan)}, "INVALID descriptions with a NaN"),
        (
            {"features": changed(V["features"], np.s_[:, 297:], V["features"][:, :3])},
            "INVALID test rows that duplicate a training row: 3",
        ),
        (
            {"features": changed(V["features"], np.s_[:, 8], V["features"][:, 0])},
            "caution test rows that duplicate a training row: 1",
        ),
        (
            {"att": changed(V["att"], np.s_[:, 29], V["att"][:, 28])},
            "caution classes with identical descriptions: 2",
        ),
        (
            {"att": changed(V["att"], np.s_[1, :24], 7)},
            "caution attributes constant among seen classes: 1",
        ),
        (
            {"features": np.random.default_rng(0).permutation(V["features"], axis=1)},
            "caution features that do not fit the order",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::zslkit.ZslkitWarning")
def test_the_audit_finds_each_fault_and_an_invalid_one_stops_a_run(changes, finding, cli):
    folder, status = write_xlsa17(Path("spoilt"), V, **changes), 2 * ("INVALID" in finding)
    outcome = cli("audit", "--data", folder)
    assert any(line.startswith(finding) for line in verdicts(outcome))
    assert outcome.returncode == cli("run", "toy:Ridge", "--data", folder).returncode == status


def test_a_dataset_changed_in_python_is_checked_before_it_runs(toy):
    with pytest.raises(zk.ZslkitError, match="classes both seen and unseen"):
        zk.run(Ridge(), replace(toy, test_unseen=toy.test_seen, test_seen=toy.test_seen[:0]))


@pytest.mark.real_data
@pytest.mark.parametrize(("embeddings", "release"), [("att", "2020"), ("sent", "2016-2018")])
def test_the_audit_knows_the_real_cub_releases(embeddings, release, cli, real):
    options = ["--features", "dinov2s", "--embeddings", embeddings]
    outcome = cli("audit", "--data", real("CUB/dinov2s.mat").parent, *options)
    assert outcome.returncode == 0
    assert release in outcome.stdout
    assert "the published sizes of CUB" in outcome.stdout


def test_a_split_file_is_audited_without_its_features(cli):
    variables = problem()
    leaky = np.vstack([variables["val_loc"], variables["test_seen_loc"][-3:]])
    folder = write_xlsa17(Path("bare"), variables, val_loc=leaky)
    (folder / "res101.mat").unlink()
    outcome = cli("audit", "--data", folder)
    assert "192 rows to train, 48 seen and 60 unseen" in outcome.stdout
    assert "shared between those parts: 0" in outcome.stdout
    assert "lists 3 test rows" in outcome.stdout
    assert (outcome.returncode, "no res101.mat" in outcome.stderr) == (2, True)


def test_a_row_of_totals_is_not_taken_for_a_class(toy):
    def with_total(values):
        return lambda rows: pd.concat([rows, pd.DataFrame([{"class": "Total", **values}])])

    with pytest.raises(zk.ZslkitError, match="line 32 adds up"):
        zk.load(write_plain("a", toy, classes=with_total(toy.classes.sum().round(2))))
    folder = write_plain("b", toy, classes=with_total(toy.classes.max()))
    assert "Total" in zk.load(folder).classes.index
