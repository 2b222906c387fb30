"""How `TextGaussian` answers for a pool of unlabelled rows: it clusters them, and then names them.

1. EM finds one cluster for each class. With μ_k computed without the row i,

       score(i, k) = plain(i, k) - weight × |z_i - μ_k|² + votes(i, k) + balance_k

2. The cluster of an absent class takes a part of a present one. So each cluster then gets the name
   that its rows match best, which several may share.
3. In an uneven pool, a row with no near neighbours may be the only one of its class. It keeps the
   answer that it had without the pool.

Shapes: n rows, c novel classes. `shares` [n, c] divides each row's weight among the clusters.
"""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from zslkit.maths.class_means import CHUNK, class_sums
from zslkit.maths.copies import WINDOW
from zslkit.methods.text_gaussian import model
from zslkit.methods.text_gaussian.model import Classes, Gaussians, Labelled, Parameters

HALF_EVEN = 0.15  # in nats: a pool of this unevenness counts as half even
NEIGHBOURS, VOTE_WEIGHT = 8, 2.0
BALANCE_STEPS = 8
OWN_NAME = 5.0  # in logits: how much a cluster of an even pool prefers the name that it began with


def probabilities(
    pool: Tensor,
    weights: Tensor,
    first: Tensor,
    temperature: float,
    labelled: Labelled,
    classes: Classes,
    scale: float,
    chosen: Parameters,
) -> Tensor:
    """[n, c]. A row counts for its `weights` [n].

    `first` has its scores without the pool, and the `temperature` turns those into logits.
    """
    neighbours, cosines = nearest_rows(pool)
    scores, shares = first, first.softmax(1).mul_(weights[:, None])
    products = labelled.products + chosen.pool_weight * pool.T @ (weights[:, None] * pool)
    trust = float(weights.mean().sqrt())  # outsiders would form clusters too
    # Votes, and the doubt below, make up for labelled rows, and fade where there are many.
    alone = (len(pool) / (len(pool) + len(labelled.X))) ** 2
    for _ in range(chosen.em_steps):
        # A few classes cannot show that a pool is even, so there is a doubt of 1 / c.
        even = fading(unevenness(shares.sum(0)) + alone / shares.shape[1])
        del scores  # a matrix can take 400 MB, so the steps below work in place
        scores, weight = _distances(pool, shares, products, labelled, classes, chosen)
        scores.mul_(-weight * trust).addmm_(pool, classes.text[-labelled.novel :].T, alpha=scale)
        scores.add_(votes(neighbours, shares), alpha=VOTE_WEIGHT * alone * trust**2)
        scores += balance(scores, weights, even)
        torch.softmax(scores, 1, out=shares).mul_(weights[:, None])

    even_enough = fading(unevenness(shares.sum(0)) / 2)
    names = names_of_clusters(scores.argmax(1), first, weights, OWN_NAME * even)
    by_cluster = torch.softmax(scores.div_(model.temperature(weight * trust)), 1, out=shares)
    del scores
    by_name = class_sums(by_cluster.T, names, len(names)).T
    is_crowded = cosines.mean(1) >= cosines.mean(1).median()
    say = torch.where(is_crowded, 1.0, even_enough)
    return first.div_(temperature).softmax(1).lerp_(by_name, say[:, None])


def nearest_rows(pool: Tensor) -> tuple[Tensor, Tensor]:
    """[n, `NEIGHBOURS`]: places and cosines. They come from a sample, to keep the time linear."""
    numbers = torch.arange(len(pool), device=pool.device)
    sample = numbers[:: 1 + (len(pool) - 1) // WINDOW]
    candidates, count, found = pool[sample], min(NEIGHBOURS, len(sample) - 1), []
    for own in numbers.split(CHUNK):
        cosines = (pool[own] @ candidates.T).masked_fill(own[:, None] == sample, -torch.inf)
        found.append(cosines.topk(count))
    nearest, places = map(torch.cat, zip(*found, strict=True))
    return sample[places], nearest


def votes(neighbours: Tensor, shares: Tensor) -> Tensor:
    """[n, c]: `shares[neighbours].mean(1)`, without the large tensor in between."""
    starts = torch.arange(0, neighbours.numel(), neighbours.shape[1], device=shares.device)
    return embedding_bag(neighbours.ravel(), shares, starts, mode="mean")


def unevenness(sizes: Tensor) -> float:
    """u: the Kullback-Leibler divergence of those sizes from equal ones."""
    parts = sizes / sizes.sum()
    return float(torch.xlogy(parts, parts * len(sizes)).sum())


def fading(u: float) -> float:
    """From 1 for an even pool, toward 0."""
    return 1 / (1 + (u / HALF_EVEN) ** 2)


def balance(scores: Tensor, weights: Tensor, even: float) -> Tensor:
    """[c]: the logarithms of the factors v that move the clusters toward equal sizes.

    Sizes that differ a little are blamed on the names, and sizes that differ much are believed.
    These are Sinkhorn's steps with the power `even`: v_k = (v_k / size_k) ^ even.
    """
    kernel, factors = scores.softmax(1), torch.ones_like(scores[0])
    for _ in range(BALANCE_STEPS):
        size_per_factor = (weights / (kernel @ factors)) @ kernel + 1e-3
        factors = (size_per_factor.min() / size_per_factor) ** even
    return factors.log()


def names_of_clusters(cluster: Tensor, first: Tensor, weights: Tensor, own_name: float) -> Tensor:
    """[c]: for each one, the class in which its rows have the highest mean score."""
    present, cluster = cluster.unique(return_inverse=True)
    sums = class_sums(weights[:, None] * first, cluster, len(present))
    means = sums / class_sums(weights[:, None], cluster, len(present))
    names = torch.arange(first.shape[1], device=first.device)
    names[present] = (means + own_name * (present[:, None] == names)).argmax(1)
    return names


def _distances(
    pool: Tensor,
    shares: Tensor,
    products: Tensor,
    labelled: Labelled,
    classes: Classes,
    chosen: Parameters,
) -> tuple[Tensor, float]:
    """The M step. Returns |z_i - μ_k|², [n, c], and the weight that goes with its variance."""
    shares = shares if chosen.pool_weight == 1 else chosen.pool_weight * shares
    totals, sizes = labelled.totals.with_shares(pool, shares), shares.sum(0)
    # Each mean takes up one row's freedom.
    free_rows = float(sizes.sum() - (shares.norm(dim=0).square() / (sizes + 1e-6)).sum())
    centre = totals.sums.sum(0) / totals.counts.sum()
    whitening = model.whitening_of(totals, products, labelled.free_rows + free_rows, centre)
    rows, known = model.whitened(whitening, pool), labelled.whitened_totals(whitening)
    gaussians = Gaussians.fit(whitening, classes, known.with_shares(rows, shares), chosen)

    means, counts = gaussians.means[-labelled.novel :], gaussians.counts[-labelled.novel :]
    distances = left_out_distances(rows, shares, means, counts)
    error = gaussians.squared_error(known) + float(shares.ravel() @ distances.ravel())
    return distances, labelled.weight(error / float(totals.counts.sum()), chosen)


def left_out_distances(rows: Tensor, shares: Tensor, means: Tensor, counts: Tensor) -> Tensor:
    """[n, c]. With its own part in a mean, a row would confirm its own mistake.

    z - (μ without z) = (z - μ) / (1 - share / count)
    """
    return model.squared_distances(rows, means).div_((shares / counts).sub_(1).square_())
