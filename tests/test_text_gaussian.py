"""The methods for a shared space. The contract tests cover them too."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score
from sklearn.metrics.pairwise import cosine_similarity
from toy import write_plain

import zslkit as zk
from zslkit.data.demo import generated
from zslkit.estimator import state
from zslkit.methods import registry

SHARED = [name for name, cls in registry.METHODS.items() if cls.needs_shared_space]


@pytest.fixture(scope="module")
def space():
    return generated.build()


def novel(data):
    return data.X[data.test_unseen], data.y[data.test_unseen], data.classes.loc[data.unseen]


def accuracies(model, X, y, classes):
    """The mean over classes, and over rows."""
    predicted = model.predict(X, classes)
    by_class = recall_score(y, predicted, labels=np.unique(y), average="macro")
    return 100 * np.array([by_class, np.mean(predicted == y)])


@pytest.mark.parametrize("name", SHARED)
def test_with_nothing_to_learn_from_it_is_the_cosine_also_after_loading(name, space):
    X, _, classes = novel(space)
    registry.create(name, {}).fit(X[:0], [], classes).save("model")
    scores = zk.load_model("model").decision_function(3 * X, classes)
    np.testing.assert_allclose(scores, 100 * cosine_similarity(X, classes), atol=1e-3)


@pytest.mark.parametrize("name", SHARED)
def test_it_says_so_when_there_is_no_shared_space(name, toy, space):
    with pytest.raises(zk.ZslkitError, match=r"one shared space.*name of the features"):
        zk.run(name, toy)
    with pytest.raises(zk.ZslkitError, match="shared_space=True"):
        zk.run(name, replace(space, shared_space=False, demonstration=False))
    with pytest.raises(zk.ZslkitError, match="24 features, and the descriptions 6"):
        registry.create(name, {}).fit(toy.X, toy.y, toy.classes)


def test_tip_adapter_and_gda_add_their_papers_terms(space):
    X, y, classes = novel(space)
    shots, labels = X[::10].astype(float), y[::10]
    means = pd.DataFrame(shots).groupby(labels).mean().loc[classes.index]
    sigma = np.cov((shots - means.loc[labels]).T)
    precision = 128 * np.linalg.inv((len(shots) - 1) * sigma + np.trace(sigma) * np.eye(128))
    weights, votes = means.to_numpy() @ precision, labels[:, None] == classes.index.to_numpy()
    terms = {
        zk.baselines.GDA(scale=7, alpha=2): X @ weights.T
        - (weights * means).sum(axis=1).values / 2,
        zk.baselines.TipAdapter(scale=7, alpha=2, beta=5): np.exp(-5 * (1 - X @ shots.T)) @ votes,
    }
    for method, term in terms.items():
        method.fit(shots, labels, classes, novel=classes.index)
        expected = 7 * cosine_similarity(X, classes) + 2 * term
        np.testing.assert_allclose(method.decision_function(X, classes), expected, 1e-3, 0.01)


def test_transclip_scores_the_pool_as_its_own_assignments_do(space):
    X, _, classes = novel(space)
    model = zk.baselines.TransCLIP().fit(X[:0], [], classes, unlabeled=X)
    scores = model.decision_function(model.rows_, classes)
    assert np.mean(scores.argmax(1) == model.assignments_.argmax(1).numpy()) > 0.99


def test_transclip_has_its_authors_scale_and_their_weight_with_shots(space):
    X, y, classes = novel(space)
    faint = np.c_[X, np.full(len(X), 3)]  # its cosines vary as little as SigLIP's
    table, method = classes.assign(more=0), zk.baselines.TransCLIP()
    method.fit(faint[:0], [], table, unlabeled=faint)
    assert (method.scale_, method.text_weight_) == (100, 1)
    assert method.fit(faint[::9], y[::9], table, novel=table.index).text_weight_ == 0.5
    sentences = classes.to_numpy().repeat(9, axis=0) + np.linspace(0, 2, 270)[:, None] * X[:270]
    assert method.fit(X[:0], [], classes, unlabeled=sentences).scale_ < 50


def test_each_further_kind_of_row_helps(space):
    plain, transclip = zk.run("clip", space), zk.run("transclip", space, setting="transductive")
    names, shots, pool, both = (
        zk.run("text-gaussian", space, setting=setting, shots=count).mean["top1"]
        for setting in ("zsl", "transductive")
        for count in (0, 2)
    )
    assert plain.mean["top1"] < min(names, transclip.mean["top1"])
    assert names + 5 < min(shots, pool)
    assert both >= max(shots, pool) - 0.5


def test_one_row_or_copies_of_it_keep_the_plain_models_answer(space):
    X, _, classes = novel(space)
    for row in X[::45]:
        for pool in (row[None], row[None].repeat(50, axis=0)):
            model = zk.TextGaussian().fit(X[:0], [], classes, unlabeled=pool)
            best = classes.index[cosine_similarity(pool[:1], classes).argmax()]
            assert model.predict(pool[:1], classes) == [best]


def test_shots_overrule_names_that_say_nothing(space):
    X, y, classes = novel(space)
    wrong = classes.set_axis(np.roll(classes.index, 7))
    model = zk.TextGaussian().fit(X[::6], y[::6], wrong, novel=wrong.index)
    assert accuracies(model, X, y, wrong).min() > 75


def test_the_model_keeps_no_row_of_the_pool(space):
    X, _, classes = novel(space)
    few, many = (zk.TextGaussian().fit(X[:0], [], classes, unlabeled=p) for p in (X[::2], X))
    assert len(state.to_bytes(many)) == pytest.approx(len(state.to_bytes(few)), abs=100)


def test_a_plain_folder_declares_the_space_that_the_audit_suggests(cli, space, toy_folder):
    write_plain("mine", space)
    assert "seem to share a space" in cli("audit", "--data", "mine").stdout
    assert "share a space" not in cli("audit", "--data", toy_folder).stdout
    assert "CLIP" not in zk.Study({"datasets": ["mine"]}).contenders()

    Path("mine/zslkit.json").write_text('{"shared_space": true}')
    assert {"CLIP", "TextGaussian"} < {*zk.Study({"datasets": ["mine"]}).contenders()}
    printed = json.loads(cli("run", "clip", "--data", "mine", "--json").stdout)
    assert printed["mean"] == pytest.approx(zk.run("clip", space).mean)


@pytest.mark.real_data
@pytest.mark.parametrize(("name", "model"), [("CUB", "siglip"), ("INTENTS", "minilm")])
def test_on_real_validation_classes_an_even_pool_helps(name, model, real):
    data = zk.load(real(f"{name}/{model}.mat").parent, features=model, embeddings=model)
    plain, ours = (
        zk.run("clip", data, on="validation"),
        zk.run("text-gaussian", data, on="validation", setting="transductive"),
    )
    assert ours.mean["top1"] > plain.mean["top1"] + 3
