"""The key of a run covers the code that computes it, also after a file has moved."""

import grimp
import pytest

from zslkit import files, source
from zslkit.running import keys

CHANGE_NO_RESULT = {
    "zslkit",
    "zslkit.bookkeeping",
    "zslkit.errors",
    "zslkit.files",
    "zslkit.source",
}


def test_a_pattern_that_matches_no_file_fails_loudly():
    with pytest.raises(FileNotFoundError, match=r"moved/\*\.py"):
        source.of_package("maths/*.py", "moved/*.py")


def test_every_module_that_a_method_can_reach_is_part_of_its_key():
    graph = grimp.build_graph("zslkit", cache_dir=None)
    reached = graph.find_upstream_modules("zslkit.methods", as_package=True)
    shared = {
        ".".join(path.relative_to(files.PACKAGE.parent).with_suffix("").parts)
        for pattern in keys.SHARED_FILES
        for path in files.PACKAGE.glob(pattern)
    }
    shared = {name.removesuffix(".__init__") for name in shared}
    assert "zslkit.maths.gaussians" in reached
    left = {name for name in reached - shared if not name.startswith(source.FOLLOWED)}
    assert left <= CHANGE_NO_RESULT
