"""Notebook outputs that the report can find again.

An exhibit's output carries the key of the study that made it, so the report is read straight
from the executed notebooks and shows nothing that was made with other parameters.
"""

import base64
import io
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from zslkit import files
from zslkit.reporting.tables import Panel

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Exhibit:
    mark: dict[str, Any]
    """The study's `key` and `data`, and any `claims`."""
    caption: str
    content: dict[str, str]
    """By MIME type."""

    @classmethod
    def of_table(cls, mark: dict[str, Any], panels: list[Panel]) -> Self:
        """Panels after the first are folded away."""
        page = "".join(panel.to_html(folded=index > 0) for index, panel in enumerate(panels))
        return cls(mark, panels[0].caption, {"text/html": page})

    @classmethod
    def of_figure(cls, mark: dict[str, Any], caption: str, figure: "Figure", stem: Path) -> Self:
        """Also writes the figure to `stem` as .png and .pdf, and its caption as .txt."""
        files.write(stem.with_suffix(".txt"), f"{caption}\n")
        for suffix in ("png", "pdf"):
            files.write(stem.with_suffix(f".{suffix}"), _render(figure, suffix, dpi=200))
        preview = base64.b64encode(_render(figure, "png", dpi=100)).decode()
        return cls(mark, caption, {"image/png": preview})

    def __repr__(self) -> str:
        return self.caption

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        return self.content, {"zslkit": self.mark | {"caption": self.caption}}


def _render(figure: "Figure", suffix: str, dpi: int) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=suffix, dpi=dpi)
    return buffer.getvalue()
