"""A table as HTML, LaTeX, Markdown and plain text. In each of them, text stays text."""

import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from zslkit import files

LONG = 28  # characters. A column with a longer cell wraps
LINES_ON_A_PAGE = 32  # in LaTeX. The rest goes into another table
SPANNED = "\0"  # in LaTeX, a cell that a heading spans
PAPERS_NUMBER = re.compile(r"^(VZSL|DETC) Table (\d)[:,] (.+)")
HEADING_LINE = re.compile(r'<td (class="[^"]*heading[^>]*)>([^<]*)</td>(\s*<td[^>]*></td>)*')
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
STYLES = {
    "th, td": "text-align: left",  # JupyterLab aligns right
    "td.heading": "white-space: normal; font-style: italic",
    # It wraps within the screen, and stays there while the table scrolls.
    "td.heading div": "position: sticky; left: .6rem; width: fit-content; max-width: 70vw",
}


@dataclass(frozen=True)
class Cell:
    """Text with a role. It is no `str`, which pandas would turn into a plain one."""

    text: str

    def __str__(self) -> str:
        return self.text


class Bold(Cell):
    pass


class Heading(Cell):
    """Alone in its line, above a block of rows."""


@dataclass(frozen=True)
class Table:
    """Cells that are already text, with what a reader must know to use them.

    Columns with two levels stand in groups, under the names of the first level.
    """

    caption: str
    cells: pd.DataFrame
    notes: list[str]
    block: str | None = None
    """A column whose values become headings above their rows."""
    parameters: list[str] = field(default_factory=list)
    """Notes that a page folds away, and that LaTeX does not print."""
    wrapped: str | None = None
    """A column that wraps even if its cells are short, because a part of one would mislead."""

    def to_html(self, folded: bool = False) -> str:
        lines = self._lines()
        classes = lines.map(lambda cell: "heading" if isinstance(cell, Heading) else "")
        classes.loc[:, self._long_columns()] += " long"
        styler = _styled(lines, html.escape, bold="<b>TEXT</b>")
        styler.set_td_classes(classes).set_uuid(files.digest([self.caption, lines.to_csv()]))
        styler.set_table_styles([{"selector": k, "props": v} for k, v in STYLES.items()])
        spanning = rf'<td colspan="{lines.shape[1]}" \1><div>\2</div></td>'
        grid = HEADING_LINE.sub(spanning, styler.to_html())
        notes = _html_list(self.notes)
        if self.parameters:
            notes += (
                f"<details><summary>Parameters</summary>{_html_list(self.parameters)}</details>"
            )
        outer, title = ("details", "summary") if folded else ("div", "p")
        return (
            f'<{outer} class="panel tex2jax_ignore mathjax_ignore">'
            f"<{title}><b>{html.escape(self.caption)}</b></{title}>"
            f'<div class="grid" style="overflow-x: auto">{grid}</div>{notes}</{outer}>'
        )

    def to_latex(self, label: str = "") -> str:
        """Long cells wrap, and a long table is continued, so that the type stays readable."""
        long = self._long_columns()
        share = 0.3 / max(1, sum(long)) ** 0.5
        wrapped = rf"p{{{share:.2f}\linewidth}}"
        columns = "".join(wrapped if is_long else "l" for is_long in long)
        heading = rf"\multicolumn{{{len(long)}}}{{{self._heading_column()}}}{{\emph{{TEXT}}}}"
        pages, parts = list(self._pages()), []
        title = PAPERS_NUMBER.sub(_number_last, self.caption)
        for number, page in enumerate(pages, start=1):
            styler = _styled(page, _latex, r"\textbf{TEXT}", heading, spanned=SPANNED)
            tabular = styler.to_latex(hrules=True, column_format=columns, multicol_align="c")
            tabular = tabular.replace("\\\\\n", f"\\\\\n{self._group_rules()}", 1)
            caption = title if number == 1 else f"{title} (Continued.)"
            anchor = rf"\label{{tab:{label}}}" if label and number == 1 else ""
            notes = " ".join(self.notes) if number == len(pages) else ""
            parts += [
                r"\begin{table}\centering\small\setlength{\tabcolsep}{4pt}",
                rf"\caption{{{_latex(caption)}}}{anchor}",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                tabular.replace(f" & {SPANNED}", "").rstrip() + "}",
                rf"\par\smallskip\raggedright\footnotesize {_latex(notes)}",
                r"\end{table}",
            ]
        comments = [f"% {' '.join(note.split())}" for note in self.parameters]
        return "\n".join([*parts, *comments, ""])

    def to_markdown(self) -> str:
        notes = [f"- {_markdown(note)}" for note in [*self.notes, *self.parameters]]
        return "\n".join(
            [f"**{_markdown(self.caption)}**", "", self.markdown_grid(), "", *notes, ""]
        )

    def markdown_grid(self) -> str:
        styler = _styled(self._flat_lines(), _markdown, bold="**TEXT**", heading="*TEXT*")
        header, *rows = styler.to_string(delimiter=" | ").splitlines()
        rule = " | ".join("---" for _ in styler.columns)
        return "\n".join(f"| {line} |" for line in [header, rule, *rows])

    def to_text(self) -> str:
        """For a terminal."""
        lines = self._flat_lines().fillna("")
        rows = [list(lines.columns), *lines.to_numpy().tolist()]
        aligned = [row for row in rows if not isinstance(row[0], Heading)]
        widths = [max(len(str(cell)) for cell in column) for column in zip(*aligned, strict=True)]
        texts = ["  ".join(map(str.ljust, map(str, row), widths)).rstrip() for row in rows]
        return "\n".join([self.caption, *texts])

    def _lines(self) -> pd.DataFrame:
        """The cells, with a line for the heading of each block. Its other cells are None."""
        if self.block is None and len(self.cells.columns):
            return self.cells.astype(object).reset_index(drop=True)
        columns = [name for name in self.cells if name != self.block] or [""]
        if self.cells.empty:
            return pd.DataFrame(columns=columns, dtype=object)
        lines = []
        for name, rows in self.cells.groupby(self.block, sort=False):
            lines.append([Heading(name), *(None for _ in columns[1:])])
            lines += rows[columns].to_numpy().tolist()
        return pd.DataFrame(lines, columns=columns, dtype=object)

    def _flat_lines(self) -> pd.DataFrame:
        """For the formats that have no groups of columns."""
        lines = self._lines()
        if lines.columns.nlevels > 1:
            lines.columns = [" ".join(names).strip() for names in lines.columns]
        return lines

    def _group_rules(self) -> str:
        """For LaTeX: a rule under the name of each group of columns."""
        if self.cells.columns.nlevels == 1:
            return ""
        numbers = pd.Series(
            range(1, self.cells.shape[1] + 1), self.cells.columns.get_level_values(0)
        )
        groups = numbers.drop("").groupby(level=0, sort=False)
        return "".join(rf"\cmidrule(lr){{{own.min()}-{own.max()}}}" for _, own in groups) + "\n"

    def _long_columns(self) -> list[bool]:
        return [
            name == self.wrapped
            or any(len(str(cell)) > LONG for cell in column if not isinstance(cell, Heading))
            for name, column in self._lines().items()
        ]

    def _heading_column(self) -> str:
        """For LaTeX. A long heading wraps."""
        is_long = self.block and any(
            len(name) > 2 * LONG for name in self.cells.get(self.block, [])
        )
        return r"p{0.9\linewidth}" if is_long else "l"

    def _pages(self) -> Iterator[pd.DataFrame]:
        """A block that goes on in the next one has its heading there too."""
        lines = self._lines()
        page, heading, height = list[int](), list[int](), 0
        for number, row in enumerate(lines.to_numpy()):
            if isinstance(row[0], Heading):
                heading = [number]
                continue
            own_height = 1 + max(len(str(cell)) for cell in row) // LONG
            if page and height + own_height > LINES_ON_A_PAGE:
                yield lines.iloc[page]
                page, height = [], 0
            if heading and heading[0] not in page:
                page += heading
                height += 1
            page.append(number)
            height += own_height
        yield lines.iloc[page]


def by_mime_type(tables: list[Table]) -> dict[str, str]:
    """For a notebook and the report. The tables after the first are folded."""
    parts = (table.to_html(folded=number > 0) for number, table in enumerate(tables))
    return {"text/html": "".join(parts), "text/plain": tables[0].to_text()}


def contents(stem: str, values: pd.DataFrame, tables: list[Table]) -> dict[str, str]:
    """Of its files, by suffix: the numbers as .csv, and the tables as .md and .tex."""
    label = re.sub(r"[^\w-]", "-", Path(stem).name, flags=re.ASCII)
    latex = [tables[0].to_latex(label), *(table.to_latex() for table in tables[1:])]
    return {
        "csv": files.to_csv(values),
        "md": "\n".join(table.to_markdown() for table in tables),
        "tex": "% Needs \\usepackage{booktabs, graphicx}\n" + "\n".join(latex),
    }


def _styled(
    lines: pd.DataFrame,
    escape: Callable[[str], str],
    bold: str,
    heading: str = "TEXT",
    spanned: str = "",
) -> Any:
    """pandas' Styler for one format. `bold` and `heading` show where a cell's TEXT goes."""
    from pandas.io.formats.style import Styler  # it imports matplotlib

    def text(cell: Cell | str | None) -> str:
        if cell is None:
            return spanned
        templates: dict[type, str] = {Bold: bold, Heading: heading}
        template = templates.get(type(cell), "TEXT")
        return template.replace("TEXT", escape(str(cell)))

    styler = Styler(lines, cell_ids=False).hide(axis="index")
    return styler.format(text).format_index(escape, axis="columns")


def _html_list(notes: list[str]) -> str:
    items = "".join(f"<li>{html.escape(note)}</li>" for note in notes)
    return f"<ul>{items}</ul>" if notes else ""


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", " ".join(text.split()))


def _latex(text: str) -> str:
    signed = re.sub(r"(?<![^\s\[(])-(?=\d)", "−", " ".join(text.split()))
    return "".join(LATEX.get(character, character) for character in signed)


def _number_last(match: re.Match[str]) -> str:
    """LaTeX puts its own "Table 1:" before a caption."""
    paper, number, rest = match.groups()
    return f"{rest[0].upper()}{rest[1:]} It corresponds to {paper}'s Table {number}."
