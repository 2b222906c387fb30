"""`TextGaussian` on folders as people have them: uneven, repetitive, and with other things in."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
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
    least, draws = (5, 6) if kind in ("even", "a long tail") else (-2.5, 25)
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
def test_any_small_folder_gets_finite_scores_and_bounded_votes(seed, rows, classes):
    rng = np.random.default_rng(seed)
    X, text = normalize(rng.normal(size=(rows, 5))), pd.DataFrame(rng.normal(size=(classes, 5)))
    model = zk.TextGaussian().fit(X[:0], [], text, unlabeled=X[rng.integers(rows, size=rows)])
    assert np.isfinite(model.pool_scores_.to_numpy()).all()
    shares = torch.tensor(rng.dirichlet(np.geomspace(9, 0.01, classes), rows))
    votes = pool.votes_for(torch.tensor(X), shares, 1.2)
    assert -4 <= votes.min() <= votes.max() <= 0


@given(st.integers(0, 1000), st.booleans())
def test_a_left_out_distance_is_that_to_a_mean_computed_without_the_row(seed, few_anchors):
    """The regression is solved again for each class, from the other classes alone."""
    rng, chosen = np.random.default_rng(seed), parts.Parameters(24, 1.2, 2.0, 0.25, 1.0, 1)
    rows, shares = normalize(rng.normal(size=(7, 4))), rng.dirichlet(np.ones(4), 7)
    text, sizes = torch.tensor(normalize(rng.normal(size=(4, 4)))), shares.sum(0)
    whitening = parts.Whitening(torch.zeros(4).double(), torch.eye(4).double(), torch.ones(()))
    totals = parts.Totals(torch.tensor(sizes), torch.tensor(shares.T @ rows))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts, "MOST_ANCHORS", 3 if few_anchors else 4)
        gaussians = parts.Gaussians.fit(whitening, parts.Classes(text, text), totals, chosen)
    found = pool.left_out_distances(torch.tensor(rows), torch.tensor(shares), gaussians)

    anchors, prior = np.argsort(-sizes)[: 3 if few_anchors else 4], gaussians.prior
    squares = torch.cdist(text, text).square().numpy()
    kernel = np.exp(-squares / (2 * squares[np.ix_(anchors, anchors)].mean()))
    along = (prior.slope * (text - prior.text_centre)).numpy()
    for row, c in np.ndindex(7, 4):
        sums, others = shares.T @ rows - np.outer(shares[row], rows[row]), anchors[anchors != c]
        gram = kernel[np.ix_(others, others)] + np.diag(0.125 * (1 + 1.2 / sizes[others]))
        rest = (sums / sizes[:, None] - along)[others]
        expected = along[c] + kernel[c, others] @ np.linalg.solve(gram, rest)
        mean = (1.2 * expected + sums[c]) / (1.2 + sizes[c] - shares[row, c])
        assert found[row, c] == pytest.approx(np.sum((rows[row] - mean) ** 2), abs=1e-4)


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
