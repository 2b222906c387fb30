import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.linalg import sqrtm
from scipy.stats import norm
from torch.distributions import MultivariateNormal, Normal, kl_divergence

from zslkit.maths import gaussians
from zslkit.maths.gaussians import DIVERGENCES, Gaussian

sizes, seeds = st.integers(1, 5), st.integers(0, 2**16)


def draw(n, c, k, seed):
    generator = torch.Generator().manual_seed(seed)
    leaves = [torch.randn(rows, k, generator=generator).double() for rows in (n, n, c, c)]
    for leaf in leaves:
        leaf.requires_grad_()
    return Gaussian(*leaves[:2]), Gaussian(*leaves[2:])


def assert_same_value_and_gradient(ours, oracle, images, classes):
    torch.testing.assert_close(ours, oracle)
    weights = torch.arange(1.0, ours.numel() + 1).double().view_as(ours)
    found, expected = (
        torch.autograd.grad((matrix * weights).sum(), [*images, *classes], materialize_grads=True)
        for matrix in (ours, oracle)
    )
    torch.testing.assert_close(found, expected)


def pairwise(function, images, classes):
    """The matrix of function(mean₁, covariance₁, mean₂, covariance₂), pair by pair."""
    rows, columns = (
        [(mean, log_var.exp().diag()) for mean, log_var in zip(*each, strict=True)]
        for each in (images, classes)
    )
    return torch.stack([torch.stack([function(*a, *b) for b in columns]) for a in rows])


@given(sizes, sizes, sizes, seeds)
def test_kl_agrees_with_torch_distributions(n, c, k, seed):
    images, classes = draw(n, c, k, seed)
    oracle = pairwise(
        lambda m1, s1, m2, s2: kl_divergence(
            MultivariateNormal(m1, s1), MultivariateNormal(m2, s2)
        ),
        images,
        classes,
    )
    assert_same_value_and_gradient(gaussians.kl(images, classes), oracle, images, classes)


def wasserstein_by_scipy(mean1, log_var1, mean2, log_var2):
    """DETC Eq. 2 on full matrices, with the trace that the paper drops."""
    first, second = np.diag(np.exp(log_var1)), np.diag(np.exp(log_var2))
    cross = sqrtm(sqrtm(second) @ first @ sqrtm(second))
    return np.sqrt(np.sum((mean1 - mean2) ** 2) + np.trace(first + second - 2 * cross))


def bhattacharyya_by_integration(mean1, log_var1, mean2, log_var2):
    """-log ∫ √(p q), which factorises over independent dimensions."""

    def overlap(x, m1, v1, m2, v2):
        return np.sqrt(norm.pdf(x, m1, np.exp(v1 / 2)) * norm.pdf(x, m2, np.exp(v2 / 2)))

    dimensions = zip(mean1, log_var1, mean2, log_var2, strict=True)
    return -sum(np.log(quad(overlap, -30, 30, args=d, points=[d[0], d[2]])[0]) for d in dimensions)


@pytest.mark.parametrize(
    ("name", "oracle"),
    [("wasserstein", wasserstein_by_scipy), ("bhattacharyya", bhattacharyya_by_integration)],
)
def test_value_and_gradient_agree_with_scipy(name, oracle):
    images, classes = draw(2, 3, 3, seed=0)
    ours = DIVERGENCES[name](images, classes)[1, 2]
    point = np.stack([t[row].detach() for g, row in ((images, 1), (classes, 2)) for t in g])
    assert ours.item() == pytest.approx(oracle(*point), abs=1e-8)

    gradients = torch.autograd.grad(ours, [*images, *classes])
    found = np.stack([gradient[row] for gradient, row in zip(gradients, (1, 1, 2, 2), strict=True)])
    steps = 1e-4 * np.eye(point.size).reshape(-1, *point.shape)
    expected = [(oracle(*(point + step)) - oracle(*(point - step))) / 2e-4 for step in steps]
    np.testing.assert_allclose(found.ravel(), expected, atol=1e-6)


@given(sizes, sizes, sizes, seeds, st.sampled_from([1, 20, 2**22]))
def test_bhattacharyya_agrees_with_the_full_covariance_formula_in_any_chunks(n, c, k, seed, limit):
    def formula(m1, s1, m2, s2):
        pooled = (s1 + s2) / 2
        spread = pooled.logdet() - (s1.logdet() + s2.logdet()) / 2
        return (m1 - m2) @ pooled.inverse() @ (m1 - m2) / 8 + spread / 2

    images, classes = draw(n, c, k, seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gaussians, "BROADCAST_ELEMENTS", limit)
        ours = gaussians.bhattacharyya(images, classes)
    assert_same_value_and_gradient(ours, pairwise(formula, images, classes), images, classes)


@given(sizes, sizes, sizes, seeds)
def test_euclidean_is_the_distance_between_means(n, c, k, seed):
    images, classes = draw(n, c, k, seed)
    oracle = pairwise(lambda m1, _, m2, __: (m1 - m2).norm(), images, classes)
    assert_same_value_and_gradient(gaussians.euclidean(images, classes), oracle, images, classes)


@pytest.mark.parametrize("name", DIVERGENCES)
@given(sizes, sizes, seeds)
def test_a_gaussian_is_at_zero_from_itself_with_a_finite_gradient(name, n, k, seed):
    images, _ = draw(n, 1, k, seed)
    matrix = DIVERGENCES[name](images, images)
    assert matrix.diag().abs().max() < 1e-5
    assert matrix.min() > -1e-9
    assert torch.autograd.grad(matrix.sum(), images.mean)[0].isfinite().all()


def test_a_sample_is_the_reparameterised_draw():
    gaussian, _ = draw(3, 1, 4, seed=0)
    torch.manual_seed(0)
    expected = Normal(gaussian.mean, gaussian.log_var.exp().sqrt()).rsample()
    torch.manual_seed(0)
    assert_same_value_and_gradient(gaussian.sample(), expected, gaussian, [])


@pytest.mark.parametrize("log_var", [-20.0, 20.0])
def test_bhattacharyya_stays_exact_at_the_limits_of_the_variance(log_var):
    same = Gaussian(torch.zeros(2, 8), torch.full((2, 8), log_var))
    torch.testing.assert_close(
        DIVERGENCES["bhattacharyya"](same, same), torch.zeros(2, 2), atol=1e-4, rtol=0
    )
