"""A program that was written against a release keeps working."""

from pathlib import Path

import interface

MOVED = {  # CHANGELOG.md gives each as an upgrade step
    "zslkit.experiments.result": "zslkit.protocol.result",
    "zslkit.experiments": "zslkit.reporting",
}
REMOVED = ("zslkit.maths.losses.soft_margin", "zslkit.maths.self_training.")  # and these too
NOW_OPTIONAL = {  # the metrics of a DataFrame, and the classes of a model that `classify` saved
    "zk.Study.table needs 5 arguments": "zk.Study.table needs 4 arguments",
    "zk.Study.table(metrics) at 4": "zk.Study.table(metrics) at 4, optional",
    "zk.predict needs 3 arguments": "zk.predict needs 2 arguments",
    "zk.predict(classes) at 2": "zk.predict(classes) at 2, optional",
    "zslkit predict needs 3 arguments": "zslkit predict needs 2 arguments",
}


def test_all_that_a_release_offered_is_still_there():
    paths = (Path(__file__).parent / "fixtures").glob("interface_*.txt")
    text = "\n".join(path.read_text("utf-8").strip() for path in paths)
    for old, new in (MOVED | NOW_OPTIONAL).items():
        text = text.replace(old, new)
    promised = {line for line in text.splitlines() if not line.startswith(REMOVED)}
    assert "zslkit run --setting" in promised
    assert sorted(promised - interface.promises()) == []
