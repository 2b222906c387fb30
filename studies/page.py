"""docs/results.md, from the tables and figures that the studies keep."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from studies.plans import PAPERS, PLANS
from zslkit.protocol.result import NOT_RUN
from zslkit.reporting import claims
from zslkit.reporting.tables import leaderboard, published
from zslkit.reporting.tables.rows import OURS, figure
from zslkit.reporting.tables.table import Table


def render(kept: Path) -> str:
    """A study that has no folder under `kept` reads "not run"."""
    studies = {name: Kept(kept / name) for name in PLANS if (kept / name).is_dir()}
    text = Path(__file__).with_name("results.md.j2").read_text(encoding="utf-8")
    template = jinja2.Template(
        text, undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    papers = {name: Paper(name, studies) for name in ("vzsl", "detc")}
    return template.render(studies=studies, papers=papers)


class Paper:
    """One paper's studies side by side, with a column for each dataset."""

    def __init__(self, name: str, studies: Mapping[str, "Kept"]) -> None:
        self._name, plans = name, [plan for plan in PAPERS if plan.file == name]
        self.kept = {
            plan.changes["datasets"][0]["data"]: studies[plan.name]
            for plan in plans
            if plan.name in studies
        }
        self.missing = [plan.name for plan in plans if plan.name not in studies]

    def claims(self) -> str:
        """Each cell has the verdict, the difference, and any published one on that dataset."""
        lines: dict[str, dict[str, str]] = {}
        for data, study in self.kept.items():
            for row in self._verdicts(study):
                start = {"Claim": row["claim"].partition(": ")[0], "Comparison": row["comparison"]}
                text = f"{row['verdict']} {claims.interval_text(row)}".removesuffix(" –")
                if "published_difference" in row:
                    text += f"; published {row['published_difference']:+.1f}"
                heading = f"{data}, {study.made['splits']} splits"
                lines.setdefault(row["comparison"], start)[heading] = text
        return _grid(lines.values())

    def counts(self) -> str:
        found = Counter(row["verdict"] for one in self.kept.values() for row in self._verdicts(one))
        return ", ".join(f"{found[name]} {name}" for name in claims.VERDICTS)

    def _verdicts(self, study: "Kept") -> list[dict[str, Any]]:
        return [row for row in study.read("claims") if row["paper"].lower() == self._name]

    def scores(self, table: str, metric: str = "top1") -> str:
        """Our rows, then any with the paper's settings, each beside its published namesake."""
        lines: dict[str, dict[str, str]] = {}
        for data, study in self.kept.items():
            rows = study.read(table)
            ours = [row for row in rows if row["source"] == OURS]
            ours += study.read(f"{table}_stated") if table in study.plan.stated else []
            theirs = {
                row["method"]: row
                for row in rows
                if row["source"] == published.PUBLISHED and row["dataset"] == data
            }
            for row in ours:
                line = lines.setdefault(row["method"], {"Method": row["method"]})
                [line[data]] = _cells(row, [metric]).values()
                if theirs:
                    namesake = theirs.get(published.namesake(row["method"]))
                    line[f"{data}, published"] = _printed(namesake, row, metric)
        return _grid(lines.values())

    def links(self, file: str) -> str:
        return ", ".join(f"[{data}]({study.link}/{file})" for data, study in self.kept.items())


class Kept:
    """One study's folder, as pieces of Markdown."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.plan = folder, PLANS[folder.name]
        self.link = f"{folder.parent.name}/{folder.name}"
        self.made = json.loads((folder / "made.json").read_bytes())

    def gap(self) -> str:
        rows = self.read("vzsl_gap")
        return _grid(
            {"VZSL with": row["method"], **_cells(row, ["top1"])}
            | {"Change": f"{row['top1'] - rows[0]['top1']:+.1f}" if row is not rows[0] else "–"}
            for row in rows
        )

    def splits(self) -> str:
        """The table of `zslkit compare`, without its caption and notes."""
        lines = (self._folder / "splits.md").read_text(encoding="utf-8").splitlines()
        return "\n".join(line for line in lines if line.startswith("|"))

    def leaderboard(self) -> str:
        ranks = {row["method"]: row for row in self.read("leaderboard_top1")}
        metrics = ["top1", "unseen", "seen", "harmonic", "harmonic_calibrated"]
        lines = []
        for row in sorted(self.read("leaderboard"), key=lambda row: -row.get("top1", -1)):
            rank = ranks.get(row["method"], {})
            lines.append(
                {
                    "Rank": f"{rank['rank']:.0f}" if rank else "–",
                    "Method": row["method"],
                    **_cells(row, metrics),
                    "Not separated from": str(rank.get("not_separated_from", "–")),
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

    def read(self, table: str) -> list[dict[str, Any]]:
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
        leaderboard.HEADINGS[name]: figure(row.get(name), row.get(f"{name}_sd")) for name in metrics
    }


def _printed(theirs: dict[str, Any] | None, ours: dict[str, Any], metric: str) -> str:
    """A published figure, with its descriptions where they are not ours."""
    if theirs is None:
        return "–"
    unlike = "" if theirs["embeddings"] == ours["embeddings"] else f" ({theirs['embeddings']})"
    return f"{theirs[metric]:g}{unlike}"


def _grid(lines: Iterable[dict[str, str]]) -> str:
    return Table("", pd.DataFrame(lines).fillna("–"), []).markdown_grid()
