from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from toy import adapt, fit, problem, unseen, write_xlsa17

import zslkit as zk
from zslkit.maths import class_means, temperature
from zslkit.methods.kernel_gaussian import selection
from zslkit.methods.kernel_gaussian.model import Statistics
from zslkit.protocol.task import Task

RNG = np.random.default_rng(0)
A, M, NEW = RNG.normal(size=(12, 5)), RNG.normal(size=(12, 7)), RNG.normal(size=(3, 5))


@pytest.fixture(scope="module")
def hard(tmp_path_factory):
    """Too few seen classes to learn the map from descriptions, and rows that overlap."""
    variables = problem(train=30, val=10, unseen=12, rows=60, attributes=80, width=32, noise=14)
    return zk.load(write_xlsa17(tmp_path_factory.mktemp("data") / "hard", variables))


def test_the_regression_and_its_left_out_predictions_match_scikit_learns():
    ours = class_means.Regression.fit(torch.tensor(A), torch.tensor(M), width=4, ridge=0.2)
    gamma = 1 / (4 * cdist(A, A, "sqeuclidean").mean())
    oracle = KernelRidge(alpha=0.05, kernel="rbf", gamma=gamma)
    np.testing.assert_allclose(ours.predict(torch.tensor(NEW)), oracle.fit(A, M).predict(NEW))
    np.testing.assert_allclose(ours.left_out, cross_val_predict(oracle, A, M, cv=LeaveOneOut()))


def test_the_scores_are_mahalanobis_distances_up_to_a_constant_for_each_row():
    X, errors = RNG.normal(size=(4, 7)), RNG.normal(size=(9, 7))
    weights, biases = class_means.Metric.of(torch.tensor(errors)).classifier(torch.tensor(M))
    inverse = np.linalg.inv(np.eye(7) + errors.T @ errors)
    gap = X @ weights.numpy().T + biases.numpy() + cdist(X, M, "mahalanobis", VI=inverse) ** 2 / 2
    np.testing.assert_allclose(np.ptp(gap, axis=1), 0, atol=1e-9)


@pytest.mark.parametrize("count", [12, 9])
def test_chunked_statistics_whiten_the_shrunk_covariance_of_the_classes_kept(count, monkeypatch):
    monkeypatch.setattr(class_means, "CHUNK", 7)
    monkeypatch.setattr(class_means, "BAND", 3)
    y = RNG.permutation(np.arange(100) % 12)
    X = M[y] + RNG.normal(size=(100, 7)) @ RNG.normal(size=(7, 7))
    statistics = Statistics.of(*map(torch.tensor, (X, y, A)), torch.arange(12) < count)
    kept = range(count)
    deviations = np.vstack([X[y == c] - X[y == c].mean(0) for c in kept])
    within = np.cov(deviations.T, bias=True)
    shrunk = 0.6 * within + 0.4 * np.trace(within) / 7 * np.eye(7)
    whitened = statistics.whitening(0.4).means(torch.tensor(X))
    expected = cdist(X, X, "mahalanobis", VI=np.linalg.inv(shrunk))
    np.testing.assert_allclose(cdist(whitened, whitened), expected, atol=1e-9)


def test_the_fitted_temperature_is_the_one_that_made_the_labels():
    scores = torch.tensor(RNG.normal(size=(20_000, 5))) * 10
    y = torch.multinomial((scores / 7).softmax(1), 1, generator=torch.Generator().manual_seed(0))
    assert temperature.fit([(scores.float(), y[:, 0])])[0] == pytest.approx(7, rel=0.05)


def test_probabilities_agree_with_predict_and_are_about_as_sure_as_they_are_right(hard):
    model, (X, classes) = fit(zk.KernelGaussian(), hard), unseen(hard)
    p = model.predict_proba(X, classes)
    np.testing.assert_allclose(p.sum(1), 1)
    np.testing.assert_array_equal(classes.index[p.argmax(1)], model.predict(X, classes))
    right = np.mean(model.predict(X, classes) == hard.y[hard.test_unseen])
    assert 0.3 < right < 0.9
    assert p.max(1).mean() == pytest.approx(right, abs=0.1)


def test_it_chooses_what_is_left_open_and_keeps_what_is_given(toy, hard):
    exact, noisy = (fit(zk.KernelGaussian(width=5.0), data).chosen_ for data in (toy, hard))
    assert exact["width"] == noisy["width"] == 5
    assert exact["temperature"] != noisy["temperature"]


@pytest.mark.parametrize("best", selection.GRID["ridge"])
def test_it_walks_to_the_value_with_the_fewest_errors_on_held_out_classes(best, toy, monkeypatch):
    place = selection.GRID["ridge"].index

    def zero_shot(fold, chosen):
        """Twenty rows of class 0, with one more error for each step away from `best`."""
        predicted = torch.arange(20) <= abs(place(chosen.ridge) - place(best))
        return torch.eye(2)[predicted.long()], torch.zeros(20, dtype=torch.long)

    monkeypatch.setattr(selection._FoldScorer, "zero_shot", zero_shot)
    assert fit(zk.KernelGaussian(), toy).chosen_["ridge"] == best


def test_accuracy_rises_with_the_shots_from_the_zero_shot_figure(hard):
    runs = [zk.run("kernel-gaussian", hard, shots=k, seeds=3) for k in (0, 1, 3, 10, 30)]
    assert np.diff([run.mean["top1"] for run in runs]).min() > 0


def test_unlabelled_rows_help_with_and_without_shots(hard):
    plain, alone, both = (
        zk.run("kernel-gaussian", hard, setting=setting, shots=shots).mean["top1"]
        for setting, shots in [("zsl", 0), ("transductive", 0), ("transductive", 5)]
    )
    assert min(alone, both) > plain + 10


def unequal(data, sizes):
    rows = [data.test_unseen[data.y[data.test_unseen] == label] for label in data.unseen]
    return replace(
        data, test_unseen=np.concatenate([r[:n] for r, n in zip(rows, sizes, strict=True)])
    )


def gains(model, data):
    task = Task.of(data, "transductive", "test")
    before, after = (task.score(one)["metrics"] for one in (model, task.adapt(model)))
    return [after[metric] - before[metric] for metric in ("top1", "top1_per_image")]


@pytest.mark.parametrize("sizes", [[60, 60, 60, *[4] * 9], np.geomspace(60, 3, 12).astype(int)])
def test_with_very_unequal_classes_it_assumes_no_balance_and_loses_nothing(sizes, hard):
    """A class of four rows moves the mean by two points a row, so each class is large in turn."""
    arrangements = [unequal(hard, np.roll(sizes, shift)) for shift in range(12)]
    model = Task.of(hard, "zsl", "test").fit(zk.KernelGaussian())
    free = np.mean([gains(model, data) for data in arrangements], axis=0)
    forced = np.mean([gains(model.set_params(balanced=True), d) for d in arrangements], axis=0)
    assert min(free) >= 0
    assert forced[1] < 0


@pytest.mark.real_data
def test_with_very_unequal_classes_of_real_birds_it_loses_nothing(real):
    data = zk.load(real("CUB/dinov2s.mat").parent, features="dinov2s").validation()
    model = Task.of(data, "zsl", "test").fit(zk.KernelGaussian())
    assert min(gains(model, unequal(data, np.geomspace(48, 2, 50).astype(int)))) >= 0


def test_an_adapted_mean_is_used_only_for_the_same_label_and_description(toy):
    plain, adapted = fit(zk.KernelGaussian(), toy), adapt(zk.KernelGaussian(), toy, shots=3)
    X, classes = unseen(toy)
    assert not np.allclose(
        adapted.decision_function(X, classes), plain.decision_function(X, classes)
    )
    for other in (classes.rename(str.upper), classes + 0.5):
        np.testing.assert_array_equal(*(m.decision_function(X, other) for m in (adapted, plain)))


def test_with_three_seen_classes_it_works_and_says_what_it_could_not_choose(toy):
    with pytest.warns(zk.ZslkitWarning, match="four seen classes") as caught:
        model = zk.KernelGaussian().fit(toy.X[:30], toy.y[:30], toy.classes)
    assert len(caught) == 2
    np.testing.assert_array_equal(model.predict(toy.X[:30], toy.classes[:3]), toy.y[:30])


@pytest.mark.parametrize("count", [4, 6, 9])
def test_a_regression_that_explains_nothing_does_not_move_the_seen_classes(count, toy):
    rows, table = slice(10 * count), pd.DataFrame(np.eye(count), toy.classes.index[:count])
    models = (
        zk.KernelGaussian(prior_rows=n).fit(toy.X[rows], toy.y[rows], table) for n in (120, 1e-6)
    )
    torch.testing.assert_close(*(model.seen_means_ for model in models))


@pytest.mark.filterwarnings("ignore:Calibration needs")
def test_one_row_a_class_is_enough(toy):
    model = zk.KernelGaussian().fit(toy.X[:240:10], toy.y[:240:10], toy.classes)
    assert np.mean(model.predict(*unseen(toy)) == toy.y[toy.test_unseen]) > 0.7


def test_too_many_features_and_impossible_settings_are_refused(toy, monkeypatch):
    with pytest.raises(zk.ZslkitError, match=r"shrinkage must be greater than or equal to 0\.01"):
        fit(zk.KernelGaussian(shrinkage=0), toy)
    monkeypatch.setattr("zslkit.estimator.inputs.MOST_FEATURES", 20)
    with pytest.raises(zk.ZslkitError, match="at most 20 features, not 24"):
        fit(zk.KernelGaussian(), toy)


def test_with_more_errors_than_features_the_metric_is_still_their_inverse():
    errors = RNG.normal(size=(30, 7))
    solved = class_means.Metric.of(torch.tensor(errors)).solve(torch.tensor(M))
    np.testing.assert_allclose(solved, M @ np.linalg.inv(np.eye(7) + errors.T @ errors), atol=1e-9)


@pytest.mark.parametrize("name", ["kernel-gaussian", "gfzsl"])
def test_choosing_on_fewer_classes_and_directions_costs_little(name, hard, monkeypatch):
    whole = zk.run(name, hard, seeds=2).mean["top1"]
    monkeypatch.setattr("zslkit.estimator.holdout.MOST_CLASSES", len(hard.seen) // 2)
    monkeypatch.setattr(selection, "WIDEST", 4)
    monkeypatch.setattr(selection, "DIRECTIONS", hard.X.shape[1] // 2)
    assert zk.run(name, hard, seeds=2).mean["top1"] > whole - 3
