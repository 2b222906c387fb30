"""The one training loop."""

import math
import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from zslkit.errors import ZslkitError

show_progress = ContextVar("show_progress", default=True)
"""Turned off in parallel workers, whose bars would write over one another."""


def train(
    groups: list[dict[str, Any]],
    loss_terms: Callable[[Tensor, Tensor, float], dict[str, Tensor]],
    X: Tensor,
    y: Tensor,
    *,
    epochs: int,
    batch_size: int,
    schedule: str,
    name: str,
) -> dict[str, list[float]]:
    """Minimise the sum of `loss_terms(rows, labels, progress)` with Adam over the `groups`.

    `progress` runs from 0 to 1 over exactly `epochs` epochs. Returns the mean of each term and of
    their sum, by epoch.
    """
    optimizer = torch.optim.Adam(groups, fused=True)
    rates = [group["lr"] for group in optimizer.param_groups]
    # Batches of nearly equal size: batch norm is noisy on a short one, and fails on a single row.
    batches = min(math.ceil(len(X) / batch_size), len(X) // 2)
    history: dict[str, list[float]] = {}

    with _progress(name, epochs * batches) as bar:
        for epoch in range(epochs):
            order = torch.randperm(len(X)).to(X.device)
            sums = torch.zeros((), device=X.device)
            for step, rows in enumerate(order.tensor_split(batches), start=epoch * batches):
                progress = step / (epochs * batches)
                if schedule == "cosine":
                    for group, rate in zip(optimizer.param_groups, rates, strict=True):
                        group["lr"] = rate * (1 + math.cos(math.pi * progress)) / 2
                terms = loss_terms(X.index_select(0, rows), y[rows], progress)
                values = torch.stack(list(terms.values()))
                optimizer.zero_grad()
                values.sum().backward()
                optimizer.step()
                sums = sums + values.detach() * len(rows)
                bar.update()

            # Read once an epoch, since reading a value makes a GPU wait.
            means = dict(zip(terms, (sums / len(X)).tolist(), strict=True))
            loss = sum(means.values())
            if not math.isfinite(loss):
                raise ZslkitError(
                    f"{name}: the loss became NaN or infinite in epoch {epoch + 1} of {epochs}, "
                    f"so training stopped. Try an lr below {rates[0]:g}."
                )
            for term, mean in {"loss": loss, **means}.items():
                history.setdefault(term, []).append(mean)
            bar.set_postfix_str(f"epoch {epoch + 1}/{epochs}, loss {loss:.3f}", refresh=False)
    return history


def _progress(name: str, steps: int) -> tqdm:
    options: dict[str, Any] = {} if show_progress.get() else {"disable": True}
    return tqdm(
        total=steps,
        desc=name,
        leave=False,
        mininterval=0.2 if sys.stderr.isatty() else 2,  # a log keeps every update
        bar_format="{desc} {percentage:3.0f}%|{bar:20}| {remaining} left{postfix}",
        **options,
    )
