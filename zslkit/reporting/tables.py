"""A table as HTML, Markdown, LaTeX and CSV. In each of them, text stays text."""

import html
import re
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import pandas as pd

from zslkit import files

PARAMETERS = "Parameters of"  # begins the notes that a page folds away, since they can be many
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
    "λ": r"$\lambda$",
}


@dataclass(frozen=True)
class Panel:
    """Cells that are already text, with what a reader must know to use them.

    Columns with two levels are grouped under the first.
    """

    caption: str
    cells: pd.DataFrame
    notes: list[str]

    def to_html(self, folded: bool = False) -> str:
        grid = self.cells.to_html(index=False, border=0, justify="left")
        notes = _list([note for note in self.notes if not note.startswith(PARAMETERS)])
        if folded_notes := [note for note in self.notes if note.startswith(PARAMETERS)]:
            notes += f"<details><summary>Parameters</summary>{_list(folded_notes)}</details>"
        outer, head = ("details", "summary") if folded else ("div", "p")
        return (
            f'<{outer} class="panel tex2jax_ignore mathjax_ignore">'
            f"<{head}><b>{html.escape(self.caption)}</b></{head}>"
            f'<div style="overflow-x: auto">{grid}</div>{notes}</{outer}>'
        )

    def to_markdown(self) -> str:
        lines = [f"**{_markdown(self.caption)}**", "", self.markdown_grid(), ""]
        return "\n".join([*lines, *(f"- {_markdown(note)}" for note in self.notes), ""])

    def markdown_grid(self) -> str:
        heads = [" ".join(c) if isinstance(c, tuple) else c for c in self.cells.columns]
        rows = [" | ".join(map(_markdown, row)) for row in [heads, *self._rows()[1:]]]
        rows.insert(1, " | ".join(["---"] * self.cells.shape[1]))
        return "\n".join(f"| {row} |" for row in rows)

    def to_latex(self) -> str:
        head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in self._rows())
        lines = [
            r"\begin{table}\centering",
            rf"\caption{{{_latex(self.caption)}}}",
            r"\begin{adjustbox}{max width=\linewidth, max totalheight=0.75\textheight}",
            rf"\begin{{tabular}}{{{'l' * self.cells.shape[1]}}}",
            *[r"\toprule", *self._latex_groups(), head, r"\midrule", *body, r"\bottomrule"],
            r"\end{tabular}",
            r"\end{adjustbox}",
            r"\par\smallskip\raggedright\footnotesize " + _latex(" ".join(self.notes)),
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def _rows(self) -> list[list[str]]:
        return [self.cells.columns.get_level_values(-1).tolist(), *self.cells.to_numpy().tolist()]

    def _latex_groups(self) -> list[str]:
        if self.cells.columns.nlevels == 1:
            return []
        names, rules, first = [], [], 1
        for name, group in groupby(self.cells.columns.get_level_values(0)):
            span = len(list(group))
            names.append(rf"\multicolumn{{{span}}}{{c}}{{{_latex(name)}}}")
            rules.append(rf"\cmidrule(lr){{{first}-{first + span - 1}}}" if name else "")
            first += span
        return [" & ".join(names) + r" \\", "".join(rules)]


def page(panels: list[Panel]) -> dict[str, str]:
    """By MIME type, for a notebook and the report. Panels after the first are folded."""
    return {"text/html": "".join(p.to_html(folded=index > 0) for index, p in enumerate(panels))}


def save(out: Path, stem: str, values: pd.DataFrame, panels: list[Panel]) -> None:
    """The numbers as .csv, and the panels as .md and .tex."""
    preamble = "% Needs \\usepackage{booktabs, adjustbox}\n"
    files.write_output(out, f"{stem}.csv", files.to_csv(values))
    files.write_output(out, f"{stem}.md", "\n".join(panel.to_markdown() for panel in panels))
    files.write_output(out, f"{stem}.tex", preamble + "\n".join(p.to_latex() for p in panels))


def _list(notes: list[str]) -> str:
    return f"<ul>{''.join(f'<li>{html.escape(note)}</li>' for note in notes)}</ul>"


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", " ".join(text.split()))


def _latex(text: str) -> str:
    return "".join(LATEX.get(character, character) for character in " ".join(text.split()))
