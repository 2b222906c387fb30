"""A table as HTML, Markdown, LaTeX and CSV. In each of them, text stays text."""

import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from zslkit import files

PARAMETERS = "Parameters of"  # begins the notes that a page folds away and LaTeX does not print
BEST, BELOW = "best", "†"
MARKS = (
    "Bold is the best of our rows that share a dataset and a setting. † is below that one: the 95% "
    "interval of their paired difference excludes zero."
)
LONG = 28  # characters. A column with a longer cell wraps
LEFT = 'style="text-align: left"'  # JupyterLab aligns right
PAGE = 32  # lines of a table in LaTeX. The rest goes into another one
LATEX = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a line break, [ and * would be read as its options
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
    "†": r"$^\dagger$",
    "λ": r"$\lambda$",
}


@dataclass(frozen=True)
class Bold:
    text: str

    def __str__(self) -> str:
        return self.text


def marked(text: str, mark: str) -> Bold | str:
    return Bold(text) if mark == BEST else text + mark


@dataclass(frozen=True)
class Panel:
    """Cells that are already text, with what a reader must know to use them."""

    caption: str
    cells: pd.DataFrame
    notes: list[str]
    block: str | None = None
    """A column whose values become headings above their rows."""

    def to_html(self, folded: bool = False) -> str:
        wraps, lines = self._wraps(), []
        for heading, rows in self._blocks():
            if heading:
                span = f"<span>{html.escape(heading)}</span>"
                lines.append(
                    f'<tr class="block"><th colspan="{len(wraps)}" {LEFT}>{span}</th></tr>'
                )
            for row in rows:
                texts = zip(_texts(row, html.escape, "<b>", "</b>"), wraps, strict=True)
                cells = (f'<td class="{"long" * wrap}" {LEFT}>{text}</td>' for text, wrap in texts)
                lines.append(f"<tr>{''.join(cells)}</tr>")
        head = "".join(f"<th {LEFT}>{html.escape(name)}</th>" for name in self._headings())
        grid = f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(lines)}</tbody></table>"
        notes, parameters = map(_list, self._notes())
        if parameters:
            notes += f"<details><summary>Parameters</summary>{parameters}</details>"
        outer, title = ("details", "summary") if folded else ("div", "p")
        return (
            f'<{outer} class="panel tex2jax_ignore mathjax_ignore">'
            f"<{title}><b>{html.escape(self.caption)}</b></{title}>"
            f'<div class="grid" style="overflow-x: auto">{grid}</div>{notes}</{outer}>'
        )

    def to_markdown(self) -> str:
        lines = [f"**{_markdown(self.caption)}**", "", self.markdown_grid(), ""]
        return "\n".join([*lines, *(f"- {_markdown(note)}" for note in self.notes), ""])

    def markdown_grid(self) -> str:
        width = len(headings := self._headings())
        lines = [[*map(_markdown, headings)], ["---"] * width]
        for heading, rows in self._blocks():
            lines += [[f"*{_markdown(heading)}*", *[""] * (width - 1)]] if heading else []
            lines += [_texts(row, _markdown, "**", "**") for row in rows]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    def to_text(self) -> str:
        """For a terminal."""
        every = [self._headings(), *(row for _, rows in self._blocks() for row in rows)]
        widths = [max(len(str(cell)) for cell in column) for column in zip(*every, strict=True)]

        def aligned(row: list[Any]) -> str:
            return "  ".join(map(str.ljust, map(str, row), widths)).rstrip()

        lines = [self.caption, aligned(self._headings())]
        for heading, rows in self._blocks():
            lines += [*filter(None, [heading]), *map(aligned, rows)]
        return "\n".join(lines)

    def to_latex(self) -> str:
        """Long cells wrap, and a long table is continued, so that the type stays readable."""
        wraps, (notes, parameters) = self._wraps(), self._notes()
        head, parts = " & ".join(map(_latex, self._headings())) + r" \\", []
        for number, body in enumerate(pages := [*self._latex_pages(wraps)]):
            parts += [
                r"\begin{table}\centering\small\setlength{\tabcolsep}{4pt}",
                rf"\caption{{{_latex(self.caption)}{' (Continued.)' * (number > 0)}}}",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                *[
                    rf"\begin{{tabular}}{{{'l' * len(wraps)}}}",
                    r"\toprule",
                    head,
                    *body,
                    r"\bottomrule",
                ],
                r"\end{tabular}}",
                r"\par\smallskip\raggedright\footnotesize "
                + _latex(" ".join(notes) if number == len(pages) - 1 else ""),
                r"\end{table}",
            ]
        return "\n".join([*parts, *(f"% {' '.join(note.split())}" for note in parameters)]) + "\n"

    def _latex_pages(self, wraps: list[bool]) -> Iterator[list[str]]:
        body, used, share = list[str](), 0, 0.3 / max(1, sum(wraps)) ** 0.5
        for heading, rows in self._blocks():
            title = _wrapped(rf"\emph{{{_latex(heading)}}}", 0.9 * (len(heading) > 2 * LONG))
            start = [r"\midrule", rf"\multicolumn{{{len(wraps)}}}{{l}}{{{title}}} \\"][
                : 1 + bool(heading)
            ]
            for number, row in enumerate(rows):
                height = 1 + max(len(str(text)) for text in row) // LONG
                height += 0 if number else 1 + len(heading) // 70
                if body and used + height > PAGE:
                    yield body
                    body, used = [], 0
                body += [] if number and body else start
                texts = zip(_texts(row, _latex, r"\textbf{", "}"), wraps, strict=True)
                body.append(
                    " & ".join(_wrapped(text, share * wrap) for text, wrap in texts) + r" \\"
                )
                used += height
        yield body

    def _headings(self) -> list[str]:
        return [name for name in self.cells.columns if name != self.block]

    def _blocks(self) -> list[tuple[str, list[list[Any]]]]:
        if self.block is None:
            return [("", self.cells.to_numpy().tolist())]
        groups = self.cells.groupby(self.block, sort=False)
        return [(name, rows[self._headings()].to_numpy().tolist()) for name, rows in groups]

    def _wraps(self) -> list[bool]:
        return [any(len(str(cell)) > LONG for cell in self.cells[n]) for n in self._headings()]

    def _notes(self) -> tuple[list[str], list[str]]:
        parameters = [note for note in self.notes if note.startswith(PARAMETERS)]
        return [note for note in self.notes if note not in parameters], parameters


def page(panels: list[Panel]) -> dict[str, str]:
    """By MIME type, for a notebook and the report. Panels after the first are folded."""
    parts = (panel.to_html(folded=index > 0) for index, panel in enumerate(panels))
    return {"text/html": "".join(parts), "text/plain": panels[0].to_text()}


def save(out: Path, stem: str, values: pd.DataFrame, panels: list[Panel]) -> None:
    """The numbers as .csv, and the panels as .md and .tex."""
    preamble = "% Needs \\usepackage{booktabs, graphicx}\n"
    files.write_output(out, f"{stem}.csv", files.to_csv(values))
    files.write_output(out, f"{stem}.md", "\n".join(panel.to_markdown() for panel in panels))
    files.write_output(out, f"{stem}.tex", preamble + "\n".join(p.to_latex() for p in panels))


def _texts(row: list[Any], escape: Callable[[str], str], start: str, end: str) -> list[str]:
    """`start` and `end` enclose a bold cell."""
    return [start + escape(c.text) + end if isinstance(c, Bold) else escape(c) for c in row]


def _wrapped(latex: str, share: float) -> str:
    """At that share of a line, unless it is 0."""
    return rf"\parbox[t]{{{share:.2f}\linewidth}}{{\raggedright {latex}\strut}}" if share else latex


def _list(notes: list[str]) -> str:
    items = "".join(f"<li>{html.escape(note)}</li>" for note in notes)
    return items and f"<ul>{items}</ul>"


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", " ".join(text.split()))


def _latex(text: str) -> str:
    return "".join(LATEX.get(character, character) for character in " ".join(text.split()))
