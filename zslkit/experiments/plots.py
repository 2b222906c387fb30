"""Figures that more than one notebook draws, in one style."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from zslkit.experiments.result import Result
from zslkit.methods.registry import METHODS

PALETTE = sns.color_palette("colorblind")
SEEN, UNSEEN = PALETTE[7], PALETTE[9]


def panels(
    columns: int = 1, rows: int = 1, width: float = 4.2, height: float = 3.1
) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, row by row. It is not pyplot's, so only `Study.figure` shows it."""
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    sns.despine(figure)
    return figure, axes


def title(axes: Axes, text: str) -> None:
    axes.set_title(text, fontsize=10, parse_math=False)


def colour(method: str) -> tuple[float, float, float]:
    """One colour per method in every figure: its place in the registry."""
    names = list(METHODS)
    return PALETTE[names.index(method) % len(PALETTE) if method in names else 5]


def loss_curves(results: Mapping[str, Sequence[Result]]) -> Figure:
    """A row of panels per dataset and a panel per loss term; the band spans the seeds."""
    curves = pd.DataFrame(
        {"data": row, "method": label, "term": term, "epoch": epoch, "loss": value}
        for label, by_dataset in results.items()
        for row, result in enumerate(by_dataset)
        for run in result.runs
        for term, values in run["history"].items()
        for epoch, value in enumerate(values, start=1)
        if term != "loss"
    )
    terms, datasets = curves["term"].unique(), [r._task.data for r in next(iter(results.values()))]
    colours = {label: colour(runs[0].runs[0]["method"]) for label, runs in results.items()}
    # Variants of a method share its colour. The last row is the method itself, and is solid.
    dashes = {label: (2 * rank, 2) if rank else "" for rank, label in enumerate([*results][::-1])}
    figure, axes = panels(len(terms), len(datasets))
    for (row, column), ax in zip(np.ndindex(len(datasets), len(terms)), axes, strict=True):
        part = curves[(curves["data"] == row) & (curves["term"] == terms[column])]
        sns.lineplot(
            part,
            x="epoch",
            y="loss",
            hue="method",
            style="method",
            dashes=dashes,
            palette=colours,
            errorbar=("pi", 100),
            marker=".",
            ax=ax,
        )
        ax.set(xlabel="Epoch", ylabel=f"{terms[column].capitalize()} loss per image")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.legend(frameon=False)
        title(ax, datasets[row].label)
    return figure
