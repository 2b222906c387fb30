"""CN-ZSL: a network maps a description to a classifier, with its layers normalised over classes.

Skorokhodov and Elhoseiny, "Class Normalization for (Continual)? Generalized Zero-Shot Learning",
ICLR 2021.

    score = γ² cos(x, W(a)),    under softmax cross-entropy

Class normalisation standardises each hidden unit over the seen classes, which is batch norm with
no learned scale, on the class table. The last layer starts with the paper's variance, 1 / (d h).
Here it has no ReLU, since the features are centred, and training drops some of the features.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from zslkit.estimator.inputs import Candidates, Scorer
from zslkit.estimator.parameters import BatchSize, Count, Positive, Rate
from zslkit.maths.dropout import dropout
from zslkit.methods.baselines.shared.networks import NeuralBaseline
from zslkit.training.loop import Terms


class CNZSL(NeuralBaseline):
    """A class-normalised network from descriptions to classifiers (Skorokhodov et al., 2021).

    Parameters:
        hidden: The width of each hidden layer.
        scale: γ², the factor on the cosine.
        seen_factor: Multiplies the scores of seen classes, as the authors do in `gzsl`.
        dropout: The share of features that is dropped in training.
    """

    hidden: Count = 1024
    scale: Positive = 25.0
    seen_factor: Positive = 0.85
    dropout: Rate = 0.5
    epochs: Count = 15
    batch_size: BatchSize = 256
    lr: Positive = 5e-4

    search_space = {
        "lr": (1e-4, 5e-3),
        "epochs": (5, 40),
        "scale": (5.0, 50.0),
        "dropout": (0.0, 0.7),
    }
    traits = replace(NeuralBaseline.traits, later_parameters=("seen_factor",))
    display_name = "CN-ZSL"

    def search_space_for(self, setting: str, shots: int) -> dict[str, Any]:
        return self.search_space | ({"seen_factor": (0.5, 1.0)} if "gzsl" in setting else {})

    def _networks(self, features: int, attributes: int) -> dict[str, nn.Module]:
        last = nn.Linear(self.hidden, features, bias=False)
        nn.init.normal_(last.weight, std=(features * self.hidden) ** -0.5)
        network = nn.Sequential(
            nn.Linear(attributes, self.hidden),
            nn.ReLU(),
            nn.Linear(self.hidden, self.hidden),
            nn.BatchNorm1d(self.hidden, affine=False),
            nn.ReLU(),
            nn.BatchNorm1d(self.hidden, affine=False),
            last,
        )
        return {"classes": network}

    def _loss_terms(self, X: Tensor, y: Tensor, descriptions: Tensor, progress: float) -> Terms:
        return {"softmax": cross_entropy(self._scores(dropout(X, self.dropout), descriptions), y)}

    def _scores(self, X: Tensor, descriptions: Tensor) -> Tensor:
        attributes = descriptions * descriptions.shape[1] ** 0.5  # the paper's normalisation
        return self.scale * normalize(X) @ normalize(self.networks_("classes", attributes)).T

    def _scorer(self, candidates: Candidates) -> Scorer:
        factors = torch.where(candidates.seen, self.seen_factor, 1.0)
        return lambda X: factors * self._scores(X, candidates.descriptions)
