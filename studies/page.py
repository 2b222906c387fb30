"""docs/results.md, from the tables and figures that the studies keep."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from studies.plans import OWN_ROWS, PAPERS, PAPERS_SETTINGS, PLANS
from zslkit.protocol.result import NOT_RUN
from zslkit.protocol.task import HEADINGS
from zslkit.reporting import claims
from zslkit.reporting.tables import published
from zslkit.reporting.tables.scores import OURS, figure
from zslkit.reporting.tables.table import Table

Row = dict[str, Any]
LEADERBOARDS = {"cub_att": "CUB, attributes", "cub_sent": "CUB, sentences", "flo": "Flowers"}
KINDS = {"CUB": "birds", "AWA1": "animals", "PLACES": "scenes", "ZJL": "objects"}
STANDS_FOR = {"PLACES": "SUN", "ZJL": "ImageNet", "AWA1": "AWA2"}  # where a paper has no such set
SCORES = {  # by table. All but the first three are shown for birds alone
    "vzsl_table2": "top-1",
    "vzsl_table2_large_scale": "top-5",
    "detc_table1": "top-1",
    "vzsl_table3": "transductive top-1",
    "vzsl_table4": "the same with 3 shots",
    "detc_table2": "H",
}


def render(kept: Path) -> str:
    """A study that has no folder under `kept` reads "not run"."""
    studies = {name: Kept(kept / name) for name in PLANS if (kept / name).is_dir()}
    text = Path(__file__).with_name("results.md.j2").read_text(encoding="utf-8")
    template = jinja2.Template(
        text, undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    papers = {name: Paper(name, studies) for name in ("vzsl", "detc")}
    boards = {title: studies[name] for name, title in LEADERBOARDS.items() if name in studies}
    return template.render(
        studies=studies,
        papers=papers,
        headline=_grid(line for paper in papers.values() for line in paper.headline()),
        boards=boards,
        missing_boards=[name for name in LEADERBOARDS if name not in studies],
        leaderboard=leaderboard(boards),
        sources=_sources(studies),
    )


def leaderboard(boards: Mapping[str, "Kept"]) -> str:
    """The boards side by side, in the order of the first one's top-1."""
    lines: dict[str, dict[str, str]] = {}
    for title, study in boards.items():
        for row in sorted(study.read("leaderboard"), key=lambda row: -row.get("top1", -1)):
            names = ["top1", "harmonic", "harmonic_calibrated"]
            cell = ", ".join(f"{row[name]:.1f}" for name in names) if "top1" in row else NOT_RUN
            lines.setdefault(row["method"], {"Method": row["method"]})[title] = cell
    return _grid(lines.values()) if lines else ""


def _sources(studies: Mapping[str, "Kept"]) -> str:
    groups: dict[tuple[str, str], list[str]] = {}
    for name, study in studies.items():
        groups.setdefault((study.made["source"], study.made["precision"]), []).append(name)
    return _grid(
        {"Source": source, "Precision": precision, "Studies": ", ".join(names)}
        for (source, precision), names in groups.items()
    )


class Paper:
    """One paper's studies side by side, with a column for each dataset."""

    def __init__(self, name: str, studies: Mapping[str, "Kept"]) -> None:
        self._name, plans = name, [plan for plan in PAPERS if plan.file == name]
        self.kept = {
            plan.changes["datasets"][0]["data"]: studies[plan.name]
            for plan in plans
            if plan.name in studies
        }
        self._studies = studies
        self.missing = [plan.name for plan in plans if plan.name not in studies]
        with_settings = [plan.name + PAPERS_SETTINGS for plan in plans]
        self.missing_settings = [name for name in with_settings if name not in studies]

    def headline(self) -> Iterator[dict[str, str]]:
        """For each kind of data, the published figure and our two."""
        for data, study in self.kept.items():
            for table in list(SCORES)[: None if data == "CUB" else 3]:
                if table not in study.plan.tables:
                    continue
                metric, ours = OWN_ROWS[table].metrics[0], study.rows(table, OURS, data)
                their_data = (
                    data if study.rows(table, published.PUBLISHED, data) else STANDS_FOR[data]
                )
                theirs = study.rows(table, published.PUBLISHED, their_data)
                for name, row in self._with_papers_settings(study, table, data).items():
                    sets = data if data == their_data else f"{data} for {their_data}"
                    yield {
                        "Method": name,
                        "Data": f"{KINDS[data]}: {sets}",
                        "Score": SCORES[table],
                        "Published": f"{theirs[name][metric]:g}",
                        "Ours, paper's values": f"{row[metric]:.1f}",
                        "Ours, kit's additions": f"{ours[name][metric]:.1f}",
                    }

    def claims(self, table: str) -> str:
        """Of the studies that have `table`: each verdict, its difference, and any published one."""
        lines: dict[str, dict[str, str]] = {}
        for data, study in self._having(table).items():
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
        """Without those on ImageNet, which notebook 08 lists as not run beside its stand-in."""
        own = self._name, study.made["data"]
        return [
            row for row in study.read("claims") if (row["paper"].lower(), row["dataset"]) == own
        ]

    def scores(self, table: str, metric: str = "top1") -> str:
        """Our rows, then those with the paper's settings, each beside its published namesake."""
        lines: dict[str, dict[str, str]] = {}
        for data, study in self._having(table).items():
            theirs = study.rows(table, published.PUBLISHED, data)
            ours = study.rows(table, OURS, data)
            own = self._with_papers_settings(study, table, data)
            labelled = ours | {f"{name}, paper's settings": row for name, row in own.items()}
            for label, row in labelled.items():
                line = lines.setdefault(label, {"Method": label})
                [line[data]] = _cells(row, [metric]).values()
                if theirs:
                    namesake = theirs.get(published.namesake(row["method"]))
                    line[f"{data}, published"] = _printed(namesake, row, metric)
        return _grid(lines.values())

    def gaps(self, **titles: str) -> str:
        """Ours with the paper's settings minus the published figure, and two things that move it.

        A rival that was published with our descriptions shows what the features alone change.
        """
        lines = []
        for data, study in self.kept.items():
            for table in (name for name in titles if name in study.plan.tables):
                metric, ours = OWN_ROWS[table].metrics[0], study.rows(table, OURS, data)
                theirs = study.rows(table, published.PUBLISHED, data)
                rivals = [
                    f"{name} {row[metric] - theirs[name][metric]:+.1f}"
                    for name, row in ours.items()
                    if name in theirs and not name.startswith(self._name.upper())
                    if row["embeddings"] == theirs[name]["embeddings"]
                ]
                for name, row in self._with_papers_settings(study, table, data).items():
                    if name not in theirs:
                        continue
                    line = {"Dataset": data, "Score": f"{name}, {titles[table]}"}
                    line["Gap"] = f"{row[metric] - theirs[name][metric]:+.1f}"
                    line["The same gap for its rivals"] = ", ".join(rivals) or "–"
                    if "top1_per_image" in row:
                        line["A mean over images adds"] = (
                            f"{row['top1_per_image'] - row[metric]:+.1f}"
                        )
                    lines.append(line)
        return _grid(lines) if lines else ""

    def links(self, file: str) -> str:
        found = self._having(Path(file).stem).items()
        return ", ".join(f"[{data}]({study.link}/{file})" for data, study in found)

    def _having(self, name: str) -> dict[str, "Kept"]:
        """By dataset, the studies that keep that table or figure."""
        return {
            data: study
            for data, study in self.kept.items()
            if name in (*study.plan.tables, *study.plan.figures)
        }

    def _with_papers_settings(self, study: "Kept", table: str, data: str) -> dict[str, Row]:
        own = self._studies.get(study.plan.name + PAPERS_SETTINGS)
        return own.rows(table, OURS, data) if own and table in own.plan.tables else {}


class Kept:
    """One study's folder, as pieces of Markdown."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.plan = folder, PLANS[folder.name]
        self.link = f"{folder.parent.name}/{folder.name}"
        self.made = json.loads((folder / "made.json").read_bytes())

    def grid(self, table: str, without: str = "$^") -> str:
        """A table as the study wrote it, less its caption, its notes and the rows that match."""
        lines = (self._folder / f"{table}.md").read_text(encoding="utf-8").splitlines()
        return "\n".join(n for n in lines if n.startswith("|") and not re.search(without, n))

    def leader(self) -> str:
        """The method with the best top-1, and how many others cannot be separated from it."""
        first = min(self.read("leaderboard_top1"), key=lambda row: row.get("rank", math.inf))
        ranks = first.get("not_separated_from", "")
        rest = f"not separated from rank {ranks}" if ranks else "separated from all others"
        return f"{first['method']} leads, and is {rest}"

    def failures(self) -> str:
        """The notes under the leaderboard that tell of a seed that went wrong."""
        notes = (self._folder / "leaderboard.md").read_text(encoding="utf-8").splitlines()
        return "\n".join(n for n in notes if re.search(r" with (at least one seed|seed \d)", n))

    def figure(self, name: str) -> str:
        return f"![{name}]({self.link}/{name}.png)\n\n*{self.made['captions'][name]}*"

    def rows(self, table: str, source: str, data: str) -> dict[str, Row]:
        """Ours or the published ones on that dataset, by method."""
        found = [
            row for row in self.read(table) if (row["source"], row["dataset"]) == (source, data)
        ]
        return {row["method"]: row for row in found}

    def read(self, table: str) -> list[dict[str, Any]]:
        """An empty cell is left out of its row, as is a score that was not run."""
        frame = pd.read_csv(
            self._folder / f"{table}.csv",
            dtype={"not_separated_from": str},
            na_values={name: [NOT_RUN] for name in HEADINGS},
        )
        return [row.dropna().to_dict() for _, row in frame.iterrows()]


def _cells(row: dict[str, Any], metrics: list[str]) -> dict[str, str]:
    row = {metrics[0]: NOT_RUN} | row
    return {HEADINGS[name]: figure(row.get(name), row.get(f"{name}_sd")) for name in metrics}


def _printed(theirs: dict[str, Any] | None, ours: dict[str, Any], metric: str) -> str:
    """A published figure, with its descriptions where they are not ours."""
    if theirs is None:
        return "–"
    unlike = "" if theirs["embeddings"] == ours["embeddings"] else f" ({theirs['embeddings']})"
    return f"{theirs[metric]:g}{unlike}"


def _grid(lines: Iterable[dict[str, str]]) -> str:
    return Table("", pd.DataFrame(lines).fillna("–"), []).markdown_grid()
