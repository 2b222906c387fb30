"""SJE: a bilinear score under the loss of a structured SVM.

Akata, Reed, Walter, Lee and Schiele, "Evaluation of Output Embeddings for Fine-Grained Image
Classification", CVPR 2015.

    loss = max(0, margin - xᵀ W a_y + the best wrong score)

There is one W. The paper also weighs several, one for each kind of description.
Training is that of `Bilinear`: Adam, fixed epochs, and dropout on the features.
"""

from zslkit.estimator.parameters import Positive, Rate
from zslkit.maths.losses import hardest_triplet
from zslkit.methods.baselines.shared.bilinear import Bilinear


class SJE(Bilinear):
    """A bilinear score, with a hinge on the best wrong class (Akata et al., 2015)."""

    dropout: Rate = 0.4
    lr: Positive = 3e-3

    _ranking = hardest_triplet
