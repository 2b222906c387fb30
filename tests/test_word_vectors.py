"""`--descriptions` with the text file of GloVe or word2vec."""

import json
from pathlib import Path

import numpy as np
import pytest

import zslkit as zk
from zslkit.own_data.classes import word_vectors

GLOVE = 'the 9 9\n, 8 8\n" 7 7\npolar 1 2\nbear 3 -6e-1\nbear a@b.c 5 5\n7 0.5 .25\n'


def vectors(text, *labels):
    Path("v.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    assert word_vectors.holds(Path("v.txt"))
    return word_vectors.of_classes(Path("v.txt"), labels).to_numpy().tolist()


@pytest.mark.parametrize(
    "text",
    [
        GLOVE,
        "7 2\n" + GLOVE.replace("\n", " \n"),
        "\ufeffBear vectors\r\n\r\n" + GLOVE.replace("\n", "\r\n\r\n"),
        GLOVE.upper(),
        GLOVE.replace("polar ", "polar\t"),
        GLOVE.encode() + b"caf\xc3 1 1\n",
    ],
    ids=["glove", "word2vec", "title and empty rows", "capitals", "tab", "cut character"],
)
def test_a_name_of_several_words_gets_their_mean(text):
    found = vectors(text, "bear", "polar+bear", "003.Polar_Bear", "bear (7)")
    np.testing.assert_allclose(found, [[3, -0.6], [2, 0.7], [2, 0.7], [1.75, -0.175]])


def test_the_files_own_entry_for_a_whole_name_comes_before_the_mean():
    text = GLOVE + "Polar_Bear 10 20\ngo-kart 30 40\n"
    assert vectors(text, "polar bear", "go_kart") == [[10, 20], [30, 40]]


def test_a_word_keeps_its_letter_case_if_the_file_has_it():
    text = "Turkey 1 1\nturkey 2 2\n"
    assert vectors(text, "turkey", "Turkey", "TURKEY") == [[2, 2], [1, 1], [1, 1]]


def test_each_missing_word_is_named_with_its_class():
    message = r'no vector for "grizzly" \(in the class "grizzly\+bear"\), "okapi"\. Add a line'
    with pytest.raises(zk.ZslkitError, match=message):
        vectors(GLOVE, "bear", "grizzly+bear", "okapi")


@pytest.mark.parametrize("line", ["seal 1", "seal 1 2 3", "seal 1 nan", "seal 0,5 0,5", "seal"])
def test_a_damaged_line_of_a_needed_word_is_named(line):
    with pytest.raises(zk.ZslkitError, match='line 8: "seal" must have 2 numbers'):
        vectors(GLOVE + line, "seal")


@pytest.mark.parametrize(
    "text", ["class\t0\t1\npear\t1\t2\n", "class,a,b\npear, 1, 2\n", "1 2 3\n4 5 6\n", ""]
)
def test_a_table_or_a_matrix_is_not_taken_for_word_vectors(text):
    Path("v.txt").write_text(text)
    assert not word_vectors.holds(Path("v.txt"))


def test_a_run_on_word_vectors_equals_one_on_the_table_of_their_means(cli, toy, toy_folder):
    """The toy's classes are named "class 0" and so on. Twice the mean of their words is theirs."""
    lines = [[name.split()[1], *(row - 1)] for name, row in toy.classes.iterrows()]
    lines.append(["class", *[1] * toy.classes.shape[1]])
    Path("v.vec").write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))
    data = zk.load(toy_folder, descriptions="v.vec")
    np.testing.assert_allclose(2 * data.classes, toy.classes, atol=1e-6)

    command = ["run", "eszsl", "--data", toy_folder, "--descriptions", "v.vec", "--json"]
    printed = json.loads(cli(*command).stdout)
    assert printed["data"]["embeddings"] == "v.vec"
    assert printed["mean"] == pytest.approx(zk.run("eszsl", toy).mean)


def test_a_binary_file_of_word_vectors_gets_the_form_that_is_read(toy_folder):
    Path("v.bin").write_bytes(b"1 2\nclass " + np.float32([1, 2]).tobytes())
    with pytest.raises(zk.ZslkitError, match="word vectors as an unpacked text file"):
        zk.load(toy_folder, descriptions="v.bin")
