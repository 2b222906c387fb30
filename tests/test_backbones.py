"""Pretrained models of images and of sentences, tested as tiny untrained ones."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from pictures import NAMES
from PIL import Image

import zslkit as zk
from zslkit.own_data.classes import reading
from zslkit.own_data.encoders import backbones, sentences
from zslkit.own_data.encoders.cache import Cache
from zslkit.own_data.encoders.pretrained import Pretrained
from zslkit.own_data.images import image_files, pictures


def embed(texts, version, model="text"):
    table = reading.read({f"class {n}": text for n, text in enumerate(texts)}, False)
    return sentences.of_classes(table, {"sentence_model": model, "format": version}).to_numpy()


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
        backbones.for_images(Pretrained.named("vision"), "processor")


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
    preparation = backbones.preparation_for(Pretrained.named("model"))
    origin = {"format": 2, "backbone": "model", "preparation": preparation}
    found = image_files.encode([photos / image for image in ids], origin, Cache())[0]
    np.testing.assert_allclose(found, expected, atol=1e-3 * np.abs(expected[0] - expected[1]).max())


def test_a_processor_loads_where_transformers_hides_its_short_name(tiny_models, monkeypatch):
    import transformers as hf

    image = Image.linear_gradient("L").convert("RGB")
    expected = hf.AutoImageProcessor.from_pretrained("vision", backend="pil")(image)
    monkeypatch.setattr("transformers.AutoImageProcessor", None)
    found = backbones.for_images(Pretrained.named("vision"), "processor").prepare(image)
    np.testing.assert_array_equal(found["pixel_values"], expected["pixel_values"][0])


def test_a_model_that_gives_no_image_features_is_refused(tiny_models):
    shutil.copy("vision/preprocessor_config.json", "text")
    with pytest.raises(zk.ZslkitError, match='text"'):
        backbones.for_images(Pretrained.named("text"), "whole image")


@pytest.mark.filterwarnings("ignore::zslkit.ZslkitWarning")
def test_a_model_keeps_the_preparation_that_it_was_trained_with(cli, photos, tiny_models):
    Path("vision/preprocessor_config.json").write_text('{"size": 32, "resample": 0}')
    pd.DataFrame({"class": NAMES, "a": [1, 0, 1, 2], "b": [0, 1, 1, 1]}).to_csv(
        photos / "classes.csv"
    )
    cli("extract", photos, "--out", "new", "--backbone", "vision")
    shutil.copytree("new", "old")
    old = {"format": 1, "backbone": str(Path("vision").absolute())}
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
    texts = ["a b c", "a b c d e"]
    with pytest.warns(zk.ZslkitWarning, match="first 5 tokens"):
        table = embed(texts, version=2)
    old = embed(texts, version=1)
    assert np.array_equal(table[0], table[1])
    assert np.array_equal(old[0], table[0])
    assert not np.array_equal(old[1], table[1])


def test_a_sentence_model_keeps_its_own_pooling_and_layers_and_old_folders_their_mean(tiny_models):
    import transformers as hf
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer

    dense = Dense(16, 5)
    SentenceTransformer(modules=[Transformer("text"), Pooling(16, "max"), dense]).save("whole")
    tokens = hf.AutoTokenizer.from_pretrained("text")("a b c", return_tensors="pt")
    hidden = hf.AutoModel.from_pretrained("text")(**tokens).last_hidden_state[0]
    for version, vector in [(3, dense.linear(hidden.amax(0)).tanh()), (2, hidden.mean(0))]:
        expected = (vector / vector.norm()).detach()
        np.testing.assert_allclose(embed(["a b c"], version, "whole")[0], expected, atol=1e-5)


def test_a_t5_sentence_model_needs_no_decoder(tiny_models):
    import transformers as hf
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

    sizes = {"vocab_size": 10, "d_model": 16, "d_kv": 8, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    hf.T5EncoderModel(hf.T5Config(**sizes)).save_pretrained("t5")
    hf.AutoTokenizer.from_pretrained("text", model_max_length=32).save_pretrained("t5")
    model = SentenceTransformer(modules=[Transformer("t5"), Pooling(16)])
    model.save("sentence-t5")
    expected = model.encode(["a b c"], normalize_embeddings=True)
    np.testing.assert_allclose(embed(["a b c"], 4, "sentence-t5"), expected, atol=1e-5)


@pytest.mark.parametrize(("version", "size"), [(3, (4000, 3000)), (4, (1000, 750))])
def test_a_large_jpeg_is_decoded_small_but_not_for_an_older_model(
    version, size, tiny_models, monkeypatch
):
    sizes, read = [], pictures.read

    def watched(*arguments):
        sizes.append((picture := read(*arguments)).size)
        return picture

    monkeypatch.setattr(pictures, "read", watched)
    Image.new("RGB", (4000, 3000), "teal").save("large.jpg")
    origin = {"format": version, "backbone": "vision", "preparation": "processor"}
    image_files.encode([Path("large.jpg")], origin, Cache())
    assert sizes == [size]
