"""The one place where an old model file is brought up to date.

A file holds every parameter of its model. So a new parameter needs an entry here, with the value
under which the older files predict as they did. Without one, those files are refused: the new
default must not apply to them in silence.
"""

from typing import Any

import numpy as np
from scipy.special import expit

from zslkit.errors import ZslkitError, warn

ADDED_PARAMETERS: dict[str, dict[str, Any]] = {
    "DETC": {"log_var_bound": None},
    "SVM": {"C": None},
    "TextGaussian": {"power": 0.7},
    "VZSL": {"unlabeled_weight": "equal", "few_shot_classes": "all"},
}
"""By the name of the class that gained them. They also apply to its subclasses."""


def parameters(cls: Any, saved: dict[str, Any]) -> dict[str, Any]:
    """The `saved` parameters, with a value for each that `cls` has gained since."""
    values, names = dict(saved), cls._get_param_names()  # scikit-learn's list
    for base in cls.__mro__:
        added = ADDED_PARAMETERS.get(base.__name__, {})
        values = {name: value for name, value in added.items() if name in names} | values
    if missing := ", ".join(name for name in names if name not in values):
        message = f"This {cls.__name__} was saved without a value for {missing}."
        if cls.__module__.startswith("zslkit."):
            raise ZslkitError(f"{message} The file is damaged.")
        warn(f"{message} The default is used.")
    return values


def state(cls: type, version: int, saved: dict[str, Any], params: dict[str, Any]) -> dict[str, Any]:
    """The `saved` attributes of a file in that format `version`, as today's class has them."""
    names = {base.__name__ for base in cls.__mro__}
    if "membership_" not in saved:  # such a model cannot reject rows
        saved = saved | {"membership_": None, "before_pool_": None}
        if "KernelGaussian" in names:
            saved["temperature_"] = None  # it was stored, but the chosen one was used
    saved = _from_format_2(names, saved, params) if version <= 2 else saved
    return _from_format_3(saved) if version <= 3 else saved


def _from_format_3(saved: dict[str, Any]) -> dict[str, Any]:
    """Only some methods kept the descriptions of the novel classes, and one under another name."""
    saved = dict(saved)
    if saved["before_pool_"]:
        saved["before_pool_"] = _from_format_3(saved["before_pool_"])
    if "member_cosines_" in saved:
        saved["judges_by_names_"] = saved["member_cosines_"] is not None
    known = saved.pop("known_descriptions_", saved["seen_descriptions_"])
    saved.setdefault("novel_descriptions_", known[len(saved["seen_labels_"]) :])
    return saved


def _from_format_2(
    names: set[str], saved: dict[str, Any], params: dict[str, Any]
) -> dict[str, Any]:
    """Saves the numbers that were constants of the code. `names` are the class and its bases."""
    saved = dict(saved)
    if saved["before_pool_"]:
        saved["before_pool_"] = _from_format_2(names, saved["before_pool_"], params)
    if rule := saved["membership_"]:
        tables = {kind: _with_levels(rule[kind]) for kind in ("novel", "seen")}
        saved["membership_"] = rule | tables
    if "TextGaussian" in names:
        # The biases were the sizes of one pool's classes, which are wrong for any other rows.
        biases = saved.pop("biases_", None)
        had_pool = biases is not None and bool(biases.any())
        saved["default_temperature_"] = 1 + saved["weight_"] / (11.0 if had_pool else 18.0)
        saved["highest_logit_"] = saved["member_cosines_"] = None
    if "TransCLIP" in names:
        saved["text_weight_"] = params["text_weight"]
    return saved


def _with_levels(quantiles: np.ndarray) -> np.ndarray:
    """The p-value at each of the quantiles. It was 0 below them all, and 1 above."""
    levels = expit(np.linspace(-7, 7, 141))
    return np.stack([np.pad(quantiles, 1, mode="edge"), np.r_[0, levels, 1]])
