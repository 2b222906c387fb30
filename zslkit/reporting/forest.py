"""A forest plot: a line for each difference, with its interval."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.figure import Figure

from zslkit.maths.bootstrap import Interval
from zslkit.reporting import plots

WIDTH, INCHES_A_LINE, MOST_CHARACTERS = 7.5, 0.19, 52
STYLES = {  # the colour and the marker of each kind of line
    "holds": (plots.PALETTE[0], "o"),
    "negligible": (plots.PALETTE[2], "s"),
    "inconclusive": ("dimgrey", "D"),
    "reversed": (plots.PALETTE[3], "v"),
    "p < 0.05": (plots.PALETTE[0], "o"),
    "p ≥ 0.05": ("dimgrey", "D"),
}


class Line(NamedTuple):
    heading: str
    """Lines that share one stand together under it. It may be empty."""
    label: str
    difference: Interval
    kind: str
    """One of `STYLES`."""


def plot(lines: Sequence[Line], title: str, quantity: str, margin: float = 0) -> Figure:
    """A band shades the differences within `margin` of zero."""
    figure, [ax] = plots.panels(width=WIDTH)
    places, texts, height, handles = [], [], 0.0, {}

    def add_text(text: str) -> None:
        nonlocal height
        wrapped = textwrap.wrap(text, MOST_CHARACTERS, max_lines=4) or [""]
        places.append(height + len(wrapped) / 2)
        texts.append("\n".join(wrapped))
        height += 0.8 * len(wrapped) + 0.4

    headings = []
    for heading in dict.fromkeys(line.heading for line in lines):
        if heading:
            headings.append(len(texts))
            add_text(heading)
        for _, label, gap, kind in (line for line in lines if line.heading == heading):
            add_text(label)
            colour, marker = STYLES[kind]
            ax.hlines(places[-1], gap.low, gap.high, color=colour)
            [handles[kind]] = ax.plot(gap.estimate, places[-1], marker, color=colour, markersize=5)
    ax.set_yticks(places, texts, parse_math=False, fontsize=8.5)
    for number in headings:
        ax.get_yticklabels()[number].set_fontweight("bold")
    ax.tick_params(axis="y", length=0)
    ax.axvline(0, color="black", linewidth=0.8)
    if margin:
        ax.axvspan(-margin, margin, color="0.92", zorder=0)
    ax.set_xlabel(f"{quantity} (points)", parse_math=False)
    ax.set_ylim(height + 0.3, -0.3)
    kinds = [kind for kind in STYLES if kind in handles]
    legend = [handles[kind] for kind in kinds]
    figure.legend(legend, kinds, loc="outside lower right", ncols=len(kinds), frameon=False)
    figure.suptitle(title, fontsize=10, parse_math=False, wrap=True)
    figure.set_figheight(1.3 + INCHES_A_LINE * height)
    return figure
