"""Download the xlsa17 benchmarks or CUB's sentence embeddings, and check what arrived.

The archive's authors publish no checksum and have replaced it in place. So its contents are
checked against the published sizes, and the hash of whatever arrived is recorded.
"""

import filecmp
import json
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pooch

from zslkit import files
from zslkit.data.benchmarks import xlsa17
from zslkit.data.benchmarks.xlsa17 import PUBLISHED, Sizes
from zslkit.data.folders import data_home, find
from zslkit.errors import ZslkitError, suggest

URL = "https://datasets.d2.mpi-inf.mpg.de/xian/xlsa17.zip"
FILES = ("res101.mat", "att_splits.mat")
SENTENCES_URL = (
    "https://raw.githubusercontent.com/Hanzy1996/CE-GZSL/"
    "7bf5358ac4727ea1dc2dc9dec2f453b014500bd8/data/CUB/sent_splits.mat"
)
SENTENCES_SHA256 = "53f542c27e45f3ace55f4465ba2743a1c3400a329c61be7aa116e7ccb77c4087"


def fetch(name: str, url: str | None = None) -> str:
    """Put a download in the data folder, unless it is there and correct. Says where it is."""
    downloads = {"xlsa17": _benchmarks, "cub-sent": _sentences}
    if name.casefold() not in downloads:
        hint = "It comes with xlsa17." if name.upper() in PUBLISHED else suggest(name, downloads)
        raise ZslkitError(f'There is no download called "{name}". {hint}')
    return downloads[name.casefold()](data_home(), url)


def _benchmarks(home: Path, url: str | None) -> str:
    try:
        _verify(home)
    except ZslkitError:
        with _download(url or URL, home, f"unzip a copy of the archive in {home}") as archive:
            _install(url or URL, archive, home)
    return f"{', '.join(PUBLISHED)} are in {home}, and have the published sizes."


def _sentences(home: Path, url: str | None) -> str:
    """Into the folder that `load("CUB")` reads, beside the features."""
    target, url = (find("CUB") or home / "CUB") / "sent_splits.mat", url or SENTENCES_URL
    if not target.exists() or pooch.file_hash(str(target)) != SENTENCES_SHA256:
        with _download(url, target.parent, f"put a copy in {target.parent}") as file:
            if pooch.file_hash(str(file)) != SENTENCES_SHA256:
                raise ZslkitError(f"{url} has the wrong SHA-256, so nothing was kept.")
            _move(file, target)
    return f"CUB's sentence embeddings are in {target}, and have the known SHA-256."


@contextmanager
def _download(url: str, folder: Path, by_hand: str) -> Iterator[Path]:
    """The file at `url`, in a scratch folder inside `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".download-") as staging:
        print(f"Downloading {url}", file=sys.stderr)
        file = Path(staging, "download")
        try:
            pooch.HTTPDownloader(progressbar=True, chunk_size=2**20)(url, file, None)
        except OSError as error:
            raise ZslkitError(
                f"Could not download {url} ({error}). Try `zslkit fetch` again, give it a mirror "
                f"with --url, or {by_hand}."
            ) from error
        yield file


def _install(url: str, archive: Path, home: Path) -> None:
    """Nothing in `home` changes until all that arrived has passed its checks."""
    staging = archive.parent
    members = [Path(dataset, file) for dataset in PUBLISHED for file in FILES]
    try:
        _unpack(archive, members, staging)
        _verify(staging)
    except (zipfile.BadZipFile, zlib.error, KeyError, ZslkitError) as error:
        raise ZslkitError(
            f"{url} is not the xlsa17 archive, so nothing was kept: {error.args[0]}"
        ) from error
    for member in members:
        _move(staging / member, home / member)
    receipt = {"format": 1, "url": url, "sha256": pooch.file_hash(str(archive))}
    files.write(home / "xlsa17.json", json.dumps(receipt, indent=2))


def _unpack(archive: Path, members: list[Path], folder: Path) -> None:
    """Only the expected members are read, and the archive does not choose where they go."""
    with zipfile.ZipFile(archive) as source:
        for member in members:
            (folder / member).parent.mkdir(exist_ok=True)
            with (
                source.open(f"xlsa17/data/{member.as_posix()}") as packed,
                (folder / member).open("wb") as unpacked,
            ):
                shutil.copyfileobj(packed, unpacked)


def _verify(folder: Path) -> None:
    for name, expected in PUBLISHED.items():
        data = xlsa17.read(folder / name, name, "res101", "att")
        data.check()
        for what, count, published in zip(Sizes._fields, Sizes.of(data), expected, strict=True):
            if count != published:
                raise ZslkitError(
                    f"{name} has {what.replace('_', ' ')}: {count:,}, published: {published:,}."
                )


def _move(new: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    if target.exists() and not filecmp.cmp(new, target, shallow=False):
        files.set_aside(target)
    new.replace(target)
