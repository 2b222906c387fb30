"""What a fitted model holds: its attributes, of which some may be `nn.Module`s."""

from copy import deepcopy
from typing import Any, TypeVar

import torch
from torch import nn

from zslkit import hardware
from zslkit.errors import ZslkitError
from zslkit.estimator import model_file
from zslkit.estimator.core import Core, overrides
from zslkit.estimator.inputs import NotFitted

M = TypeVar("M", bound=Core)


def modules(model: Core) -> dict[str, nn.Module]:
    return {name: value for name, value in vars(model).items() if isinstance(value, nn.Module)}


def device(model: Core) -> torch.device:
    return model.scaling_["description_mean"].device


def build(model: Core) -> None:
    """New modules. They start on the CPU, so that a seed gives the same weights on every device."""
    model._build()
    for module in modules(model).values():
        module.to(device(model))


def set_fitted(model: M, fitted: bool) -> M:
    for module in modules(model).values():
        module.train(not fitted).zero_grad()
    model.is_fitted_ = fitted
    return model


def require_fitted(model: Core) -> None:
    if not model.is_fitted_:
        raise NotFitted(f"This {type(model).__name__} is not fitted yet. Call fit first.")


def fitted_copy(model: M) -> M:
    """A copy that can be scored or adapted, also in the middle of a stage."""
    return set_fitted(deepcopy(model), True)


def of(model: Core) -> dict[str, Any]:
    """All but the parameters and the pool's answers, as `restore` takes it."""
    state = vars(model) | {name: module.state_dict() for name, module in modules(model).items()}
    left_out = {*model.get_params(deep=False), "pool_scores_", "transduction_"}
    return {name: value for name, value in state.items() if name not in left_out}


def restore(model: M, state: dict[str, Any]) -> M:
    """Make an unfitted model the one whose attributes were saved as `state`."""
    model.__dict__.update(state)
    with hardware.isolated(model.seed, device(model), model.threads), torch.no_grad():
        build(model)
    built = modules(model)
    model.__dict__.update({name: value for name, value in state.items() if name not in built})
    for name, module in built.items():
        module.load_state_dict(state[name])
    return set_fitted(model, True)


def to_bytes(model: Core) -> bytes:
    """The content of its model file."""
    require_fitted(model)
    if modules(model) and not overrides(model, "_build"):
        raise ZslkitError(
            f"To be saved, {type(model).__name__} must create its nn.Module attributes in "
            "_build(), so that load_model can create them again."
        )
    return model_file.content(type(model), model.get_params(deep=False), of(model))


def is_restored(model: Core, copy: Core) -> bool:
    """Whether `copy` has the numbers that training left in the modules, beside their weights.

    A file holds only weights and buffers. A user's module may also count or keep other things.
    """
    usual = vars(nn.Module())

    def attributes(one: Core) -> bytes:
        parts = [part for module in modules(one).values() for part in module.modules()]
        values = [
            {name: v for name, v in vars(part).items() if name not in usual and not callable(v)}
            for part in parts
        ]
        return model_file.content(Core, {}, {"modules": values})

    try:
        return attributes(model) == attributes(copy)
    except ZslkitError:  # it is nothing that a file can hold, and so cannot be compared
        return False
