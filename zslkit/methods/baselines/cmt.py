"""CMT: a small network maps an image to its description.

Socher, Ganjoo, Manning and Ng, "Zero-Shot Learning Through Cross-Modal Transfer", NeurIPS 2013.

    loss = ‖a_y - W₂ tanh(W₁ x)‖²,    and the nearest description wins

It is trained with Adam, not L-BFGS. The paper's novelty detector, which decides between seen and
unseen classes, is left out; `calibrate` has that purpose.
"""

from torch import Tensor, nn

from zslkit.estimator.parameters import BatchSize, Count, Positive, Rate
from zslkit.maths.dropout import Dropout
from zslkit.methods.baselines.shared.networks import NeuralBaseline
from zslkit.training.loop import Terms


class CMT(NeuralBaseline):
    """A network that maps images to descriptions (Socher et al., 2013).

    Parameters:
        hidden: The width of the hidden layer.
        dropout: The share of features that is dropped in training.
    """

    hidden: Count = 512
    dropout: Rate = 0.5
    epochs: Count = 15
    batch_size: BatchSize = 128
    lr: Positive = 3e-3

    search_space = {"lr": (1e-4, 1e-2), "epochs": (5, 40), "dropout": (0.0, 0.7)}

    def _networks(self, features: int, attributes: int) -> dict[str, nn.Module]:
        last = nn.Linear(self.hidden, attributes)
        nn.init.zeros_(last.weight)  # or its first noise would outweigh a description
        nn.init.zeros_(last.bias)
        first = nn.Linear(features, self.hidden)
        return {"images": nn.Sequential(Dropout(self.dropout), first, nn.Tanh(), last)}

    def _loss_terms(self, X: Tensor, y: Tensor, descriptions: Tensor, progress: float) -> Terms:
        return {"squared error": (self._mapped(X) - descriptions[y]).square().sum(1).mean()}

    def _mapped(self, X: Tensor) -> Tensor:
        return self.networks_("images", X / self.n_features_in_**0.5)

    def _scores(self, X: Tensor, descriptions: Tensor) -> Tensor:
        """Descriptions have one length, so the nearest is that with the greatest product."""
        return self._mapped(X) @ descriptions.T
