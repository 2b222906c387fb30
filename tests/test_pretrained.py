"""Real models on real photographs. The first run downloads 1 GB of models."""

import io
import shutil
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import papermill
import pytest
import torch
from PIL import Image
from sklearn.preprocessing import normalize

import zslkit as zk
from zslkit.data.folders import read

pytestmark = pytest.mark.pretrained
SIGLIP = "google/siglip-base-patch16-224"


@pytest.mark.real_data
def test_classify_names_birds_from_their_names_alone(cli, real):
    folders = sorted(real("bird-photos").iterdir())
    Path("names.txt").write_text("\n".join(folder.name for folder in folders[3::4]))
    for folder in folders[3::4]:
        (target := Path("photos", folder.name)).mkdir(parents=True)
        for image in sorted(folder.iterdir())[:4]:
            shutil.copy(image, target)
    outcome = cli("classify", "photos", "--classes", "names.txt")
    found = pd.read_csv(io.StringIO(outcome.stdout))
    assert len(found) == 40
    assert (found["predicted"] == found["true"]).mean() > 0.9


@pytest.mark.real_data
def test_siglip_gives_the_logits_of_transformers_and_the_texts_of_the_benchmark_file(cli, real):
    """That file was made with SigLIP's own tokenizer, in bfloat16."""
    import transformers as hf

    images = [min(folder.iterdir()) for folder in sorted(real("bird-photos").iterdir())[:3]]
    for image in images:
        Path("photos", image.parent.name).mkdir(parents=True)
        shutil.copy(image, Path("photos", image.parent.name))
    prompt = "A photo of a {}, a type of bird."
    for precision in ("fp32", "bf16"):
        options = ["--backbone", SIGLIP, "--prompt", prompt, "--precision", precision]
        cli("extract", "photos", "--out", precision, *options)
    data, quick = (read(folder, None, None, None) for folder in ("fp32", "bf16"))
    cosines = (normalize(data.X) * normalize(quick.X)).sum(1)
    assert (cosines.min() > 0.999, np.array_equal(data.X, quick.X)) == (True, False)
    known = zk.load(real("CUB/siglip.mat").parent, features="siglip", embeddings="siglip").classes
    assert (data.classes.to_numpy() * known.loc[data.classes.index].to_numpy()).sum(1).min() > 0.998

    model = hf.SiglipModel.from_pretrained(SIGLIP)
    texts = [prompt.format(image.parent.name[4:].replace("_", " ")) for image in images]
    ids = hf.PreTrainedTokenizerFast.from_pretrained(SIGLIP)(texts, padding="max_length").input_ids
    pixels = hf.SiglipImageProcessorPil.from_pretrained(SIGLIP)(
        [Image.open(i) for i in images], return_tensors="pt"
    )
    with torch.no_grad():
        logits = model(torch.tensor(ids), **pixels).logits_per_image - model.logit_bias
    plain = zk.baselines.CLIP(scale=model.logit_scale.exp().item()).fit(
        data.X[:0], [], data.classes
    )
    np.testing.assert_allclose(plain.decision_function(data.X, data.classes), logits, atol=0.01)


def test_notebook_10_runs_on_its_pretrained_models():
    notebook = nbformat.read(Path(__file__).parent.parent / "notebooks/10_your_own_data.ipynb", 4)
    [switch] = [cell for cell in notebook.cells if cell.source == "pretrained = False"]
    switch.source = "pretrained = True"
    for cell in notebook.cells:  # two pictures each of fewer letters are enough for this
        cell.source = cell.source.replace("== letter][:16]", "== letter][:2]").replace(
            "aeiosu", "aou"
        )
    papermill.execute_notebook(notebook, "done.ipynb", progress_bar=False)
    assert "384 features from facebook/dinov2-small" in Path("done.ipynb").read_text()
    assert Path("results/figures/own_data_predictions.png").exists()


@pytest.mark.real_data
@pytest.mark.slow
def test_three_commands_name_new_birds_from_sentences(cli, real):
    """Downloads the default model. The sentences were written by a language model."""
    source, classes = real("bird-photos"), pd.read_csv(Path(__file__).parent / "fixtures/birds.csv")
    new = classes[3::4]
    for name in classes["class"]:
        link = Path("new" if name in set(new["class"]) else "known", name)
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(source / name)
    shutil.copy(Path(__file__).parent / "fixtures/birds.csv", "known/classes.csv")
    new.to_csv("new.csv", index=False)

    assert cli("extract", "known", "--out", "birds").returncode == 0
    fit = cli("fit", "text-gaussian", "--data", "birds", "--model", "m")
    found = pd.read_csv(io.StringIO(cli("predict", "m", "new", "--classes", "new.csv").stdout))
    right = found["predicted"] == found["id"].str.split("/").str[0]
    print(fit.stdout, right.mean(), found["confidence"].mean())
    assert (len(found), right.mean() >= 0.8) == (100, True)


def test_siglip_reads_a_hyphen_as_a_space_also_from_a_folder_of_save_pretrained(photos):
    import transformers as hf

    for part in (hf.AutoModel, hf.AutoTokenizer, hf.SiglipImageProcessorPil):
        part.from_pretrained(SIGLIP).save_pretrained("saved")
    image = ["photos/NA/0.png"]
    spaces = zk.classify(image, ["house wren", "sea gull"], adapt=False)
    hyphens = zk.classify(image, ["house-wren", "sea-gull"], adapt=False, backbone="saved")
    assert 0.5 < spaces["confidence"][0] < 0.999
    assert hyphens["confidence"][0] == pytest.approx(spaces["confidence"][0], abs=1e-3)
    with pytest.raises(zk.ZslkitError, match=r"cannot read the script.*siglip2"):
        zk.classify(image, ["крапивник", "чайка"])
