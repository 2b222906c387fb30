"""The parts that replace torch's own for speed, against torch's own."""

from copy import deepcopy

import pytest
import torch
from scipy.stats import binomtest
from torch import nn
from zslkit.training.adam import Adam
from zslkit.training.layers import Dropout, SparseLinear, dropout


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


@pytest.mark.parametrize("rate", [0.001, 0.1, 0.5, 0.9])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(rate, dtype):
    ones = torch.ones(501, 399, dtype=dtype)
    first, second = dropout(ones, rate), dropout(ones, rate)
    assert first.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=0.004)
    dropped = (first == 0).ravel()
    for hits, chance in [
        (dropped, rate),
        (dropped[:-1:2] & dropped[1::2], rate**2),
        (dropped & (second == 0).ravel(), rate**2),
    ]:
        assert binomtest(int(hits.sum()), len(hits), chance).pvalue > 1e-4


def test_dropout_follows_torchs_seed_and_rests_outside_training():
    X, layer, masks = torch.ones(3, 50), Dropout(0.5), []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        masks.append(layer(X).tolist())
    assert masks[0] == masks[1] != masks[2]
    assert layer.eval()(X).equal(X)
    assert dropout(X, 1 - 1e-9).isfinite().all()


@pytest.mark.parametrize("used", [0, 1, 16, 40, 70])
@pytest.mark.parametrize("reduced", [False, True])
def test_skipping_rows_without_gradient_changes_no_gradient(used, reduced):
    sparse, plain = SparseLinear(9, 6), nn.Linear(9, 6)
    plain.load_state_dict(sparse.state_dict())
    X, slopes = torch.randn(70, 9, requires_grad=True), torch.randn(70, 6)
    slopes[:, 1] = -slopes[:, 0]
    slopes[::2, 2:] = 0  # rows that sum to zero still have a gradient
    slopes[torch.randperm(70)[used:]] = 0
    outcomes = []
    for layer in (sparse, plain):
        with torch.autocast("cpu", enabled=reduced):
            output = layer(X).float()
        outcomes.append([output, *torch.autograd.grad(output, [X, *layer.parameters()], slopes)])
    torch.testing.assert_close(*outcomes, rtol=0.01 * reduced, atol=1e-5)


def test_adam_takes_the_steps_of_torchs_adamw():
    start, shared = torch.randn(2, 5), {"lr": 0.1, "weight_decay": 0.3}
    ours, theirs = ([row.clone().requires_grad_() for row in start] for _ in "12")
    adam = Adam(ours, beta1=0.5, decoupled_weight_decay=True, **shared)
    oracle = torch.optim.AdamW(theirs, betas=(0.5, 0.999), **shared)
    for step in range(6):
        for always, sometimes in (ours, theirs):
            (always.cos() * sometimes if step % 2 else always.sin()).sum().backward()
        adam.step(1.0)
        oracle.step()
        oracle.zero_grad()
    torch.testing.assert_close(ours, theirs)


def test_bfloat16_copies_take_the_steps_of_autocast_and_are_gone_afterwards(monkeypatch):
    monkeypatch.setattr("zslkit.training.adam.BLOCK", 32)
    ours = nn.Sequential(nn.Linear(9, 16), nn.ReLU(), SparseLinear(16, 3))
    theirs, X = deepcopy(ours), torch.randn(20, 9)
    adam = Adam(ours.parameters(), 0.01, reduced=True)
    oracle = torch.optim.Adam(theirs.parameters(), 0.01)
    for _ in range(2):
        with adam.training():
            assert ours[0].weight.dtype == torch.bfloat16
            for _ in range(3):
                for network in (ours, theirs):
                    with torch.autocast("cpu"):
                        output = network(X)
                    output.float().sin().sum().backward()
                adam.step(1.0)
                oracle.step()
                oracle.zero_grad()
    with pytest.raises(KeyboardInterrupt), adam.training():
        raise KeyboardInterrupt
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
