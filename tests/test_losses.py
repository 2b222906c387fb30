import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import cross_entropy
from toy import fit, small

from zslkit.maths import gaussians, losses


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


@given(batches(), st.floats(0, 2))
def test_soft_margin_is_equation_6(batch, weight):
    divergences, labels = batch
    bound = 0
    for row, label in zip(divergences, labels, strict=True):
        bound += -row[label] - weight * torch.log(sum(torch.exp(-kl) for kl in row))
    assert_agree(losses.soft_margin(*batch, weight), -bound / len(labels), divergences)


@given(batches())
def test_soft_margin_of_weight_one_is_cross_entropy(batch):
    divergences, labels = batch
    assert_agree(losses.soft_margin(*batch, 1.0), cross_entropy(-divergences, labels), divergences)


def test_soft_margin_survives_divergences_whose_exponential_underflows():
    loss = losses.soft_margin(torch.tensor([[5000.0, 5000.0]]), torch.tensor([0]), 1.0)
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


@pytest.mark.parametrize(
    ("warmup", "progress", "expected"), [(0.2, 0.1, 1.0), (0.2, 0.2, 2.0), (0.0, 0.0, 2.0)]
)
def test_detc_mines_the_hardest_negative_once_warmed_up(warmup, progress, expected):
    distances, y = torch.tensor([[2.0, 1.0, 9.0]]), torch.tensor([0])  # hinges of 2 and 0
    model = small("detc", margin=1.0, warmup=warmup)
    assert model._loss_terms(None, y, None, distances, progress)["triplet"] == expected


def test_vzsl_trains_on_the_whole_of_equation_6(toy):
    model = fit(small("vzsl", epochs=1, margin_weight=0.7, reconstruction_weight=3.0), toy)
    X, A, y = torch.randn(4, 24), torch.randn(5, 6), torch.tensor([0, 3, 3, 1])
    torch.manual_seed(0)
    images, classes = model._embed("images", X), model._embed("classes", A)
    ours = sum(model._loss_terms(X, y, images, gaussians.kl(images, classes), 0).values())

    torch.manual_seed(0)
    mean, log_var = model.networks_["images"](X).chunk(2, dim=1)
    w_mean, w_sigma = model.networks_["classes"].weight.chunk(2)
    q = Normal(mean, log_var.exp().sqrt())
    priors = [Normal(w_mean @ a, (w_sigma @ a).exp().sqrt()) for a in A]  # Eq. 1
    kl = torch.stack([kl_divergence(q, prior).sum(1) for prior in priors], dim=1)
    # Weight w on the mean squared error over d features is a variance of d / 2w.
    decoded = Normal(model.networks_["decoder"](q.rsample()), (24 / 6) ** 0.5)
    likelihood = (decoded.log_prob(X) - Normal(0, (24 / 6) ** 0.5).log_prob(torch.zeros(1))).sum(1)
    bound = likelihood - kl[range(4), y] - 0.7 * (-kl).exp().sum(1).log()
    assert_agree(ours, -bound.mean(), list(model.networks_.parameters()), atol=1e-4, rtol=1e-4)
