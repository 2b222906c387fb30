import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Categorical, Normal, kl_divergence
from toy import fit, small

from zslkit.maths import losses, self_training
from zslkit.models import DETCModel, VZSLModel


@st.composite
def batches(draw):
    rows, classes = draw(st.integers(1, 6)), draw(st.integers(2, 6))
    generator = torch.Generator().manual_seed(draw(st.integers(0, 2**16)))
    divergences = 5 * torch.rand(rows, classes, generator=generator).double()
    return divergences.requires_grad_(), torch.randint(classes, (rows,), generator=generator)


def assert_agree(ours, oracle, inputs, **tolerances):
    torch.testing.assert_close(ours, oracle, **tolerances)
    found, expected = (torch.autograd.grad(loss, inputs) for loss in (ours, oracle))
    torch.testing.assert_close(found, expected, **tolerances)


def margin_term(divergences, labels, weight):
    """Of a VZSL whose networks and divergence are replaced by a given matrix."""
    model = VZSLModel(1, 1, hidden=1, latent=1, margin_weight=weight, reconstruction=False)
    model.divergence = lambda images, classes: divergences
    return model.loss(torch.ones(1, 1), labels, torch.ones(1, 1))["margin"]


@given(batches(), st.floats(0, 2))
def test_vzsls_margin_term_is_equation_6(batch, weight):
    divergences, labels = batch
    bound = 0
    for row, label in zip(divergences, labels, strict=True):
        bound += -row[label] - weight * torch.log(sum(torch.exp(-kl) for kl in row))
    assert_agree(margin_term(*batch, weight), -bound / len(labels), divergences)


def test_vzsls_margin_term_survives_divergences_whose_exponential_underflows():
    loss = margin_term(torch.tensor([[5000.0, 5000.0]]), torch.tensor([0]), 1.0)
    assert loss.item() == pytest.approx(0.693, abs=1e-3)


@given(batches(), st.floats(0.1, 3))
def test_hardest_triplet_is_equations_7_and_8(batch, margin):
    divergences, labels = batch
    total = 0
    for row, label in zip(divergences, labels, strict=True):
        negative = min(d for j, d in enumerate(row) if j != label)
        total += torch.clamp(row[label] - negative + margin, min=0)
    assert_agree(losses.hardest_triplet(*batch, margin), total / len(labels), divergences)


@given(batches(), st.floats(0.1, 3))
def test_all_triplets_is_equation_5(batch, margin):
    divergences, labels = batch
    hinges = [
        torch.clamp(row[label] - row[j] + margin, min=0)
        for row, label in zip(divergences, labels, strict=True)
        for j in range(len(row))
        if j != label
    ]
    assert_agree(losses.all_triplets(*batch, margin), sum(hinges) / len(hinges), divergences)


def on_distances(distances, **arguments):
    """A DETC whose networks and divergence are replaced by a given matrix."""
    model = DETCModel(1, 1, hidden=1, latent=1, **arguments).eval()
    model.divergence = lambda images, classes: distances
    rows, classes = distances.shape
    return model, lambda y: model.loss(torch.ones(rows, 1), y, torch.ones(classes, 1))["triplet"]


@given(batches(), st.floats(0.1, 3), st.sampled_from(["hardest", "all"]), st.booleans())
def test_detc_trains_on_equation_5_while_it_warms_up_and_then_on_its_negatives(
    batch, margin, negatives, warming_up
):
    model, loss = on_distances(batch[0], margin=margin, negatives=negatives)
    model.warming_up = warming_up
    oracle = losses.all_triplets if warming_up or negatives == "all" else losses.hardest_triplet
    assert_agree(loss(batch[1]), oracle(*batch, margin), batch[0])


@pytest.mark.parametrize(("warmup", "steps"), [(0.25, 3), (0.0, 0)])
def test_detc_warms_up_for_its_share_of_the_steps(warmup, steps, toy, monkeypatch):
    noted, loss = [], DETCModel.loss
    monkeypatch.setattr(DETCModel, "loss", lambda m, *a: noted.append(m.warming_up) or loss(m, *a))
    fit(small("detc", epochs=4, warmup=warmup), toy)
    assert noted == [step < steps for step in range(12)]


def test_vzsl_trains_on_the_whole_of_equation_6():
    model = VZSLModel(24, 6, 16, 8, margin_weight=0.7, reconstruction_weight=3.0).eval()
    torch.nn.init.normal_(model.classes.weight, std=0.3)
    X, A, y = torch.randn(4, 24), torch.randn(5, 6), torch.tensor([0, 3, 3, 1])
    torch.manual_seed(0)
    ours = sum(model.loss(X, y, A).values())

    torch.manual_seed(0)
    mean, log_var = model.images(X).chunk(2, dim=1)
    w_mean, w_sigma = model.classes.weight.chunk(2)
    q = Normal(mean, log_var.exp().sqrt())
    priors = [Normal(w_mean @ a, (w_sigma @ a).exp().sqrt()) for a in A]  # Eq. 1
    kl = torch.stack([kl_divergence(q, prior).sum(1) for prior in priors], dim=1)
    # Weight w on the mean squared error over d features is a variance of d / 2w.
    decoded = Normal(model.decoder(q.rsample()), (24 / 6) ** 0.5)
    likelihood = (decoded.log_prob(X) - Normal(0, (24 / 6) ** 0.5).log_prob(torch.zeros(1))).sum(1)
    bound = likelihood - kl[range(4), y] - 0.7 * (-kl).exp().sum(1).log()
    assert_agree(ours, -bound.mean(), list(model.parameters()), atol=1e-4, rtol=1e-4)


def test_a_random_negative_is_any_wrong_class_equally_often_and_never_the_true_one():
    divergences = torch.ones(30_000, 4, requires_grad=True)
    torch.manual_seed(0)
    loss = on_distances(divergences, negatives="random", margin=0.5)[1](torch.full((30_000,), 2))
    assert loss.item() == pytest.approx(0.5)
    pull = torch.autograd.grad(loss, divergences)[0].sum(0)
    assert pull.tolist() == pytest.approx([-1 / 3, -1 / 3, 1, -1 / 3], abs=0.01)


def sharpening(divergences, targets, temperature):
    model = VZSLModel(1, 1, hidden=1, latent=1, reconstruction=False)
    model.divergence = lambda images, classes: divergences
    inputs = torch.ones(1, 1), targets, torch.ones(1, 1), temperature
    return model.unlabeled_loss(*inputs)["sharpening"]


@given(batches(), st.floats(0.5, 4))
def test_self_training_is_equations_9_and_10_with_the_target_held_fixed(batch, temperature):
    divergences, _ = batch
    q = torch.stack([(-row / temperature).exp() for row in divergences])
    q = q / q.sum(1, keepdim=True)
    p = torch.stack([row**2 / q.sum(0) for row in q]).detach()
    p = p / p.sum(1, keepdim=True)
    oracle = kl_divergence(Categorical(p), Categorical(q)).mean()

    targets = VZSLModel.targets(-divergences, temperature)
    assert_agree(sharpening(divergences, targets, temperature), oracle, divergences)


def test_self_training_survives_a_class_whose_every_probability_underflows():
    divergences = torch.tensor([[0.0, 5e3], [0.0, 9e3]])
    targets = self_training.balanced(VZSLModel.targets(-divergences))
    assert sharpening(divergences, targets, 1).isfinite()


@given(batches())
def test_balancing_only_reweights_classes_until_their_shares_are_equal(batch):
    log_p = (-batch[0].detach() / 2).log_softmax(1)
    balanced = self_training.balanced(log_p)
    rows, classes = log_p.shape
    assert balanced.exp().sum(1).tolist() == pytest.approx([1] * rows)
    assert balanced.exp().sum(0).tolist() == pytest.approx([rows / classes] * classes, abs=1e-4)
    odds = (balanced - log_p).diff(dim=1)
    torch.testing.assert_close(odds, odds[:1].expand_as(odds))
