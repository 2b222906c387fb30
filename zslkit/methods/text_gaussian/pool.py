"""How `TextGaussian` learns from unlabelled rows: EM, held back where the pool would mislead it.

The constants were chosen on validation classes, with even, small, sparse and long-tailed pools.
"""

import torch
from torch import Tensor

from zslkit.maths.class_means import CHUNK
from zslkit.methods.text_gaussian import model
from zslkit.methods.text_gaussian.model import Classes, Gaussians, Labelled, Parameters

SHARPNESS = 1.4  # on the scores, in EM
REFIT_EVERY = 4  # steps, for the covariance
# Each of these is the value at which a weight is a half.
FELLOWS, ALIKE = 1.2, 0.11  # for the pool's: the other rows in a row's class, and their cosine
EVEN, EVEN_ROWS = 0.047, 1.0  # for balancing: the sizes' divergence from equal, and their mean
ENOUGH_SHOTS = 8.0  # for all that the pool does: the shots of a class
SPARSE = 1.7  # for the prior on sizes: that divergence
BALANCING, SIZE_POWER = 2.4, 2.5


def adapt(
    labelled: Labelled, pool: Tensor, classes: Classes, scale: float, chosen: Parameters
) -> Gaussians:
    """`shares` [rows, novel classes] holds each row's probabilities, and is updated in place."""
    novel = slice(-labelled.novel, None)
    text = scale * classes.text[novel]
    shares = pool @ text.T
    if len(labelled.X):
        start = labelled.gaussians(classes, chosen)
        rows = model.whitened(start.prior.whitening, pool)
        shares -= start.weight * model.squared_distances(rows, start.means[novel])
    shares = shares.mul_(SHARPNESS).softmax(1)

    trust, need = trust_in(pool, shares), 1 - _rising(labelled.shots, ENOUGH_SHOTS, 2)
    weight = labelled.weight(chosen, trust)
    # Such that a class's rows together move its mean by the share `trust` of what they could.
    # Lowering each row's weight by that share would hardly hold back a large class.
    most = chosen.pool_weight * need
    each = max(1e-6, trust * most / (1 + (1 - trust) * most * _fellows(shares) / chosen.prior_rows))
    products, balance = labelled.products + each * (pool.T @ pool), torch.zeros_like(shares[0])
    for step in range(chosen.em_steps):
        if step % REFIT_EVERY == 0:
            free_rows = labelled.free_rows + each * _free_rows(shares)
            totals = labelled.totals.with_shares(pool, shares, each)
            whitening = model.whitening_of(totals, products, free_rows)
            rows, known = model.whitened(whitening, pool), labelled.whitened_totals(whitening)
        totals = known.with_shares(rows, shares, each)
        means = Gaussians.fit(whitening, classes, totals, weight, chosen).means[novel]

        even, sparse = evenness(sizes := shares.sum(0))
        log_sizes = (sizes + 0.5).log()
        balance = need * trust * even * (balance - BALANCING * (log_sizes - log_sizes.mean()))
        biases = balance + need * sparse * SIZE_POWER * log_sizes

        counts = chosen.prior_rows + totals.counts[novel]
        for X, Z, part in zip(*(t.split(CHUNK) for t in (pool, rows, shares)), strict=True):
            scores = X @ text.T - weight * left_out_distances(Z, means, each * part / counts)
            part.copy_((SHARPNESS * (scores + biases)).softmax(1))

    totals = known.with_shares(rows, shares, each)
    gaussians = Gaussians.fit(whitening, classes, totals, weight, chosen)
    gaussians.biases[novel] = biases - shares.mean(0) @ biases
    return gaussians


def left_out_distances(rows: Tensor, means: Tensor, parts: Tensor) -> Tensor:
    """Squared distances to the means without the row itself, which made up `parts` [n, c] of them.

    With its own part in the mean, a row would confirm its own mistake.
    """
    return model.squared_distances(rows, means) / (1 - parts).square()


def trust_in(pool: Tensor, shares: Tensor) -> float:
    """From 0 to 1. It is low if most rows are alone in their class, or are unlike its other rows.

    The second shows a pool of one class whose rows the text has spread over several names.
    """
    fellows, centred = _fellows(shares), pool - pool.mean(0)
    lengths, sizes = centred.square().sum(1), shares.sum(0) + 1e-6
    pairs = (shares.T @ centred).square().sum(1) - lengths @ shares.square()
    alike = float((pairs / sizes).sum() / (_free_rows(shares) * lengths.mean() + 1e-9))
    return _rising(fellows, FELLOWS, 2) * _rising(alike, ALIKE, 6)


def evenness(sizes: Tensor) -> tuple[float, float]:
    """Two weights from 0 to 1: that the true classes are of equal size, and that many are absent.

    Where the sizes are nearly equal, their differences come from names that attract too many rows
    or too few, and are corrected. Where a few classes have most rows, a prior keeps the absent
    ones from splitting them.
    """
    shares = sizes / sizes.sum()
    divergence = float(torch.xlogy(shares, shares * len(sizes)).sum())
    even = (1 - _rising(divergence, EVEN, 2)) * _rising(float(sizes.mean()), EVEN_ROWS, 1)
    others = float(shares @ sizes) - 1
    return even, _rising(divergence, SPARSE, 4) * _rising(others, FELLOWS, 1)


def _fellows(shares: Tensor) -> float:
    """How many other rows a typical row has in its class."""
    return max(0.0, float(shares.sum(0).square().sum() - shares.square().sum()) / len(shares))


def _free_rows(shares: Tensor) -> float:
    """The rows, less one for each class's mean."""
    return max(0.0, len(shares) - float((shares.square().sum(0) / (shares.sum(0) + 1e-6)).sum()))


def _rising(value: float, half: float, steepness: int) -> float:
    """From 0 at a value of 0, through 0.5 at `half`, toward 1."""
    return 1 - 1 / (1 + (max(0.0, value) / half) ** steepness)
