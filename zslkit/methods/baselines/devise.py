"""DeViSE: a bilinear score under a hinge on every wrong class.

Frome, Corrado, Shlens, Bengio, Dean, Ranzato and Mikolov, "DeViSE: A Deep Visual-Semantic
Embedding Model", NeurIPS 2013.

    loss = Σ over wrong classes c of max(0, margin - xᵀ W a_y + xᵀ W a_c)

The features are fixed, where the paper goes on to train its network, and the sum is a mean.
Training is that of `Bilinear`: Adam, fixed epochs, and dropout on the features.
"""

from zslkit.maths.losses import all_triplets
from zslkit.methods.baselines.shared.bilinear import Bilinear


class DeViSE(Bilinear):
    """A bilinear score, with a hinge on every wrong class (Frome et al., 2013)."""

    _ranking = all_triplets
