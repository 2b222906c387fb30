"""Figures that more than one notebook draws, in one style."""

import math
from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from zslkit.data.dataset import Dataset
from zslkit.methods.registry import METHODS
from zslkit.protocol.result import NOT_RUN, Outcome, Result, Results, by_dataset
from zslkit.protocol.task import METRIC_NAMES
from zslkit.reporting import figure_files

PALETTE = sns.color_palette("colorblind")
SEEN, UNSEEN = PALETTE[7], PALETTE[9]
SPREAD = ("pi", 100)  # from the lowest seed to the highest
# Okabe and Ito's colours, which people with colour blindness can tell apart.
DISTINCT = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000", "#999999"]
OWN_PLACES = {"vzsl": 0, "detc": 1, "kernel-gaussian": 2, "text-gaussian": 3}  # in that list
COLUMNS = 3
BELOW: dict[str, Any] = {"bbox_to_anchor": (0.5, -0.2), "frameon": False, "fontsize": 9}  # a legend
MARKERS = "osD^vPX*<>p"  # one more than the colours, so that no pair of the two repeats


def panels(
    columns: int = 1, rows: int = 1, width: float = 4.6, height: float = 3.2
) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, row by row. It is not pyplot's, so it does not show by itself."""
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    sns.despine(figure)
    return figure, axes


def show(figure: Figure) -> None:
    """In the notebook alone. `Study.figure` also keeps a figure for the report."""
    from IPython.display import display

    display(figure_files.preview(figure), raw=True)


def title(axes: Axes, text: str) -> None:
    axes.set_title(text, fontsize=10, parse_math=False)


def colour(method: str) -> str:
    """A method's usual colour. The kit's four own methods share theirs with no other."""
    others = DISTINCT[len(OWN_PLACES) :]
    if method in OWN_PLACES:
        return DISTINCT[OWN_PLACES[method]]
    return others[list(METHODS).index(method) % len(others) if method in METHODS else -1]


def bars(results: Results, metric: str = "top1") -> Figure:
    """A panel per dataset and a bar per row, with a line that spans the seeds."""
    figure, drawn = _dataset_panels(results, height=1.1 + 0.42 * len(results))
    for ax, ran in drawn:
        for position, result in enumerate(ran.values()):
            scores, mean = result.to_frame()[metric], result.mean[metric]
            ax.barh(position, mean, height=0.65, color=_colour(result))
            ax.hlines(position, scores.min(), scores.max(), color="black")
            ax.text(scores.max() + 1.5, position, f"{mean:.1f}", va="center")
        ax.set_yticks(range(len(ran)), list(map(str, ran)), parse_math=False)
        ax.set(xlabel=_axis(metric), xlim=(0, 100), ylim=(len(ran) - 0.4, -0.6))
    return figure


def curves(
    lines: Mapping[str, Results], xlabel: str, metric: str = "top1", levels: Results | None = None
) -> Figure:
    """A panel per dataset. Each line's results are labelled by their place on the x axis.

    Those places are evenly spaced. `levels` are drawn as horizontal lines. Bands span the seeds.
    """
    points = {(name, x): row for name, line in lines.items() for x, row in line.items()}
    places = list(dict.fromkeys(x for _, x in points))
    flat = {(name, None): row for name, row in (levels or {}).items()}
    figure, drawn = _dataset_panels(points | flat)
    colours = _colours((name, one) for (name, _), row in (points | flat).items() for one in row)
    for ax, ran in drawn:
        for name in [*lines, *(levels or {})]:
            own = {x: result for (line, x), result in ran.items() if line == name}
            if not own:
                continue
            first, style = next(iter(own.values())), {"marker": "o"}
            if None in own:
                own, style = {places[0]: first, places[-1]: first}, {"linestyle": "--"}
            scores = pd.concat({places.index(x): r.to_frame()[metric] for x, r in own.items()})
            options = {"label": name, "color": colours[name], "errorbar": SPREAD, **style}
            sns.lineplot(x=scores.index.get_level_values(0), y=scores.to_numpy(), ax=ax, **options)
        ax.set_xticks(range(len(places)), list(map(str, places)))
        ax.set(xlabel=xlabel, ylabel=_axis(metric))
        ax.legend(loc="upper center", ncols=2, **BELOW)
    figure.set_figheight(figure.get_figheight() * 1.15)
    return figure


def loss_curves(results: Results, adapting: bool = False) -> Figure:
    """A panel per dataset, and a line for each row and loss term. Bands span the seeds."""
    history, unit = ("adapt_history", "Round") if adapting else ("history", "Epoch")
    figure, drawn = _dataset_panels(results)
    for ax, ran in drawn:
        losses = pd.DataFrame(
            {unit: step, "Loss per image": value, "line": f"{label}: {term}"}
            for label, result in ran.items()
            for run in result.runs
            for term, values in run[history].items()
            for step, value in enumerate(values, start=1)
            if term != "loss"
        )
        palette = dict(zip(losses["line"].unique(), cycle(DISTINCT)))
        options = {"hue": "line", "style": "line", "palette": palette, "errorbar": SPREAD}
        sns.lineplot(losses, x=unit, y="Loss per image", ax=ax, **options)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set_ylim(bottom=min(0, ax.get_ylim()[0]))
        sns.move_legend(ax, "upper center", title=None, **BELOW)
    figure.set_figheight(figure.get_figheight() * 1.25)
    return figure


def seen_unseen_curves(results: Results) -> Figure:
    """A panel per dataset, and for each row the curve of seed 0, with a dot where it stands."""
    figure, drawn = _dataset_panels(results, height=4.2)
    colours = _colours((label, one) for label, row in results.items() for one in row)
    for ax, ran in drawn:
        for label, result in ran.items():
            curve, scores = result.runs[0]["curve"], result.runs[0]["metrics"]
            name = f"{label}: area {scores['ausuc']:.1f}"
            ax.plot(curve["unseen"], curve["seen"], color=colours[label], label=name)
            ax.scatter(scores["unseen"], scores["seen"], color=colours[label], zorder=3)
        ax.set(xlabel="Unseen accuracy U (%)", ylabel="Seen accuracy S (%)")
        ax.set(xlim=(0, 102), ylim=(0, 102))
        ax.legend(frameon=False, fontsize=9)
    return figure


def against_time(results: Results) -> Figure:
    """A panel per dataset: top-1 against the seconds of a fit. Lines span the seeds."""
    figure, drawn = _dataset_panels(results, height=4.6)
    markers, handles = dict(zip(results, cycle(MARKERS))), {}
    for ax, ran in drawn:
        for label, result in ran.items():
            runs, colour = result.to_frame(), _colour(result)
            seconds, scores = runs["fit_seconds"].mean(), runs["top1"]
            ax.vlines(seconds, scores.min(), scores.max(), color=colour)
            style: dict[str, Any] = {"marker": markers[label], "edgecolors": "black", "lw": 0.4}
            handles[str(label)] = ax.scatter(seconds, scores.mean(), 60, [colour], **style)
        ax.set(xscale="log", xlabel="Training time (s)", ylabel=_axis("top1"))
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter("")
    if handles:
        figure.legend(handles.values(), handles, loc="outside right center", frameon=False)
        figure.set_figwidth(figure.get_figwidth() + 1.8)
    return figure


def by_epoch(test: Results, validation: Results) -> Figure:
    """A panel per dataset: top-1 after each epoch of seed 0, with a star at the best on test."""
    both = {(label, "test"): row for label, row in test.items()}
    both |= {(label, "validation"): row for label, row in validation.items()}
    figure, drawn = _dataset_panels(both, height=3.8)
    for ax, ran in drawn:
        for (label, on), result in ran.items():
            scores, colour = result.by_epoch().iloc[0], _colour(result)
            ax.plot(scores, "-" if on == "test" else "--", color=colour, label=f"{label}, {on}")
            if on == "test":
                ax.scatter(scores.idxmax(), scores.max(), 130, [colour], marker="*", zorder=3)
        ax.set(xlabel="Epoch", ylabel=_axis("top1"))
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.legend(frameon=False, fontsize=9)
    return figure


def picture(data: Dataset, row: int, side: int = 300) -> Any:
    """For `imshow`: a row's photograph, or else its pixels. None if it has neither."""
    if data.image_files and data.image_files[row].exists():
        from zslkit.own_data.images import pictures

        return pictures.thumbnail(data.image_files[row], side)
    return data.X[row].reshape(data.image_shape) if data.image_shape else None


def some_classes(data: Dataset, count: int = 3) -> Figure:
    """That many seen and unseen classes, each with any image and its strongest attributes."""
    roles = {"Seen": data.seen, "Unseen": data.unseen}
    drawn = {role: pd.Series(own).sample(frac=1, random_state=0) for role, own in roles.items()}
    attributes = data.classes.rename(columns=data.attribute_names)
    figure, axes = panels(2 * 2, count, width=2.4, height=1.1)
    for ax in axes:
        ax.set_axis_off()
    for side, (role, labels) in enumerate(drawn.items()):
        for line, label in enumerate(labels[:count]):
            left, right = axes[4 * line + 2 * side :][:2]
            if (image := picture(data, int((data.y == label).argmax()))) is not None:
                left.imshow(image, cmap="Greys")
                left.set_anchor("E")
            strongest = attributes.loc[label].nlargest(4).loc[lambda values: values != 0]
            lines = [f"{role}: {label}", *(f"{k} = {v:.2g}" for k, v in strongest.items())]
            right.text(0, 0.5, "\n".join(lines), size=9, va="center", parse_math=False)
    figure.suptitle(data.label, size=10, parse_math=False)
    return figure


def answers(result: Result, count: int = 20) -> Figure:
    """Some test images of seed 0, drawn at random, each under the class that it was given.

    For rows that are not pixels and have no image file, it shows the most frequent mistakes.
    """
    data, table = result.data, result.predictions().query("seed == 0")
    shown = table.sample(min(len(table), count), random_state=0)
    photos = data.image_files and all(data.image_files[row].exists() for row in shown["row"])
    if not (photos or data.image_shape):
        return _mistakes(table)
    columns, *size = (4, 2.8, 2.3) if photos else (10, 0.9, 1.25)
    figure, axes = panels(columns, math.ceil(len(shown) / columns), *size)
    for ax in axes:
        ax.set_axis_off()
    for ax, (_, row, predicted, true) in zip(axes, shown.itertuples(index=False), strict=False):
        ax.imshow(picture(data, row), cmap="Greys")
        title(ax, f"{predicted}\n" + ("right" if predicted == true else f"is {true}"))
        ax.title.set_color("black" if predicted == true else PALETTE[3])
    return figure


def confusions(data: Dataset, mistakes: pd.DataFrame, count: int = 6) -> Figure:
    """The commonest pairs in `mistakes`, which are rows of `Result.predictions`.

    Where the rows are pixels, each pair shows a mistaken image above one of the class it was given.
    """
    pairs = mistakes.groupby(["true", "predicted"])["row"].agg(["size", "first"])
    pairs = pairs.nlargest(count, "size")
    if not (data.image_shape and len(pairs)):
        return _bars_of_mistakes(pairs["size"], "Images")
    figure, axes = panels(len(pairs), 2, 1.4, 1.7)
    for column, ((true, predicted), (size, row)) in enumerate(
        zip(pairs.index, pairs.to_numpy(), strict=True)
    ):
        top, bottom = axes[column], axes[column + len(pairs)]
        for ax, pixels in [(top, data.X[row]), (bottom, data.X[data.y == predicted][0])]:
            ax.imshow(pixels.reshape(data.image_shape), cmap="Greys")
            ax.set_axis_off()
        title(top, f"{size} of {true}")
        title(bottom, f"taken for {predicted}")
        top.title.set_fontsize(15)
        bottom.title.set_fontsize(15)
    return figure


def _mistakes(table: pd.DataFrame, count: int = 10) -> Figure:
    shares = table.groupby("true")["predicted"].value_counts(normalize=True) * 100
    wrong = shares[[true != predicted for true, predicted in shares.index]].nlargest(count)
    return _bars_of_mistakes(wrong, "Share of the class's test rows (%)", 106)


def _bars_of_mistakes(wrong: pd.Series, axis: str, limit: float | None = None) -> Figure:
    figure, [ax] = panels(width=8, height=1.2 + 0.4 * len(wrong))
    ax.bar_label(ax.barh(range(len(wrong)), wrong, color=PALETTE[3]), fmt="%.0f", padding=3)
    names = [f"{true}\ntaken for {predicted}" for true, predicted in wrong.index]
    ax.set_yticks(range(len(wrong)), names, parse_math=False, fontsize=9)
    ax.set(xlabel=axis, xlim=(0, limit))
    ax.invert_yaxis()
    title(ax, "The most frequent mistakes" if len(wrong) else "No row is wrong")
    return figure


def _dataset_panels(
    results: Results, height: float = 3.2
) -> tuple[Figure, list[tuple[Axes, dict[Any, Result]]]]:
    """A titled panel for each dataset. Lists those with results, and marks the rest."""
    datasets = list(by_dataset(results))
    columns = min(COLUMNS, len(datasets))
    width = 6 if columns == 1 else 4.4
    figure, axes = panels(columns, math.ceil(len(datasets) / columns), width, height)
    drawn = []
    for ax, (data, ran) in zip(axes, datasets, strict=False):
        title(ax, data.label)
        if ran:
            drawn.append((ax, ran))
        else:
            ax.set_axis_off()
            ax.text(0.5, 0.5, NOT_RUN, ha="center", color="dimgrey", transform=ax.transAxes)
    for ax in axes[len(datasets) :]:
        ax.remove()
    return figure, drawn


def _colour(result: Result) -> str:
    return colour(result.runs[0]["method"])


def _colours(lines: Iterable[tuple[Any, Outcome]]) -> dict[Any, str]:
    """By its label, a line's colour: that of its method, unless an earlier line has taken it."""
    usual = {label: _colour(one) for label, one in lines if isinstance(one, Result)}
    spare = cycle([one for one in reversed(DISTINCT) if one not in usual.values()] or DISTINCT)
    colours: dict[Any, str] = {}
    for label, own in usual.items():
        colours[label] = next(spare) if own in colours.values() else own
    return colours


def _axis(metric: str) -> str:
    return "Harmonic mean H (%)" if metric == "harmonic" else f"{METRIC_NAMES[metric]} accuracy (%)"
