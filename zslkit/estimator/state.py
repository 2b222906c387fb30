"""What a fitted model holds: its attributes, of which some may be `nn.Module`s."""

from copy import deepcopy
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from zslkit import hardware
from zslkit.errors import ZslkitError
from zslkit.estimator import model_file, scaling
from zslkit.estimator.inputs import NotFitted

if TYPE_CHECKING:
    from zslkit.estimator.base import Method

M = TypeVar("M", bound="Method")


class Fitted:
    """The types of the attributes that `fit` sets. `Method` explains them."""

    is_fitted_: bool = False
    fit_seconds_: float
    n_features_in_: int
    feature_names_: list[str] | None
    columns_: list[str]
    origin_: dict[str, Any]
    scaling_: scaling.Statistics
    seen_labels_: list[str]
    seen_descriptions_: Tensor
    novel_labels_: list[str]
    offset_: float
    temperature_: float | None
    membership_: dict[str, Any] | None
    before_pool_: dict[str, Any] | None
    transduction_: np.ndarray | None = None
    pool_scores_: pd.DataFrame | None = None
    defaults_: dict[str, Any] | None = None
    precision_: str
    history_: dict[str, list[float]]
    adapt_history_: dict[str, list[float]]


def modules(model: "Method") -> dict[str, nn.Module]:
    return {name: value for name, value in vars(model).items() if isinstance(value, nn.Module)}


def device(model: "Method") -> torch.device:
    return model.scaling_["description_mean"].device


def build(model: "Method") -> None:
    """New modules. They start on the CPU, so that a seed gives the same weights on every device."""
    model._build()
    for module in modules(model).values():
        module.to(device(model))


def set_fitted(model: M, fitted: bool) -> M:
    for module in modules(model).values():
        module.train(not fitted).zero_grad()
    model.is_fitted_ = fitted
    return model


def require_fitted(model: "Method") -> None:
    if not model.is_fitted_:
        raise NotFitted(f"This {type(model).__name__} is not fitted yet. Call fit first.")


def fitted_copy(model: M) -> M:
    """A copy that can be scored or adapted, also in the middle of a stage."""
    return set_fitted(deepcopy(model), True)


def of(model: "Method") -> dict[str, Any]:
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


def to_bytes(model: "Method") -> bytes:
    """The content of its model file."""
    require_fitted(model)
    if modules(model) and not overrides(model, "_build"):
        raise ZslkitError(
            f"To be saved, {type(model).__name__} must create its nn.Module attributes in "
            "_build(), so that load_model can create them again."
        )
    return model_file.content(type(model), model.get_params(deep=False), of(model))


def overrides(model: "Method", name: str) -> bool:
    """Whether its class has replaced that method of `Method`."""
    return sum(name in vars(cls) for cls in type(model).__mro__) > 1
