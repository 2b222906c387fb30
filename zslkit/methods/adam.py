"""Adam, through torch's function of that name and its fused kernel.

The class `torch.optim.Adam` computes the same, but its first use imports torch's compiler, which
costs every worker and notebook over two seconds.
"""

from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

DEFAULTS: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0.0,
    "amsgrad": False,
    "maximize": False,
    "fused": True,
}


class Adam:
    """One group of weights. `options` are those of `torch.optim.adam.adam`."""

    def __init__(self, params: Any, lr: float, **options: Any) -> None:
        self.lr, self._options = lr, DEFAULTS | options
        self._state: dict[Tensor, tuple[Tensor, ...]] = {
            p: (torch.zeros_like(p), torch.zeros_like(p), p.new_zeros(())) for p in params
        }

    @torch.no_grad()
    def step(self, share: float) -> None:
        """Update at that `share` of `lr`, and clear the gradients."""
        if used := [(p, p.grad, *state) for p, state in self._state.items() if p.grad is not None]:
            weights, gradients, first, second, steps = map(list, zip(*used, strict=True))
            adam(weights, gradients, first, second, [], steps, lr=self.lr * share, **self._options)
        for weight in self._state:
            weight.grad = None
