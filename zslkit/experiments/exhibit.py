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
from zslkit.experiments.tables import Panel

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Exhibit:
    key: str
    caption: str
    content: dict[str, str]
    """By MIME type."""

    @classmethod
    def of_table(cls, key: str, panels: list[Panel]) -> Self:
        return cls(key, panels[0].caption, {"text/html": "".join(p.to_html() for p in panels)})

    @classmethod
    def of_figure(cls, key: str, caption: str, figure: "Figure", stem: Path) -> Self:
        """Also writes the figure to `stem` as .png and .pdf."""
        for suffix in ("png", "pdf"):
            files.write(stem.with_suffix(f".{suffix}"), _render(figure, suffix, dpi=200))
        preview = base64.b64encode(_render(figure, "png", dpi=100)).decode()
        return cls(key, caption, {"image/png": preview})

    def __repr__(self) -> str:
        return self.caption

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        return self.content, {"zslkit": {"key": self.key, "caption": self.caption}}


def _render(figure: "Figure", suffix: str, dpi: int) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=suffix, dpi=dpi)
    return buffer.getvalue()
