"""From a dataset's name or folder to a `Dataset`."""

import os
import warnings
from pathlib import Path

from zslkit.data import xlsa17
from zslkit.data.dataset import Dataset
from zslkit.errors import ZslkitError, ZslkitWarning, suggest

BUILT_IN = "glyphs"
BENCHMARKS = ("AWA1", "AWA2", "APY", "CUB", "SUN")


def data_home() -> Path:
    """Where downloads go, and where `load` looks for a dataset by name."""
    return Path(os.environ.get("ZSLKIT_DATA") or "~/.cache/zslkit").expanduser()


def load(
    data: str | os.PathLike[str] = BUILT_IN,
    *,
    features: str | None = None,
    embeddings: str | None = None,
    split: str | None = None,
) -> Dataset:
    """Load `"glyphs"`, a folder, or a dataset by its name under `ZSLKIT_DATA`.

    In a folder, `features` names FEATURES.mat (default `"res101"`) and `embeddings` names
    EMBEDDINGS_splits.mat (default `"att"`, or the only one there). `split` defaults to the
    dataset's own.
    """
    if isinstance(data, str) and data.casefold() == BUILT_IN:
        from zslkit.data import glyphs  # it imports matplotlib, which nothing else here needs

        dataset = glyphs.build()
    else:
        folder = _find(data)
        dataset = xlsa17.read(folder, folder_name(folder), features, embeddings)
    for option, wanted in {"features": features, "embeddings": embeddings, "split": split}.items():
        actual = getattr(dataset, option)
        if wanted and wanted.casefold() != actual.casefold():
            raise ZslkitError(f'{dataset.name} has no {option} "{wanted}", only "{actual}".')
    for note in dataset.notes:
        warnings.warn(f"{dataset.name}: {note}", ZslkitWarning, stacklevel=2)
    return dataset


def folder_name(folder: str | os.PathLike[str]) -> str:
    """The name that a folder gives its dataset. A link keeps its own."""
    name = Path(os.path.normpath(Path(folder).absolute())).name
    return name.upper() if name.upper() in BENCHMARKS else name


def _find(data: str | os.PathLike[str]) -> Path:
    path, home = Path(data).expanduser(), data_home()
    if path.is_dir():
        return path
    if path.exists():
        raise ZslkitError(f"{path} is a file. Name the folder that holds it.")
    # The second place is where unzipping the archive by hand leaves them.
    folders = [*sorted(home.glob("xlsa17/data/*/")), *sorted(home.glob("[!.]*/"))]
    known = {folder.name.casefold(): folder for folder in folders if any(folder.glob("*.mat"))}
    if str(data).casefold() in known:
        return known[str(data).casefold()]
    if str(data).upper() in BENCHMARKS:
        raise ZslkitError(
            f"{data} is not in {home}. Download it with `zslkit fetch xlsa17`, or point "
            "ZSLKIT_DATA at the folder that holds it."
        )
    names = [BUILT_IN, *BENCHMARKS, *(folder.name for folder in known.values())]
    raise ZslkitError(
        f'"{data}" is neither a folder nor a dataset in {home}. {suggest(data, names)}'
    )
