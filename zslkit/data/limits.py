"""How large a matrix may be. Readers ask before they read one, from its file's header."""

import math

from zslkit.errors import ZslkitError

MOST_ROWS, MOST_COLUMNS = 20_000_000, 100_000
COPIES = 2  # a fit may hold the features, and the training rows scaled


def check(
    path: object, shape: tuple[int, ...], itemsize: int = 4, columns: int | None = None
) -> None:
    """`columns` is the axis of `shape` that holds the features. By default it is the shorter."""
    shape = (*shape, 1)[0], math.prod(shape[1:])
    axis = int(shape[1] <= shape[0]) if columns is None else columns
    rows, width = shape[1 - axis], shape[axis]
    if rows > MOST_ROWS or width > MOST_COLUMNS:
        raise ZslkitError(
            f"{path} is too large: about {rows:,} × {width:,} values, where the limit is "
            f"{MOST_ROWS:,} × {MOST_COLUMNS:,}."
        )
    needed = rows * width * max(itemsize + 4, 4 * COPIES)
    if needed > 2**30:
        import psutil  # not needed for training on anything smaller

        if needed > (memory := psutil.virtual_memory().total):
            raise ZslkitError(
                f"{path} is too large: its {rows:,} × {width:,} values need about "
                f"{needed / 2**30:.0f} GB of memory, and this machine has {memory / 2**30:.0f}."
            )
