"""Each closed-form comparison method against its paper's equation, worked by other libraries."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.linalg import solve_sylvester
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_similarity, rbf_kernel
from sklearn.mixture import GaussianMixture
from toy import adapt, fit, problem, small, unseen, write_xlsa17

import zslkit as zk
from zslkit.estimator import holdout, scoring


class Case:
    """A fitted model, and its scaled inputs as float64 arrays."""

    def __init__(self, name, data, length=24**-0.5, **settings):
        self.model = model = fit(small(name, **settings), data)
        [rows] = scoring.scaled_chunks(model, data.X)
        rows = rows.double().numpy() * length
        self.X, self.new_X = rows[data.train], rows[data.test_unseen]
        self.A, self.new_A = (
            scoring.scaled_descriptions(model, data.classes.loc[labels]).double().numpy()
            for labels in (data.seen, data.unseen)
        )
        self.y = data.seen.get_indexer(data.y[data.train])
        self.Y = np.eye(len(data.seen))[self.y]
        self.scores = model.decision_function(*unseen(data))

    def ridge(self, penalty, targets):
        return Ridge(penalty, fit_intercept=False).fit(self.X, targets)

    def agrees(self, expected):
        np.testing.assert_allclose(self.scores, expected, atol=2e-3 * expected.std())
        return True


def test_eszsl_minimises_its_papers_objective(toy):
    """‖X V Aᵀ - Y‖² + γ ‖V Aᵀ‖² + λ ‖X V‖² + γ λ ‖V‖², with Y of -1 and 1, as one least squares."""
    gamma, lam = 0.3, 2.0
    c = Case("eszsl", toy, feature_penalty=gamma, description_penalty=lam)
    blocks = [
        np.kron(c.X, c.A),
        gamma**0.5 * np.kron(np.eye(24), c.A),
        lam**0.5 * np.kron(c.X, np.eye(6)),
        (gamma * lam) ** 0.5 * np.eye(24 * 6),
    ]
    targets = np.zeros(sum(map(len, blocks)))
    targets[: c.Y.size] = 2 * c.Y.ravel() - 1
    V = np.linalg.lstsq(np.vstack(blocks), targets)[0].reshape(24, 6)
    assert c.agrees(c.new_X @ V @ c.new_A.T / 2)


@pytest.mark.parametrize("attributes", [6, 40], ids=["few attributes", "more than classes"])
@pytest.mark.parametrize("direction", ["encoder", "decoder"])
def test_sae_solves_its_sylvester_equation(direction, attributes, tmp_path):
    data = zk.load(write_xlsa17(tmp_path / "toy", problem(attributes=attributes)))
    c = Case("sae", data, code_weight=3.0, direction=direction)
    S = c.A[c.y]
    W = solve_sylvester(S.T @ S, 3 * c.X.T @ c.X, 4 * S.T @ c.X)
    pair = (c.new_X @ W.T, c.new_A) if direction == "encoder" else (c.new_X, c.new_A @ W)
    assert c.agrees(cosine_similarity(*pair))


def test_sync_blends_bases_regressed_on_the_seen_classifiers(toy):
    c = Case("sync", toy, penalty=0.5, base_penalty=3.0, width=2.0)
    seen, new = (k / k.sum(1)[:, None] for k in (rbf_kernel(a, c.A, 0.5) for a in (c.A, c.new_A)))
    unit = np.sort(np.linalg.svd(seen)[1])[11] ** 2  # the lower median of 24
    bases = Ridge(3 * unit, fit_intercept=False).fit(seen, c.ridge(0.5, c.Y).coef_)
    assert c.agrees(c.new_X @ bases.predict(new).T)


def test_conse_averages_the_likeliest_seen_descriptions(toy):
    c = Case("conse", toy, penalty=0.5, temperature=0.2, top=3)
    embedded = []
    for p in softmax(c.ridge(0.5, c.Y).predict(c.new_X) / 0.2, axis=1):
        best = np.argsort(p)[-3:]
        embedded.append(np.average(c.A[best], axis=0, weights=p[best]))
    assert c.agrees(cosine_similarity(embedded, c.new_A))


def test_dap_multiplies_each_attributes_posterior_over_its_prior(toy):
    c, expected = Case("dap", toy, penalty=0.5), 0
    for has, values in zip((c.A[c.y] > 0).T, c.new_A.T, strict=True):
        line = c.ridge(0.5, has)
        link = LinearDiscriminantAnalysis(solver="lsqr").fit(line.predict(c.X)[:, None], has)
        posterior = link.predict_proba(line.predict(c.new_X)[:, None])
        expected += np.log(posterior / link.priors_)[:, (values > 0).astype(int)]
        expected += 1e-3 * np.outer(np.log(posterior[:, 1] / posterior[:, 0]), values)  # for ties
    assert c.agrees(expected)


def test_dap_gives_no_weight_to_an_attribute_that_no_seen_class_has(toy):
    classes = toy.classes.assign(winged=0.0)
    model, candidates = fit(small("dap"), replace(toy, classes=classes)), classes.loc[toy.unseen]
    np.testing.assert_allclose(
        model.decision_function(toy.X, candidates.assign(winged=1e-6)),
        model.decision_function(toy.X, candidates),
        atol=1e-4,
    )


def test_dap_tells_apart_classes_with_the_same_attributes_in_any_order(toy):
    model, classes = fit(small("dap"), toy), toy.classes.loc[["class 8", "class 11"]]
    assert torch.equal(*(scoring.scaled_descriptions(model, classes) > 0))
    np.testing.assert_array_equal(
        model.predict(toy.X, classes), model.predict(toy.X, classes[::-1])
    )


def test_dap_says_why_it_cannot_use_sentence_embeddings(toy):
    data = replace(toy, classes=toy.classes.rename(columns=lambda c: c.replace("att", "sent")))
    for use in (fit, zk.run):
        with pytest.raises(zk.ZslkitError, match="DAP needs attributes"):
            use(small("dap"), data)
    study = zk.Study({"datasets": [data]})
    assert "DAP needs attributes" in study.run(study.rivals("dap"))["DAP"][0].reason


GFZSL = {"length": 1, "mean_penalty": 0.1, "variance_penalty": 2.0, "floor": 0.2}


def predicted_gaussians(c):
    def regress(penalty, targets):
        regression = KernelRidge(penalty, kernel="poly", degree=2, gamma=1, coef0=1)
        return regression.fit(c.A, targets).predict(c.new_A)

    classes = [c.X[c.y == label] for label in range(len(c.A))]
    logs = np.log([rows.var(0) + 0.2 for rows in classes])
    means = regress(0.1, [rows.mean(0) for rows in classes])
    return means, np.exp(logs.mean(0) + regress(2.0, logs - logs.mean(0)))


def log_densities(X, means, variances):
    columns = [multivariate_normal(m, v).logpdf(X) for m, v in zip(means, variances, strict=True)]
    return np.transpose(columns) + 12 * np.log(2 * np.pi)


def test_gfzsl_scores_by_the_density_of_a_regressed_gaussian(toy):
    c = Case("gfzsl", toy, **GFZSL)
    assert c.agrees(log_densities(c.new_X, *predicted_gaussians(c)))


@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_without_its_prior_a_step_of_transductive_gfzsl_moves_the_means_as_a_mixture_does(toy):
    c = Case("gfzsl", toy, prior_rows=1e-6, em_steps=1, **GFZSL)
    means, variances = predicted_gaussians(c)
    start = {"weights_init": [1 / 6] * 6, "means_init": means, "precisions_init": 1 / variances}
    mixture = GaussianMixture(6, covariance_type="diag", max_iter=1, **start)
    mixture.fit(c.new_X)
    c.scores = adapt(c.model, toy, transductive=True).decision_function(*unseen(toy))
    assert c.agrees(log_densities(c.new_X, mixture.means_, variances))


def test_the_grid_point_chosen_is_the_best_on_the_held_out_classes(tmp_path, monkeypatch):
    data = zk.load(write_xlsa17(tmp_path / "noisy", problem(noise=4)))
    last_six = torch.tensor(data.seen.argsort() >= 18)  # a fit numbers classes by name
    monkeypatch.setattr(holdout, "folds", lambda y, classes: [holdout.Fold.of(last_six, y)])
    c = Case("eszsl", data, description_penalty=1.0)
    held, A = c.y >= 18, c.A[:18]

    def accuracy(gamma):
        left = Ridge(gamma, fit_intercept=False).fit(c.X[~held], c.Y[~held, :18]).coef_.T
        scores = c.X[held] @ left @ A @ np.linalg.inv(A.T @ A + np.eye(6)) @ c.A[18:].T
        return np.mean(scores.argmax(1) + 18 == c.y[held])

    tried = {gamma: accuracy(gamma) for gamma in c.model._grid["feature_penalty"]}
    assert tried[c.model.chosen_["feature_penalty"]] == max(tried.values()) > min(tried.values())
    assert c.model.chosen_["description_penalty"] == 1.0


@pytest.mark.parametrize("name", ["eszsl", "sae", "gfzsl", "sync", "conse", "dap"])
def test_two_seen_classes_of_one_row_each_are_enough_to_fit(name, toy):
    model = small(name).fit(toy.X[[0, 10]], toy.y[[0, 10]], toy.classes)
    assert list(model.predict(toy.X[[0, 10]], toy.classes[:2])) == ["class 0", "class 1"]


def test_tstd_first_solves_for_each_of_its_three_factors_in_turn(toy):
    c = Case("tstd", toy, atoms=8, class_weight=0.5, penalty=0.2, description_penalty=0.3)
    basis = c.model.basis_.double().numpy()
    rows = C = c.X @ basis
    assert (rows**2).sum() == pytest.approx((np.linalg.svd(c.X)[1][:8] ** 2).sum(), rel=1e-2)

    def ridge(penalty, inputs, targets):
        return Ridge(penalty, fit_intercept=False).fit(inputs, targets).coef_

    for _ in range(20):
        V, D = ridge(0.3, c.A, ridge(0.2, C, c.Y)).T, np.linalg.lstsq(C, rows)[0]
        D /= np.linalg.norm(D, axis=1, keepdims=True).clip(1)
        C = ridge(1, np.vstack([D.T, 0.5**0.5 * c.A @ V]), np.vstack([rows.T, 0.5**0.5 * c.Y.T]))
    assert c.agrees(cosine_similarity(c.new_X @ basis, c.new_A @ V @ D))


def test_tstd_then_refits_its_dictionary_to_a_growing_share_of_each_class(toy):
    settings = {"atoms": 8, "code_weight": 4.0, "inertia": 0.25}
    c = Case("tstd", toy, **settings)
    basis, D, V = (v.double().numpy() for v in (c.model.basis_, c.model.dictionary_, c.model.map_))
    X, codes, eye = c.new_X @ basis, c.new_A @ V, np.eye(8)
    for share in (0.4, 0.6, 0.8, 1.0):
        scores, before, kept = cosine_similarity(X, codes @ D), D, []
        for label in range(len(codes)):
            won = sorted(np.flatnonzero(scores.argmax(1) == label), key=lambda i: -scores[i, label])
            kept += won[: int(share * len(won))]
        own = codes[scores.argmax(1)[kept]]
        for _ in range(4):  # a penalty is more rows of one least-squares problem
            C = np.linalg.lstsq(np.vstack([D.T, 2 * eye]), np.vstack([X[kept].T, 2 * own.T]))[0].T
            D = np.linalg.lstsq(np.vstack([C, eye / 2]), np.vstack([X[kept], before / 2]))[0]
    adapted = adapt(small("tstd", **settings), toy, transductive=True)
    expected = cosine_similarity(X, codes @ D)
    assert abs(expected - c.scores).max() > 0.05
    np.testing.assert_allclose(adapted.decision_function(*unseen(toy)), expected, atol=1e-3)


@pytest.mark.real_data
@pytest.mark.filterwarnings("ignore:.*first stage alone")
def test_tstd_gains_from_self_training_with_the_strongest_penalties_that_it_can_choose(real):
    data = zk.load(real("PLACES/res50.mat").parent, features="res50")
    strongest = {name: max(values) for name, values in zk.baselines.TSTD._grid.items()}
    before, after = (
        zk.run(zk.baselines.TSTD(**strongest), data, setting=setting, on="validation").mean["top1"]
        for setting in ("zsl", "transductive")
    )
    assert after > before + 5


def test_dmap_replaces_the_descriptions_by_the_means_of_the_rows_that_each_class_wins(toy):
    settings = {"feature_penalty": 0.5, "description_penalty": 0.3, "prototype_penalty": 2.0}
    c = Case("dmap", toy, **settings)

    def scores(seen, novel, penalty):
        V = Ridge(penalty, fit_intercept=False).fit(seen, c.ridge(0.5, c.Y).coef_).coef_
        return cosine_similarity(c.new_X @ V, novel)

    expected = scores(c.A, c.new_A, 0.3)
    np.testing.assert_allclose(c.scores, expected, atol=1e-3)
    means = c.Y.T @ c.X / c.Y.sum(0)[:, None]
    for _ in range(2):
        won = [np.flatnonzero(expected.argmax(1) == k) for k in range(len(c.new_A))]
        best = [rows[np.argsort(-expected[rows, k])[:4]] for k, rows in enumerate(won)]
        expected = scores(means, [c.new_X[rows].mean(0) for rows in best], 2.0)
    adapted = adapt(small("dmap", neighbours=4, **settings), toy, transductive=True)
    np.testing.assert_allclose(adapted.decision_function(*unseen(toy)), expected, atol=1e-3)
