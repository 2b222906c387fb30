"""`nn.Dropout` and `nn.Linear`, computing the same in less time on a CPU.

On a GPU they are torch's own.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

LEVELS = 2**16  # a dropout rate is rounded to a multiple of 1 / LEVELS
ROW_STEP = 16  # rows are kept in multiples of it: bfloat16 compiles a kernel for each new shape


def dropout(X: Tensor, rate: float) -> Tensor:
    """torch draws a mask one element at a time. This takes four from each 64 random bits."""
    if not X.is_cpu or not rate:
        return functional.dropout(X, rate)
    dropped = min(round(rate * LEVELS), LEVELS - 1)
    # Seeded from torch's state, which so remains the one source of a fit's randomness.
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(-(-X.numel() // 4))
    levels = torch.from_numpy(bits.view(np.int16)[: X.numel()]).view(X.shape)
    mask = levels.ge_(dropped - LEVELS // 2).to(X.dtype)
    return X * mask.mul_(LEVELS / (LEVELS - dropped))


class Dropout(nn.Dropout):
    def forward(self, X: Tensor) -> Tensor:
        return dropout(X, self.p) if self.training else X


class SparseLinear(nn.Linear):
    """Its backward pass skips the rows that have no gradient.

    Under a triplet loss that is most classes: each image moves its own and one other.
    """

    def forward(self, X: Tensor) -> Tensor:
        if not X.is_cpu:
            return super().forward(X)
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else X.dtype
        return _Sparse.apply(X.to(dtype), self.weight.to(dtype), self.bias.to(dtype))


class _Sparse(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, X: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(X, weight)
        return torch.addmm(bias, X, weight.T)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, slopes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (X, weight), sizes = ctx.saved_tensors, slopes.abs().sum(1)
        count = (int(sizes.count_nonzero()) // ROW_STEP + 1) * ROW_STEP
        if count >= len(X):
            return slopes @ weight, slopes.T @ X, slopes.sum(0)
        rows = sizes.topk(count, sorted=False).indices
        slopes = slopes.index_select(0, rows)
        d_X = torch.zeros_like(X).index_copy_(0, rows, slopes @ weight)
        return d_X, slopes.T @ X.index_select(0, rows), slopes.sum(0)
