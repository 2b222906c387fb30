"""The extract command."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pictures import NAMES
from PIL import Image

import zslkit as zk
from zslkit.own_data.encoders import manifest
from zslkit.own_data.encoders.cache import Cache
from zslkit.own_data.images import image_files, pictures


def test_unreadable_files_are_listed_and_a_template_asks_for_every_description(cli, photos):
    (photos / "NA/cut.png").write_bytes((photos / "NA/0.png").read_bytes()[:500])
    for name in ("NA/words.jpg", "NA/.DS_Store", "loose.png"):
        (photos / name).write_text("no picture")
    outcome = cli("extract", photos, "--out", "data", "--backbone", "pixels")
    assert "20 images of 4 classes" in outcome.stdout
    assert outcome.stderr.startswith("Every class needs a description")
    assert set(pd.read_csv("data/skipped.csv")["id"]) == {"NA/cut.png", "NA/words.jpg", "loose.png"}
    with pytest.raises(zk.ZslkitError, match='line 2: "007" has no description'):
        zk.load("data")

    template = pd.read_csv("data/classes.csv", dtype=str, na_filter=False)
    assert template["class"].tolist() == ["007", "'=SUM(A1)", "Grünspecht", "NA"]
    template[["class"]].assign(size=range(4)).to_csv("data/classes.csv", index=False)
    assert cli("extract", photos, "--out", "data").returncode == 0
    with pytest.warns(zk.ZslkitWarning, match="No split"):
        assert zk.load("data").y.tolist() == np.repeat(NAMES, 5).tolist()


def test_an_interrupted_extraction_resumes_and_redoes_only_what_changed(cli, photos, monkeypatch):
    opened, picture = [], pictures.read

    def watched(path, *more):
        opened.append(path)
        if path.match("=SUM(A1)/4.png") and len(opened) < 20:  # the tenth, in the third batch
            raise KeyboardInterrupt
        return picture(path, *more)

    monkeypatch.setattr(image_files, "BATCH", 4)
    monkeypatch.setattr(pictures, "read", watched)
    command = ["extract", photos, "--backbone", "pixels", "--out"]
    assert cli(*command, "data").returncode != 0
    opened[:] = [None] * 20
    Image.new("L", (9, 9)).save(photos / "007/0.png")
    assert cli(*command, "data").returncode == 0
    assert len(opened) == 20 + 12 + 1
    cli(*command, "cold")
    np.testing.assert_array_equal(np.load("data/features.npy"), np.load("cold/features.npy"))


def test_mistakes_are_refused_before_any_image_is_read_and_lose_nothing(cli, photos, monkeypatch):
    monkeypatch.setattr(image_files, "encode", None)
    Path("c.csv").write_text("class,size\n007,1\n")
    assert (
        'no row for "=SUM(A1)"' in cli("extract", photos, "--out", "a", "--classes", "c.csv").stderr
    )
    Path("features.csv").write_text("mine")
    assert "would be replaced" in cli("extract", photos, "--out", ".").stderr


def test_a_model_of_format_1_still_gets_12_bit_images_as_it_did():
    Image.fromarray(np.full((4, 4), 4095, np.uint16)).save("deep.png")
    origin = manifest.completed({"backbone": "pixels"})
    assert pytest.approx(1 - 16 / 255) == image_files.encode([Path("deep.png")], origin, Cache())[0]


@pytest.mark.parametrize("tree", ["train/{}", "{0[0]}/{0}", "{}/2021"])
def test_classes_at_another_depth_are_found_by_the_table_and_never_guessed(tree, cli):
    for name in ("apple", "apricot", "bean"):
        (folder := Path("photos", tree.format(name))).mkdir(parents=True)
        Image.new("L", (4, 4)).save(folder / "1.png")
    command = ["extract", "photos", "--out", "data", "--backbone", "pixels"]
    assert f"{Path('photos', tree.format('apple'))} lies one level too deep" in cli(*command).stderr
    Path("c.csv").write_text("class,a,b\napple,1,0\napricot,0,1\nbean,1,1\n")
    assert cli(*command, "--classes", "c.csv").returncode == 0
    assert pd.read_csv("data/labels.csv")["class"].tolist() == ["apple", "apricot", "bean"]


def test_a_linked_folder_counts_at_any_depth_and_a_loop_of_links_ends(photos):
    Path("more").mkdir()
    Path("more/5.png").touch()
    (photos / "NA/more").symlink_to(Path("more").resolve())
    (photos / "NA/loop").symlink_to(photos.resolve())
    assert (len(found := image_files.listed(photos)), found[-1]) == (21, "NA/more/5.png")


def test_extract_repairs_the_damaged_manifest_that_it_is_advised_for(cli, photos):
    command = ["extract", photos, "--out", "data", "--backbone", "pixels"]
    cli(*command)
    good = Path("data/zslkit.json").read_text()
    Path("data/zslkit.json").write_text(good[:9])
    assert "Run `zslkit extract` again" in cli("audit", "--data", "data").stderr
    with pytest.warns(zk.ZslkitWarning, match="damaged"):
        assert cli(*command).returncode == 0
    assert json.loads(Path("data/zslkit.json").read_text()).items() >= json.loads(good).items()
