"""`nn.Dropout`, in less time on a CPU. On a GPU it is torch's own."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

LEVELS = 2**16  # a dropout rate is rounded to a multiple of 1 / LEVELS


def dropout(X: Tensor, rate: float) -> Tensor:
    """torch draws a mask one element at a time. This takes four from each 64 random bits."""
    if not X.is_cpu or not 0 < rate < 1:
        return functional.dropout(X, rate)
    dropped = min(round(rate * LEVELS), LEVELS - 1)
    # Seeded from torch's state, which so remains the one source of a fit's randomness.
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(math.ceil(X.numel() / 4))
    levels = torch.from_numpy(bits.view(np.int16)[: X.numel()]).view(X.shape)
    mask = levels.ge_(dropped - LEVELS // 2).to(X.dtype)
    return X * mask.mul_(LEVELS / (LEVELS - dropped))


class Dropout(nn.Dropout):
    def forward(self, X: Tensor) -> Tensor:
        return dropout(X, self.p) if self.training else X
