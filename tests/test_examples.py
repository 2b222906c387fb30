"""Examples and unlabelled rows for any model, and models that remember their backbone."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pictures import NAMES
from toy import plain_tables, write_plain

import zslkit as zk
from zslkit.reporting import plots

pytestmark = pytest.mark.filterwarnings("ignore::zslkit.ZslkitWarning")


@pytest.fixture
def files(toy):
    """The descriptions in c.csv are those of other classes, so only examples can teach them."""
    tables = plain_tables(toy)
    write_plain(
        "known", toy, features=lambda rows: rows[:240], classes=lambda rows: rows[:24], split=None
    )
    tables["classes"][24:].assign(**{"class": np.roll(toy.unseen, 1)}).to_csv("c.csv", index=False)
    tables["features"][240::2].to_csv("examples.csv", index=False)
    tables["features"][241::2].to_csv("new.csv", index=False)


def accuracy(cli, *arguments):
    found = pd.read_csv(io.StringIO(cli("predict", "m", *arguments).stdout), na_filter=False)
    return (found["predicted"] == found["true"]).mean()


@pytest.mark.parametrize("method", [["kernel-gaussian", "--set", "prior_rows=0.1"], ["svm"]])
def test_examples_reach_the_saved_model(method, cli, files):
    more = ["--examples", "examples.csv", "--classes", "c.csv"]
    assert "30 examples" in cli("fit", *method, "--data", "known", "--model", "m", *more).stdout
    assert accuracy(cli, "new.csv", "--classes", "c.csv") > 0.9


def test_unlabelled_rows_give_the_model_of_the_python_call(cli, files, toy):
    toy.classes[24:].to_csv("c.csv")
    more = ["--unlabeled", "new.csv", "--classes", "c.csv"]
    assert cli("fit", "gfzsl", "--data", "known", "--model", "m", *more).returncode == 0
    same = zk.baselines.GFZSL(calibrate=True)
    same.fit(toy.X[:240], toy.y[:240], toy.classes, unlabeled=toy.X[241::2])
    scores = (m.decision_function(toy.X, toy.classes[24:]) for m in (zk.load_model("m"), same))
    np.testing.assert_allclose(*scores, atol=1e-3)


def test_what_cannot_be_used_is_refused(cli, files):
    for method, more, message in [
        ("eszsl", ["--unlabeled", "new.csv", "--classes", "c.csv"], "cannot use unlabeled"),
        ("gfzsl", ["--unlabeled", "new.csv"], "List them with --classes"),
        ("eszsl", ["--examples", "examples.csv"], 'examples of "class 24", but known'),
        ("eszsl", ["--classes", "c.csv"], "goes with --examples"),
    ]:
        assert message in cli("fit", method, "--data", "known", "--model", "m", *more).stderr
    assert not Path("m").exists()


def test_a_model_fitted_in_python_takes_images_and_sentences(cli, photos, tiny_models):
    texts = dict(zip(NAMES, ["a b", "b c", "c d", "d e"], strict=True))
    pd.Series(texts, name="description").rename_axis("class").to_csv(photos / "classes.csv")
    cli("extract", photos, "--out", "data", "--backbone", "vision", "--sentence-model", "text")
    data = zk.load("data")
    model = zk.KernelGaussian().fit(data.X, data.y, data.classes.loc[NAMES[::-1]])
    found = zk.predict(model, sorted(photos.glob("*/*")), texts)
    assert found["predicted"].tolist() == model.predict(data.X, data.classes).tolist()
    assert zk.predict(model, photos, data.classes)["confidence"].equals(found["confidence"])
    model.save("m")
    assert accuracy(cli, photos, "--classes", photos / "classes.csv") == 1
    assert b"photos" not in Path("m").read_bytes()


def test_an_unlabelled_folder_loads_and_says_why_it_cannot_be_scored(cli, photos):
    cli("extract", photos / "NA", "--out", "flat", "--backbone", "pixels")
    data = zk.load("flat")
    assert (data.X.shape, data.image_files[4]) == ((5, 576), photos.resolve() / "NA/4.png")
    for command in (["run", "eszsl"], ["fit", "eszsl", "--model", "m"], ["audit"]):
        assert "flat has no labels" in cli(*command, "--data", "flat").stderr


def test_a_figure_of_answers_shows_the_photographs_while_they_are_there(cli, photos):
    pd.DataFrame({"class": NAMES, "a": [1, 0, 1, 2], "b": [0, 1, 1, 1]}).to_csv(
        photos / "classes.csv"
    )
    cli("extract", photos, "--out", "data", "--backbone", "pixels")
    assert plots.answers(zk.run("eszsl", "data")).axes[0].images[0].get_array().shape == (32, 40, 3)
    shutil.rmtree(photos)
    [ax] = plots.answers(zk.run("eszsl", "data")).axes
    assert (ax.get_title(), len(ax.images)) == ("The most frequent mistakes", 0)
