"""report.html and the table of claims, from what a results folder holds and nothing else."""

import base64
import re
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import yaml

from zslkit import files
from zslkit.errors import ZslkitError
from zslkit.protocol.result import NOT_RUN
from zslkit.reporting import claims, figure_files
from zslkit.reporting.report.contents import CLAIMS, FOREST, list_stale, read_contents
from zslkit.reporting.report.stamps import difference
from zslkit.reporting.tables import table

PAGE = "report.html"
# The other outputs of the kit's notebooks start folded.
MAIN = re.compile(r"/((vzsl|detc)_(table|figure)\d|leaderboard$|variances$)")
HEADINGS = {"holds": "Held", "reversed": "Reversed", "negligible": "Negligible"}
HEADINGS |= {
    "inconclusive": "Inconclusive",
    claims.NO_VERDICT: "No verdict, as a model failed to train",
}
DOWNLOADS = {
    "csv": ("CSV", "text/csv"),
    "tex": ("LaTeX", "application/x-tex"),
    "md": ("Markdown", "text/markdown"),
    "pdf": ("PDF", "application/pdf"),
}


def write_again(out: Path) -> Path:
    """`write`, in a folder that a user names."""
    contents = read_contents(out)
    if not (contents.outputs or contents.stamp):
        raise ZslkitError(
            f"{out} has no tables or figures to report. Give the folder that a notebook or "
            '`zslkit reproduce` has written, which is "results" by default.'
        )
    return write(out)[0]


def write(out: Path, pending: Collection[str] = ()) -> tuple[Path, dict[str, str]]:
    """Returns the page, and why each stored table or figure that it leaves out is stale.

    `pending` names the notebooks that have yet to finish.
    """
    contents = read_contents(out)
    stale, outputs = (
        contents.stale_files(),
        sorted(contents.outputs, key=lambda o: o.notebook or "~"),
    )
    list_stale(out, stale)
    current = [one for one in outputs if one.name not in contents.stale]
    otherwise = {one.name: why for one in current if (why := difference(one.stamp, contents.stamp))}
    rows = [
        row
        | {"stale": contents.stale.get(one.name, ""), "made_with": _unlike(otherwise.get(one.name))}
        for one in outputs
        for row in one.claims
    ]
    rows.sort(key=lambda row: row["paper"], reverse=True)  # the earlier paper first
    verdicts = _write_claims(out, rows, draws=not pending)
    by_claim: dict[tuple[str, str], list[claims.Row]] = {}
    for row in (row for row in verdicts if row["verdict"] != NOT_RUN):
        by_claim.setdefault((row["paper"], row["claim"]), []).append(row)

    shown = [one for one in current if not one.claims]
    begun = [*pending, *contents.failures, *(one.notebook for one in current if one.notebook)]
    sections: dict[str | None, str] = {
        name: contents.titles.get(name, name)
        for name in [*contents.titles, *begun]
        if name in begun
    }
    if any(one.notebook is None for one in shown):
        sections[None] = (
            "From notebooks that were run by hand" if sections else "Tables and figures"
        )
    ends = [abs(row[end]) for row in verdicts if "low" in row for end in ("low", "high")]
    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    pages.filters |= {
        "details": claims.details,
        "interval": claims.interval_text,
        "unlike": _unlike,
    }
    pages.filters["yaml"] = partial(yaml.safe_dump, sort_keys=False, allow_unicode=True)
    page = pages.from_string(Path(__file__).with_name("page.html.j2").read_text("utf-8")).render(
        stamp=contents.stamp,
        written=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        pending=pending,
        failures=contents.failures,
        stale=stale,
        sections=sections,
        absent=[name for name in contents.titles if name not in sections],
        outputs=shown,
        otherwise=otherwise,
        main=[one.name for one in shown if MAIN.search(one.name)],
        downloads=partial(_downloads, out),
        claims=by_claim,
        claim_notes=claims.notes(verdicts),
        findings=_findings(by_claim),
        margin=claims.MARGIN,
        reach=1.05 * max([2 * claims.MARGIN, *ends]),
    )
    # An earlier release kept its parameters in its page alone.
    files.write_output(out, PAGE, page, keep_old=not contents.stamp and _is_earlier(out / PAGE))
    return out / PAGE, stale


def _is_earlier(page: Path) -> bool:
    return page.is_file() and b'content="zslkit report"' not in page.read_bytes()


def _unlike(why: str | None) -> str:
    return f"Unlike the rest of the report, this was {why}." if why else ""


def _write_claims(out: Path, rows: list[claims.Row], draws: bool) -> list[claims.Row]:
    """Their table, and their figure, which takes a second. Returns those that are not stale."""
    verdicts = [row for row in rows if not row["stale"]]
    shown = claims.table(verdicts)
    if left_out := len(rows) - len(verdicts):
        shown.notes.append(f"Stale verdicts, which only claims.csv lists: {left_out}.")
    files.write_outputs(out, CLAIMS, table.contents(CLAIMS, claims.values(rows), [shown]))
    if draws:
        for name in (f"{FOREST}.{suffix}" for suffix in ("png", "pdf", "txt")):
            if files.is_unedited(out, name):
                (out / name).unlink()
        if figure := claims.figure(verdicts):
            files.write_outputs(out, FOREST, figure_files.contents(claims.FIGURE, figure))
    return verdicts


def _findings(by_claim: dict[tuple[str, str], list[claims.Row]]) -> dict[str, dict[str, list[Any]]]:
    """By paper and dataset, and then by verdict: a claim's number, its words and its share.

    A claim may have been tested in several ways.
    """
    found: dict[str, dict[str, list[Any]]] = {}
    for number, ((paper, claim), rows) in enumerate(by_claim.items(), start=1):
        for where in dict.fromkeys(row["where"] for row in rows):
            own = found.setdefault(f"{paper} on {where}", {name: [] for name in HEADINGS.values()})
            tests = Counter(row["verdict"] for row in rows if row["where"] == where)
            for verdict, count in tests.items():
                share = f"{count} of {tests.total()} tests" if len(tests) > 1 else ""
                own[HEADINGS[verdict]].append((number, claim, share))
    return found


def _downloads(out: Path, stem: str) -> Iterator[tuple[str, str, str]]:
    """Each file's kind, name and content as a link. One that the user has edited is left out."""
    for suffix, (kind, mime) in DOWNLOADS.items():
        if files.is_unedited(out, name := f"{stem}.{suffix}"):
            content = base64.b64encode((out / name).read_bytes()).decode()
            yield kind, Path(name).name, f"data:{mime};base64,{content}"
