"""The comparison methods that train networks: each loss, written out from its paper."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.distributions import Normal, kl_divergence
from torch.testing import assert_close
from toy import adapt, fit, small

from zslkit.estimator import scoring
from zslkit.maths.gaussians import Gaussian
from zslkit.methods.baselines import zsl_ada
from zslkit.methods.baselines.shared import generator
from zslkit.training import softmax


def batch(name, toy, **settings):
    """A briefly trained model with no dropout, a few scaled rows, their labels, and the table."""
    model = fit(small(name, epochs=2, dropout=0.0, precision="fp32", **settings), toy)
    rows = toy.train[::17]
    [X] = scoring.scaled_chunks(model, toy.X[rows])
    return model, X, torch.tensor(toy.seen.get_indexer(toy.y[rows])), model.seen_descriptions_


def assert_same_loss(model, ours, expected):
    """In value, and in the gradient of every weight."""
    weights = list(model.networks_.parameters())
    ours = sum(ours.values())
    assert_close(ours, expected, atol=1e-4, rtol=1e-4)
    gradients = (torch.autograd.grad(loss, weights) for loss in (ours, expected))
    assert_close(*gradients, atol=1e-4, rtol=1e-3)


def ale(hinges):
    active = [hinge for hinge in hinges if hinge > 0]
    return sum(1 / place for place in range(1, len(active) + 1)) * sum(active) / max(1, len(active))


@pytest.mark.parametrize(
    ("name", "combine"),
    [
        ("devise", lambda h: sum(h) / 23),
        ("sje", max),
        ("ale", ale),
        ("latem", lambda h: sum(h) / 23),
    ],
)
def test_a_ranking_loss_is_its_papers_hinges_on_the_bilinear_score(name, combine, toy):
    model, X, y, A = batch(name, toy, margin=0.02)
    maps, losses, mixed = model.networks_["classes"].weight.split(24), [], 0
    assert len(maps) == getattr(model, "maps", 1)
    for x, true in zip(X / 24**0.5, y, strict=True):
        scores = [max(x @ W @ a for W in maps) for a in A]
        hinges = [(0.02 - scores[true] + s).relu() for c, s in enumerate(scores) if c != true]
        mixed += min(hinges) == 0 < max(hinges)
        losses.append(combine(hinges))
    assert mixed > 0  # so both sides of the hinge are tested
    assert_same_loss(model, model._loss_terms(X, y, A, 0.0), sum(losses) / len(X))


def test_cmt_regresses_through_tanh_and_picks_the_nearest_description(toy):
    model, X, y, A = batch("cmt", toy)
    W1, b1, W2, b2 = model.networks_.parameters()
    distances = torch.cdist(torch.tanh(X / 24**0.5 @ W1.T + b1) @ W2.T + b2, A)
    assert torch.equal(model._scores(X, A).argmax(1), distances.argmin(1))
    expected = distances[range(len(y)), y].square().mean()
    assert_same_loss(model, model._loss_terms(X, y, A, 0.0), expected)


def test_cn_zsl_standardises_over_classes_and_scores_by_scaled_cosine(toy):
    def standardise(h):
        return (h - h.mean(0)) / (h.var(0, correction=0) + 1e-5).sqrt()

    model, X, y, A = batch("cn-zsl", toy, scale=7.0)
    W1, b1, W2, b2, V = model.networks_.train().parameters()
    hidden = standardise(standardise((6**0.5 * A @ W1.T + b1).relu() @ W2.T + b2).relu())
    logits = 7 * torch.cosine_similarity(X[:, None], (hidden @ V.T)[None], dim=2)
    expected = -logits.log_softmax(1)[range(len(y)), y].mean()
    assert_same_loss(model, model._loss_terms(X, y, A, 0.0), expected)


@pytest.fixture
def one_sigma(monkeypatch):
    """Every sample lies one deviation above its mean."""
    monkeypatch.setattr(Gaussian, "sample", lambda q: q.mean + q.std)


def normal(output):
    mean, log_var = output.chunk(2, dim=1)
    return Normal(mean, log_var.exp().sqrt())


def test_cvae_minimises_the_negative_evidence_bound(toy, one_sigma):
    model, X, y, A = batch("cvae", toy, reconstruction_weight=0.5)  # a variance of 1
    a, networks = 3 * A[y], model.networks_
    q = normal(networks["encoder"](torch.cat([X, a], 1)))
    p = Normal(networks["decoder"](torch.cat([q.mean + q.stddev, a], 1)), 1)
    bound = p.log_prob(X).sum(1) - kl_divergence(q, Normal(0, 1)).sum(1)
    expected = -bound.mean() - 12 * np.log(2 * np.pi)
    assert_same_loss(model, model._loss_terms(X, y, A, 0.0), expected)


@pytest.mark.parametrize(
    ("progress", "beta", "gamma", "delta"),
    [(0.0, 0, 0, 0), (0.48, 0.25 * 48 / 90, 2.37 / 2, 8.13), (0.95, 0.25, 2.37, 8.13)],
)
def test_cada_vae_weighs_its_four_terms_as_the_paper_schedules(
    progress, beta, gamma, delta, toy, one_sigma
):
    model, X, y, A = batch("cada-vae", toy, feature_weight=7.0)
    networks = model.networks_
    image, text = normal(networks["images"](X)), normal(networks["classes"](3 * A[y]))

    def errors(for_image, for_text):
        x = networks["to_features"](for_image.mean + for_image.stddev)
        a = networks["to_descriptions"](for_text.mean + for_text.stddev)
        return 7 * (x - X).abs().mean(1) + (a - A[y]).abs().sum(1)

    prior = sum(kl_divergence(q, Normal(0, 1)).sum(1) for q in (image, text))
    apart = ((image.mean - text.mean) ** 2 + (image.stddev - text.stddev) ** 2).sum(1).sqrt()
    expected = errors(image, text) + beta * prior + gamma * errors(text, image) + delta * apart
    assert_same_loss(model, model._loss_terms(X, y, A, progress), expected.mean())


def test_in_f_clswgan_each_network_descends_its_own_loss(toy):
    model, X, y, A = batch("f-clswgan", toy, class_weight=0.3)
    G, rows, classes, C = model.networks_.values()
    ours = {}
    for groups, terms in model._objectives(X, y, A):
        torch.manual_seed(0)
        loss = sum(terms(torch.arange(len(X)), 0.0).values())
        ours |= {weight: loss for group in groups for weight in group["params"]}

    torch.manual_seed(0)
    a = 3 * A[y]
    fake, share = G(torch.cat([torch.randn(len(X), 16), a], 1)), torch.rand(len(X), 1)

    def critic(x):
        u, v = classes(a).chunk(2, dim=1)
        return (v * torch.nn.functional.leaky_relu(rows(x) + u, 0.2)).sum(1)

    on_real, on_fake = critic(X).mean(), critic(fake).mean()
    between = ((1 - share) * X + share * fake).detach().requires_grad_()
    [slope] = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    D = torch.nn.ModuleList([rows, classes])
    losses = {
        D: on_fake - on_real + 10 * ((slope.norm(dim=1) - 1) ** 2).mean(),
        G: -on_fake - 0.3 * C(fake).log_softmax(1)[range(len(y)), y].mean(),
        C: -C(X).log_softmax(1)[range(len(y)), y].mean(),
    }
    for network, loss in losses.items():
        weights = list(network.parameters())
        both = ours[weights[0]], loss
        gradients = (torch.autograd.grad(v, weights, retain_graph=True) for v in both)
        assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_a_generators_softmax_gets_real_rows_of_seen_classes_alone(toy, monkeypatch):
    monkeypatch.setattr(generator, "KEPT", 5)
    model, table = fit(small("cvae", epochs=1), toy), toy.classes.iloc[[27, 3, 11]]
    [real] = scoring.scaled_chunks(model, toy.X[toy.train])
    with torch.no_grad():
        samples = model._sampler(scoring.candidates(model, table))(torch.arange(3).repeat(100))
    gaps, nearest = torch.cdist(samples, real, p=1).min(1)
    assert gaps[0::3].min() > 1
    for start, label in [(1, "class 3"), (2, "class 11")]:
        assert gaps[start::3].max() < 0.02
        assert set(toy.y[toy.train[nearest[start::3]]]) == {label}
        assert len(nearest[start::3].unique()) == 5


def test_f_clswgans_generator_meets_a_batch_before_its_critic_does(toy):
    model, X, y, A = batch("f-clswgan", toy)
    first, _ = model._objectives(X, y, A)
    assert "generator" in first.terms(torch.arange(len(X)), 0.0)


def test_f_clswgan_lends_the_within_class_covariance_to_made_up_rows_alone(toy, monkeypatch):
    model = fit(small("f-clswgan", epochs=1, borrowed_spread=0.5), toy)
    monkeypatch.setattr(model, "_generate", lambda table, _: torch.zeros(len(table), 24))
    draw = model._sampler(scoring.candidates(model, toy.classes.iloc[[27, 3]]))
    [real] = scoring.scaled_chunks(model, toy.X[toy.train])
    within = np.mean([np.cov(rows.T, bias=True) for rows in real.numpy().reshape(24, 8, 24)], 0)
    made_up = draw(torch.zeros(20_000, dtype=torch.long)).numpy()
    np.testing.assert_allclose(np.cov(made_up.T), within / 4, atol=0.1 * within.max() / 4)
    assert len(draw(torch.ones(200, dtype=torch.long)).unique(dim=0)) == 8


def test_a_setting_changed_after_a_prediction_reaches_the_softmax(toy):
    model = fit(small("f-clswgan", epochs=1, samples=10), toy)
    model.predict(toy.X, toy.classes)
    model.set_params(borrowed_spread=0.0)
    np.testing.assert_array_equal(
        model.decision_function(toy.X, toy.classes),
        deepcopy(model).decision_function(toy.X, toy.classes),
    )


def test_a_softmax_is_trained_once_for_a_table_and_never_serves_another_model(toy, monkeypatch):
    model = fit(small("cvae", epochs=1), toy)
    calls, original = [], softmax._train
    monkeypatch.setattr(softmax, "_train", lambda *a: calls.append(1) or original(*a))
    first = model.decision_function(toy.X, toy.classes)
    np.testing.assert_array_equal(model.decision_function(toy.X, toy.classes), first)
    assert len(calls) == 1
    np.testing.assert_array_equal(deepcopy(model).decision_function(toy.X, toy.classes), first)
    refitted = adapt(model, toy, shots=2).decision_function(toy.X, toy.classes)
    assert (len(calls), np.array_equal(refitted, first)) == (3, False)


def test_e_pgn_regresses_and_classifies_in_both_spaces_against_one_critic(toy):
    model, X, y, A = batch("e-pgn", toy, scale=7.0, adversarial_weight=0.3)
    (G, F, D), a = model.networks_.values(), A * 6**0.5
    pairs = torch.cat([G(a[y]), F(X)], 1)
    expected = ((G(a[y]) - X) ** 2).mean() + ((F(X) - a[y]) ** 2).mean() - 0.3 * D(pairs).mean()
    for products in (X @ G(a).T / 24, F(X) @ a.T / 6):
        expected = expected - (7 * products).log_softmax(1)[range(len(y)), y].mean()
    assert_same_loss(model, model._support_terms(X, y, A)[0], expected)

    distances = torch.cdist(X, G(a)) ** 2
    assert_close(model._scores(X, A).log_softmax(1), (-7 / 48 * distances).log_softmax(1))
    real = torch.cat([X, a[y]], 1)
    terms = model._critic_terms(real, pairs.detach())
    assert_close(terms["critic"], D(pairs).mean() - D(real).mean())


def test_an_e_pgn_episode_refines_on_classes_that_it_does_not_train_on(toy, monkeypatch):
    model, steps = small("e-pgn", epochs=3), []
    for name in ("_support_terms", "_scores"):
        original = getattr(model, name)
        monkeypatch.setattr(model, name, lambda *a, f=original: steps.append(a) or f(*a))
    fit(model, toy)
    [X], A = scoring.scaled_chunks(model, toy.X[toy.train]), model.seen_descriptions_
    described = A[[model.seen_labels_.index(label) for label in toy.y[toy.train]]]
    held = set()
    for (rows, y, support), (others, refining) in zip(steps[::2], steps[1::2], strict=True):
        assert (len(support), len(refining)) == (22, 2)
        assert len(torch.cat([support, refining]).unique(dim=0)) == 24
        assert_close(described[torch.cdist(rows, X).argmin(1)], support[y])
        assert_close(
            described[torch.cdist(others, X).argmin(1)].unique(dim=0), refining.unique(dim=0)
        )
        held.add(float(refining.sum()))
    assert len(held) == 3


def test_zsl_ada_first_maximises_a_gaussian_likelihood_with_bounded_precisions(toy):
    model, X, y, A = batch("zsl-ada", toy, components=5)
    (f, g), a, X = model.networks_.values(), A[y] * 6**0.5, X @ model.basis_
    density = Normal(f(a), (0.5 + g(a).sigmoid()) ** -0.5).log_prob(X)
    expected = -density.mean() - np.log(2 * np.pi) / 2
    assert_same_loss(model, model._loss_terms(X, y, A, 0.0), expected)
    [rows] = scoring.scaled_chunks(model, toy.X[toy.train])
    assert_close((rows @ model.basis_).T.cov(), torch.eye(5), atol=0.1, rtol=0)


def test_zsl_adas_critics_and_maps_have_the_losses_of_a_cycle_gan():
    torch.manual_seed(0)
    to, back = (zsl_ada.Domain(4, 8, 3) for _ in range(2))
    (x, z), (p, q) = torch.randn(2, 9, 4), torch.randint(3, (2, 9))
    model, sides = zsl_ada.ZSLADA(cycle_weight=2.0), ((to, x, p), (back, z, q))
    critic, maps = model._critic_loss(*sides), model._map_loss(*sides)
    assert max(w.abs().max().item() for w in to.critic.parameters()) == pytest.approx(0.1)

    real, mapped = to.critic(x), to.critic(to(z))
    entropy = torch.nn.functional.cross_entropy
    assert_close(critic, mapped[:, 0].mean() - real[:, 0].mean() + entropy(real[:, 1:], p))
    cycle, identity = (back(to(z)) - z).abs().mean(), (to(x) - x).abs().mean()
    assert_close(maps, entropy(mapped[:, 1:], q) - mapped[:, 0].mean() + 2 * cycle + identity)


def test_zsl_adas_classifier_moves_no_probability_between_seen_and_novel_classes(toy):
    before = fit(small("zsl-ada"), toy).decision_function(toy.X, toy.classes)
    model = adapt(small("zsl-ada", adapt_rounds=8), toy, transductive=True)
    after, novel = model.decision_function(toy.X, toy.classes), toy.classes.index.isin(toy.unseen)
    np.testing.assert_array_equal(after[:, ~novel], before[:, ~novel])
    assert abs(after - before).max() > 1
    totals = (np.logaddexp.reduce(scores[:, novel], axis=1) for scores in (after, before))
    np.testing.assert_allclose(*totals, atol=1e-3)
