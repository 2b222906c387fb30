"""Methods that generate examples of the unseen classes, and train a softmax on them."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from zslkit.estimator import holdout, scaling
from zslkit.estimator.inputs import Candidates, Scorer
from zslkit.estimator.parameters import Count, Positive
from zslkit.methods.baselines.shared.networks import NeuralBaseline
from zslkit.training import softmax

KEPT = 256  # the most training rows of a class that a model holds on to


class Generator(NeuralBaseline):
    """A subclass trains its networks, and writes `_generate`. It has a parameter `latent`.

    Parameters:
        description_length: The length at which descriptions enter the networks. With longer ones,
            the networks memorise the seen classes.
        samples: How many real rows of each seen class the softmax gets, drawn with replacement.
        ratio: How many generated rows of any other class it gets, as a multiple of `samples`.
        softmax_lr: The learning rate of the softmax.

    Attributes:
        rows_: Up to 256 scaled training rows of each class. A saved model holds them too.
        row_counts_: How many of them each class has.
    """

    description_length: Positive = 3.0
    samples: Count = 60
    ratio: Positive = 16.0
    softmax_lr: Positive = 1e-3

    traits = replace(NeuralBaseline.traits, later_parameters=("samples", "ratio", "softmax_lr"))

    def _generate(self, descriptions: Tensor, noise: Tensor) -> Tensor:
        """One example for each description and row of `noise`, as `_represent` would give it."""
        raise NotImplementedError

    def _represent(self, X: Tensor) -> Tensor:
        """What the softmax reads of real rows."""
        return X

    def search_space_for(self, setting: str, shots: int) -> dict[str, Any]:
        return self.search_space | ({"ratio": (1.0, 32.0)} if "gzsl" in setting else {})

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        rows = (holdout.ranks(y.cpu()) < KEPT).nonzero()[:, 0].to(y.device)
        rows = rows[y[rows].argsort(stable=True)]
        self.rows_, self.row_counts_ = X[rows].half(), y[rows].bincount()
        super()._fit(X, y, descriptions)

    def _sampler(self, table: Candidates) -> softmax.Draw:
        seen = table.as_seen
        chunks = self.rows_.split(scaling.CHUNK)
        real = torch.cat([self._represent(rows.float()) for rows in chunks])
        counts = self.row_counts_[seen]
        starts, is_new = self.row_counts_.cumsum(0)[seen] - counts, ~table.seen.cpu()

        def draw(y: Tensor) -> Tensor:
            picks, new = torch.randint_like(y, 2**31), is_new[y].nonzero()[:, 0]
            noise = torch.randn(len(new), self.latent)
            y, picks, new, noise = (softmax.send(part, real) for part in (y, picks, new, noise))
            samples = real[starts[y] + picks % counts[y]]
            samples[new] = self._generate(table.descriptions[y[new]], noise)
            return samples

        return draw

    def _scorer(self, candidates: Candidates) -> Scorer:
        weight, bias = softmax.from_samples(self, candidates, self._sampler, self.softmax_lr)
        return lambda X: linear(self._represent(X), weight, bias)

    def _condition(self, descriptions: Tensor) -> Tensor:
        return self.description_length * descriptions
