"""The datasets that a study lists: loaded, fetched first where that is allowed, or missing."""

import warnings
from dataclasses import dataclass, replace
from typing import Literal

from zslkit.data.benchmarks import imagenet
from zslkit.data.dataset import Dataset
from zslkit.data.demo import generated
from zslkit.data.folders import BENCHMARKS, folder_name
from zslkit.errors import MissingData, ZslkitError, ZslkitWarning
from zslkit.protocol.params import QUICK, DataOptions, Params


@dataclass(frozen=True, eq=False)
class Missing:
    """Takes the place of a dataset that is not there, so that its cells can say so."""

    name: str
    features: str
    embeddings: str
    split: str
    reason: str
    demonstration = False

    @property
    def label(self) -> str:
        asked = ", ".join(filter(None, [self.features, self.embeddings, self.split]))
        return f"{self.name} ({asked})" if asked else self.name

    @property
    def fingerprint(self) -> str:
        return f"{self.label} is missing"

    def may_be(self, *names: str) -> bool:
        """Whether it would load as a dataset with that name, features and embeddings."""
        asked = zip([self.name, self.features, self.embeddings], names, strict=True)
        return all(own.casefold() in ("", name.casefold()) for own, name in asked)


Source = Dataset | Missing
Found = dict[Source, DataOptions]
"""Each source, with the entry of `datasets` that gave it."""
Large = Literal["no", "too", "only"]
UNLISTED = Missing(imagenet.NAME, "", "", "", f"{imagenet.NAME} is not among the datasets.")


def for_study(params: Params, large: Large) -> tuple[Params, Found]:
    """ImageNet takes part in one experiment, so it is left out unless it is all that is listed.

    `large="too"` keeps it. With `"only"`, the first dataset that is there replaces it if it is
    missing, or else `glyphs` does, with the small networks that suit it.
    """
    if large != "only":
        found = gather(params.datasets if large == "too" else usual(params))
        _refuse_unknown(found)
        return params, found
    found = gather([options for options in params.datasets if is_large(options)])
    found = found or {UNLISTED: DataOptions(data=imagenet.NAME)}
    if any(isinstance(source, Dataset) for source in found):
        return params, found
    missing = Found()
    for options in usual(params):
        if isinstance(next(iter(stand_in := gather([options]))), Dataset):
            return params, stand_in | missing | found
        missing |= stand_in
    _refuse_unknown(missing)
    quick = Params.read(QUICK)
    changed = params.model_copy(update={"overrides": quick.overrides})
    return changed, gather(quick.datasets) | missing | found


def _refuse_unknown(found: Found) -> None:
    """With nothing to run, a name that is no benchmark's is a typing mistake."""
    missing = [source for source in found if isinstance(source, Missing)]
    unknown = [source for source in missing if source.name not in BENCHMARKS]
    if unknown and len(missing) == len(found):
        raise ZslkitError(unknown[0].reason)


def with_shared_space(found: list[Source]) -> list[Source]:
    """Those that have one, or else a made-up dataset. Any other says why it is left out."""
    kept: list[Source] = [one for one in found if isinstance(one, Dataset) and one.shared_space]
    left_out = [
        one
        if isinstance(one, Missing)
        else Missing(one.name, one.features, one.embeddings, "", "It has no shared space.")
        for one in found
        if one not in kept and not one.demonstration
    ]
    return [*(kept or [generated.build()]), *left_out]


def gather(listed: list[DataOptions]) -> Found:
    """One source for each entry. Each download is tried once, however many entries need it."""
    failures, sources = dict[str, str](), Found()
    for options in listed:
        try:
            with warnings.catch_warnings(action="ignore", category=ZslkitWarning):  # kept as notes
                sources[_distinct(load(options, failures), sources)] = options
        except MissingData as error:
            asked = options.features or "", options.embeddings or "", options.split or ""
            sources[Missing(folder_name(options.data), *asked, str(error))] = options
    return sources


def _distinct(data: Dataset, earlier: Found) -> Dataset:
    """Tables and figures know a dataset by its label, which two folders may share."""
    if data.label not in [source.label for source in earlier]:
        return data
    return replace(data, _distinction=(f"entry {len(earlier) + 1} of the datasets",))


def load(options: DataOptions, failures: dict[str, str]) -> Dataset:
    """`failures` holds why each download that has been tried went wrong."""
    try:
        return options.load()
    except MissingData as error:
        if not options.fetch:
            raise
        from zslkit.data.fetch import fetch  # pooch is slow to import

        for name in error.downloads:
            try:
                if name not in failures:
                    fetch(name)
            except (ZslkitError, OSError) as failure:
                failures[name] = str(failure)
            if name in failures:
                raise MissingData(f"{error} The download failed: {failures[name]}") from None
    return options.load()


def usual(params: Params) -> list[DataOptions]:
    return [options for options in params.datasets if not is_large(options)] or params.datasets


def is_large(options: DataOptions) -> bool:
    return folder_name(options.data) == imagenet.NAME
