"""The review page."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from zslkit.applying import review, suggestions
from zslkit.applying.inputs import Items

NASTY = '<img src=x onerror="document.title=1">{{ 7*7 }}' + "long" * 30
CLASSES = pd.DataFrame(
    {"red cap": [0, 9, 1], "size": [5, 5.5, 1], "webbed": [1, 1, 0]}, ["duck", "grebe", NASTY]
)


@pytest.fixture
def page():
    """Three ducks, of which two are taken for grebes; a grebe; and a rejected cat."""
    ids = ["duck/1.png", "duck/2.png", "duck/<b>3.png", "grebe/4.png", "cat/5.png"]
    for image in ids:
        Path(image).parent.mkdir(exist_ok=True)
        Image.new("RGB", (400, 300), "teal").save(image)
    inputs = Items("", ids, [i.partition("/")[0] for i in ids], [*map(Path, ids)], np.eye(5))
    ranks, sure = np.array([[0, 2], *[[1, 0]] * 4]), np.array([0.9, 0.8, 0.55, 0.7, 0.6])
    rejected, given = np.arange(5) == 4, np.zeros(5, dtype=bool)
    answers = review.Answers(inputs, CLASSES, ranks, np.c_[sure, 1 - sure], rejected, given)
    Path("page.html").write_text(review.page(answers, "Mine", 0.05), "utf-8")
    return "page.html"


def test_the_page_reads_on_a_phone_in_the_dark_and_names_stay_text(page, browser):
    shown = browser(page, color_scheme="dark")
    text = shown.inner_text("body")
    for expected in [NASTY, "50% are right", "duck taken for grebe (2 images)", "1 of the 1 known"]:
        assert expected in text
    assert shown.title() == "Review of 5 images"
    assert shown.evaluate("document.documentElement.scrollWidth") == 390
    assert shown.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 25, 29)"
    assert (
        shown.evaluate("document.images[0].decode().then(() => document.images[0].naturalWidth)")
        == 160
    )
    grebes = shown.locator("#classes ~ .cards").last.locator("small").all_inner_texts()
    assert grebes == ["duck/<b>3.png", "grebe/4.png", "duck/2.png"]  # the least sure first
    assert shown.locator("#rejected ~ .cards").first.locator("small").inner_text() == "cat/5.png"


def test_a_pair_is_told_apart_by_the_attributes_that_differ_most_for_their_range():
    assert review.differences(CLASSES, "duck", "grebe", 5) == [("red cap", 0, 9), ("size", 5, 5.5)]
    assert (
        review.differences(
            CLASSES.set_axis(["sent_1", "sent_2", "sent_3"], axis=1), "duck", "grebe", 5
        )
        == []
    )


def test_ten_thousand_images_of_noise_give_a_sample_under_20_mb():
    rng = np.random.default_rng(0)
    Image.fromarray(255 * rng.integers(2, size=(160, 160, 3), dtype=np.uint8)).save("noise.png")
    classes, ranks = pd.DataFrame({"a": range(500)}), rng.integers(500, size=(10_000, 2))
    true = list(map(str, rng.integers(500, size=10_000)))
    inputs = Items(
        "", ["n"] * 10_000, true, [Path("noise.png")] * 10_000, rng.normal(size=(10_000, 8))
    )
    rejected, given = np.arange(10_000) < 900, np.zeros(10_000, dtype=bool)
    answers = review.Answers(inputs, classes, ranks, rng.random((10_000, 2)), rejected, given)
    text = review.page(answers, "Mine", 0.05)
    assert len(text.encode()) < 20e6
    assert "leaves out 8,500 others" in text
    assert len(re.findall(r"<h3><bdi>\d+</bdi> <span", text)) == 500


def test_suggestions_go_to_each_doubtful_cluster_before_a_lone_outlier():
    rng = np.random.default_rng(0)
    X = np.eye(9)[np.r_[np.arange(4).repeat(10), 8]] + 0.01 * rng.normal(size=(41, 9))
    confidence = np.r_[np.repeat([0.99, 0.6, 0.99, 0.65], 10), 0.55]
    X[40] += X[0]
    assert [row // 10 for row in suggestions.worth_labelling(X, confidence, 2, 2)] == [1, 3]


def test_a_page_replaces_an_earlier_one_and_no_other_file(cli, toy_folder, toy):
    cli("fit", "eszsl", "--data", toy_folder, "--model", "m")
    np.save("new.npy", toy.X)
    toy.classes.to_csv("c.csv")
    command = ["predict", "m", "new.npy", "--classes", "c.csv", "--report"]
    assert [cli(*command, "page.html").returncode for _ in "12"] == [0, 0]
    assert "300 rows, sorted into 30 classes" in Path("page.html").read_text("utf-8")
    assert "is not a review page" in cli(*command, "c.csv").stderr
