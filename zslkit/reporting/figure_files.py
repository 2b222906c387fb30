"""A figure as files, and as a picture for a notebook or the report."""

import base64
import io
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def contents(caption: str, figure: "Figure") -> dict[str, str | bytes]:
    """Of its files, by suffix: the figure as .png and .pdf, and its caption as .txt."""
    pictures = {kind: _render(figure, kind, dpi=200) for kind in ("png", "pdf")}
    return {"txt": f"{caption}\n", **pictures}


def preview(figure: "Figure") -> dict[str, str]:
    return {"image/png": base64.b64encode(_render(figure, "png", dpi=100)).decode()}


def _render(figure: "Figure", kind: str, dpi: int) -> bytes:
    import matplotlib

    buffer = io.BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # journals refuse Type 3 fonts
        figure.savefig(buffer, format=kind, dpi=dpi)
    figure.set_layout_engine("none")  # it is laid out now, and that takes half the time
    return buffer.getvalue()
