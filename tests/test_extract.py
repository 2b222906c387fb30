import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import zslkit as zk
from zslkit.data import manifest
from zslkit.data.images import backbones, image_files
from zslkit.data.tables import sentences

NAMES = ["007", "=SUM(A1)", "Grünspecht", "NA"]


@pytest.fixture
def photos():
    rng = np.random.default_rng(0)
    for name in NAMES:
        Path("photos", name).mkdir(parents=True)
        look = rng.integers(200, size=(32, 40, 3))
        for number in range(5):
            pixels = (look + rng.integers(50, size=look.shape)).astype(np.uint8)
            Image.fromarray(pixels).save(Path("photos", name, f"{number}.png"))
    return Path("photos")


@pytest.fixture
def tiny_models():
    """Untrained, in local folders. The classifier has no pooler, like most published ones."""
    import transformers as hf

    sizes = {
        "hidden_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 8,
    }
    torch.manual_seed(0)
    vision = hf.ViTForImageClassification(hf.ViTConfig(image_size=32, **sizes)).eval()
    vision.save_pretrained("vision")
    Path("vision/preprocessor_config.json").write_text(
        '{"size": 32, "image_mean": 0.4, "image_std": 0.2}'
    )
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcde"]
    hf.BertModel(hf.BertConfig(vocab_size=len(words), **sizes)).save_pretrained("text")
    hf.BertTokenizer(vocab={word: n for n, word in enumerate(words)}).save_pretrained("text")
    return vision


def test_every_kind_of_file_gives_the_upright_picture_that_a_viewer_shows():
    grey = np.kron(np.arange(6).reshape(2, 3) * 51, np.ones((16, 16))).astype(np.uint8)
    upright, exif = Image.fromarray(grey), Image.Exif()
    exif[0x0112] = 6
    upright.rotate(90, expand=True).save("turned.jpg", exif=exif, quality=100)
    upright.convert("CMYK").save("cmyk.jpg", quality=100)
    upright.convert("P").save("palette.gif")
    Image.fromarray(grey.astype(np.uint16) * 257).save("deep.png")
    Image.fromarray(np.dstack([0 * grey] * 3 + [255 - grey])).save("clear.png")
    for name in image_files.listed(Path()):
        np.testing.assert_allclose(
            image_files.picture(Path(name)), np.dstack([grey] * 3), atol=3, err_msg=name
        )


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
    opened, picture = [], image_files.picture

    def watched(path, old):
        opened.append(path)
        if len(opened) == 10:
            raise KeyboardInterrupt
        return picture(path, old)

    monkeypatch.setattr(image_files, "BATCH", 4)
    monkeypatch.setattr(image_files, "picture", watched)
    command = ["extract", photos, "--backbone", "pixels", "--out"]
    assert cli(*command, "data").returncode != 0
    Image.new("L", (9, 9)).save(photos / "007/0.png")
    assert cli(*command, "data").returncode == 0
    assert len(opened) == 10 + 12 + 1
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


@pytest.mark.filterwarnings("ignore::zslkit.ZslkitWarning")
def test_the_model_remembers_local_backbones_and_takes_images_and_sentences(
    cli, photos, tiny_models, monkeypatch
):
    classes = pd.DataFrame({"Class": NAMES, "Description": ["a b", "b, c", "c d", "d e"]})
    classes.to_csv(photos / "classes.csv", sep=";")
    outcome = cli(
        "extract", photos, "--out", "data", "--backbone", "vision", "--sentence-model", "text"
    )
    assert outcome.returncode == 0, outcome.stderr
    pixels = np.asarray(Image.open(photos / "007/0.png").resize((32, 32), Image.BILINEAR)) / 255
    batch = torch.tensor((pixels - 0.4) / 0.2).permute(2, 0, 1)[None].float()
    expected = tiny_models.vit(batch).last_hidden_state[0, 0].detach()
    np.testing.assert_allclose(np.load("data/features.npy")[0], expected, atol=1e-4)

    assert cli("fit", "kernel-gaussian", "--data", "data", "--model", "m").returncode == 0
    monkeypatch.chdir(photos)
    direct = cli("predict", "../m", ".", "--classes", "classes.csv")
    found = pd.read_csv(io.StringIO(direct.stdout), dtype=str, na_filter=False)
    assert found["predicted"].tolist() == [name.partition("/")[0] for name in found["id"]]
    assert cli("predict", "../m", "../data", "--classes", "classes.csv").stdout == direct.stdout
    cli("extract", "NA", "--out", "../flat", "--backbone", "pixels")
    assert (
        "features from pixels"
        in cli("predict", "../m", "../flat", "--classes", "classes.csv").stderr
    )


def test_pickled_weights_are_never_opened(tiny_models):
    Path("vision/model.safetensors").unlink()
    torch.save(tiny_models.state_dict(), "vision/pytorch_model.bin")
    with pytest.raises(zk.ZslkitError, match="safetensors"):
        backbones.for_images(backbones.resolve("vision"), "processor")


@pytest.mark.parametrize(
    ("dtype", "white"),
    [
        ("f4", 1),
        ("f4", 255),
        ("f4", 0.001),
        ("i4", 2**31 - 1),
        ("i4", 255),
        ("u2", 4095),
        ("u2", 1023),
    ],
)
def test_a_deep_image_gives_the_picture_of_its_8_bit_original(dtype, white):
    grey = np.arange(256).reshape(16, 16)
    Image.fromarray((grey / 255 * white).astype(dtype)).save("deep.tif")
    np.testing.assert_allclose(
        np.asarray(image_files.picture(Path("deep.tif")))[..., 0], grey, atol=1
    )


def test_a_model_of_format_1_still_gets_12_bit_images_as_it_did():
    Image.fromarray(np.full((4, 4), 4095, np.uint16)).save("deep.png")
    origin = manifest.completed({"backbone": "pixels"})
    assert pytest.approx(1 - 16 / 255) == image_files.encode(Path(), ["deep.png"], origin).X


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


TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
SQUARE = {"size": {"height": 32, "width": 32}}
EFFICIENT = {"width_coefficient": 0.1, "depth_coefficient": 0.1, "hidden_dim": 128}
VISION = {  # the model, its configuration, its processor and its options, and its features
    "ViTMAE": (TINY | {"image_size": 32}, "ViT", SQUARE, lambda out: out.last_hidden_state[:, 0]),
    "IJepa": (TINY | {"image_size": 32}, "ViT", SQUARE, lambda out: out.last_hidden_state.mean(1)),
    "EfficientNet": (EFFICIENT, "EfficientNet", SQUARE, lambda out: out.pooler_output),
    "MobileViT": ({"hidden_sizes": [8] * 3}, "MobileViT", {}, lambda out: out.pooler_output),
    "Siglip2Vision": (TINY, "Siglip2", {}, lambda out: out.pooler_output),
}


@pytest.mark.parametrize("kind", VISION)
def test_another_backbone_gets_its_own_processors_input_and_its_own_pooling(kind, photos):
    import transformers as hf

    sizes, processor_kind, options, features = VISION[kind]
    torch.manual_seed(0)
    model = getattr(hf, f"{kind}Model")(getattr(hf, f"{kind}Config")(**sizes)).eval()
    for layer in model.modules():  # or an untrained convolutional network gives zeros
        if isinstance(layer, torch.nn.Conv2d | torch.nn.BatchNorm2d):
            layer.reset_parameters()
    processor = getattr(hf, f"{processor_kind}ImageProcessorPil")(**options)
    for part in (model, processor):
        part.save_pretrained("model")
    model.config.mask_ratio = 0.0
    ids = ["007/0.png", "NA/0.png"]
    inputs = processor([Image.open(photos / image) for image in ids], return_tensors="pt")
    expected = features(model(**inputs)).detach().numpy()
    origin = {"format": 2, "backbone": "model", "preparation": backbones.preparation_for("model")}
    found = image_files.encode(photos, ids, origin).X
    np.testing.assert_allclose(found, expected, atol=1e-3 * np.abs(expected[0] - expected[1]).max())


def test_a_model_that_gives_no_image_features_is_refused(tiny_models):
    shutil.copy("vision/preprocessor_config.json", "text")
    with pytest.raises(zk.ZslkitError, match='"text"'):
        backbones.for_images("text", "whole image")


@pytest.mark.filterwarnings("ignore::zslkit.ZslkitWarning")
def test_a_model_keeps_the_preparation_that_it_was_trained_with(cli, photos, tiny_models):
    Path("vision/preprocessor_config.json").write_text('{"size": 32, "resample": 0}')
    pd.DataFrame({"class": NAMES, "a": [1, 0, 1, 2], "b": [0, 1, 1, 1]}).to_csv(
        photos / "classes.csv"
    )
    cli("extract", photos, "--out", "new", "--backbone", "vision")
    shutil.copytree("new", "old")
    old = {"format": 1, "backbone": backbones.resolve("vision")}
    Path("old/zslkit.json").write_text(json.dumps(old))
    ids = pd.read_csv("old/labels.csv")["id"].str.removeprefix("'").tolist()
    pixels = [np.asarray(Image.open(photos / i).resize((32, 32), Image.BILINEAR)) for i in ids]
    batch = torch.tensor(np.stack(pixels) / 127.5 - 1).permute(0, 3, 1, 2).float()
    np.save("old/features.npy", tiny_models.vit(batch).last_hidden_state[:, 0].detach())
    cli("fit", "eszsl", "--data", "old", "--model", "m")

    def predict(source):
        return cli("predict", "m", source, "--classes", photos / "classes.csv", "--top", 4)

    tables = [pd.read_csv(io.StringIO(predict(source).stdout)) for source in (photos, "old")]
    pd.testing.assert_frame_equal(*tables, atol=2e-3)
    assert "prepared in another way (processor)" in predict("new").stderr


def test_a_sentence_model_reads_no_more_than_its_own_length_and_says_so(tiny_models):
    Path("text/sentence_bert_config.json").write_text('{"max_seq_length": 5}')
    texts = pd.Series(["a b c", "a b c d e"])
    with pytest.warns(zk.ZslkitWarning, match="first 5 tokens"):
        table = sentences.embed(texts, {"sentence_model": "text", "format": 2}, None)
    old = sentences.embed(texts, {"sentence_model": "text", "format": 1}, None)
    assert table.loc[0].equals(table.loc[1])
    assert old.loc[0].equals(table.loc[0])
    assert not old.loc[1].equals(table.loc[1])


@pytest.mark.real_data
@pytest.mark.pretrained
def test_three_commands_name_new_birds_from_sentences(cli, real):
    """Downloads the two default models. The sentences were written by a language model."""
    source, classes = real("bird-photos"), pd.read_csv(Path(__file__).parent / "fixtures/birds.csv")
    new = classes[3::4]
    for name in classes["class"]:
        link = Path("new" if name in set(new["class"]) else "known", name)
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(source / name)
    shutil.copy(Path(__file__).parent / "fixtures/birds.csv", "known/classes.csv")
    new.to_csv("new.csv", index=False)

    assert cli("extract", "known", "--out", "birds").returncode == 0
    fit = cli("fit", "kernel-gaussian", "--data", "birds", "--model", "m")
    found = pd.read_csv(io.StringIO(cli("predict", "m", "new", "--classes", "new.csv").stdout))
    right = found["predicted"] == found["id"].str.split("/").str[0]
    print(fit.stdout, right.mean(), found["confidence"].mean())
    assert (len(found), right.mean() >= 0.3) == (100, True)
