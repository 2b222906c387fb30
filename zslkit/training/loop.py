"""The one training loop."""

import math
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch import Tensor
from tqdm import tqdm

from zslkit.errors import ZslkitError

BAR = "{desc} {percentage:3.0f}%|{bar:20}| {remaining} left{postfix}"

Terms = dict[str, Tensor]
"""The named parts of one batch's loss."""

show_progress = ContextVar("show_progress", default=True)
"""Turned off in parallel workers, whose bars would write over one another."""
after_epoch: ContextVar[Callable[[], None] | None] = ContextVar("after_epoch", default=None)
"""For the one diagnostic that looks at a model during its training."""


def shuffled(count: int, batch_size: int, device: torch.device) -> Sequence[Tensor]:
    """Row numbers in batches of nearly equal size: batch norm fails on a last batch of one."""
    batches = max(1, min(math.ceil(count / batch_size), count // 2))
    return torch.randperm(count).to(device).tensor_split(batches)


class Objective(NamedTuple):
    """Adam minimises the sum of `terms(batch, progress)`, over its parameter `groups`."""

    groups: list[dict[str, Any]]
    terms: Callable[[Tensor, float], Terms]


def train(
    objectives: Sequence[Objective],
    epoch_batches: Callable[[], Sequence[Tensor]],
    *,
    epochs: int,
    schedule: str,
    name: str,
) -> dict[str, list[float]]:
    """On each batch, take one step for each of the `objectives` in turn. A GAN has two.

    `epoch_batches()` is called as each epoch begins. `progress` runs from 0 to 1 over exactly
    `epochs` epochs. Returns the mean of each term and of their sum, by epoch.
    """
    optimizers = [torch.optim.Adam(objective.groups, fused=True) for objective in objectives]
    groups = [group for optimizer in optimizers for group in optimizer.param_groups]
    rates = [group["lr"] for group in groups]
    history: dict[str, list[float]] = {}
    options: dict[str, Any] = {} if show_progress.get() else {"disable": True}
    options["mininterval"] = 0.2 if sys.stderr.isatty() else 2  # a log keeps every update

    with tqdm(total=1, desc=name, leave=False, bar_format=BAR, **options) as bar:
        for epoch in range(epochs):
            batches = epoch_batches()
            bar.total = steps = epochs * len(batches)
            sums = torch.zeros((), device=batches[0].device)
            for step, batch in enumerate(batches, start=epoch * len(batches)):
                progress = step / steps
                share = (1 + math.cos(math.pi * progress)) / 2 if schedule == "cosine" else 1
                for group, rate in zip(groups, rates, strict=True):
                    group["lr"] = rate * share
                terms = Terms()
                for objective, optimizer in zip(objectives, optimizers, strict=True):
                    own_terms = objective.terms(batch, progress)
                    _step(optimizer, own_terms)
                    terms |= own_terms
                sums = sums + torch.stack(list(terms.values())).detach() * len(batch)
                bar.update()

            # Read once an epoch, since reading a value makes a GPU wait.
            means = dict(zip(terms, (sums / sum(map(len, batches))).tolist(), strict=True))
            loss = sum(means.values())
            if not math.isfinite(loss):
                raise ZslkitError(
                    f"{name}: the loss became NaN or infinite in epoch {epoch + 1} of {epochs}, "
                    f"so training stopped. Try an lr below {rates[0]:g}."
                )
            for term, mean in {"loss": loss, **means}.items():
                history.setdefault(term, []).append(mean)
            bar.set_postfix_str(f"epoch {epoch + 1}/{epochs}, loss {loss:.3f}", refresh=False)
            if callback := after_epoch.get():
                callback()
    return history


def _step(optimizer: torch.optim.Optimizer, terms: Terms) -> None:
    """Only its own weights get a gradient, although a GAN's loss passes through others too."""
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    loss = torch.stack(list(terms.values())).sum()
    loss.backward(inputs=[weight for weight in weights if weight.requires_grad])
    optimizer.step()
    optimizer.zero_grad()
