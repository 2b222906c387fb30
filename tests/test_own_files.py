"""Files as this field has them: each is read rightly, or the message names the cause."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toy import Ridge, fit, problem, write_plain, write_xlsa17

import zslkit as zk
from zslkit import bookkeeping, checks
from zslkit.own_data.classes import reading
from zslkit.own_data.encoders import pretrained, sentences

pytestmark = pytest.mark.filterwarnings("ignore::zslkit.ZslkitWarning")
RNG = np.random.default_rng(0)


def assert_same(data, clean, note):
    np.testing.assert_allclose(data.X, clean.X, rtol=1e-6)
    np.testing.assert_allclose(data.classes, clean.classes.loc[data.classes.index])
    assert any(note in line for line in data.notes)


@pytest.mark.parametrize(
    ("file", "values"),
    [
        ("classes", np.arange(30)),
        ("classes", RNG.permutation(30) + 1.0),
        ("classes", np.arange(30) ** 2 + 7),
        ("classes", RNG.choice(np.arange(100_000, 999_999), 30, replace=False)),
        ("features", np.arange(300)),
        ("features", RNG.permutation(300)),
        ("features", RNG.permutation(99)[:30].repeat(10)),
        ("features", np.tile(np.arange(10), 30)),
        ("features", 1_700_000_000 + np.arange(300)),
    ],
)
def test_a_bookkeeping_column_is_known_by_its_values_and_left_out(file, values, toy):
    folder = write_plain("mine", toy, **{file: lambda table: table.assign(k=values)})
    assert_same(zk.load(folder), toy, 'The column "k"')


@pytest.mark.parametrize(
    "values",
    [
        RNG.integers(0, 9, 30),
        RNG.integers(0, 2, 30),
        np.round(10 ** RNG.uniform(1, 5, 30)),
        np.arange(30) / 10,
    ],
    ids=["legs", "yes or no", "grams", "a rising measure"],
)
def test_a_measurement_is_kept(values, toy):
    folder = write_plain("mine", toy, classes=lambda table: table.assign(k=values))
    assert zk.load(folder).classes["k"][toy.classes.index].tolist() == pytest.approx(values)


def test_counts_and_pixels_hold_no_bookkeeping():
    y = np.arange(12).repeat(10)
    assert bookkeeping.find(RNG.random((120, 50)) < 0.5, None, y) == {}
    assert bookkeeping.find(RNG.poisson(3, (120, 500)), None, y) == {}
    assert bookkeeping.find(RNG.integers(256, size=(120, 500)), None, y) == {}


def test_arrays_lose_such_a_column_too_and_fit_warns_of_it(toy):
    X, classes = np.c_[np.arange(300), toy.X], toy.classes.assign(index=range(30))
    assert_same(zk.Dataset.from_arrays(X, toy.y, classes), toy, "The column 0 (from 0) of X")
    with pytest.warns(zk.ZslkitWarning, match='"index" of classes .* is trained on'):
        fit(Ridge(), replace(toy, classes=classes))


def test_run_audit_fit_and_predict_all_name_the_column(cli, toy, recwarn):
    def numbered(table):
        return table.assign(index=range(len(table)))

    clean, folder = (
        write_plain("clean", toy),
        write_plain("n", toy, classes=numbered, features=numbered),
    )
    assert 'The column "index" of classes.csv' in cli("audit", "--data", folder).stdout
    printed = []
    for data in (clean, folder):
        cli("fit", "eszsl", "--data", data, "--model", "m")
        printed.append(cli("predict", "m", data, "--classes", data / "classes.csv").stdout)
    assert printed[0] == printed[1] != ""
    assert sum('"index"' in str(warning.message) for warning in recwarn) == 4


@pytest.fixture
def letter_counts(monkeypatch):
    """In place of a sentence model."""

    def vectors(texts, *_):
        counts = {key: np.array([*map(text.count, "ab")]) for key, (_, text) in texts.items()}
        return {key: vector / np.linalg.norm(vector) for key, vector in counts.items()}

    monkeypatch.setattr(sentences, "_embed", vectors)
    monkeypatch.setattr(pretrained, "_hub_revision", lambda name: "0")


def test_beside_sentences_an_id_is_never_the_description(toy, letter_counts):
    def described(table):
        words = ["a" * n + "b" for n in range(30)]
        return table[["class"]].assign(key=RNG.permutation(900)[:30], description=words)

    data = zk.load(write_plain("mine", toy, classes=described))
    assert (data.embeddings, list(data.classes)) == ("sent", ["sent_1", "sent_2"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.csv", "class,description\nx,aa\ny,b\nx,bbb\n"),
        ("c.csv", "no,class,description\n1,x,aa\n2,x,bbb\n3,y,b\n"),
        ("c.json", '{"x": ["aa", "bbb"], "y": "b"}'),
    ],
)
def test_the_sentences_of_a_class_are_averaged(name, text, letter_counts):
    Path(name).write_text(text)
    table = reading.read(Path(name)).without_bookkeeping()
    found = sentences.of_classes(table, {"sentence_model": "", "format": 2})
    assert ([*table.columns], list(found.index)) == ([], ["x", "y"])
    np.testing.assert_allclose(found, [[0.5**0.5, 0.5**0.5], [0, 1]])


def test_a_column_of_words_is_ignored_with_a_note_and_a_word_among_numbers_is_refused(toy):
    for file in ("classes", "features"):
        folder = write_plain(file, toy, **{file: lambda table: table.assign(photo="0001.jpg")})
        assert_same(zk.load(folder), toy, f'"photo" of {file}.csv has no numbers')
    for values in (["many", *range(29)], ["3 kg"] * 30, ["(0.5)"] * 30):
        with pytest.raises(zk.ZslkitError, match='line 2: the "k" cell'):
            zk.load(write_plain("typo", toy, classes=lambda table, k=values: table.assign(k=k)))


@pytest.mark.parametrize("separator", ";\t")
def test_a_point_that_may_mark_thousands_is_ambiguous(separator):
    def read(text):
        Path("c.csv").write_text(text.replace(";", separator))
        return reading.read(Path("c.csv")).attributes()["mass"].tolist()

    with pytest.raises(zk.ZslkitError, match=r'"1\.200" in line 2, which is ambiguous'):
        read("class;mass\na;1.200\nb;950\n")
    assert read("class;mass\na;1.200\nb;950\nc;0.5\n") == [1.2, 950, 0.5]


@pytest.mark.parametrize(
    ("matrix", "line"),
    [
        ("predicate-matrix-continuous.txt", "{:6}\t{}\n"),
        ("attributes/class_attribute_labels_continuous.txt", "{} {}\n"),
        ("attributes.txt", '{};"{}"\n'),
    ],
)
def test_class_tables_are_read_as_awa_and_cub_ship_them(matrix, line, toy):
    folder = write_plain(
        "mine", toy, classes=None, split=None, features=lambda t: t.drop(columns="part")
    )
    (folder / "classes.txt").write_text("".join(map(line.format, range(1, 31), toy.classes.index)))
    (folder / "testclasses.txt").write_text("\n".join(toy.unseen))
    with pytest.raises(zk.ZslkitError, match=r"classes\.txt needs a matrix"):
        zk.load(folder)
    (folder / "attributes").mkdir()
    np.savetxt(folder / matrix, toy.classes)
    if "continuous" in matrix:
        np.savetxt(folder / "predicate-matrix-binary.txt", toy.classes > 0, "%d")
    assert_same(data := zk.load(folder), toy, "testclasses.txt are the unseen ones")
    assert (list(data.unseen), data.split) == (list(toy.unseen), "own")
    np.testing.assert_allclose(reading.read(folder / matrix).attributes(), toy.classes)


@pytest.mark.real_data
def test_awa2s_real_tables_are_a_class_table(real):
    table = reading.read(real("split-files/AwA2-base") / "classes.txt").attributes()
    assert (table.shape, table.loc["grizzly+bear", "att_1"]) == ((50, 85), 39.25)
    assert table.loc["antelope", "att_1"] == pytest.approx(table["att_1"][1:].mean())


def test_an_ordinary_part_column_gives_no_unseen_class_a_training_row(toy):
    parts = np.resize(["train"] * 6 + ["val"] * 2 + ["test"] * 2, 300)
    data = zk.load(write_plain("mine", toy, features=lambda rows: rows.assign(part=parts)))
    assert (list(data.train), list(data.test_unseen)) == (list(toy.train), list(toy.test_unseen))
    assert any("48 rows of unseen classes" in note for note in data.notes)


@pytest.mark.parametrize(
    "name", ["features.npz", "features.h5", "features.pt", "features.mat", "classes.npy"]
)
def test_a_file_in_another_format_is_named(name, toy):
    folder = write_plain("mine", toy, **{name.partition(".")[0]: None})
    (folder / name).write_bytes(b"\x93\x00\x01")
    with pytest.raises(zk.ZslkitError, match=rf"{name} is there, but the format .* Write"):
        zk.load(folder)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.npy", b"\x93NUMPY\x01\x00", r"binary \.npy file"),
        ("v.csv", b"PK\x03\x04\xff", "binary file"),
        ("v.csv", "class,a\nx,1\n".encode("utf-16"), "not UTF-8"),
        ("v.txt", b"pear 0.1 0.7\nplum 0.5 -0.3\n", "word vectors"),
        ("v.vec", b"2 2\npear 0.1 0.7\nplum 0.5 -0.3\n", "word vectors"),
        ("v.txt", b"0.1 0.7\n0.5 -0.3\n", r"List its classes beside it, in classes\.txt"),
        ("v.csv", b"pear,plum\n0.1,0.5\n", "transposed"),
        ("v.json", b'{"pear": [0.1, 0.5]}', "must be like"),
        ("v.json", b"{", "not valid JSON"),
    ],
)
def test_a_class_table_that_is_not_read_is_told_by_its_format(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(zk.ZslkitError, match=message):
        reading.read(Path(name))


def test_a_second_matrix_in_a_split_file_is_named_and_can_be_chosen(cli):
    other = RNG.normal(size=(5, 30))
    folder = write_xlsa17(Path("two"), problem(), att_w2v=other, original_att=other[:3])
    assert 'also holds "att_w2v"' in zk.load(folder).notes[0]
    np.testing.assert_array_equal(zk.load(folder, embeddings="w2v").classes, other.T)
    assert (
        'are "att" in att_splits.mat, not "att_w2v", not "original_att"'
        in cli("audit", "--data", folder).stdout
    )


def test_another_matlab_layout_points_to_the_plain_folder(toy_folder):
    Path("other").mkdir()
    shutil.copy(toy_folder / "att_splits.mat", "other/all.mat")
    with pytest.raises(zk.ZslkitError, match=r"all\.mat holds att, .* the plain folder"):
        zk.load("other", features="all")


def test_fetched_sentences_and_an_archive_unzipped_by_hand_are_one_dataset(home, toy):
    write_xlsa17(home / "xlsa17/data/CUB", problem())
    (home / "CUB").mkdir()
    shutil.copy(home / "xlsa17/data/CUB/att_splits.mat", home / "CUB/sent_splits.mat")
    assert (
        zk.load("CUB").fingerprint
        == zk.load("CUB", embeddings="sent").fingerprint
        == toy.fingerprint
    )


@pytest.mark.parametrize("factor", [2.0, 0.0])
def test_descriptions_that_scaling_makes_identical_are_flagged_everywhere(factor, cli, toy):
    classes = toy.classes.copy()
    classes.iloc[28] *= factor
    classes.iloc[29] = classes.iloc[28] / 3
    folder = write_plain("mine", replace(toy, classes=classes))
    assert "caution classes with identical descriptions: 2" in cli("audit", "--data", folder).stdout
    for command in ("fit eszsl --data mine --model m", "predict m mine --classes mine/classes.csv"):
        with pytest.warns(zk.ZslkitWarning, match="identical descriptions .* class 28, class 29"):
            assert cli(*command.split()).returncode == 0


def test_the_limit_on_columns_holds_for_a_matrix_with_fewer_rows(toy, toy_folder, monkeypatch):
    monkeypatch.setattr(checks, "MOST_COLUMNS", 400)
    wide = RNG.normal(size=(300, 401))
    write_plain("npy", toy, features=None)
    np.save("npy/features.npy", wide)
    write_plain("csv", toy, features=lambda rows: pd.DataFrame(wide).assign(**{"class": toy.y}))
    for folder in ("npy", "csv", write_xlsa17(Path("mat"), problem(), features=wide.T)):
        with pytest.raises(zk.ZslkitError, match="is too large"):
            zk.load(folder)
    with pytest.raises(zk.ZslkitError, match="is too large"):
        zk.Dataset.from_arrays(wide, toy.y, toy.classes)


def test_a_folder_of_another_format_is_told_what_to_write():
    Path("d").mkdir()
    np.savez("d/fold0.npz", X=np.eye(2))
    with pytest.raises(zk.ZslkitError, match=r"fold0\.npz is in a format .* features\.npy"):
        zk.load("d")
