"""LATEM: several bilinear scores, of which the best counts.

Xian, Akata, Sharma, Nguyen, Hein and Schiele, "Latent Embeddings for Zero-Shot Classification",
CVPR 2016.

    score = max over i of xᵀ W_i a,    under a hinge on every wrong class

The paper samples one wrong class in a step, and can prune the maps. Here a step takes the mean
over all wrong classes, and the number of maps is fixed.
Training is that of `Bilinear`: Adam, fixed epochs, and dropout on the features.
"""

from torch import nn

from zslkit.estimator.parameters import Count
from zslkit.maths.losses import all_triplets
from zslkit.methods.baselines.shared.bilinear import Bilinear


class LATEM(Bilinear):
    """The best of several bilinear scores (Xian et al., 2016).

    Parameters:
        maps: The number of bilinear scores.
    """

    maps: Count = 2

    search_space = Bilinear.search_space | {"maps": (2, 10)}
    _ranking = all_triplets

    def _networks(self, features: int, attributes: int) -> dict[str, nn.Module]:
        return super()._networks(self.maps * features, attributes)
