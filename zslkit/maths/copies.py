"""Rows that repeat one another, such as the frames of a clip or a message that was sent twice.

All rows have unit length.
"""

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from zslkit.maths.class_means import CHUNK, class_sums

NEAR_COSINE = 0.97  # above it, two rows are near-copies
SAME_COSINE = 0.9999  # above it, they are one input: bfloat16 rounds each batch differently
WINDOW = 4096  # rows that a row is compared with, so that the time is linear in the rows


def near_cosine(examples: Tensor, y: Tensor) -> float:
    """`NEAR_COSINE`, unless even the examples of different classes are usually that near."""
    present, y = y.unique(return_inverse=True)
    if (count := len(present)) < 2:
        return NEAR_COSINE
    means = class_sums(examples, y, count) / y.bincount()[:, None]
    between = float(means.sum(0).square().sum() - means.square().sum()) / (count * (count - 1))
    return NEAR_COSINE if between < NEAR_COSINE else SAME_COSINE


def are_tight(rows: Tensor, y: Tensor) -> bool:
    """Whether two rows of one class are usually as near as copies, which then cannot be told."""
    counts = y.bincount()
    products = class_sums(rows, y, len(counts)).square().sum() - len(rows)
    return bool(products > NEAR_COSINE * (counts * (counts - 1)).sum().clamp(min=1))


def groups(rows: Tensor, classes: Tensor, cosine: float) -> Tensor:
    """A number for each row, from 0. Rows above that `cosine` share one, as do chains of them.

    Of more than `WINDOW` rows, those are compared that are neighbours when sorted by `classes`.
    Copies can only confirm one another's class if they have the same one.
    """
    order, group = classes.argsort(stable=True), np.arange(len(rows))
    places = order.cpu().numpy()
    for start in range(0, len(rows), CHUNK):
        window = rows[order[start : start + WINDOW]]
        first, second = (window[:CHUNK] @ window.T > cosine).cpu().numpy().nonzero()
        ends = group[places[start + first]], group[places[start + second]]
        links = coo_array((np.ones(len(first), dtype=bool), ends), shape=(len(rows), len(rows)))
        group = connected_components(links, directed=False)[1][group]
    return torch.as_tensor(np.unique(group, return_inverse=True)[1], device=rows.device)


def originals(rows: Tensor, known: Tensor) -> Tensor:
    """For each row, the place of the same row in `known`, or else -1."""
    if not len(known):
        return torch.full((len(rows),), -1, device=rows.device)
    nearest = [(chunk @ known.T).max(1) for chunk in rows.split(CHUNK)]
    return torch.cat([places.where(cosines > SAME_COSINE, -1) for cosines, places in nearest])
