"""VZSL Eq. 9-10: learning from unlabelled rows by sharpening the model's own predictions.

Throughout, probabilities are held as logarithms, [rows, classes]: many would underflow otherwise.
"""

from torch import Tensor

SINKHORN_STEPS = 50


def assignments(divergences: Tensor, temperature: float) -> Tensor:
    """Eq. 9: log q. The paper's temperature is 1."""
    return (-divergences / temperature).log_softmax(1)


def sharpened(log_q: Tensor) -> Tensor:
    """The target of Eq. 10: p ∝ q² / g, where g(c) sums q over all the rows."""
    return (2 * log_q - log_q.logsumexp(0)).log_softmax(1)


def balanced(log_p: Tensor) -> Tensor:
    """Ours: reweight the classes until each holds an equal share of the rows (Sinkhorn)."""
    for _ in range(SINKHORN_STEPS):
        log_p = (log_p - log_p.logsumexp(0)).log_softmax(1)
    return log_p
