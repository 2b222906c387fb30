"""A method's parameters are its annotated attributes. pydantic checks their values."""

import inspect
import re
import reprlib
import typing
from collections.abc import Hashable
from dataclasses import dataclass, is_dataclass
from functools import cache
from typing import Annotated, Any

import numpy as np
import yaml
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from zslkit.errors import ZslkitError, warn
from zslkit.estimator import users_code

Count = Annotated[int, Field(ge=1, le=2**31)]
BatchSize = Annotated[int, Field(ge=2)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Shrinkage = Annotated[float, Field(ge=0.01, le=1)]


def declare(cls: type) -> None:
    """Give `cls` a constructor that takes its parameters, unless it has one of its own.

    A parameter is a public attribute with an annotation and a default, which no base class has
    as a `ClassVar`. A new default for an inherited parameter needs no annotation.
    """
    constructors = [base for base in cls.__mro__[:-1] if "__init__" in vars(base)]
    if not all("__dataclass_fields__" in vars(base) for base in constructors):
        return
    inherited = {name: one.type for name, one in getattr(cls, "__dataclass_fields__", {}).items()}
    annotations = inherited | inspect.get_annotations(cls)
    reserved = {
        name
        for base in cls.__mro__
        for name, hint in inspect.get_annotations(base).items()
        if typing.get_origin(hint) is typing.ClassVar
    }
    declared = {
        name: annotations[name]
        for name, default in vars(cls).items()
        if name in annotations.keys() - reserved
        if name == name.strip("_") and isinstance(default, Hashable)
    }
    cls._own_docstring = cls.__doc__ = cls.__doc__ or cls.__name__  # type: ignore[attr-defined]
    if declared:
        written, cls.__annotations__ = inspect.get_annotations(cls), declared
        dataclass(cls, kw_only=True, repr=False, eq=False)  # it reads the annotations
        cls.__annotations__ = written
    cls.__doc__ = _whole_docstring(cls)


def check(model: Any) -> None:
    """Refuse a value that its annotation does not allow, and name a parameter with no effect."""
    for name in sorted(users_code.unread_parameters(type(model)) - model._passed_parameters()):
        warn(
            f"{type(model).__name__} declares the parameter {name}, but none of its methods reads "
            "it, and no model_class takes an argument of that name. So its value changes nothing."
        )
    hints = typing.get_type_hints(type(model), include_extras=True)
    for name, value in ({"calibrate": model.calibrate} | model.get_params(deep=False)).items():
        if hints.get(name, str) is str:  # a device is checked where it is used
            continue
        try:
            _validator(hints[name]).validate_python(
                value.item() if isinstance(value, np.generic) else value
            )
        except ValidationError as error:
            rule = error.errors()[0]["msg"].replace("Input should", "must").replace("a valid", "a")
            raise ZslkitError(
                f"{type(model).__name__}'s {name} {rule}, not {reprlib.repr(value)}."
            ) from None


def parse(value: Any, default: Any) -> Any:
    """A parameter from a command line or YAML, where `false` or `1e-5` can arrive as text."""
    if isinstance(value, str) and not isinstance(default, str):
        for read in (int, float, yaml.safe_load):
            try:
                value = read(value)
                break
            except (ValueError, yaml.YAMLError):
                continue
    # 1 and 1.0 are one value, and should find the same stored run.
    return float(value) if type(value) is int and type(default) is float else value


@cache
def _validator(hint: Any) -> TypeAdapter[Any]:
    if is_dataclass(hint):  # pydantic takes no configuration for one
        return TypeAdapter(hint)
    return TypeAdapter(hint, config=ConfigDict(strict=True, arbitrary_types_allowed=True))


def _whole_docstring(cls: type) -> str:
    """With the "Parameters" and "Attributes" of its bases too, so that `help()` explains all."""
    entries: dict[str, str] = {}
    for base in cls.__mro__:
        docstring = inspect.cleandoc(vars(base).get("_own_docstring", base.__doc__ or ""))
        found = re.findall(r"\n    (\w+): (.*(?:\n {8}.*)*)", docstring)
        entries |= {name: f"\n    {name}: {text}" for name, text in found if name not in entries}
    taken = "".join(entries.get(name, "") for name in inspect.signature(cls).parameters)
    fitted = "".join(text for name, text in entries.items() if name.endswith("_"))
    summary = re.split("\n\n(Parameters|Attributes):", inspect.cleandoc(cls.__doc__ or ""))[0]
    return f"{summary}\n\nParameters:{taken}\n\nAttributes:{fitted}"
