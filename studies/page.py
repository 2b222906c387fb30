"""docs/results.md, from the tables and figures that the studies keep."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from studies.plans import PLANS
from zslkit.protocol.result import NOT_RUN
from zslkit.reporting import claims, leaderboard, published
from zslkit.reporting.tables import Panel


def render(kept: Path) -> str:
    """A study that has no folder under `kept` reads "not run"."""
    studies = {name: Kept(kept / name) for name in PLANS if (kept / name).is_dir()}
    text = Path(__file__).with_name("results.md.j2").read_text(encoding="utf-8")
    template = jinja2.Template(
        text, undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    return template.render(studies=studies)


class Kept:
    """One study's folder, as pieces of Markdown."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.link = f"{folder.parent.name}/{folder.name}"
        self.made = json.loads((folder / "made.json").read_bytes())

    def claims(self) -> str:
        """Those of the study's own paper. The published difference is the one on its dataset."""
        rows = [row for row in self._read("claims") if row["paper"].lower() == self._folder.name]
        return _grid(
            {
                "Claim": row["claim"],
                "Comparison": row["comparison"],
                "Verdict": row["verdict"],
                "Difference [95%]": claims.interval_text(row),
                "Published": _signed(row.get("published_difference")),
            }
            for row in rows
        )

    def scores(self, table: str) -> str:
        """Our rows, then any with the paper's settings, each with its published namesake."""
        rows = self._read(table)
        ours = [row for row in rows if row["source"] == published.OURS]
        if table in PLANS[self._folder.name].stated:
            ours += self._read(f"{table}_stated")
        theirs = {
            row["method"]: row
            for row in rows
            if row["source"] == published.PUBLISHED and row["dataset"] == ours[0]["dataset"]
        }
        metrics = [name for name in leaderboard.HEADINGS if any(name in row for row in ours)]
        lines = []
        for row in ours:
            line = {"Method": row["method"], **_cells(row, metrics)}
            if theirs:
                heading = f"Published {leaderboard.HEADINGS[metrics[-1]]}"
                line[heading] = _printed(theirs.get(row["method"]), row, metrics[-1])
            lines.append(line)
        return _grid(lines)

    def leaderboard(self) -> str:
        ranks = {row["method"]: row for row in self._read("leaderboard_top1")}
        metrics = ["top1", "unseen", "seen", "harmonic", "harmonic_calibrated"]
        lines = []
        for row in sorted(self._read("leaderboard"), key=lambda row: -row.get("top1", -1)):
            rank = ranks.get(row["method"], {})
            lines.append(
                {
                    "Rank": f"{rank['rank']:.0f}" if rank else "–",
                    "Method": row["method"],
                    **_cells(row, metrics),
                    "Not separated from": str(rank.get("not_separated_from", "–")),
                    "Seconds": f"{rank['fit_seconds']:.0f}" if rank else "–",
                }
            )
        return _grid(lines)

    def failures(self) -> str:
        """The notes under the leaderboard that tell of a seed that went wrong."""
        notes = (self._folder / "leaderboard.md").read_text(encoding="utf-8").splitlines()
        return "\n".join(n for n in notes if re.search(r" with (at least one seed|seed \d)", n))

    def figure(self, name: str) -> str:
        caption = self.made["captions"][name]
        return f"![{caption.split('. ')[0].rstrip('.')}]({self.link}/{name}.png)\n\n*{caption}*"

    def _read(self, table: str) -> list[dict[str, Any]]:
        """An empty cell is left out of its row, as is a score that was not run."""
        frame = pd.read_csv(
            self._folder / f"{table}.csv",
            dtype={"not_separated_from": str},
            na_values={name: [NOT_RUN] for name in leaderboard.HEADINGS},
        )
        return [row.dropna().to_dict() for _, row in frame.iterrows()]


def _cells(row: dict[str, Any], metrics: list[str]) -> dict[str, str]:
    row = {metrics[0]: NOT_RUN} | row
    return {
        leaderboard.HEADINGS[name]: published.figure(row.get(name), row.get(f"{name}_sd"))
        for name in metrics
    }


def _printed(theirs: dict[str, Any] | None, ours: dict[str, Any], metric: str) -> str:
    """A published figure, with its descriptions where they are not ours."""
    if theirs is None:
        return "–"
    unlike = "" if theirs["embeddings"] == ours["embeddings"] else f" ({theirs['embeddings']})"
    return f"{theirs[metric]:g}{unlike}"


def _signed(gap: float | None) -> str:
    return "–" if gap is None else f"{gap:+.1f}"


def _grid(lines: Iterable[dict[str, str]]) -> str:
    return Panel("", pd.DataFrame(lines), []).markdown_grid()
