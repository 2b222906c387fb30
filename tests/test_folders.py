"""`TextGaussian` on folders as people have them: uneven, repetitive, and with other things in."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

import zslkit as zk
from studies import folders
from studies.folders import Kind, Labelled
from zslkit.data.demo import generated
from zslkit.estimator import scoring
from zslkit.maths import copies
from zslkit.methods.text_gaussian import model as parts
from zslkit.methods.text_gaussian import pool


@pytest.fixture(scope="module")
def space():
    data = generated.build()
    return Labelled.of(data.X, data.y, data.classes)


def folder_of(space, sizes, seed=0, listed=None, step=1):
    """Of the first classes, which are one family of similar ones, or of every `step`-th class."""
    kind, rng = Kind(listed or len(sizes), sizes), np.random.default_rng(seed)
    return folders.draw(kind, step * np.arange(kind.listed), space, rng)


def frames(rows, count):
    """That many near-copies of each row."""
    noise = np.random.default_rng(0).normal(size=(len(rows) * count, rows.shape[1]))
    return normalize(rows.repeat(count, axis=0) + 0.1 * normalize(noise))


def confidences(model):
    return scoring.probabilities(model, model.pool_scores_.to_numpy()).max(1)


@pytest.mark.parametrize("kind", folders.KINDS)
def test_no_kind_of_folder_loses_to_the_plain_model(kind, space):
    """The names of this space are poor: among similar classes, most plain answers are wrong."""
    least = 5 if kind in ("even", "a long tail") else -2.5
    draws = 6 if kind == "even" else 25
    gains = [folders.gain(kind, space, np.random.default_rng(seed)) for seed in range(draws)]
    assert np.mean(gains) > least
    assert min(gains) > -25


@pytest.mark.real_data
@pytest.mark.parametrize(("name", "backbone"), [("CUB", "siglip"), ("INTENTS", "minilm")])
def test_nor_does_one_of_real_validation_classes(name, backbone, real):
    data = zk.load(real(f"{name}/{backbone}.mat").parent, features=backbone, embeddings=backbone)
    rows = Labelled.of_unseen(data.validation())
    gains = {
        kind: np.mean([folders.gain(kind, rows, np.random.default_rng(seed)) for seed in range(10)])
        for kind in folders.KINDS
    }
    assert gains["even"] > 3
    assert min(gains.values()) > -2.5


def test_rows_that_match_no_name_do_not_take_over_a_class(space):
    folder, rng = folder_of(space, [10] * 8, step=7), np.random.default_rng(0)
    other = normalize(rng.normal(size=128) + 0.7 * rng.normal(size=(400, 128)))
    text = folder.classes.to_numpy()
    other = normalize(other - (other @ text.T + 0.1) @ np.linalg.pinv(text).T)  # cosines near -0.1
    alone = folders.fitted(folder).transduction_
    mixed = folders.fitted(folder._replace(X=np.vstack([folder.X, other]))).transduction_
    assert folder.accuracy(mixed[:80]) > folder.accuracy(alone) - 3
    assert folder.accuracy(mixed[:80]) > folder.accuracy(folder.plain())


def test_near_copies_add_no_evidence(space):
    folder = folder_of(space, [2] * 4)
    single, burst = (folders.fitted(folder._replace(X=X)) for X in (folder.X, frames(folder.X, 6)))
    found = confidences(burst).reshape(-1, 6).mean(1)
    assert confidences(single).min() < 0.7
    np.testing.assert_allclose(found, confidences(single), atol=0.1)


def test_a_pools_own_answers_follow_its_rows_and_are_not_saved(space):
    folder = folder_of(space, [30, 3], listed=10, step=7)
    model, order = folders.fitted(folder), np.random.default_rng(0).permutation(33)
    shuffled = folders.fitted(folder._replace(X=folder.X[order]))
    pd.testing.assert_frame_equal(
        shuffled.pool_scores_, model.pool_scores_.iloc[order].reset_index(drop=True)
    )
    assert list(model.transduction_) == list(model.pool_scores_.idxmax(axis=1))
    model.save("model")
    assert zk.load_model("model").transduction_ is None
    assert model.fit(folder.X[:0], [], folder.classes).transduction_ is None


def test_the_transductive_setting_reports_the_pools_own_answers():
    data = generated.build()
    X, rows = data.X[np.sort(data.test_unseen)], data.train
    model = zk.TextGaussian(calibrate=False)
    model.fit(data.X[rows], data.y[rows], data.classes, unlabeled=X, novel=data.unseen)
    found = zk.run(model, data, setting="transductive").predictions()["predicted"]
    assert list(found) == list(model.transduction_)
    assert list(found) != list(model.predict(X, data.classes.loc[data.unseen]))


def test_an_example_keeps_its_class_whatever_the_model_thinks(space):
    folder = folder_of(space, [30] * 5, step=15)
    folder.y[[0, 40]] = 4
    model = folders.fitted(folder, [0, 40])
    assert list(model.transduction_[[0, 40]]) == [4, 4]
    assert list(confidences(model)[[0, 40]]) == [1, 1]
    assert 4 not in model.predict(folder.X[[0, 40]], folder.classes)


def test_a_corrected_mistake_does_not_become_the_mean_of_its_class(space):
    for seed in range(15):
        folder = folder_of(space, [10] * 5, seed)
        before = folders.fitted(folder).transduction_
        for row in np.flatnonzero(before != folder.y)[:2]:
            after, own = folders.fitted(folder, [row]).transduction_, folder.y == folder.y[row]
            assert (after == folder.y)[own].sum() >= (before == folder.y)[own].sum()


@given(st.integers(0, 1000), st.integers(1, 40), st.integers(2, 6))
def test_any_small_folder_gets_finite_scores(seed, rows, classes):
    rng = np.random.default_rng(seed)
    X, text = normalize(rng.normal(size=(rows, 5))), pd.DataFrame(rng.normal(size=(classes, 5)))
    model = zk.TextGaussian().fit(X[:0], [], text, unlabeled=X[rng.integers(rows, size=rows)])
    assert np.isfinite(model.pool_scores_.to_numpy()).all()


@given(st.integers(0, 1000))
def test_a_left_out_distance_is_that_to_a_mean_computed_without_the_row(seed):
    rng = np.random.default_rng(seed)
    rows, shares = normalize(rng.normal(size=(7, 4))), rng.dirichlet(np.ones(3), 7)
    prior, counts = rng.normal(size=(3, 4)), 1.2 + shares.sum(0)
    means = (1.2 * prior + shares.T @ rows) / counts[:, None]
    found = pool.left_out_distances(*map(torch.tensor, (rows, shares, means, counts)))
    for row, c in np.ndindex(7, 3):
        others = np.arange(7) != row
        mean = np.average([prior[c], *rows[others]], 0, [1.2, *shares[others, c]])
        assert found[row, c] == pytest.approx(np.sum((rows[row] - mean) ** 2))


@given(st.integers(0, 1000), st.floats(0, 1))
def test_the_balance_solves_its_equation(seed, even):
    """v = (v / size) ^ even, up to a factor. So the sizes are equal at 1, and unchanged at 0."""
    rng = np.random.default_rng(seed)
    scores, weights = rng.normal(size=(200, 4)) + rng.normal(size=4), rng.uniform(0.5, 1, 200)
    logs = pool.balance(torch.tensor(scores), torch.tensor(weights), even).numpy()
    sizes = weights @ softmax(scores + logs, axis=1)
    assert np.ptp(logs - even * (logs - np.log(sizes))) < 0.01


def test_a_cluster_takes_the_name_that_its_rows_match_best():
    """The cluster 1 has split the class 0. The cluster 2 is empty."""
    cluster, weights = torch.tensor([0, 0, 1, 1, 3]), torch.ones(5)
    first = torch.tensor([[9.0, 0, 0, 0], [9, 0, 0, 0], [4, 5, 0, 0], [9, 4, 0, 0], [0, 0, 0, 1]])
    assert pool.names_of_clusters(cluster, first, weights, own_name=0).tolist() == [0, 0, 2, 3]
    assert pool.names_of_clusters(cluster, first, weights, own_name=3).tolist() == [0, 1, 2, 3]


def test_a_row_is_not_its_own_neighbour_and_the_search_is_bounded(space, monkeypatch):
    rows = torch.tensor(space.X[:300])
    expected = NearestNeighbors(n_neighbors=8).fit(rows).kneighbors(return_distance=False)
    np.testing.assert_array_equal(np.sort(pool.nearest_rows(rows)[0]), np.sort(expected))
    monkeypatch.setattr(pool, "WINDOW", 50)
    assert len(pool.nearest_rows(rows)[0].unique()) <= 50


@pytest.mark.parametrize("sizes", [[1, 1, 1], [4, 2, 1]])
def test_a_model_keeps_nothing_of_classes_with_few_unlabelled_rows(sizes, space):
    folder = folder_of(space, sizes, step=15)
    model = folders.fitted(folder)
    assert not model.prior_
    plain = folder._replace(X=space.X).plain()
    np.testing.assert_array_equal(model.predict(space.X, folder.classes), plain)


def test_a_model_does_not_show_which_rows_were_in_its_pool(space):
    """A covariance of few rows spans just those rows, and the mean of one row is that row."""
    folder = folder_of(space, [12, 12, 1], step=15)
    folders.fitted(folder).save("model")
    model = zk.load_model("model")
    whitening = parts.Prior.of(model.prior_).whitening
    turned = whitening.means(torch.eye(128) + whitening.centre).numpy()
    np.testing.assert_allclose(turned, turned[0, 0] * np.eye(128), atol=1e-5)
    rows = parts.whitened(whitening, torch.tensor(folder.X).float()).numpy()
    assert (normalize(model.means_.numpy()) @ rows[-1]).max() < 0.7


def test_the_prior_of_many_names_is_solved_for_a_bounded_number_of_them(space, monkeypatch):
    folder = folder_of(space, [20] * 10, listed=120)
    whole = folders.fitted(folder)
    monkeypatch.setattr(parts, "MOST_ANCHORS", 30)
    bounded = folders.fitted(folder)
    assert len(bounded.prior_["regression"]["anchors"]) == 30
    assert np.mean(bounded.transduction_ == whole.transduction_) > 0.97


@given(st.integers(0, 1000))
def test_groups_of_copies_are_the_connected_parts_of_the_graph_of_near_rows(seed):
    rng = np.random.default_rng(seed)
    rows, classes = normalize(rng.normal(size=(60, 3))), torch.tensor(rng.integers(3, size=60))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(copies, "CHUNK", 7)
        found = copies.groups(torch.tensor(rows), classes, 0.97).numpy()
    expected = connected_components(rows @ rows.T > 0.97)[1]
    np.testing.assert_array_equal(found[:, None] == found, expected[:, None] == expected)


def test_copies_are_found_among_more_rows_than_are_compared(space, monkeypatch):
    monkeypatch.setattr(copies, "CHUNK", 32)
    monkeypatch.setattr(copies, "WINDOW", 128)
    order = np.random.default_rng(0).permutation(900)
    rows, y = frames(space.X[:300], 3)[order], space.y[:300].repeat(3)[order]
    found = copies.groups(torch.tensor(rows), torch.tensor(y), 0.97).numpy()
    assert len(set(found)) == len(set(zip(found, order // 3, strict=True))) == 300


def test_near_copies_among_the_examples_do_not_raise_the_threshold(space):
    folder = folder_of(space, [30] * 10)
    X, y = frames(folder.X[::6], 4), folder.y[::6].repeat(4)
    model = zk.TextGaussian().fit(X, y, folder.classes, novel=folder.classes.index)
    others = np.delete(folder.X, slice(None, None, 6), axis=0)
    assert np.mean(model.membership(others, folder.classes) < 0.05) < 0.1


def test_without_rows_a_sentence_models_confidence_is_still_about_its_accuracy():
    """Its rows lie around their texts, at cosines several times those of SigLIP."""
    rng, y = np.random.default_rng(0), np.arange(40).repeat(20)
    text = normalize(rng.normal(size=(40, 48)))
    X, classes = normalize(text[y] + 0.25 * rng.normal(size=(800, 48))), pd.DataFrame(text)
    p = zk.TextGaussian().fit(X[:0], [], classes).predict_proba(X, classes)
    assert p.max(1).mean() == pytest.approx(np.mean(p.argmax(1) == y), abs=0.08)
    given = zk.TextGaussian(scale=100).fit(X[:0], [], classes).predict_proba(X, classes)
    assert given.max(1).mean() > p.max(1).mean() + 0.04
