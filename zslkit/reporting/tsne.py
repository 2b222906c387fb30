"""t-SNE maps of some unseen classes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from openTSNE import TSNE

from zslkit.data.dataset import Dataset
from zslkit.reporting.plots import PALETTE

ROWS_PER_CLASS = 100
RING = 0.05  # the room that a numbered ring needs, as a share of the map's side
COLOURS, MARKERS = [PALETTE[i] for i in (0, 1, 2, 3, 4, 7, 8, 9)], "o^sDvP<>"


def sample(data: Dataset, classes: int) -> tuple[pd.Index, np.ndarray]:
    """A seeded draw of up to `classes` unseen classes, and of their test rows."""
    rng = np.random.default_rng(0)
    labels = data.unseen[np.sort(rng.permutation(len(data.unseen))[:classes])]
    rows = rng.permutation(data.test_unseen)
    return labels, np.concatenate([rows[data.y[rows] == c][:ROWS_PER_CLASS] for c in labels])


def embed(points: Any) -> np.ndarray:
    """Barnes-Hut t-SNE, [n, 2]. Points that are to be compared must be embedded in one call."""
    rows = np.asarray(points, dtype=np.float64)
    tsne = TSNE(
        perplexity=min(30, (len(rows) - 1) / 3),
        neighbors="exact",
        negative_gradient_method="bh",
        random_state=0,
    )
    return np.asarray(tsne.fit(rows))


def draw(
    ax: Axes, xy: np.ndarray, y: np.ndarray, labels: pd.Index, means: np.ndarray | None = None
) -> None:
    """A colour and a shape for each of `labels`, and its number at its row of `means`.

    A number that would hide another stands above it, with a line to its place.
    """
    rings: list[np.ndarray] = []
    room = RING * np.ptp(xy, axis=0)
    for number, label in enumerate(labels):
        colour = COLOURS[number % len(COLOURS)]
        marker = MARKERS[number // len(COLOURS) % len(MARKERS)]
        across, up = xy[y == label].T
        ax.scatter(across, up, s=12, color=colour, marker=marker, alpha=0.8, linewidths=0)
        if means is not None:
            ring = np.array(means[number], dtype=float)
            while any(np.hypot(*(ring - other) / room) < 1 for other in rings):
                ring[1] += room[1] / 4
            rings.append(ring)
            ax.plot(*np.transpose([means[number], ring]), color=colour)
            disc = {"boxstyle": "circle,pad=0.2", "fc": "white", "ec": colour, "lw": 2}
            ax.text(ring[0], ring[1], str(number + 1), size=8, ha="center", va="center", bbox=disc)
    ax.set(xticks=[], yticks=[], xlabel="t-SNE 1 (no unit)", ylabel="t-SNE 2 (no unit)")


def legend(ax: Axes, source: Axes, labels: pd.Index, **options: Any) -> Legend:
    """On `ax`, the key to what `draw` put on `source`."""
    names = [f"{n}  {c}" if source.texts else str(c) for n, c in enumerate(labels, start=1)]
    key = ax.legend(source.collections, names, frameon=False, markerscale=2, **options)
    for text in key.get_texts():
        text.set_parse_math(False)
    return key
