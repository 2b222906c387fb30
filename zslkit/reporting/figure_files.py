"""A figure as files, and as a picture for a notebook or the report."""

import base64
import io
from pathlib import Path
from typing import TYPE_CHECKING

from zslkit import files

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def save(out: Path, stem: str, caption: str, figure: "Figure") -> dict[str, str]:
    """Write it as .png and .pdf, and its caption as .txt. Returns an output's `content`."""
    files.write_output(out, f"{stem}.txt", f"{caption}\n")
    for kind in ("png", "pdf"):
        files.write_output(out, f"{stem}.{kind}", _render(figure, kind, dpi=200))
    return preview(figure)


def preview(figure: "Figure") -> dict[str, str]:
    return {"image/png": base64.b64encode(_render(figure, "png", dpi=100)).decode()}


def _render(figure: "Figure", kind: str, dpi: int) -> bytes:
    import matplotlib

    buffer = io.BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # journals refuse Type 3 fonts
        figure.savefig(buffer, format=kind, dpi=dpi)
    figure.set_layout_engine("none")  # it is laid out now, and that takes half the time
    return buffer.getvalue()
