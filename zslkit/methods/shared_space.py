"""What the methods for a vision-language model share: its own score, the scaled cosine.

Such a model embeds rows and descriptions in one space. So does a sentence model, where the rows
are sentences. The first columns of a description, as many as there are features, are its text
embedding. Any further ones are attributes.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from zslkit.errors import Unsupported
from zslkit.estimator.base import Method
from zslkit.estimator.inputs import Novel
from zslkit.estimator.parameters import Count, Positive, Seed
from zslkit.estimator.traits import Traits

# The best scale is about 100 for SigLIP and 20 for a sentence model. On validation classes, it was
# near to this number over the deviation of the rows' highest cosines, which needs no labels.
SCALE_TIMES_DEVIATION = 2.5
DOUBT = 0.5  # the deviation of the logarithm of that estimate
SAMPLE = 4096  # rows of each kind
USUAL_SCALE = 100.0  # what is assumed before any row
USUAL_ROWS = 3  # how many rows that assumption is worth


class SharedSpace(Method):
    """The plain model. Its inputs are not centred or compressed, which would part their spaces.

    Parameters:
        scale: The factor on the cosine between a row and a text. None learns it from the rows.

    Attributes:
        scale_: The factor that is used.
    """

    scale: Positive | None = None
    calibrate: bool = False
    seed: Seed = 0
    device: str = "auto"
    threads: Count = 1

    needs_shared_space = True
    traits = Traits(sorts_rows=True)
    feature_scaling = description_scaling = "none"

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        if descriptions.shape[1] < X.shape[1]:
            raise Unsupported(
                f"{self.display_name} needs rows and descriptions in one shared space, but the "
                f"rows have {X.shape[1]} features, and the descriptions {descriptions.shape[1]}."
            )
        self._learn_scale(X, y, descriptions)

    def _scores(self, X: Tensor, descriptions: Tensor) -> Tensor:
        return self.scale_ * normalize(X) @ self._text(descriptions).T

    def _logits(self, scores: np.ndarray) -> np.ndarray:
        """The scale has made the scores logits already."""
        return scores / (self.temperature_ or 1.0)

    def _chosen_parameters(self) -> dict[str, Any]:
        return {"scale": self.scale_}

    def _text(self, descriptions: Tensor) -> Tensor:
        return normalize(descriptions[:, : self.n_features_in_])

    def _learn_scale(
        self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel | None = None
    ) -> None:
        """From the seen rows, and from any rows of the novel classes."""
        parts = [(X, y, descriptions)]
        if novel:
            parts += [
                (novel.X, novel.y, novel.descriptions),
                (novel.unlabeled, y[:0], novel.descriptions),
            ]
        highest, labelled = [X.new_empty(0)], []
        for rows, labels, table in (part for part in parts if len(part[0])):
            step = 1 + len(rows) // SAMPLE
            cosines = normalize(rows[::step]) @ self._text(table).T
            highest.append(cosines.amax(1))
            labelled += [(cosines, labels[::step])] if len(labels) else []
        usual = _usual_scale(torch.cat(highest))
        self.scale_ = self.scale or usual * _trust_in_text(usual, labelled)


def _usual_scale(highest: Tensor) -> float:
    """From each row's highest cosine."""
    squares = float((highest - highest.mean()).square().sum())
    squares += USUAL_ROWS * (SCALE_TIMES_DEVIATION / USUAL_SCALE) ** 2
    return SCALE_TIMES_DEVIATION / (squares / (USUAL_ROWS + max(0, len(highest) - 1))) ** 0.5


def _trust_in_text(scale: float, labelled: list[tuple[Tensor, Tensor]]) -> float:
    """A factor of at most 1. It is lower only if labels clearly show that the text is too sure."""

    def loss(log_factor: float) -> float:
        lowered = scale * math.exp(log_factor)
        total = sum(cross_entropy(lowered * c, y, reduction="sum") for c, y in labelled)
        return float(total) + (log_factor / DOUBT) ** 2 / 2

    return min(1.0, math.exp(min((-step / 4 for step in range(32)), key=loss) + DOUBT))
