from pathlib import Path

import numpy as np
import pytest
from scipy.io import loadmat, savemat
from toy import labels_for, problem, write_xlsa17

import zslkit as zk
from zslkit.data.benchmarks.xlsa17 import PUBLISHED

V = problem()


def test_the_2020_release_is_read_as_it_is(toy):
    np.testing.assert_allclose(toy.X, V["features"].T, rtol=1e-6)
    np.testing.assert_array_equal(toy.classes, V["att"].T)
    assert list(toy.y[[0, 9, 10, 299]]) == ["class 0", "class 0", "class 1", "class 29"]
    assert list(toy.test_seen[:3]) == [8, 9, 18]
    assert list(toy.test_unseen) == list(range(240, 300))
    assert list(toy.val_classes) == [f"class {c}" for c in range(18, 24)]
    assert toy.notes == ()


def test_test_rows_in_the_early_releases_validation_lists_are_dropped_and_reported(toy, tmp_path):
    rows = np.arange(1, 241)[:, None]
    folder = write_xlsa17(tmp_path / "old", V, train_loc=rows[:180], val_loc=rows[180:])
    with pytest.warns(zk.ZslkitWarning, match="lists 48 test rows"):
        data = zk.load(folder)
    assert data.validation().fingerprint == toy.validation().fingerprint


@pytest.mark.parametrize(
    "lists",
    [
        {"train_loc": None, "val_loc": None},
        {"train_loc": V["trainval_loc"][::2], "val_loc": V["trainval_loc"][1::2]},
    ],
    ids=["the 2019 release", "split by row and not by class"],
)
def test_validation_classes_are_drawn_where_the_file_sets_none_aside(lists, tmp_path):
    folder = write_xlsa17(tmp_path / "d", V, **lists)
    with pytest.warns(zk.ZslkitWarning, match="6 of the 24 seen classes were drawn"):
        first, second = zk.load(folder), zk.load(folder)
    assert first.val_classes.equals(second.val_classes)
    assert set(first.validation().test_unseen) < set(first.train)


def test_other_ways_of_saving_the_same_variables_give_the_same_dataset(toy, tmp_path):
    changes = {name: V[name].T.astype(float) for name in V if name.endswith(("_loc", "labels"))}
    padded = np.array([f"class {c}" for c in range(30)])
    folder = write_xlsa17(tmp_path / "d", V, allclasses_names=padded, **changes)
    assert zk.load(folder, features="RES101", split="Proposed").fingerprint == toy.fingerprint


def test_classes_without_names_are_numbered_from_one(tmp_path):
    data = zk.load(write_xlsa17(tmp_path / "d", V, allclasses_names=None))
    assert list(data.unseen) == ["25", "26", "27", "28", "29", "30"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"features": V["features"].T}, "transposed"),
        ({"att": V["att"].T}, "transposed"),
        ({"features": "text"}, "matrix of numbers"),
        ({"labels": V["labels"] - 1}, "holds 0, but must count from 1 to 30"),
        ({"test_unseen_loc": V["test_unseen_loc"] + 1}, "holds 301"),
        ({"trainval_loc": V["trainval_loc"] + 0.5}, "holds 1.5"),
        ({"trainval_loc": None}, 'no variable "trainval_loc"'),
        ({"test_seen_loc": V["trainval_loc"][:2]}, "rows in both train and test_seen: 2"),
        ({"labels": np.roll(V["labels"], 5)}, "classes both seen and unseen: 2"),
        ({"allclasses_names": np.array(["gull"] * 30)}, 'two classes "gull"'),
    ],
)
@pytest.mark.filterwarnings("ignore::zslkit.ZslkitWarning")
def test_a_wrong_file_gets_a_message_that_names_the_cause(changes, message, tmp_path):
    with pytest.raises(zk.ZslkitError, match=message):
        zk.load(write_xlsa17(tmp_path / "d", V, **changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda b: b"", "not a readable MATLAB file"),
        (lambda b: b[:1000], "not a readable MATLAB file"),
        (lambda b: b"<html>Not found</html>" * 20, "not a readable MATLAB file"),
        (lambda b: b"MATLAB 7.3".ljust(124) + b"\x00\x02IM" + bytes(400), "not a readable MATLAB"),
    ],
)
def test_a_damaged_file_is_named(damage, message, tmp_path):
    path = write_xlsa17(tmp_path / "d", V) / "res101.mat"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(zk.ZslkitError, match=f"res101.mat is (a )?{message}"):
        zk.load(path.parent)


@pytest.mark.parametrize("place", ["CUB", "xlsa17/data/CUB"])
def test_a_name_is_looked_up_in_the_data_folder(place, home):
    with pytest.raises(zk.ZslkitError, match="zslkit fetch xlsa17"):
        zk.load("CUB")
    write_xlsa17(home / place, V)
    assert zk.load("cub").name == "CUB"


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("CUB", {"features": "res50"}, "no res50.mat.*Set features to one of these: res101"),
        ("CUB", {"embeddings": "sent"}, "no sent_splits.mat.*zslkit fetch cub-sent"),
        ("CUB", {"split": "standard"}, "no standard split"),
        ("glyph", {}, 'Did you mean "glyphs"'),
        ("home", {}, "has no classes.csv.*no benchmark's files"),
        ("home/CUB/res101.mat", {}, "is a file"),
    ],
)
def test_nothing_is_substituted_for_what_is_missing(data, options, message, home):
    write_xlsa17(home / "CUB", V)
    with pytest.raises(zk.ZslkitError, match=message):
        zk.load(data, **options)


def test_a_folders_only_embeddings_are_its_default(tmp_path):
    folder = write_xlsa17(tmp_path / "d", V)
    (folder / "att_splits.mat").rename(folder / "sent_splits.mat")
    with pytest.warns(zk.ZslkitWarning, match='"sent" embeddings are used'):
        assert zk.load(folder).embeddings == "sent"


@pytest.mark.real_data
def test_cubs_leaky_and_clean_split_files_give_the_same_validation_rows(real):
    folder = real("CUB/dinov2s.mat").parent
    clean = zk.load(folder, features="dinov2s")
    with pytest.warns(zk.ZslkitWarning, match="1,764 test rows"):
        leaky = zk.load(real("CUB/sent_splits.mat").parent, features="dinov2s", embeddings="sent")
    assert (len(clean.seen), len(clean.val_classes), len(clean.unseen)) == (150, 50, 50)
    assert len(clean.validation().test_unseen) == 2355
    assert set(leaky.validation().test_unseen) == set(clean.validation().test_unseen)


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["AWA1", "AWA2", "APY", "CUB", "SUN"])
def test_the_2018_split_files_have_the_sizes_that_fetch_expects(name, real, tmp_path):
    sizes, path = PUBLISHED[name], real(f"split-files/{name}/att_splits.mat")
    labels = labels_for(loadmat(path), sizes)
    savemat(tmp_path / "res101.mat", {"features": np.ones((2, sizes.images)), "labels": labels})
    (tmp_path / path.name).symlink_to(path)
    with pytest.warns(zk.ZslkitWarning, match=f"lists {sizes.test_seen_rows:,} test rows"):
        data = zk.load(tmp_path)
    assert data.classes.shape == (sizes.seen_classes + sizes.unseen_classes, sizes.attributes)
    assert (len(data.train), len(data.test_unseen)) == (sizes.train_rows, sizes.test_unseen_rows)


def test_joined_embeddings_keep_each_part_and_give_their_columns_equal_spread(tmp_path):
    variables = problem()
    folder = write_xlsa17(tmp_path / "two", variables)
    sent = 100 + np.random.default_rng(0).normal(size=(9, 30))
    savemat(folder / "sent_splits.mat", variables | {"att": sent})
    data = zk.load(folder, embeddings="att + SENT")
    assert (data.embeddings, data.classes.shape) == ("att+sent", (30, 15))
    first, second = (data.classes.filter(like=kind) for kind in ("att", "sent"))
    assert first.loc[data.seen].var().mean() == pytest.approx(second.loc[data.seen].var().mean())
    assert np.ptp(second.to_numpy() / sent.T, axis=1).max() < 1e-9

    reordered = variables["allclasses_names"][::-1]
    savemat(folder / "sent_splits.mat", variables | {"allclasses_names": reordered})
    for name, message in {
        "att+sent": "differ in",
        "att+att": "different",
        "att+w2v": "no w2v",
    }.items():
        with pytest.raises(zk.ZslkitError, match=message):
            zk.load(folder, embeddings=name)


@pytest.mark.parametrize("file", ["attributes.txt", "predicates.txt"])
def test_a_list_beside_the_files_names_the_attributes_and_the_columns_keep_their_numbers(file):
    folder = write_xlsa17(Path("birds"), problem(attributes=2))
    (folder / file).write_bytes(b"     1\thas_wing::red\r\n\r\n2 long tail\r\n")
    assert zk.load(folder).attribute_names == {"att_1": "has_wing::red", "att_2": "long tail"}
    assert list(zk.load(folder).classes) == ["att_1", "att_2"]
    (folder / file).write_text("1 too few\n")
    assert zk.load(folder).attribute_names == {}


def test_the_folder_of_a_split_has_the_features_above_it(toy):
    split = write_xlsa17(Path("actions/split_1"), V)
    (split / "res101.mat").rename("actions/res101.mat")
    assert zk.load(split).fingerprint == toy.fingerprint
    with pytest.raises(zk.ZslkitError, match=r"folder of a split: actions.split_1"):
        zk.load("actions")


def test_attributes_that_are_transposed_are_named_as_the_cause_without_class_names():
    folder = write_xlsa17(Path("d"), V, att=V["att"].T, allclasses_names=None)
    with pytest.raises(zk.ZslkitError, match=r'"att" in .* Is it transposed'):
        zk.load(folder)


def test_columns_in_other_units_get_a_caution_that_does_not_blame_their_order(cli):
    noise = 1e4 * np.random.default_rng(0).normal(size=(1, 300))
    folder = write_xlsa17(Path("d"), V, features=np.vstack([V["features"], noise]))
    text = cli("audit", "--data", folder).stdout
    assert "caution features that vary far more than the others: 1 " in text
    assert "another order" not in text
