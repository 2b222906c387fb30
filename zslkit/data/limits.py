"""How large a matrix may be. Readers ask before they read one, from its file's header."""

from pathlib import Path

from zslkit.errors import ZslkitError

MOST_ROWS, MOST_COLUMNS = 20_000_000, 100_000
COPIES = 2  # a fit may hold the features, and the training rows scaled


def check(path: Path, shape: tuple[int, ...], itemsize: int = 4) -> None:
    """Either side of `shape` may be the rows."""
    rows, columns = max(shape, default=0), min(shape) if len(shape) > 1 else 1
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        raise ZslkitError(
            f"{path} is too large: about {rows:,} × {columns:,} values, where the limit is "
            f"{MOST_ROWS:,} × {MOST_COLUMNS:,}."
        )
    needed = rows * columns * max(itemsize + 4, 4 * COPIES)
    if needed > 2**30:
        import psutil  # not needed for training on anything smaller

        if needed > (memory := psutil.virtual_memory().total):
            raise ZslkitError(
                f"{path} is too large: its {rows:,} × {columns:,} values need about "
                f"{needed / 2**30:.0f} GB of memory, and this machine has {memory / 2**30:.0f}."
            )
