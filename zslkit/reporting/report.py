"""report.html and the table of claims, gathered from the executed notebooks."""

import json
import platform
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2
import yaml

import zslkit
from zslkit import files
from zslkit.protocol.params import INCIDENTAL, Params
from zslkit.protocol.sources import Missing
from zslkit.reporting import claims, tables
from zslkit.running.store import SOURCE
from zslkit.study import Study


def write(study: Study, params: Params, notebooks: list[Path], failed: dict[str, str]) -> Path:
    sections = [_section(study, notebook, failed.get(notebook.stem)) for notebook in notebooks]
    verdicts = [row for section in sections for row in section["claims"]]
    verdicts.sort(key=lambda row: row["paper"], reverse=True)  # the earlier paper first
    tables.save(study._out / "tables" / "claims", claims.values(verdicts), [claims.panel(verdicts)])

    machine = study._workers.machine(params.device, "auto")
    settings = params.model_dump(exclude=INCIDENTAL, exclude_defaults=True)
    template = Path(__file__).with_name("report.html.j2").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        datasets=study.datasets,
        missing=[source for source in study._sources if isinstance(source, Missing)],
        skipped=params.skip_note() if params.skipped() else "",
        claims=[
            list(rows)
            for _, rows in groupby(verdicts, lambda r: (r["paper"], r["claim"], r["comparison"]))
        ],
        claim_notes=claims.notes(verdicts),
        interval=claims.interval_text,
        sections=sections,
        params=yaml.safe_dump(
            {"seeds": params.seeds} | settings, sort_keys=False, allow_unicode=True
        ),
        provenance={
            "Written": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
            "zslkit": f"{zslkit.__version__} (source digest {SOURCE})",
            "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
            "torch": machine["torch"],
            "Device": machine["device"],
            'Precision under "auto"': machine["precision"],
        },
    )
    path = study._out / "report.html"
    files.write(path, page)
    return path


def _section(study: Study, notebook: Path, failure: str | None) -> dict[str, Any]:
    """A notebook's title, and those of its exhibits that this study's parameters and data made."""
    try:
        executed = _cells(study._out / "notebooks" / notebook.name)
    except (OSError, ValueError, KeyError):
        executed = []
    exhibits = [
        mark | {kind: "".join(text) for kind, text in out["data"].items()}
        for cell in executed
        for out in cell.get("outputs", [])
        if (mark := out.get("metadata", {}).get("zslkit"))
        and mark["key"] == study._mark["key"]
        and set(mark["data"]) <= set(study._mark["data"])
    ]
    return {
        "name": notebook.stem,
        "title": "".join(_cells(notebook)[0]["source"]).splitlines()[0].lstrip("# "),
        "exhibits": [exhibit for exhibit in exhibits if "claims" not in exhibit],
        "claims": [row for exhibit in exhibits for row in exhibit.get("claims", [])],
        "failure": failure,
    }


def _cells(notebook: Path) -> list[dict[str, Any]]:
    return json.loads(notebook.read_bytes())["cells"]
