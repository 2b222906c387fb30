"""A pretrained model is known by its weights, and a cached image by its content."""

import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from pictures import NAMES, two_towers

import zslkit as zk
from zslkit import files
from zslkit.own_data.encoders import backbones, pretrained, sentences, text_models
from zslkit.own_data.encoders.cache import Cache
from zslkit.own_data.encoders.pretrained import Pretrained
from zslkit.own_data.images import image_files

CACHE = Path(".cache/zslkit/vectors/vectors.sqlite")


@pytest.fixture
def model(photos):
    model = two_towers("CLIP")[0]
    with torch.no_grad():  # the names are then embedded nearly alike, and no answer is certain
        model.text_model.final_layer_norm.bias.normal_(std=10)
    model.save_pretrained("CLIP")
    return model


def confidences(classes=NAMES, **options):
    return zk.classify("photos", classes, backbone="CLIP", adapt=False, **options)["confidence"]


def retrain(model):
    with torch.no_grad():
        model.visual_projection.weight.normal_()
    model.save_pretrained("CLIP")


def test_new_weights_under_the_same_name_get_new_vectors(model):
    before = confidences()
    retrain(model)
    after = confidences()
    CACHE.unlink()
    assert confidences().equals(after)
    assert not after.equals(before)


@pytest.mark.filterwarnings("ignore:.*No split")
def test_a_saved_model_and_a_dataset_folder_notice_new_weights(model, cli):
    confidences(save="m")
    cli("extract", "photos", "--out", "data", "--backbone", "CLIP")
    before = zk.load("data").X
    retrain(model)
    with pytest.raises(zk.ZslkitError, match="has changed"):
        zk.predict(zk.load_model("m"), "photos", NAMES)
    confidences(save="m")
    with pytest.raises(zk.ZslkitError, match="other weights"):
        zk.predict(zk.load_model("m"), "data", NAMES)
    cli("extract", "photos", "--out", "data")
    assert not np.allclose(zk.load("data").X, before)


def test_an_image_is_known_by_its_content_and_not_by_its_name_or_time(model, monkeypatch):
    before, status = confidences(), Path("photos/007/0.png").stat()
    monkeypatch.setattr(Pretrained, "load", None)
    shutil.copy("photos/NA/4.png", "photos/007/0.png")
    os.utime("photos/007/0.png", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert confidences()[0] == before[19] != before[0]


def test_a_cache_that_cannot_be_written_gives_a_warning_and_the_answers(model, monkeypatch):
    expected = confidences()
    Path("blocked").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", "blocked")
    with pytest.warns(zk.ZslkitWarning, match="cannot be written"):
        assert confidences().equals(expected)


def test_a_damaged_cache_is_made_again(model):
    expected = confidences()
    CACHE.write_bytes(b"noise" * 999)
    assert confidences().equals(expected)
    assert CACHE.read_bytes().startswith(b"SQLite")


def test_an_interrupted_run_keeps_the_names_that_it_had_embedded(model, monkeypatch):
    embedded, load = [], text_models.load

    def watched(*arguments):
        real = load(*arguments)

        def encode(texts):
            embedded.extend(texts)
            if len(embedded) == 3:
                raise KeyboardInterrupt
            return real.encode(texts)

        return replace(real, encode=encode)

    monkeypatch.setattr(sentences, "BATCH", 2)
    monkeypatch.setattr(text_models, "load", watched)
    with pytest.raises(KeyboardInterrupt):
        confidences()
    confidences()
    assert len(embedded) == 3 + 2


def test_a_cached_model_loads_with_no_network_and_announces_no_download(model, monkeypatch):
    repository, commit = Path("hub/models--maker--tiny"), "a" * 40
    shutil.copytree("CLIP", repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    Path("names.txt").write_text("cat\ndog")
    with socket.socket() as closed:  # it is bound, and does not listen
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("HF_HUB_CACHE", "hub")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        options = ["--classes", "names.txt", "--backbone", "maker/tiny", "--save", "m"]
        command = [sys.executable, "-m", "zslkit", "classify", "photos", *options]
        outcome = subprocess.run(command, capture_output=True, text=True, check=False)
    assert outcome.returncode == 0, outcome.stderr
    assert "Downloading" not in outcome.stderr
    assert "Retrying" not in outcome.stderr
    assert zk.load_model("m").origin_["backbone_revision"] == commit


def test_a_class_with_a_hyphen_in_an_older_model_keeps_what_was_learned(model, monkeypatch):
    """Such a model embedded the hyphen. Read with a space, the class would be a stranger to it."""
    Path("photos/NA").rename("photos/house-wren")
    names = [*NAMES[:3], "house-wren"]
    with monkeypatch.context() as older:
        older.setattr("zslkit.own_data.encoders.backbones.FORMAT", 2)
        older.setattr("zslkit.own_data.encoders.manifest.FORMAT", 2)
        confidences(names, examples="photos", save="m")
        before = zk.predict(zk.load_model("m"), "photos", names)
    assert zk.predict(zk.load_model("m"), "photos", names).equals(before)
    assert list(before["predicted"]) == list(before["true"])


def test_a_fault_of_the_device_is_not_blamed_on_a_photograph(model, monkeypatch):
    def busy(*arguments, **options):
        raise torch.AcceleratorError("the device is busy")

    monkeypatch.setattr("transformers.PreTrainedModel.to", busy)
    origin = backbones.shared_space(Pretrained.named("CLIP"), [])
    with pytest.raises(zk.ZslkitError, match="out of memory or busy"):
        image_files.encode([*Path("photos").glob("NA/*.png")], origin, Cache())


def test_a_file_that_cannot_be_reached_is_not_taken_to_be_absent(monkeypatch):
    revision, folder = "a" * 40, Path("hub/models--some--model").absolute()
    (folder / "snapshots" / revision).mkdir(parents=True)
    files.write(folder / ".no_exist" / revision / "absent.json", "")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(folder.parent))
    monkeypatch.setattr(pretrained, "_hub_answers", lambda name, seconds: False)
    assert Pretrained("some/model", revision).file("absent.json") is None
    with pytest.raises(zk.ZslkitError, match="cannot be reached"):
        Pretrained("some/model", revision).file("modules.json")


def test_a_file_that_a_mirror_does_not_find_is_absent(monkeypatch):
    def download(*arguments, **options):
        answer = OSError()
        answer.response = SimpleNamespace(status_code=404)
        raise OSError("cannot locate the file") from answer

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr(pretrained, "_hub_answers", lambda name, seconds: True)
    assert Pretrained("some/model", "a" * 40).file("modules.json") is None


def test_predict_takes_a_copy_of_its_backbone_and_no_other_weights(model):
    expected = confidences(save="m")
    Path("CLIP").rename("copy")
    shutil.rmtree(".cache")
    with pytest.raises(zk.ZslkitError, match="give a copy as --backbone"):
        zk.predict(zk.load_model("m"), "photos")
    assert zk.predict(zk.load_model("m"), "photos", backbone="copy")["confidence"].equals(expected)
    retrain(model)
    with pytest.raises(zk.ZslkitError, match="not the same revision"):
        zk.predict(zk.load_model("m"), "photos", backbone="CLIP")


def test_a_downloaded_folder_stands_in_for_the_commit_that_it_records(model):
    origin = {"backbone": "maker/tiny", "backbone_revision": "a" * 40}
    with pytest.warns(zk.ZslkitWarning, match="taken on trust"):
        pretrained.with_copy(origin, Path("CLIP"))
    record = Path("CLIP/.cache/huggingface/download/config.json.metadata")
    files.write(record, "b" * 40 + "\netag")
    with pytest.raises(zk.ZslkitError, match=f"not the same revision .* {'a' * 40}"):
        pretrained.with_copy(origin, Path("CLIP"))
    files.write(record, "a" * 40 + "\netag")
    found = Pretrained.of(pretrained.with_copy(origin, Path("CLIP")), "backbone")
    assert found == Pretrained.named("CLIP")


def test_weights_that_only_the_hubs_converter_has_are_found_also_offline(monkeypatch):
    folder = Path("hub/models--some--model").absolute()

    def download(name, file, revision="main"):
        commit = {"main": "a" * 40, "refs/pr/7": "b" * 40}[revision]
        files.write(folder / "refs" / revision, commit)
        files.write(folder / "snapshots" / commit / file, "{}")
        return folder / "snapshots" / commit / file

    def discussions(name, author):
        return [SimpleNamespace(git_reference="refs/pr/7")] if author == "SFconvertbot" else []

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(folder.parent))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda name: ["pytorch_model.bin"])
    monkeypatch.setattr("huggingface_hub.get_repo_discussions", discussions)
    for online in (True, False):
        monkeypatch.setattr(pretrained, "_hub_answers", lambda name, seconds, is_on=online: is_on)
        assert Pretrained.named("some/model").revision == "b" * 40
