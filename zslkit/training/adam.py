"""Adam, through torch's function of that name and its fused kernel.

The class `torch.optim.Adam` computes the same, but its first use imports torch's compiler, which
costs every worker and notebook over two seconds.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

BLOCK = 2**19  # weights that are updated together, and stay in the cache meanwhile
DEFAULTS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
DEFAULTS |= {"amsgrad": False, "maximize": False, "fused": True}


class Adam:
    """One group of weights. `options` are those of `torch.optim.adam.adam`.

    `reduced` says that its matrices are read only under autocast. On a CPU, casting each of them
    and its gradient at every step takes as long as a small batch's products. So within `training`
    the network holds bfloat16 copies, and the fp32 originals are updated here.
    """

    def __init__(self, params: Any, lr: float, reduced: bool = False, **options: Any) -> None:
        self.lr, self._options, self.weights = lr, DEFAULTS | options, (params := list(params))
        self._originals = {p: p.data for p in params if reduced and p.is_cpu and p.dim() == 2}
        self._blocks = {p: [*map(_start, _split(p.data))] for p in self._originals}
        self._whole = {p: _start(p.data) for p in params if p not in self._originals}
        self._gradient = torch.empty(BLOCK if self._originals else 0)

    @contextmanager
    def training(self) -> Iterator[None]:
        """Every `step` belongs inside."""
        try:
            for weight, original in self._originals.items():
                weight.data = original.bfloat16()
            yield
        finally:
            for weight, original in self._originals.items():
                weight.data = original

    @torch.no_grad()
    def step(self, share: float) -> None:
        """Update at that `share` of `lr`, and clear the gradients."""
        if used := [(p.grad, *state) for p, state in self._whole.items() if p.grad is not None]:
            self._update(used, share)
        for p, blocks in self._blocks.items():
            if p.grad is not None:
                for copy, gradient, state in zip(_split(p), _split(p.grad), blocks, strict=True):
                    self._update([(self._gradient[: len(copy)].copy_(gradient), *state)], share)
                    copy.copy_(state[0])
        for p in self.weights:
            p.grad = None

    def _update(self, states: list[tuple[Tensor, ...]], share: float) -> None:
        gradients, weights, first, second, steps = map(list, zip(*states, strict=True))
        adam(weights, gradients, first, second, [], steps, lr=self.lr * share, **self._options)


def _start(weight: Tensor) -> tuple[Tensor, ...]:
    """The weight, its two moments and its count of steps."""
    return weight, torch.zeros_like(weight), torch.zeros_like(weight), weight.new_zeros(())


def _split(matrix: Tensor) -> tuple[Tensor, ...]:
    return matrix.view(-1).split(BLOCK)
