"""A linear softmax trained on samples of the candidate classes: DETC* and the generators."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from zslkit.estimator.inputs import Candidates
from zslkit.training.loop import Objective, Terms, shuffled, train

BATCH_SIZE = 256

Draw = Callable[[Tensor], Tensor]
"""Positions in a class table [n] -> a fresh sample of each of those classes, [n, k].

The positions are on the CPU, and so is every random draw. A saved model then predicts the same on
any device, and a GPU never waits to tell how many rows of a kind a batch has.
"""

_latest: WeakKeyDictionary[nn.Module, tuple[object, tuple[Tensor, Tensor]]] = WeakKeyDictionary()


def send(values: Tensor, like: Tensor) -> Tensor:
    """From the CPU to the device of `like`, without waiting for it."""
    return values.to(like.device, non_blocking=True)


def from_samples(
    model: Any, candidates: Candidates, sampler: Callable[[Candidates], Draw], lr: float
) -> tuple[Tensor, Tensor]:
    """Weights [c, k] and biases [c], from one pass over fresh samples of each candidate.

    A seen class has `model.samples` of them, and another `model.ratio` times as many. A model's
    latest result is kept, so that predicting in small batches trains once.
    """
    # Sampled in the order of the labels, so that the order of the table changes nothing.
    order = sorted(range(len(candidates.labels)), key=candidates.labels.__getitem__)
    table = candidates.take(order)
    counts = torch.where(
        table.seen.cpu(), model.samples, max(1, round(model.samples * model.ratio))
    )
    content = table.descriptions.cpu().numpy().tobytes()
    key = table.labels, content, table.seen.tolist(), model.get_params()
    if _latest.get(model.networks_, [None])[0] != key:
        name = f"{model.display_name} softmax, seed {model.seed}"
        _latest[model.networks_] = key, _train(sampler(table), counts, lr, name)
    weight, bias = _latest[model.networks_][1]
    back = torch.tensor(order).argsort()
    return weight[back], bias[back]


@torch.enable_grad()
def _train(draw: Draw, counts: Tensor, lr: float, name: str) -> tuple[Tensor, Tensor]:
    """Short on purpose. Trained to the end, a softmax forgets how many samples each class had,
    and that is what corrects the bias toward seen classes."""
    labels = torch.repeat_interleave(counts)
    empty = draw(labels[:0])
    weight = empty.new_zeros(len(counts), empty.shape[1], requires_grad=True)
    bias = weight.new_zeros(len(counts), requires_grad=True)

    def loss_terms(rows: Tensor, progress: float) -> Terms:
        with torch.no_grad():
            samples = draw(labels[rows])
        return {"softmax": cross_entropy(linear(samples, weight, bias), send(labels[rows], bias))}

    objective = Objective([{"params": [weight, bias], "lr": lr}], loss_terms)
    batches = shuffled(len(labels), BATCH_SIZE, labels.device)
    train([objective], lambda: batches, epochs=1, schedule="cosine", name=name)
    return weight.detach(), bias.detach()
