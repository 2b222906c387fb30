"""A vision-language backbone in `extract` and `classify`, as a tiny untrained model."""

import csv
import io
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from pictures import NAMES, two_towers
from PIL import Image

import zslkit as zk
from zslkit.own_data.encoders.pretrained import Pretrained

pytestmark = pytest.mark.filterwarnings("ignore:.*No split")


def table(outcome):
    assert outcome.returncode == 0, outcome.stderr
    return pd.read_csv(io.StringIO(outcome.stdout), dtype=str, na_filter=False)


@pytest.fixture
def classify(cli, photos):
    two_towers("CLIP")
    Path("names.txt").write_text("\n".join(NAMES), "utf-8")
    options = ["--classes", "names.txt", "--backbone", "CLIP"]
    return lambda *more, images=photos: cli("classify", images, *options, *more)


@pytest.mark.parametrize("kind", ["CLIP", "Siglip"])
def test_the_cosines_of_an_extracted_folder_are_the_models_own_logits(kind, cli, photos):
    model, tokenizer, processor = two_towers(kind)
    assert cli("extract", photos, "--out", "data", "--backbone", kind).returncode == 0
    data = zk.load("data")
    texts = [f"a photo of a {name}." for name in data.classes.index]
    if kind == "Siglip":
        tokens = tokenizer([t.lower() for t in texts], padding="max_length", max_length=48)
    else:
        tokens = tokenizer(texts, padding=True)
    pixels = processor([Image.open(p) for p in sorted(photos.glob("*/*"))], return_tensors="pt")
    logits = model(torch.tensor(tokens.input_ids), **pixels).logits_per_image.detach()
    plain = zk.baselines.CLIP(scale=model.logit_scale.exp().item()).fit(
        data.X, data.y, data.classes
    )
    assert data.shared_space
    np.testing.assert_allclose(plain.decision_function(data.X, data.classes), logits, atol=1e-4)


def test_prompts_and_sentences_are_averaged_and_attributes_follow_the_text(cli, photos):
    model, tokenizer, _ = two_towers("CLIP")
    classes = {"class": NAMES, "description": ["", "", "", "no value"], "size": [1.5, 2, 2, 4]}
    pd.DataFrame(classes).to_csv(photos / "classes.csv")
    cli("extract", photos, "--out", "d", "--backbone", "CLIP", "--prompt", "{}", "--prompt", "a {}")
    assert cli("extract", photos, "--out", "d").returncode == 0  # it keeps the prompts
    ids = [tokenizer(text, return_tensors="pt").input_ids for text in ("NA", "a NA", "no value")]
    vectors = torch.cat([model.get_text_features(i).pooler_output for i in ids]).detach()
    mean = (vectors / vectors.norm(dim=1, keepdim=True)).mean(0)
    np.testing.assert_allclose(zk.load("d").classes.loc["NA"], [*mean / mean.norm(), 4], atol=1e-5)
    assert not zk.load("d", embeddings="att").shared_space

    cli("fit", "text-gaussian", "--data", "d", "--model", "m")
    found = table(cli("predict", "m", photos, "--classes", photos / "classes.csv"))
    assert found["predicted"].equals(found["true"])


def test_an_earlier_folder_or_another_sentence_model_keeps_its_meaning(cli, photos, tiny_models):
    two_towers("CLIP")
    pd.DataFrame({"class": NAMES, "description": [*"abcd"]}).to_csv(photos / "classes.csv")
    cli("extract", photos, "--out", "d", "--backbone", "CLIP", "--sentence-model", "text")
    cli("extract", photos, "--out", "d")
    assert (zk.load("d").shared_space, zk.load("d").X.shape[1]) == (False, 16)
    assert "new folder" in cli("run", "clip", "--data", "d").stderr
    cli("extract", photos, "--out", "e", "--backbone", "pixels", "--sentence-model", "CLIP")
    assert (zk.load("e").shared_space, zk.load("e").classes.shape[1]) == (False, 12)


def test_examples_teach_what_the_names_do_not_and_the_saved_model_repeats_it(classify, cli, photos):
    shutil.copytree(photos, "examples", ignore=shutil.ignore_patterns("[0-1].png"))
    before = table(classify("--no-adapt"))
    after = table(classify("--examples", "examples", "--save", "m", "--top", 2))
    assert list(before) == ["id", "predicted", "confidence", "true", "membership"]
    assert (before["predicted"] == before["true"]).mean() <= 0.5
    assert after["predicted"].equals(after["true"])
    saved = table(cli("predict", "m", photos, "--classes", "names.txt", "--top", 2))
    assert saved["predicted"].equals(after["predicted"])


@pytest.mark.parametrize("more", [[], ["--no-adapt"]])
def test_an_image_that_is_an_example_keeps_its_class_and_is_never_rejected(classify, photos, more):
    shutil.copytree(photos, "examples", ignore=shutil.ignore_patterns("[0-1].png"))
    shutil.copy(photos / "NA/0.png", "examples/007/odd.png")
    found = table(classify("--examples", "examples", "--reject", 0.99, "--report", "p.html", *more))
    given = found[found["given"] == "True"].set_index("id")
    assert list(found)[-2:] == ["membership", "given"]
    assert len(given) == 13
    assert list(given.loc["NA/0.png", ["predicted", "confidence"]]) == ["007", "1.0"]
    assert (given["predicted"] == given["true"]).sum() == 12
    assert "of the 7 whose class is known" in Path("p.html").read_text("utf-8")

    shutil.copy(photos / "NA/0.png", "examples/NA")
    assert "are the same, but one is of" in classify("--examples", "examples").stderr


def test_from_names_alone_an_unknown_backbone_rejects_by_the_folder_and_says_so(classify):
    with pytest.warns(zk.ZslkitWarning, match="the 30% of these items that match least"):
        found = table(classify("--reject", 0.3))
    assert (found["predicted"] == "").sum() == 6


@pytest.mark.filterwarnings("ignore:From names alone, the")
def test_a_saved_rate_does_not_stop_a_batch_that_is_too_small_for_it(classify, cli, photos):
    classify("--reject", 0.3, "--save", "m")
    with pytest.warns(zk.ZslkitWarning, match="No item is rejected"):
        assert table(cli("predict", "m", photos / "NA/0.png"))["predicted"][0]
    assert "3 items or more" in cli("predict", "m", photos / "NA/0.png", "--reject", 0.3).stderr


@pytest.mark.parametrize("folder", ["@eaDir/0.png", ".@__thumb", "#recycle", "@Recycle"])
def test_the_thumbnails_of_a_file_server_are_not_photographs(classify, photos, folder):
    shutil.copytree(photos / "NA", photos / "007" / folder)
    assert len(table(classify())) == 20


def test_python_gives_the_table_of_the_command_from_any_form_of_its_arguments(classify, photos):
    printed = table(classify())
    for classes in (NAMES[::-1], dict.fromkeys(NAMES, ""), pd.DataFrame(index=NAMES), "names.txt"):
        found = zk.classify(photos, classes, backbone="CLIP")
        assert found["confidence"].tolist() == printed["confidence"].astype(float).tolist()
    listed = zk.classify(sorted(photos.glob("*/*")), NAMES, backbone="CLIP")
    assert listed["predicted"].equals(found["predicted"])


def test_a_second_call_loads_no_model_and_unreadable_files_are_listed(
    classify, photos, monkeypatch
):
    first = classify()
    (photos / "NA/cut.png").write_bytes(b"\x89PNG")
    monkeypatch.setattr(Pretrained, "load", None)
    with pytest.warns(zk.ZslkitWarning, match="Skipped 'NA/cut.png'"):
        assert classify().stdout == first.stdout


def test_mistakes_get_one_message_and_lose_nothing(classify, photos):
    shutil.copytree(photos / "NA", "wrong/Grunspecht")
    for arguments, message in [
        (["--examples", "wrong"], 'Did you mean "Grünspecht"'),
        (["--examples", photos / "NA"], "in no class's folder"),
        (["--examples", "nowhere"], "no file or folder"),
        (["--prompt", "a bird"], "needs {}"),
        (["--backbone", "pixels"], "takes a CLIP or SigLIP model"),
        (["--reject", 0.01], "give 100 items or more, not 20"),
        (["--save", "names.txt"], "is not a model"),
        (["--save", "both", "--report", "both"], "cannot be both a model and a review page"),
    ]:
        outcome = classify(*arguments)
        assert (outcome.returncode, outcome.stdout) == (2, "")
        assert message in outcome.stderr
    Path("names.txt").write_text("cat, dog, bird")
    assert "two classes or more, one a line" in classify().stderr


def test_with_no_network_it_says_what_to_do(photos, monkeypatch):
    Path("names.txt").write_text("cat\ndog")
    with socket.socket() as closed:  # it is bound, and does not listen
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("HF_HOME", "empty")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        command = [sys.executable, "-m", "zslkit", "classify", photos, "--classes", "names.txt"]
        outcome = subprocess.run(command, capture_output=True, text=True, check=False)
    assert outcome.returncode == 2
    assert "hf download google/siglip-base-patch16-224" in outcome.stderr


def test_several_folders_images_and_tables_of_paths_give_the_answers_of_their_folder(
    classify, cli, photos
):
    options = ["--classes", "names.txt", "--backbone", "CLIP", "--no-adapt"]
    whole = table(classify("--no-adapt")).set_index("id")["predicted"]
    ids = ["007/0.png", "NA/1.png", "Grünspecht/2.png"]
    Path("photos/inside.txt").write_text("\n".join(ids), "utf-8")
    rows = pd.DataFrame({"size": 1.5, "File": [f"photos/{image}" for image in ids]})
    rows.to_csv("photos/from here.csv", sep=";")
    rows.to_excel("paths.xlsx")
    for source in ("photos/inside.txt", "photos/from here.csv", "paths.xlsx"):
        assert table(cli("classify", source, *options))["predicted"].tolist() == [*whole[ids]]
    found = table(cli("classify", "photos/NA", "photos/007/0.png", "photos/NA/1.png", *options))
    assert len(found) == 6
    assert found["predicted"].tolist() == [*whole[found["id"].str.removeprefix("photos/")]]
    assert "no file or folder" in cli("classify", "photos/NA", "fotos", *options).stderr


def test_examples_inside_the_input_are_left_out_and_may_be_named_by_id(classify, photos):
    Path("names.txt").write_text(
        "\n".join(f"n0000000{n} {c}" for n, c in enumerate(NAMES)), "utf-8"
    )
    for number, name in enumerate(NAMES):
        shutil.copytree(photos / name, photos / f"examples/n0000000{number}")
    found = table(classify("--examples", photos / "examples"))
    assert len(found) == 20
    assert found["predicted"].equals(found["true"])


def test_it_prints_how_the_first_names_were_read(classify):
    Path("names.txt").write_text("house-wren\nowl")
    assert "2 classes from names.txt: 'house-wren' as 'house wren', 'owl'" in classify().stderr


def test_names_in_a_script_that_the_model_cannot_read_are_refused(classify):
    Path("names.txt").write_text("крапивник\nowl", "utf-8")
    outcome = classify()
    assert (outcome.returncode, outcome.stdout) == (2, "")
    assert "google/siglip2-base-patch16-224" in outcome.stderr


def test_features_of_the_wrong_width_get_both_widths(classify):
    np.save("rows.npy", np.random.default_rng(0).normal(size=(5, 7)))
    assert "has 7 features a row, but the model takes 12" in classify(images="rows.npy").stderr


def test_a_line_break_in_a_files_name_stays_inside_its_cell(classify, photos):
    (photos / "NA/0.png").rename(photos / "NA/a\rb.png")
    rows = [*csv.reader(io.StringIO(classify().stdout, newline=""))]
    assert len(rows) == 21
    assert "NA/a\rb.png" in [row[0] for row in rows]


def test_a_thumbnail_that_fails_does_not_cost_the_answers(classify, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr("zslkit.own_data.images.pictures.thumbnail", fail)
    assert len(table(classify("--report", "page.html"))) == 20


def test_a_saved_classifier_stands_alone_and_takes_pil_images(classify, cli, photos):
    first = table(classify("--examples", photos, "--reject", 0.2, "--save", "m"))
    Path("names.txt").unlink()
    again = table(cli("predict", "m", photos, "--sort-into", "sorted"))
    assert list(again) == list(first)[:-1]
    assert len(list(Path("sorted").glob("*/*"))) == 20
    images = [Image.open(photos / image) for image in again["id"].str.lstrip("'")]
    found = zk.predict(zk.load_model("m"), images)
    assert list(found["predicted"]) == list(again["predicted"].str.lstrip("'"))
    np.testing.assert_allclose(found["membership"], again["membership"].astype(float), atol=1e-3)


def test_a_correction_overrules_an_example_and_an_unknown_one_is_refused(classify, photos):
    shutil.copytree(photos, "examples")
    Path("fixed.csv").write_text("id,class\nNA/0.png,007\n")
    found = table(classify("--examples", "examples", "--examples", "fixed.csv")).set_index("id")
    assert list(found["predicted"][["NA/0.png", "NA/1.png"]]) == ["007", "NA"]
    for row, message in {"NA/9.png,NA": 'the id "NA/9.png"', "NA/0.png,N": 'the class "N"'}.items():
        Path("fixed.csv").write_text(f"id,class\n{row}\n")
        assert f"line 2 has {message}" in classify("--examples", "fixed.csv").stderr


def test_classes_that_are_ids_with_attributes_need_no_names(cli, photos):
    two_towers("CLIP")
    for number, name in enumerate(NAMES):
        (photos / name).rename(photos / str(number))
    (photos / "classes.csv").write_text("class,x,y\n0,1.5,0\n1,0,1.5\n2,1.5,1.5\n3,0.5,2.5")
    assert cli("extract", photos, "--out", "d", "--backbone", "CLIP").returncode == 0
    assert list(zk.load("d").classes) == ["x", "y"]
    assert cli("fit", "eszsl", "--data", "d", "--model", "m").returncode == 0
    assert len(table(cli("predict", "m", photos, "--classes", photos / "classes.csv"))) == 20


def test_it_has_a_version_and_knows_apples_gpu(classify, cli):
    assert cli("--version").stdout == f"zslkit {zk.__version__}\n"
    if not torch.backends.mps.is_available():
        assert 'finds no device "mps"' in classify("--device", "mps").stderr
