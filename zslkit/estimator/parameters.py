"""The values that a method's parameters may take, declared in its type annotations.

Checked here and not by pydantic, so that training needs only torch and the scientific stack.
"""

import inspect
import math
import re
import reprlib
import typing
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, get_args, get_origin

import yaml

from zslkit.errors import ZslkitError


class Rule(NamedTuple):
    wording: str
    holds: Callable[[float], bool]


Count = Annotated[int, Rule("a whole number from 1 to 2³¹", lambda n: 1 <= n <= 2**31)]
BatchSize = Annotated[int, Rule("a whole number, 2 or more", lambda n: n >= 2)]
Seed = Annotated[int, Rule("a whole number from 0 to 2³² - 1", lambda n: 0 <= n < 2**32)]
Positive = Annotated[float, Rule("a number above 0", lambda x: 0 < x < math.inf)]
Weight = Annotated[float, Rule("a number, 0 or more", lambda x: 0 <= x < math.inf)]
Rate = Annotated[float, Rule("a number, at least 0 and below 1", lambda x: 0 <= x < 1)]
Share = Annotated[float, Rule("a number from 0 to 1", lambda x: 0 <= x <= 1)]
Shrinkage = Annotated[float, Rule("a number from 0.01 to 1", lambda x: 0.01 <= x <= 1)]
C = TypeVar("C", bound=type)


@typing.dataclass_transform(kw_only_default=True, eq_default=False)
def estimator(cls: C) -> C:
    """Make each annotated attribute a keyword parameter, and complete the class's docstring.

    Its sections "Parameters" and "Attributes" gain the entries of its base classes, so that
    `help()` explains all of them in one place.
    """
    dataclass(cls, kw_only=True, repr=False, eq=False)
    entries: dict[str, str] = {}
    for base in cls.__mro__:
        found = re.findall(r"\n    (\w+): (.*(?:\n {8}.*)*)", inspect.cleandoc(base.__doc__ or ""))
        entries |= {name: f"\n    {name}: {text}" for name, text in found if name not in entries}
    taken = "".join(entries.get(field.name, "") for field in fields(cls))
    fitted = "".join(text for name, text in entries.items() if name.endswith("_"))
    summary = re.split("\n\n(Parameters|Attributes):", inspect.cleandoc(cls.__doc__ or ""))[0]
    cls.__doc__ = f"{summary}\n\nParameters:{taken}\n\nAttributes:{fitted}"
    return cls


def check(cls: type, values: dict[str, Any]) -> None:
    """Refuse a value that its annotation in `cls` rules out."""
    hints = typing.get_type_hints(cls, include_extras=True)
    for name, value in values.items():
        hint = hints.get(name)
        if type(None) in get_args(hint):  # optional
            hint = None if value is None else get_args(hint)[0]
        options = get_args(hint)
        if hint is bool:
            wording, valid = "true or false", isinstance(value, bool)
        elif get_origin(hint) is Literal:
            wording, valid = f"one of {', '.join(map(str, options))}", value in options
        elif get_origin(hint) is Annotated and isinstance(rule := options[1], Rule):
            number = isinstance(value, Integral if options[0] is int else Real)
            wording = rule.wording
            valid = number and not isinstance(value, bool) and rule.holds(value)
        else:
            continue
        if not valid:
            raise ZslkitError(
                f"{cls.__name__}'s {name} must be {wording}, not {reprlib.repr(value)}."
            )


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
