"""The datasets that a study lists: loaded, fetched first where that is allowed, or missing."""

import warnings
from dataclasses import dataclass

from zslkit.data.benchmarks import imagenet
from zslkit.data.dataset import Dataset
from zslkit.data.folders import BENCHMARKS, folder_name
from zslkit.errors import MissingData, ZslkitError, ZslkitWarning
from zslkit.protocol.params import DataOptions


@dataclass(frozen=True)
class Missing:
    """Takes the place of a dataset that is not there, so that its cells can say so."""

    name: str
    features: str
    embeddings: str
    split: str
    reason: str
    demonstration = False

    @classmethod
    def of(cls, options: DataOptions, reason: str) -> "Missing":
        asked = (options.features, options.embeddings, options.split)
        features, embeddings, split = (option or "" for option in asked)
        return cls(folder_name(options.data), features, embeddings, split, reason)

    @property
    def label(self) -> str:
        asked = ", ".join(filter(None, [self.features, self.embeddings, self.split]))
        return f"{self.name} ({asked})" if asked else self.name

    @property
    def fingerprint(self) -> str:
        return f"{self.label} is missing"


Source = Dataset | Missing


def gather(listed: list[DataOptions]) -> list[Source]:
    """One source for each entry. Each download is tried once, however many entries need it."""
    failures: dict[str, str] = {}
    sources: list[Source] = []
    for options in listed:
        try:
            with warnings.catch_warnings(action="ignore", category=ZslkitWarning):  # kept as notes
                sources.append(load(options, failures))
        except MissingData as error:
            sources.append(Missing.of(options, str(error)))
    return sources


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


def refuse_typing_error(sources: list[Source]) -> None:
    """With nothing at all to run, a name that is no benchmark's is a mistake."""
    missing = [source for source in sources if isinstance(source, Missing)]
    unknown = [source for source in missing if source.name not in BENCHMARKS]
    if unknown and len(missing) == len(sources):
        raise ZslkitError(unknown[0].reason)


def is_large(options: DataOptions) -> bool:
    return folder_name(options.data) == imagenet.NAME
