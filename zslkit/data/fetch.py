"""Download the xlsa17 benchmarks, and check what arrived.

Its authors publish no checksum and have replaced the archive in place. So the contents are
checked against the published sizes, and the hash of whatever arrived is recorded.
"""

import filecmp
import json
import shutil
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import pooch

from zslkit import files
from zslkit.data import xlsa17
from zslkit.data.folders import data_home
from zslkit.errors import ZslkitError, suggest

URL = "https://datasets.d2.mpi-inf.mpg.de/xian/xlsa17.zip"
FILES = ("res101.mat", "att_splits.mat")


class Sizes(NamedTuple):
    images: int
    seen_classes: int
    unseen_classes: int
    train_rows: int
    test_seen_rows: int
    test_unseen_rows: int
    attributes: int
    feature_width: int = 2048


EXPECTED = {
    "AWA1": Sizes(30_475, 40, 10, 19_832, 4_958, 5_685, 85),
    "AWA2": Sizes(37_322, 40, 10, 23_527, 5_882, 7_913, 85),
    "APY": Sizes(15_339, 20, 12, 5_932, 1_483, 7_924, 64),
    "CUB": Sizes(11_788, 150, 50, 7_057, 1_764, 2_967, 312),
    "SUN": Sizes(14_340, 645, 72, 10_320, 2_580, 1_440, 102),
}


def fetch(name: str, url: str | None = None) -> Path:
    """Put the benchmarks in the data folder, unless they are there and sound. Returns it."""
    if name.casefold() != "xlsa17":
        hint = "It comes with xlsa17." if name.upper() in EXPECTED else suggest(name, ["xlsa17"])
        raise ZslkitError(f'There is no download called "{name}". {hint}')
    home, url = data_home(), url or URL
    try:
        _verify(home)
    except ZslkitError:
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home, prefix=".xlsa17-") as staging:
            _install(url, Path(staging), home)
    return home


def _install(url: str, staging: Path, home: Path) -> None:
    """Nothing in `home` changes until all that arrived has passed its checks."""
    archive = staging / "xlsa17.zip"
    print(f"Downloading {url}", file=sys.stderr)
    try:
        pooch.HTTPDownloader(progressbar=True, chunk_size=2**20)(url, archive, None)
    except OSError as error:
        raise ZslkitError(
            f"Could not download {url} ({error}). Try again, name a mirror with --url, or unzip "
            f"a copy of the archive in {home}."
        ) from error
    members = [Path(dataset, file) for dataset in EXPECTED for file in FILES]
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
    """Only the expected members are read, and the archive has no say in where they go."""
    with zipfile.ZipFile(archive) as source:
        for member in members:
            (folder / member).parent.mkdir(exist_ok=True)
            with (
                source.open(f"xlsa17/data/{member.as_posix()}") as packed,
                (folder / member).open("wb") as unpacked,
            ):
                shutil.copyfileobj(packed, unpacked)


def _verify(folder: Path) -> None:
    for name, expected in EXPECTED.items():
        data = xlsa17.read(folder / name, name, "res101", "att")
        counted = [data.X, data.seen, data.unseen, data.train, data.test_seen, data.test_unseen]
        found = [*map(len, counted), data.classes.shape[1], data.X.shape[1]]
        for what, count, published in zip(Sizes._fields, found, expected, strict=True):
            if count != published:
                raise ZslkitError(
                    f"{name} has {what.replace('_', ' ')}: {count:,}, published: {published:,}."
                )


def _move(new: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    if target.exists() and not filecmp.cmp(new, target, shallow=False):
        kept = target.with_name(f"{target.name}.{pooch.file_hash(str(target))[:8]}.bak")
        target.replace(kept)
        print(f"{target} differed from the download, and is now {kept.name}", file=sys.stderr)
    new.replace(target)
