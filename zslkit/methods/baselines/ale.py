"""ALE: a bilinear score under a loss that cares most for the top of the ranking.

Akata, Perronnin, Harchaoui and Schmid, "Label-Embedding for Image Classification", TPAMI 2016.

    loss = (1 + 1/2 + ... + 1/r) / r × Σ_c max(0, margin - xᵀ W a_y + xᵀ W a_c)

r is the number of wrong classes within the margin. The paper estimates it by sampling; here it is
counted. The descriptions stay fixed, as in its zero-shot experiments.
Training is that of `Bilinear`: Adam, fixed epochs, and dropout on the features.
"""

from zslkit.maths.losses import rank_weighted_triplets
from zslkit.methods.baselines.shared.bilinear import Bilinear


class ALE(Bilinear):
    """A bilinear score, with a rank-weighted hinge (Akata et al., 2016)."""

    _ranking = rank_weighted_triplets
