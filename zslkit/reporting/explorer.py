"""A figure with controls, for a notebook. Where nobody can touch it, it is a still picture."""

from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets as widgets
from IPython import get_ipython
from IPython.display import display
from matplotlib.figure import Figure

from zslkit.reporting import figure_files

STILL = "A still picture. To explore it, run this notebook in JupyterLab."


def explore(
    figure: Figure,
    draw: Callable[..., Any],
    controls: dict[str, widgets.ValueWidget],
    below: Sequence[widgets.Widget] = (),
) -> None:
    """Show the controls and the figure. `draw` gets their values, now and after each change."""

    def update(change: object = None) -> None:
        draw(**{name: control.value for name, control in controls.items()})
        figure.canvas.draw_idle()

    update()
    for control in controls.values():
        control.observe(update, "value")
    content: dict[str, Any] = figure_files.preview(figure) | {"text/plain": STILL}
    if _is_watched():  # a saved notebook keeps the picture too, and GitHub shows that
        row = widgets.HBox(list(controls.values()), layout={"flex_flow": "row wrap"})
        box = widgets.VBox([row, _canvas(figure), *below])
        view = {"version_major": 2, "version_minor": 0, "model_id": box.model_id}
        content["application/vnd.jupyter.widget-view+json"] = view
    display(content, raw=True)


def _is_watched() -> bool:
    """An editor offers to answer `input()` when it runs a cell. papermill and nbval do not."""
    kernel = getattr(get_ipython(), "kernel", None)
    return bool(kernel and kernel.get_parent()["content"].get("allow_stdin"))


def _canvas(figure: Figure) -> widgets.Widget:
    """It passes the mouse to the figure's own handlers, and has a toolbar to zoom with."""
    from ipympl.backend_nbagg import Canvas, FigureManager

    canvas = Canvas(figure)
    FigureManager(canvas, 0)
    canvas.header_visible = canvas.footer_visible = canvas.resizable = False
    canvas.toolbar_position = "right"
    return canvas
