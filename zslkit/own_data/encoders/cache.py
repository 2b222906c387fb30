"""Vectors that were computed before. The cache only saves time, so no fault of it stops a run."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from tqdm import tqdm

from zslkit import files
from zslkit.errors import warn

Vectors = dict[str, np.ndarray]
Compute = Callable[[list[list[str]]], Iterator[Vectors]]


class Cache:
    """One SQLite file, in `folder` or else in the user's cache folder.

    A key must stand for all that a vector depends on: the content, and how it is embedded.
    """

    def __init__(self, folder: Path | None = None) -> None:
        home = files.expand(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
        self.path = (folder or home / "zslkit" / "vectors") / "vectors.sqlite"
        self._can_write = True

    def vectors(self, keys: Sequence[str], compute: Compute, batch: int, title: str) -> Vectors:
        """The stored ones, and those that `compute` gives for the other keys, a batch at a time.

        Each batch is stored when it is done, so an interrupted run can go on from there.
        """
        distinct = list(dict.fromkeys(keys))
        found = self._read(distinct)
        if pending := [key for key in distinct if key not in found]:
            batches = [pending[start : start + batch] for start in range(0, len(pending), batch)]
            with tqdm(total=len(distinct), initial=len(found), desc=title, unit="") as bar:
                for part, done in zip(batches, compute(batches), strict=True):
                    self._write(done)
                    found |= done
                    bar.update(len(part))
        return found

    def _read(self, keys: list[str]) -> Vectors:
        found = {}
        try:
            with closing(sqlite3.connect(self.path)) as database:
                for key in keys:
                    query = database.execute("SELECT vector FROM vectors WHERE key = ?", [key])
                    for (content,) in query:
                        found[key] = np.frombuffer(content, np.float32)
        except sqlite3.OperationalError:  # there is none yet, or writing will say what is wrong
            pass
        except (sqlite3.DatabaseError, TypeError, ValueError):  # it is damaged
            with suppress(OSError):
                self.path.unlink()
            return {}
        return found

    def _write(self, vectors: Vectors) -> None:
        if not self._can_write:
            return
        rows = [(key, vector.astype(np.float32).tobytes()) for key, vector in vectors.items()]
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path)) as database, database:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector)"
                )
                database.executemany("REPLACE INTO vectors VALUES (?, ?)", rows)
        except (OSError, sqlite3.Error) as error:
            self._can_write = False
            warn(
                f"The cache {self.path} cannot be written ({error}). The answers are the same, "
                "but the next run must compute these vectors again."
            )
