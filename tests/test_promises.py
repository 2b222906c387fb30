"""A program that was written against a release keeps working."""

from pathlib import Path

import interface


def test_all_that_a_release_offered_is_still_there():
    paths = list((Path(__file__).parent / "fixtures").glob("interface_*.txt"))
    promised = {line for path in paths for line in path.read_text("utf-8").splitlines()}
    assert "zslkit run --setting" in promised
    assert sorted(promised - interface.promises()) == []
