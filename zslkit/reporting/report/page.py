"""report.html and the table of claims, from the stored outputs."""

import base64
import json
import platform
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import jinja2
import yaml

import zslkit
from zslkit import files
from zslkit.protocol.params import INCIDENTAL
from zslkit.protocol.result import NOT_RUN
from zslkit.reporting import claims, figure_files
from zslkit.reporting.report.outputs import FOLDER, Output
from zslkit.reporting.tables import table
from zslkit.running.keys import SOURCE
from zslkit.running.setup import Setup

STALE, FOREST = "tables/STALE.txt", "figures/claims"
# The other outputs start folded.
MAIN = re.compile(r"/((vzsl|detc)_(table|figure)\d|leaderboard$|variances$)")
HEADINGS = {"holds": "Held", "negligible": "Negligible", "reversed": "Reversed"}
DOWNLOADS = {
    "csv": ("CSV", "text/csv"),
    "tex": ("LaTeX", "application/x-tex"),
    "md": ("Markdown", "text/markdown"),
    "pdf": ("PDF", "application/pdf"),
}


def failure_file(out: Path, notebook: str) -> Path:
    """It holds the cause, for as long as the notebook's last run is a failed one."""
    return out / FOLDER / f"{notebook}.failed"


def write(
    setup: Setup, notebooks: list[Path], pending: Collection[str] = ()
) -> tuple[Path, dict[str, str]]:
    """Returns the page, and why each stored table or figure that it leaves out is stale.

    `pending` names the notebooks that have yet to finish.
    """
    out, params, titles = setup.out, setup.params, {n.stem: _title(n) for n in notebooks}
    outputs = [(one, one.stale(setup)) for one in Output.stored(out).values()]
    outputs.sort(key=lambda pair: pair[0].notebook or "")
    current = [one for one, why in outputs if not why]
    made = sorted([*out.glob("tables/*.csv"), *out.glob("figures/*.png")])
    reasons = {one.name: why for one, why in outputs} | {"tables/claims": "", FOREST: ""}
    stems = [f"{path.parent.name}/{path.stem}" for path in made]
    stale = {stem: why for stem in stems if (why := reasons.get(stem, "left by an earlier run"))}
    (out / STALE).unlink(missing_ok=True)
    if stale:
        lines = [f"{stem}: {why}\n" for stem, why in stale.items()]
        files.write(
            out / STALE, "".join(["These are stale, and are not in report.html.\n", *lines])
        )
    rows = [row | {"stale": why} for one, why in outputs if one.notebook for row in one.claims]
    rows.sort(key=lambda row: row["paper"], reverse=True)  # the earlier paper first
    verdicts = [row for row in rows if not row["stale"]]
    shown_claims = claims.table(verdicts)
    if left_out := len(rows) - len(verdicts):
        shown_claims.notes.append(f"Stale verdicts, which only claims.csv lists: {left_out}.")
    table.save(out, "tables/claims", claims.values(rows), [shown_claims])

    failures = {p.stem: p.read_text("utf-8") for p in out.glob(f"{FOLDER}/*.failed")}
    begun = [*pending, *failures, *(one.notebook for one in current if one.notebook)]
    names = [name for name in dict.fromkeys([*titles, *begun]) if name in begun]
    by_claim: dict[tuple[str, str], list[claims.Row]] = {}
    judged = [row for row in verdicts if row["verdict"] != NOT_RUN]
    for row in judged:
        by_claim.setdefault((row["paper"], row["claim"]), []).append(row)
    forest = {}
    if not pending:  # it takes a second to draw
        for name in (f"{FOREST}.{suffix}" for suffix in ("png", "pdf", "txt")):
            if files.is_unedited(out, name):
                (out / name).unlink()
        if figure := claims.figure(judged):
            forest = figure_files.save(out, FOREST, claims.FIGURE, figure)
            forest["caption"] = claims.FIGURE
    shown = [one for one in current if not one.claims]
    main = [one.name for one in shown if MAIN.search(one.name)]
    machine = setup.workers.machine(params.device, "auto")
    given = params.model_dump(exclude=INCIDENTAL, exclude_defaults=True)
    template = Path(__file__).with_name("page.html.j2").read_text(encoding="utf-8")
    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    pages.filters["details"] = claims.details
    page = pages.from_string(template).render(
        seeds=params.seeds,
        trials=params.trials,
        splits=params.splits,
        forest=forest,
        datasets=setup.datasets,
        missing=setup.missing,
        skipped=params.skip_note() if params.skipped() else "",
        pending=pending,
        claims=by_claim,
        findings=[*_findings(judged), *(one.finding for one in shown if one.finding)],
        main=main,
        downloads=lambda name: _downloads(out, name),
        claim_notes=claims.notes(verdicts),
        interval=claims.interval_text,
        sections={name: titles.get(name, name) for name in names},
        absent=[name for name in titles if name not in names],
        failures=failures,
        outputs=shown,
        stale=stale,
        params=yaml.safe_dump({"seeds": params.seeds} | given, sort_keys=False, allow_unicode=True),
        provenance={
            "Written": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
            "zslkit": f"{zslkit.__version__} (source digest {SOURCE})",
            "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
            "Libraries": f"torch {machine['torch']}, {machine['libraries']}",
            "Device": machine["device"],
            'Precision under "auto"': machine["precision"],
        },
    )
    files.write_output(out, "report.html", page)
    return out / "report.html", stale


def _findings(verdicts: list[claims.Row]) -> Iterator[str]:
    """Sentences for each paper and dataset. A claim may have been tested in several ways."""
    groups: dict[tuple[str, str], dict[str, Counter[str]]] = {}
    for row in verdicts:
        own = groups.setdefault((row["paper"], row["where"]), {})
        own.setdefault(row["statement"], Counter())[row["verdict"]] += 1
    for (paper, where), own in groups.items():
        total = sum(own.values(), Counter())
        counts = ", ".join(f"{total[name]} {name}" for name in claims.VERDICTS if total[name])
        text = f"{paper} on {where}. Tests of its claims: {counts.replace('holds', 'held')}."
        for name, heading in HEADINGS.items():
            whole = [f"“{claim}”" for claim, tests in own.items() if tests.keys() == {name}]
            in_part = [
                f"“{claim}” ({tests[name]} of {tests.total()} tests)"
                for claim, tests in own.items()
                if 0 < tests[name] < tests.total()
            ]
            for start, listed in {heading: whole, f"{heading} in part": in_part}.items():
                if listed:
                    text += f" {start}: {'; '.join(listed)}."
        yield text


def _downloads(out: Path, stem: str) -> Iterator[tuple[str, str, str]]:
    """Each file's kind, name and content as a link. One that the user has edited is left out."""
    for suffix, (kind, mime) in DOWNLOADS.items():
        if files.is_unedited(out, name := f"{stem}.{suffix}"):
            content = base64.b64encode((out / name).read_bytes()).decode()
            yield kind, Path(name).name, f"data:{mime};base64,{content}"


def _title(notebook: Path) -> str:
    with suppress(OSError, ValueError, LookupError, TypeError):
        first = json.loads(notebook.read_bytes())["cells"][0]
        return "".join(first["source"]).splitlines()[0].lstrip("# ")
    return notebook.stem
