"""The one place where an old model file is brought up to date.

A file holds every parameter of its model. So a new parameter needs an entry here, with the value
under which the older files predict as they did. Without one, those files are refused: the new
default must not apply to them in silence.
"""

from typing import Any

from zslkit.errors import ZslkitError, warn

ADDED_PARAMETERS: dict[str, dict[str, Any]] = {
    "DETC": {"log_var_bound": None},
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


def state(cls: type, saved: dict[str, Any]) -> dict[str, Any]:
    """The `saved` attributes. Files from before `membership_` cannot reject rows."""
    if "membership_" in saved:
        return saved
    if any(base.__name__ == "KernelGaussian" for base in cls.__mro__):
        saved = saved | {"temperature_": None}  # it was stored, but the chosen one was used
    return saved | {"membership_": None, "before_pool_": None}
