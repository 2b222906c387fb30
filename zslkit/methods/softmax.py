"""A linear softmax trained on samples from class Gaussians (DETC, Section 3.3)."""

import hashlib

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, linear

from zslkit.maths.gaussians import Gaussian
from zslkit.methods.training import shuffled, train

# Short on purpose. Trained to the end, the softmax forgets how many samples each class had, and
# that is what offsets the lean toward seen classes.
LR, BATCH_SIZE = 1e-3, 256

_latest: dict[tuple[object, ...], tuple[Tensor, Tensor]] = {}


def from_samples(classes: Gaussian, counts: Tensor, name: str) -> tuple[Tensor, Tensor]:
    """Weights [c, k] and biases [c], after one pass over `counts` [c] draws from each class.

    The latest result is kept, so that predicting in small batches trains once.
    """
    content = b"".join(part.cpu().numpy().tobytes() for part in (*classes, counts))
    key = hashlib.sha256(content).digest(), torch.initial_seed(), counts.device
    if (found := _latest.get(key)) is None:
        found = _train(classes, counts, name)
        _latest.clear()
        _latest[key] = found
    return found


@torch.enable_grad()
def _train(classes: Gaussian, counts: Tensor, name: str) -> tuple[Tensor, Tensor]:
    labels, centre = torch.repeat_interleave(counts), classes.mean.mean(0)
    weight = torch.zeros_like(classes.mean, requires_grad=True)
    bias = classes.mean.new_zeros(len(counts), requires_grad=True)

    def loss_terms(rows: Tensor, progress: float) -> dict[str, Tensor]:
        y = labels[rows]
        samples = Gaussian(classes.mean[y] - centre, classes.log_var[y]).sample()
        return {"softmax": cross_entropy(linear(samples, weight, bias), y)}

    train(
        [{"params": [weight, bias], "lr": LR}],
        loss_terms,
        lambda: shuffled(len(labels), BATCH_SIZE, labels.device),
        epochs=1,
        schedule="cosine",
        name=name,
    )
    return weight.detach(), (bias - weight @ centre).detach()
