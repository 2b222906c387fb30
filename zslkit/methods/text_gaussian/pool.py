"""How `TextGaussian` learns from a pool of unlabelled rows: EM, with a prior on the classes' sizes.

    score(i, c) = plain(i, c) - weight × |z_i - μ_c|² + 1 / rows_c + votes(i, c) - excess_c

The mean μ_c is computed without the row i. It comes from `rows_c` rows, and the third term makes
up for the error of a mean from few. The last two terms are true of this pool alone. The more uneven
the pool is, the more its `votes` count, and the less its `excess` and its Gaussians.

Shapes: n rows, c novel classes. `shares` [n, c] divides each row's weight among the classes.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from zslkit.maths.class_means import CHUNK
from zslkit.methods.text_gaussian import model
from zslkit.methods.text_gaussian.model import Classes, Gaussians, Labelled, Parameters

VOTE_WEIGHT = 1.2  # on the logarithm of a class's size, at an unevenness of one nat
VOTE_POWER = 1.5  # on the unevenness, since poor names alone can cause half a nat
MOST_VOTES = 4.0  # in logits: the most by which sizes can favour one class over another
NEAR_VARIANCES = 1.8  # a row is near a class within this many mean squared distances
NAME_UNEVENNESS = 0.08  # in nats: what imperfect names make of a pool that is truly even
CHANCE_SHARE = 0.5  # of the unevenness that random draws from equal classes have
EXCESS_STEP = 3.0  # in logits: the most that one step of EM adds to the excess


class Fit(NamedTuple):
    gaussians: Gaussians
    weight: float
    corrections: Tensor
    """[n, c]: the pool's own scores, less those that the Gaussians would give to new rows."""


def fit(
    labelled: Labelled,
    pool: Tensor,
    weights: Tensor,
    classes: Classes,
    scale: float,
    chosen: Parameters,
) -> Fit:
    """`weights` [n] is what each row of the `pool` counts for."""
    novel, weights = slice(-labelled.novel, None), weights[:, None]
    text = scale * classes.text[novel]
    shares = _first_scores(labelled, pool, classes, scale, chosen).softmax(1).mul_(weights)
    # Gaussians would split a few present classes among the absent ones, and fit outsiders too.
    trust = float(weights.mean().sqrt()) / (1 + unevenness(shares.sum(0)))
    fixed = votes_for(pool, shares, chosen.prior_rows).addmm_(pool, text.T)  # plain + votes
    excess = torch.zeros_like(shares[0])
    products = labelled.products + chosen.pool_weight * pool.T @ (weights * pool)

    for _ in range(chosen.em_steps):
        excess = next_excess(excess, shares.sum(0))

        # The M step: the covariance, the means and the variance.
        shares *= chosen.pool_weight
        totals = labelled.totals.with_shares(pool, shares)
        whitening = model.whitening_of(totals, products, labelled.free_rows + _free_rows(shares))
        rows, known = model.whitened(whitening, pool), labelled.whitened_totals(whitening)
        gaussians = Gaussians.fit(whitening, classes, known.with_shares(rows, shares), chosen)
        distances = left_out_distances(rows, shares, gaussians)
        error = gaussians.squared_error(known) + float(shares.ravel() @ distances.ravel())
        weight = labelled.weight(error / float(totals.counts.sum()), chosen) * trust

        # The E step, in place, since each matrix can take 400 MB.
        scores = distances.mul_(-weight).add_(fixed).sub_(excess)
        scores += shares.neg_().add_(gaussians.counts[novel]).reciprocal_()
        torch.softmax(scores, 1, out=shares).mul_(weights)

    scores.addmm_(pool, text.T, alpha=-1)
    scores.add_(model.squared_distances(rows, gaussians.means[novel]), alpha=weight)
    return Fit(gaussians, weight, scores)


def unevenness(sizes: Tensor) -> float:
    """The Kullback-Leibler divergence of the classes' sizes from equal ones, in nats."""
    parts = sizes / sizes.sum()
    return max(0.0, float(torch.xlogy(parts, parts * len(sizes)).sum()))


def votes_for(pool: Tensor, shares: Tensor, prior_rows: float) -> Tensor:
    """[n, c], from -`MOST_VOTES` to 0: how much smaller each class is than the largest.

    If few classes have most of the rows, the others are probably absent, and their rows are
    mistakes. But a row that is far from the large classes may well be the only one of its own, so
    they have no say in it. Votes are counted once, before EM, or a class would grow on its gains.
    """
    sizes, centred = shares.sum(0), pool - pool.mean(0)
    others, counts = (sizes - shares).clamp_(min=0), prior_rows + sizes
    means = shares.T @ centred / counts[:, None]
    distances = torch.cdist(centred, means).mul_(counts).div_(others + prior_rows).square_()
    # Weighted by pairs of rows, so that the large classes set the usual distance.
    pairs = shares.ravel() @ others.ravel()
    usual = (shares * others).ravel() @ distances.ravel() / (pairs + 1e-9)
    near = distances.le_(NEAR_VARIANCES * usual)

    votes = others.log1p_().mul_(VOTE_WEIGHT * unevenness(sizes) ** VOTE_POWER)
    most, most_near = votes.amax(1, keepdim=True), near.mul_(votes).amax(1, keepdim=True)
    return votes.sub_(most).clamp_(min=-MOST_VOTES).mul_(most_near / most.clamp(min=1e-9))


def next_excess(excess: Tensor, sizes: Tensor) -> Tensor:
    """[c]: by how much each name attracts too many rows, in logits.

    Sizes that differ a little are blamed on the names, and sizes that differ much are believed.
    A few rows cannot show that a pool is even, so a part of what chance adds counts against that.
    """
    chance = CHANCE_SHARE * len(sizes) / (2 * sizes.sum())
    blame = 1 / (1 + ((unevenness(sizes) + chance) / NAME_UNEVENNESS) ** 2)
    logs = sizes.log1p()
    # With longer steps, the rows of two similar classes would swing from one name to the other.
    return blame * (excess + EXCESS_STEP * (logs - logs.mean()).tanh())


def left_out_distances(rows: Tensor, shares: Tensor, gaussians: Gaussians) -> Tensor:
    """[n, c]: each row's squared distances to the means that the other rows give.

    With its own part in a mean, a row would confirm its own mistake. It has such a part directly,
    and through the priors of similar classes.
    """
    seen = len(gaussians.means) - shares.shape[1]
    means, counts = gaussians.means[seen:], gaussians.counts[seen:]
    is_novel = gaussians.anchors >= seen
    anchors, influence = gaussians.anchors[is_novel] - seen, gaussians.influence[is_novel, seen:]
    squares, distances = means.square().sum(1), torch.empty_like(shares)
    for z, own, out in zip(*(t.split(CHUNK) for t in (rows, shares, distances)), strict=True):
        # Without the row, a mean is (counts × mean - part × z) / (counts - own).
        part = own + own[:, anchors] @ influence
        on_row, on_mean = 1 + part / (counts - own), counts / (counts - own)
        out.copy_(on_row**2 - 2 * on_row * on_mean * (z @ means.T) + on_mean**2 * squares)
    return distances


def _first_scores(
    labelled: Labelled, pool: Tensor, classes: Classes, scale: float, chosen: Parameters
) -> Tensor:
    """[n, c], from the names and the labelled rows alone."""
    novel = slice(-labelled.novel, None)
    scores = pool @ (scale * classes.text[novel]).T
    if len(labelled.X):
        gaussians, weight = labelled.gaussians(classes, chosen)
        rows = model.whitened(gaussians.prior.whitening, pool)
        scores.sub_(model.squared_distances(rows, gaussians.means[novel]), alpha=weight)
    return scores


def _free_rows(shares: Tensor) -> float:
    """The rows, less one for each class's mean."""
    sizes = shares.sum(0)
    return max(0.0, float(sizes.sum() - (shares.square().sum(0) / (sizes + 1e-6)).sum()))
