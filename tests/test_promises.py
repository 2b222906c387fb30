"""A program that was written against a release's manual keeps working."""

from pathlib import Path

import interface


def test_all_that_a_releases_manual_shows_is_still_there():
    paths = (Path(__file__).parent / "fixtures").glob("names_*.txt")
    promised = {line for path in paths for line in path.read_text("utf-8").splitlines()}
    assert "zslkit run --setting" in promised
    assert sorted(promised - interface.promises()) == []
