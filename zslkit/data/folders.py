"""From a dataset's name or folder to a `Dataset`."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from zslkit import files
from zslkit.data import random_split, splits
from zslkit.data.benchmarks import awa2_text, imagenet, vgg19, xlsa17
from zslkit.data.benchmarks.matlab import MatFile
from zslkit.data.dataset import Dataset
from zslkit.errors import MissingData, ZslkitError, suggest

BUILT_IN = "glyphs"
BENCHMARKS = (*xlsa17.BENCHMARKS, imagenet.NAME)
PLAIN_FILES = re.compile(
    r"(?i)(classes|features)\.(csv|tsv|xlsx|npy)|classes\.json|features\.npz|labels\.csv"
)


def data_home() -> Path:
    """Where downloads go, and where `load` looks for a dataset by name."""
    return files.expand(os.environ.get("ZSLKIT_DATA") or "~/.cache/zslkit")


def load(
    data: str | os.PathLike[str] = BUILT_IN,
    *,
    features: str | None = None,
    embeddings: str | None = None,
    split: str | None = None,
    descriptions: str | os.PathLike[str] | None = None,
) -> Dataset:
    """Load `"glyphs"`, a folder, or a dataset by its name under `ZSLKIT_DATA`.

    In an xlsa17 folder, `features` names FEATURES.mat (default `"res101"`) and `embeddings` names
    EMBEDDINGS_splits.mat (default `"att"`, or the only one there; `"att+sent"` joins two).
    `split` defaults to the dataset's own, and can be `"standard"` for AwA, CUB and SUN, or
    `"random:K"` for other classes, drawn with the seed K, or `"fold:K/N"` for the K-th of N folds
    of all classes. `descriptions` names a class table of your own, or a text file of word vectors,
    in place of the dataset's.
    """
    return read(data, features, embeddings, split, descriptions).checked()


def read(
    data: str | os.PathLike[str],
    features: str | None,
    embeddings: str | None,
    split: str | None,
    descriptions: str | os.PathLike[str] | None = None,
) -> Dataset:
    """`load`, with the split unchecked: to audit it, or to fit on all rows."""
    is_drawn = random_split.is_drawn(split)
    dataset = _as_stored(data, features, embeddings, None if is_drawn else split)
    if descriptions is not None:
        from zslkit.own_data.descriptions import attach

        dataset = attach(dataset, files.expand(descriptions))
    return random_split.named(dataset, split) if split and is_drawn else dataset


def _as_stored(
    data: str | os.PathLike[str], features: str | None, embeddings: str | None, split: str | None
) -> Dataset:
    if isinstance(data, str) and data.casefold() == BUILT_IN:
        from zslkit.data.demo import glyphs  # it imports matplotlib, which nothing else here needs

        dataset = glyphs.build()
    elif (folder := find(data)) is None:
        raise _absent(data, features, embeddings)
    else:
        dataset = _in_layout(folder, folder_name(folder), features, embeddings, split)
        dataset = replace(dataset, attribute_names=_attribute_names(folder, dataset))
    if dataset.split == splits.CUSTOM and (split or "").strip().casefold() == "proposed":
        note = 'Its split does not have the published sizes, so it is not called "proposed".'
        dataset, split = replace(dataset, notes=(*dataset.notes, note)), None
    for option, wanted in {"features": features, "embeddings": embeddings, "split": split}.items():
        actual = getattr(dataset, option)
        if wanted and wanted.casefold().replace(" ", "") != actual.casefold().replace(" ", ""):
            raise ZslkitError(f'{dataset.name} has no {option} "{wanted}". Its own is "{actual}".')
    return dataset


def folder_name(folder: str | os.PathLike[str]) -> str:
    """The name that a folder gives its dataset. A link keeps its own."""
    name = Path(os.path.normpath(Path(folder).absolute())).name
    return {known.casefold(): known for known in BENCHMARKS}.get(name.casefold(), name)


def find(data: str | os.PathLike[str]) -> Path | None:
    """The folder that `data` is, or that has its name under the data folder."""
    path = files.expand(data)
    if path.is_dir():
        return path
    if path.exists():
        raise ZslkitError(f"{path} is a file. Name the folder that holds it.")
    return _at_home().get(str(data).casefold())


def embeddings_of(data: str) -> list[str]:
    """The kinds of description that a dataset's files offer, without reading them whole."""
    if data.casefold() == BUILT_IN:
        return ["att"]
    with suppress(ZslkitError):
        if (folder := find(data)) is not None:
            paths = {k: v for k, v in xlsa17.mat_files(folder).items() if k.endswith(xlsa17.SPLITS)}
            inside = [
                name for path in paths.values() for name in xlsa17.matrices(MatFile(path, []))
            ]
            kinds = [*(stem.removesuffix(xlsa17.SPLITS) for stem in paths), *inside, "word2vec"]
            return [*kinds, *(name.removeprefix("att_") for name in inside)]
    return []


def _in_layout(
    folder: Path, name: str, features: str | None, embeddings: str | None, split: str | None
) -> Dataset:
    """A folder with xlsa17 files may also hold VGG-19 ones, which `features` then chooses."""
    has_splits = any(stem.endswith(xlsa17.SPLITS) for stem in xlsa17.mat_files(folder))
    if (features or "").casefold() == "vgg19" or not has_splits:
        for file, reader in {vgg19.CUB: vgg19.read_cub, vgg19.AWA: vgg19.read_awa}.items():
            if (folder / file).exists():
                return reader(folder, name)
    if not has_splits:
        if (folder / imagenet.FILE).exists():
            return imagenet.read(folder, name)
        awa2 = not _is_plain(folder) and awa2_text.find(folder, "testclasses.txt")
        if awa2 or awa2_text.find(folder, awa2_text.FEATURES):
            return awa2_text.read(folder, name)
        if _is_plain(folder) or not (name in BENCHMARKS or any(folder.glob("*.mat"))):
            from zslkit.own_data import plain

            return plain.read(folder, name, embeddings)
    if embeddings and "+" in embeddings:
        return xlsa17.read_joined(folder, name, features, embeddings, split)
    return xlsa17.read(folder, name, features, embeddings, split)


def _is_plain(folder: Path) -> bool:
    return any(PLAIN_FILES.fullmatch(path.name) for path in folder.iterdir())


def _attribute_names(folder: Path, data: Dataset) -> dict[str, str]:
    """From the numbered list that comes with CUB or AwA, if it has a line for each attribute.

    The columns keep their numbers, since a saved model knows its attributes by those.
    """
    columns = [name for name in data.classes if re.fullmatch(r"att_\d+", str(name))]
    for path in filter(Path.is_file, [folder / "attributes.txt", folder / "predicates.txt"]):
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        names = re.findall(r"^[ \t]*\d+[ \t]+(\S.*?)\s*$", text, re.MULTILINE)
        if len(set(names)) == len(names) == len(columns):
            return dict(zip(columns, names, strict=True))
    return {}


def _at_home() -> dict[str, Path]:
    home = data_home()  # the first place is where unzipping the archive by hand leaves them
    folders = [*sorted(home.glob("xlsa17/data/*/")), *sorted(home.glob("[!.]*/"))]
    return {
        folder.name.casefold(): folder
        for folder in folders
        if any(folder.glob("*.mat"))
        or _is_plain(folder)
        or awa2_text.find(folder, awa2_text.FEATURES)
    }


def _absent(
    data: str | os.PathLike[str], features: str | None, embeddings: str | None
) -> MissingData:
    name, home = folder_name(data), data_home()
    if name not in BENCHMARKS or name.casefold() != str(data).casefold():
        hint = suggest(data, [BUILT_IN, *BENCHMARKS, *(f.name for f in _at_home().values())])
        return MissingData(f'"{data}" is neither a folder nor a dataset in {home}. {hint}')
    cause = f"{name} is not in {home}, the folder that ZSLKIT_DATA sets."
    if name == imagenet.NAME:
        return MissingData(
            f"{cause} It has no stable download: get {imagenet.FILE}, which accompanies the SAE "
            f"code of Kodirov et al. (2017), and put it in {home / name}."
        )
    return xlsa17.absent(cause, name, xlsa17.file_stems(features, embeddings))
