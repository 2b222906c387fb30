"""Methods by name: on the command line, in params files and in saved models."""

import json
import os
import pkgutil
from collections.abc import Mapping
from operator import attrgetter
from typing import Any

import numpy as np

from zslkit import hardware
from zslkit.errors import ZslkitError, suggest
from zslkit.estimator import migrations, model_file, parameters, state
from zslkit.estimator.base import Method
from zslkit.methods import baselines
from zslkit.methods.detc import DETC
from zslkit.methods.kernel_gaussian import KernelGaussian
from zslkit.methods.text_gaussian import TextGaussian
from zslkit.methods.vzsl import VZSL

METHODS: dict[str, type[Method]] = {"vzsl": VZSL, "detc": DETC, "kernel-gaussian": KernelGaussian}
METHODS |= {cls.display_name.lower(): cls for cls in attrgetter(*baselines.__all__)(baselines)}
METHODS["text-gaussian"] = TextGaussian
SLOW = ["cvae", "f-clswgan", "cada-vae", "e-pgn", "zsl-ada"]  # skipped in notebooks, unless asked
TRANSDUCTIVE = ["tstd", "dmap", "zsl-ada"]  # without unlabelled rows, only a first stage is left


def lookup(name: str | type[Method]) -> type[Method]:
    """A built-in method's class, the one that `module:Class` names, or the class itself."""
    if isinstance(name, type) and issubclass(name, Method):
        return name
    if not isinstance(name, str):
        raise ZslkitError(f"A method must be a name or a subclass of zslkit.Method, not {name!r}.")
    if name.casefold() in METHODS:
        return METHODS[name.casefold()]
    if ":" not in name:
        raise ZslkitError(f'There is no method "{name}". {suggest(name, METHODS)}')
    try:
        cls = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ZslkitError(f'Cannot import the method "{name}": {error}.') from error
    if not (isinstance(cls, type) and issubclass(cls, Method)):
        raise ZslkitError(f'"{name}" is not a subclass of zslkit.Method.')
    return cls


def name_of(cls: type[Method]) -> str:
    """The reverse of `lookup`."""
    names = {method: name for name, method in METHODS.items()}
    return names.get(cls, f"{cls.__module__}:{cls.__qualname__}")


def inductive() -> list[str]:
    """The built-in methods that need neither shots nor unlabelled rows."""
    names = [name for name, cls in METHODS.items() if not cls.traits.needs_shots]
    return [name for name in names if name not in TRANSDUCTIVE]


def first_stage_note(name: str, setting: str) -> str | None:
    """What to say if a transductive method has no unlabelled rows in that setting."""
    if name not in TRANSDUCTIVE or "transductive" in setting:
        return None
    return (
        f"{METHODS[name].display_name} is a transductive method. In the setting {setting} it has "
        "no unlabelled rows, so its figures are those of its first stage alone."
    )


def parameters_of(method: Method) -> dict[str, Any]:
    """Its parameters as JSON values, less the seed, which belongs to each run."""
    params = method.get_params(deep=False) | ({"calibrate": True} if method.calibrate else {})
    params.pop("seed", None)
    text = json.dumps(params, default=lambda v: v.item() if isinstance(v, np.generic) else repr(v))
    return json.loads(text)


def create(name: str | type[Method], values: Mapping[str, Any]) -> Method:
    """An unfitted method, with parameters as a command line or a params file gives them."""
    cls = lookup(name)
    taken = cls().get_params(deep=False)
    defaults = {"calibrate": False} | taken
    for key in values:
        if key not in defaults:
            name = name if isinstance(name, str) else name_of(cls)
            raise ZslkitError(f'{name} has no parameter "{key}". {suggest(key, defaults)}')
    parsed = {key: parameters.parse(value, defaults[key]) for key, value in values.items()}
    method = cls(**{key: value for key, value in parsed.items() if key in taken})
    method.set_params(**{key: value for key, value in parsed.items() if key not in taken})
    parameters.check(method)
    return method


def changed(method: Method, values: Mapping[str, Any]) -> Method:
    """An unfitted copy, with those values."""
    own = method.get_params(deep=False) | {"calibrate": method.calibrate}
    return create(type(method), {**own, **values})


def load_model(
    path: str | os.PathLike[str], *, cls: type[Method] | None = None, device: str | None = None
) -> Method:
    """Open a file written by `save`, on `device` or else the model's own `device` parameter.

    A file never triggers an import or runs code, so a model of your own class needs `cls`.
    """
    header, restore = model_file.read(path)
    try:
        saved = header["class"]
        if cls is None and header["built_in"]:
            cls = {method.__name__: method for method in METHODS.values()}.get(saved)
        if cls is None or cls.__name__ != saved:
            raise ZslkitError(
                f"{path} holds a {saved}. Open it with load_model(..., cls={saved}), "
                f"or on the command line with --method module:{saved}."
            )
        model = cls(**migrations.parameters(cls, restore("params", "cpu")))
        if device is not None and "device" in model.get_params():
            model.device = device
        parameters.check(model)
        fitted = restore("state", hardware.resolve_device(model.device))
        state.restore(model, migrations.state(cls, header["format"], fitted, model.get_params()))
    except (KeyError, TypeError, AttributeError, RuntimeError, MemoryError) as error:
        if hardware.is_out_of_memory(error):
            raise ZslkitError(
                f'Out of memory while loading {path}. Free some, or set device to "cpu".'
            ) from error
        raise ZslkitError(f"{path} is damaged, or its class has changed: {error}") from error
    return model
