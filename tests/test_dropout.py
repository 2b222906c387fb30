"""The dropout that replaces torch's own for speed."""

import pytest
import torch
from scipy.stats import binomtest

from zslkit.maths.dropout import Dropout, dropout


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
