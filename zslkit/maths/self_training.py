"""Targets for unlabelled rows, where the classes are known to be equally large.

Probabilities are held as logarithms, [rows, classes]: many would underflow otherwise.
"""

from torch import Tensor

SINKHORN_STEPS = 50


def balanced(log_p: Tensor) -> Tensor:
    """Ours: reweight the classes until each holds an equal share of the rows (Sinkhorn)."""
    for _ in range(SINKHORN_STEPS):
        log_p = (log_p - log_p.logsumexp(0)).log_softmax(1)
    return log_p
