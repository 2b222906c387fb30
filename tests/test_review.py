"""The review page."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pictures import NAMES, two_towers
from PIL import Image

import zslkit as zk
from zslkit.own_data.inputs import Items
from zslkit.own_data.review import page as review

NASTY = '<img src=x onerror="document.title=1">{{ 7*7 }}' + "long" * 30
CLASSES = pd.DataFrame(
    {"red cap": [0, 9, 1], "size": [5, 5.5, 1], "webbed": [1, 1, 0]}, ["duck", "grebe", NASTY]
)


def answers(items, classes, ranks, sure, rejected):
    return pd.DataFrame(
        {
            "id": items.ids,
            "predicted": classes.index[ranks[:, 0]],
            "confidence": sure,
            "predicted_2": classes.index[ranks[:, 1]],
            "confidence_2": 1 - sure,
            "true": items.true or "",
            "membership": 1.0 - rejected,
            "rejected": rejected,
            "given": False,
        }
    )


@pytest.fixture
def page():
    """Three ducks, of which two are taken for grebes; a grebe; and a rejected cat."""
    ids = ["duck/1.png", "duck/2.png", "duck/<b>3.png", "grebe/4.png", "cat/5.png"]
    for image in ids:
        Path(image).parent.mkdir(exist_ok=True)
        Image.new("RGB", (400, 300), "teal").save(image)
    true = [image.partition("/")[0] for image in ids]
    inputs = Items("", ids, true, [*map(Path, ids)], np.eye(5), unmatched={"cat": 1})
    ranks, sure = np.array([[0, 2], *[[1, 0]] * 4]), np.array([0.9, 0.8, 0.55, 0.7, 0.6])
    found = answers(inputs, CLASSES, ranks, sure, np.arange(5) == 4)
    Path("page.html").write_text(review.render(found, inputs, CLASSES, "Mine", 0.05), "utf-8")
    return "page.html"


def test_the_page_reads_on_a_phone_in_the_dark_and_names_stay_text(page, browser):
    shown = browser(page, color_scheme="dark")
    text = shown.inner_text("body")
    for expected in [NASTY, "50% are right", "duck taken for grebe (2 images)", "1 of the 1 known"]:
        assert expected in text
    assert "These folders match no class: cat (1 image)." in text
    assert shown.title() == "Review of 5 images"
    assert shown.evaluate("document.documentElement.scrollWidth") == 390
    assert shown.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 25, 29)"
    assert (
        shown.evaluate("document.images[0].decode().then(() => document.images[0].naturalWidth)")
        == 384
    )
    grebes = shown.locator("#classes ~ .cards").last.locator("small").all_inner_texts()
    assert grebes == ["duck/<b>3.png", "grebe/4.png", "duck/2.png"]  # the least sure first
    assert shown.locator("#outsiders ~ .cards").first.locator("small").inner_text() == "cat/5.png"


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
    Image.fromarray(255 * rng.integers(2, size=(176, 176, 3), dtype=np.uint8)).save("noise.png")
    classes, ranks = pd.DataFrame({"a": range(500)}), rng.integers(500, size=(10_000, 2))
    true = list(map(str, rng.integers(500, size=10_000)))
    inputs = Items(
        "", ["n"] * 10_000, true, [Path("noise.png")] * 10_000, rng.normal(size=(10_000, 8))
    )
    found = answers(inputs, classes, ranks, rng.random(10_000), np.arange(10_000) < 900)
    text = review.render(found.assign(before=ranks[:, 1]), inputs, classes, "Mine", 0.05)
    assert len(text.encode()) < 20e6
    assert "(60 of 900 images)" in text
    shown = set(re.findall(r'data-item="(\d+)"', text))
    assert f"leaves out {10_000 - len(shown):,} others" in text
    assert len(re.findall(r"<h3><bdi>\d+</bdi> <span", text)) == 500


def test_without_labels_the_confused_pairs_are_the_close_calls():
    ranks, sure = np.array([[0, 1], [1, 0], [0, 2], [2, 1]]), np.array([0.6, 0.7, 0.99, 0.8])
    no = np.zeros(4, dtype=bool)
    items = Items("", [*"abcd"], texts=[*"abcd"], X=np.eye(4))
    text = review.render(answers(items, CLASSES, ranks, sure, no), items, CLASSES, "", 0)
    assert '<bdi>duck</bdi> or <bdi>grebe</bdi> <span class="quiet">(2 texts)' in text
    assert "(2 pairs)" in text


@pytest.mark.parametrize("width", [390, 1280])
def test_classify_correct_rerun_and_sort_take_two_runs_and_one_page(width, cli, photos, browser):
    two_towers("CLIP")
    Path("my names.txt").write_text("\n".join(NAMES), "utf-8")
    (photos / "NA/0.png").rename(photos / '=a "b", <c>.png')
    options = ["--backbone", "CLIP", "--report", "page.html", "--sort-into", "sorted"]
    assert cli("classify", photos, "--classes", "my names.txt", *options).returncode == 0

    shown = browser("page.html", width, has_touch=True)

    def card(image):
        return shown.locator("#classes ~ .cards .card", has_text=image)

    card("<c>.png").tap()
    assert shown.inner_text("#path") == str((photos / '=a "b", <c>.png').absolute())
    assert shown.locator("#picture").bounding_box()["width"] > 300
    shown.select_option("#relabel", "=SUM(A1)")
    shown.tap("#close")
    for image, key in {"007/0.png": "n", "007/1.png": "c"}.items():
        card(image).press("Enter")
        shown.keyboard.press(key)
        shown.keyboard.press("Escape")
    confirmed = card("007/1.png").locator("b bdi").inner_text()
    shown.reload()
    assert shown.inner_text("#count") == "3 marks"
    with shown.expect_download() as download:
        shown.tap("#save")
    download.value.save_as(download.value.suggested_filename)
    assert shown.evaluate("document.documentElement.scrollWidth") == width

    _, *arguments = shlex.split(shown.inner_text("#command"))
    assert cli(*arguments).stdout == ""
    given = pd.read_csv(arguments[-1], dtype=str, na_filter=False).query("given == 'True'")
    assert dict(zip(given["id"], given["predicted"].str.lstrip("'"), strict=True)) == {
        """'=a "b", <c>.png""": "=SUM(A1)",
        "007/0.png": "",
        "007/1.png": confirmed,
    }
    assert len(list(Path("sorted").glob("*/*"))) == 20
    assert Path("sorted/none of these/0.png").read_bytes() == (photos / "007/0.png").read_bytes()

    shown = browser("page.html", width)  # a browser that has stored nothing
    assert shown.inner_text("#count") == "3 marks"
    assert "Your example" in card("007/1.png").inner_text()
    assert "Your examples changed the answers for" in shown.inner_text("body")


@pytest.mark.parametrize("width", [390, 1280])
def test_the_page_saves_what_the_user_chose_and_saw(width, tiny_models, browser):
    def run(texts, classes):
        Path("t.txt").write_text("\n".join(texts))
        table = zk.classify_text("t.txt", classes, backbone="text", adapt=False, report="page.html")
        return dict(zip(table["id"], table["text"], strict=True))

    def saved():
        with shown.expect_download() as download:
            shown.click("#save")
        marks = pd.read_csv(download.value.path(), na_filter=False)
        return dict(zip(marks["id"].map(text_of), marks["class"], strict=True))

    def open_card(text):
        shown.locator("#least-sure ~ .cards").first.locator(".card", has_text=text).click()

    text_of = run(["a a", "b b", "c c"], [*"abc"])
    shown = browser("page.html", width)
    open_card("a a")
    shown.select_option("#relabel", "b")
    shown.click("#confirm")
    shown.keyboard.press("Escape")
    open_card("b b")
    shown.keyboard.press("r")
    shown.select_option("#relabel", "a")
    shown.keyboard.press("ArrowRight")
    shown.keyboard.press("Escape")
    assert saved() == {"a a": "b", "b b": "a"}

    run(["a a", "c c", "d d"], [*"abcd"])  # a marked item has gone, and there is a new class
    shown.reload()
    assert saved() == {"a a": "b"}
    open_card("c c")
    shown.dblclick("#none")
    shown.keyboard.press("Escape")
    assert saved() == {"a a": "b", "c c": ""}


def test_a_mark_follows_the_content_of_a_photograph_and_not_its_name(photos, browser):
    two_towers("CLIP")
    shutil.copy(photos / "NA/0.png", photos / "NA/copy.png")
    zk.classify(photos, NAMES, backbone="CLIP", report="page.html")
    shown = browser("page.html")
    for image in ("NA/0.png", "007/0.png"):
        shown.locator(".card", has_text=image).first.click()
        shown.click("#none")
        shown.keyboard.press("Escape")
    assert shown.inner_text("#count") == "3 marks"
    Image.new("RGB", (9, 9)).save(photos / "007/0.png")
    zk.classify(photos, NAMES, backbone="CLIP", report="page.html")
    shown.reload()
    assert shown.inner_text("#count") == "2 marks"


def test_on_a_phone_the_buttons_keep_their_places_from_item_to_item(page, browser):
    shown, places = browser(page), set()
    shown.locator(".card").first.click()
    for _ in range(5):
        places.add(str(shown.locator("#confirm").bounding_box()))
        shown.click("#forward")
    assert len(places) == 1
    assert shown.locator("#relabel").bounding_box()["width"] > 300


def test_a_page_replaces_an_earlier_one_and_no_other_file(cli, toy_folder, toy):
    cli("fit", "eszsl", "--data", toy_folder, "--model", "m")
    np.save("new.npy", toy.X)
    toy.classes.to_csv("c.csv")
    command = ["predict", "m", "new.npy", "--classes", "c.csv", "--report"]
    assert [cli(*command, "page.html").returncode for _ in "12"] == [0, 0]
    assert "300 rows, sorted into 30 classes" in Path("page.html").read_text("utf-8")
    assert "is not a review page" in cli(*command, "c.csv").stderr
