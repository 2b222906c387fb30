"""The parameters that every notebook takes, checked in one place.

A params file is YAML that papermill passes to a notebook as it is.
"""

import re
import reprlib
from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

import pydantic
from pydantic import BaseModel, Field, PrivateAttr, field_validator, model_validator

from zslkit import files, hardware
from zslkit.data.dataset import Dataset
from zslkit.data.folders import BENCHMARKS, BUILT_IN, embeddings_of, folder_name, load
from zslkit.errors import ZslkitError, suggest
from zslkit.estimator.base import Method
from zslkit.methods import registry
from zslkit.protocol import params_file

INCIDENTAL = {"jobs", "scheduler", "out"}  # they say where the work is done, and not what it is
FOR_COMMANDS = {"only", "tuned"}  # a params file may have them, but a notebook does not
SEARCH_SPACE = "search_space"  # among a method's overrides: the values that tuning may try
STAND_INS = ("PLACES", "ZJL")  # for SUN and ImageNet. A paper's file may have values for them
QUICK = files.shipped("params") / "quick.yaml"  # the notebooks' own defaults


class _Model(BaseModel):
    """An unknown name is an error, and one left empty takes its default."""

    model_config = pydantic.ConfigDict(coerce_numbers_to_str=True)

    @classmethod
    def of(cls, values: Any, source: str) -> Self:
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            where = "".join(f"{part}: " for part in first["loc"] if isinstance(part, str))
            cause = first["msg"].removeprefix("Value error, ")
            raise ZslkitError(f"{source}: {where}{cause}") from None

    @model_validator(mode="before")
    @classmethod
    def _known_names(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            raise ValueError(f'expected lines of "name: value", not {reprlib.repr(values)}')
        for name in values:
            if name not in cls.model_fields:
                hint = suggest(name, cls.model_fields)
                if name in ("on", "setting", "shots"):
                    hint = f"It is the option --{name} of `zslkit run`."
                raise ValueError(f'"{name}" is not a parameter. {hint}')
        given = {name: value for name, value in values.items() if value is not None}
        return {name: str(v) if isinstance(v, Path) else v for name, v in given.items()}


class DataOptions(_Model):
    data: str = Field(min_length=1)
    features: str | None = None
    embeddings: str | None = None
    split: str | None = None
    fetch: bool = False
    """Whether to download what is missing."""
    descriptions: str | None = None
    """A class table or word vectors of the user's, in place of the dataset's own."""
    _dataset: Dataset | None = PrivateAttr(None)
    """In a notebook, `datasets` may hold a `Dataset` itself."""

    @model_validator(mode="wrap")
    @classmethod
    def _from_any_form(cls, value: Any, validate: Any) -> Self:
        """A name or a `Dataset` stands for the mapping."""
        data = value.name if isinstance(value, Dataset) else value
        options = validate(data if isinstance(data, dict) else {"data": data})
        options._dataset = value if isinstance(value, Dataset) else None
        return options

    def load(self) -> Dataset:
        return self._dataset or load(**self.model_dump(exclude={"fetch"}))


class Params(_Model):
    datasets: list[DataOptions] = Field(default=[DataOptions(data=BUILT_IN)], min_length=1)
    seeds: pydantic.PositiveInt = 1
    methods: list[str] = []
    skip: list[str] = registry.SLOW
    """Methods that are not run, while `methods` is empty."""
    overrides: dict[str, dict[str, Any] | None] = {}
    trials: pydantic.NonNegativeInt = 0
    """Of tuning, for each method and dataset."""
    splits: pydantic.NonNegativeInt = 0
    """The class splits over which a claim is judged. With 0, it is judged on the dataset's own."""
    quick: bool = False
    """On a demonstration set, the notebooks then shorten their sweeps."""
    only: list[str] = []
    """The notebooks that `reproduce` runs, by number. Empty for all."""
    device: str = "auto"
    jobs: pydantic.PositiveInt = 1
    scheduler: str | None = None
    """The address of a Dask cluster, which then does the runs."""
    out: str = "results"
    tuned: bool = False
    """Set in a file that a search wrote. Its overrides are a start for the next search."""

    @classmethod
    def read(cls, path: Path | None, **changes: Any) -> Self:
        """A file's parameters, with `changes` on top. A built-in file needs only its name."""
        values = {} if path is None else params_file.read(path)
        if isinstance(values, dict):
            values |= {name: value for name, value in changes.items() if value is not None}
        return cls.of(values, str(path or "options"))

    def dataset(self, **options: str | None) -> DataOptions:
        """The one dataset that `options` pick out or name, with what they leave open filled in."""
        given = {name: value for name, value in options.items() if value is not None}
        entries = self.datasets
        if "data" in given:
            name = folder_name(given["data"]).casefold()
            entries = [entry for entry in entries if folder_name(entry.data).casefold() == name]
        agreeing = [entry for entry in entries if entry.model_copy(update=given) == entry]
        merged = [entry.model_copy(update=given) for entry in agreeing or entries]
        if any(entry != merged[0] for entry in merged):
            raise ZslkitError(
                "The params file lists several datasets. Choose one with --data, and with "
                "--features or --embeddings if it is listed twice."
            )
        return merged[0] if merged else DataOptions.of(given, "options")

    def on_data(self, **options: str | None) -> Self:
        """With the dataset that `options` name alone, or else with `options` on every dataset."""
        given = {name: value for name, value in options.items() if value is not None}
        if "data" not in given:
            return self.model_copy(
                update={"datasets": [entry.model_copy(update=given) for entry in self.datasets]}
            )
        chosen = self.dataset(**given)
        name, overrides = _scope(folder_name(chosen.data)), {}
        for method, block in self.overrides.items():
            shared, by_dataset = _divide(block)
            own = {k: v for k, v in by_dataset.items() if k.partition("/")[0] == name}
            overrides[method] = shared | own
        overrides = {method: block for method, block in overrides.items() if block}
        return self.model_copy(update={"datasets": [chosen], "overrides": overrides})

    def skipped(self) -> list[str]:
        """Those of `skip` that would otherwise run. It is ignored when `methods` is given."""
        return [] if self.methods else self.skip

    def skip_note(self) -> str:
        names = ", ".join(registry.lookup(name).display_name for name in self.skipped())
        return f'The parameter "skip" leaves out {names}. params/full.yaml runs every method.'

    def method(self, name: str, data: Dataset, /, **fixed: Any) -> Method:
        """Defaults, then overrides for the method, the dataset and its embeddings, then `fixed`."""
        cls = registry.lookup(name)
        values: dict[str, Any] = {"device": self.device} if "device" in cls().get_params() else {}
        taken = {"calibrate", *cls().get_params(deep=False)}
        values |= {k: v for k, v in self._inherited(cls, data).items() if k in taken} | fixed
        if "seed" in values:
            raise ZslkitError("A run sets seed itself, from 0 to seeds - 1. Set seeds instead.")
        return registry.create(name, values)

    def search_space(
        self,
        method: Method,
        data: Dataset,
        setting: str = "zsl",
        shots: int = 0,
        held: Collection[str] = (),
    ) -> dict[str, Any]:
        """What tuning searches: the space in `overrides`, or else all that they leave unset.

        The parameters that the caller has `held` are left out of either.
        """
        own, given = method.search_space_for(setting, shots), self._inherited(type(method), data)
        if SEARCH_SPACE in given:
            space = _checked_space(type(method), given[SEARCH_SPACE])
            for_other_settings = method.search_space_for("transductive-gzsl", 1).keys() - own.keys()
            left_out = {*held, *for_other_settings}
        else:
            space, left_out = own, set(held) if self.tuned else {*held, *given}
        return {name: values for name, values in space.items() if name not in left_out}

    def _inherited(self, cls: type[Method], data: Dataset) -> dict[str, Any]:
        """What `overrides` sets for that method on that data.

        A user's subclass inherits its parents' overrides, so that both run at the same size. A
        default that the subclass sets itself stays.
        """
        values: dict[str, Any] = {}
        lineage = [cls] if cls in registry.METHODS.values() else reversed(cls.__mro__)
        for base in lineage:
            values = {key: value for key, value in values.items() if key not in vars(base)}
            if SEARCH_SPACE in values:
                inherited = values[SEARCH_SPACE].items()
                values[SEARCH_SPACE] = {k: v for k, v in inherited if k not in vars(base)}
            values |= self._overrides_of(base, data)
        return values

    def _overrides_of(self, cls: type, data: Dataset) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, block in self.overrides.items():
            if registry.lookup(key) is cls:
                shared, by_dataset = _divide(block)
                values |= shared
                for scope in (data.name, f"{data.name}/{data.embeddings}"):
                    values |= by_dataset.get(_scope(scope), {})
        return values

    @field_validator("splits")
    @classmethod
    def _several(cls, count: int) -> int:
        if count == 1:
            raise ValueError("give 2 or more, or 0 for the dataset's own split")
        return count

    @field_validator("datasets", "methods", "skip", "only", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> list[Any]:
        """One item stands for a list of one, and a class for its name."""
        items = value if isinstance(value, list | tuple) else [value]
        return [registry.name_of(item) if isinstance(item, type) else item for item in items]

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        """Every mistake shows before any training, in whichever method or dataset it is."""
        for name in [*self.methods, *self.skip]:
            registry.lookup(name)
        listed = [folder_name(entry.data) for entry in self.datasets]
        names = [BUILT_IN, *BENCHMARKS, *STAND_INS, *listed]
        for name, block in self.overrides.items():
            shared, by_dataset = _divide(block)
            _checked_space(name, shared.pop(SEARCH_SPACE, {}))
            registry.create(name, shared)
            for scope, values in by_dataset.items():
                dataset, slash, embeddings = scope.partition("/")
                if dataset not in map(_scope, names):
                    hint = suggest(dataset, names)
                    raise ValueError(f'overrides: "{dataset}" is not among the datasets. {hint}')
                known = self._embeddings(dataset) if slash else set()
                if known and not {*embeddings.split("+")} <= known:
                    hint = suggest(embeddings, sorted(known))
                    raise ValueError(
                        f'overrides: {dataset} has no embeddings "{embeddings}". {hint}'
                    )
                registry.create(name, values)
        if not self.scheduler:  # whose workers may have devices that this machine lacks
            hardware.resolve_device(self.device)
        return self

    def _embeddings(self, dataset: str) -> set[str]:
        """The kinds of description that are listed for that dataset, or that it could have.

        Empty for one that is neither listed nor on this machine.
        """
        entries = [e for e in self.datasets if _scope(folder_name(e.data)) == dataset]
        listed = [e._dataset.embeddings if e._dataset else e.embeddings or "" for e in entries]
        listed += [Path(e.descriptions).name for e in entries if e.descriptions]
        found = [
            kind for data in [dataset, *(e.data for e in entries)] for kind in embeddings_of(data)
        ]
        usual = ["att", "sent"] if (entries or found) and dataset != BUILT_IN else []
        return {*_scope("+".join([*listed, *found, *usual])).split("+")} - {""}


def _checked_space(method: str | type[Method], space: Any) -> dict[str, list[Any]]:
    """Each value as the method takes it: YAML reads 1e-4 as text."""
    if not (isinstance(space, dict) and all(isinstance(v, list) and v for v in space.values())):
        raise ZslkitError(f"{SEARCH_SPACE} lists the values to try, as in {{epochs: [10, 30]}}.")
    return {
        name: [getattr(registry.create(method, {name: value}), name) for value in values]
        for name, values in space.items()
    }


def _scope(name: str) -> str:
    return re.sub(r"\s*([/+])\s*", r"\1", str(name).casefold())


def _divide(block: dict[str, Any] | None) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """One method's overrides: its parameters, and the mappings, which are parameters by dataset."""
    scopes = {name: value for name, value in (block or {}).items() if isinstance(value, dict)}
    scopes.pop(SEARCH_SPACE, None)
    shared = {name: value for name, value in (block or {}).items() if name not in scopes}
    by_scope = {_scope(name): value for name, value in scopes.items()}
    if twice := [name for name in scopes if by_scope[_scope(name)] is not scopes[name]]:
        raise ZslkitError(f'overrides: "{twice[0]}" is set again, in other letter case.')
    return shared, by_scope
