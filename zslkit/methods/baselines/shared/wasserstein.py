"""The gradient penalty of a Wasserstein GAN (Gulrajani et al., 2017)."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.autograd import grad


def gradient_penalty(critic: Callable[[Tensor], Tensor], real: Tensor, fake: Tensor) -> Tensor:
    """The mean of (‖∇ D(x̂)‖ - 1)², with x̂ a random point between a real row and a fake one."""
    between = real.lerp(fake, torch.rand_like(real[:, :1])).requires_grad_()
    [slope] = grad(critic(between).sum(), between, create_graph=True)
    return (slope.norm(dim=1) - 1).square().mean()
