"""A folder in which to write a paper of one's own."""

import sys
from pathlib import Path

from zslkit import files
from zslkit.protocol.project import MARK

BLANK = "20_my_paper.ipynb"


def create(folder: Path) -> Path:
    """Returns the blank notebook. A file that is there already stays as it is."""
    template = files.shipped("template")
    copies = {Path(name): template / name for name in (MARK, "conftest.py")}
    copies[Path("notebooks", BLANK)] = template / BLANK
    for kind, pattern in {"notebooks": "*.ipynb", "params": "*.yaml"}.items():
        copies |= {
            Path(kind, path.name): path for path in sorted(files.shipped(kind).glob(pattern))
        }
    for name, source in copies.items():
        if (target := folder / name).exists() or target.is_symlink():
            print(f"Kept your {target}", file=sys.stderr)
        else:
            files.write(target, source.read_bytes())
    return folder / "notebooks" / BLANK
