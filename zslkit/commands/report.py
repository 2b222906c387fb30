"""report.html: one self-contained page, gathered from the executed notebooks."""

import json
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import yaml

import zslkit
from zslkit import files
from zslkit.experiments.store import SOURCE
from zslkit.experiments.study import Study
from zslkit.methods import hardware


def write(study: Study, notebooks: list[Path], failed: dict[str, str]) -> Path:
    device = hardware.resolve_device(study._params.device)
    params = study._params.model_dump(exclude={"jobs", "out"}, exclude_none=True)
    template = Path(__file__).with_name("report.html.j2").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        datasets=study.datasets,
        sections=[_section(study, notebook, failed.get(notebook.stem)) for notebook in notebooks],
        params=yaml.safe_dump(params, sort_keys=False, allow_unicode=True),
        provenance={
            "Written": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
            "zslkit": f"{zslkit.__version__} (source digest {SOURCE})",
            "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
            "torch": version("torch"),
            "Device": hardware.device_name(device),
            'Precision under "auto"': hardware.resolve_precision("auto", device),
        },
    )
    path = study._out / "report.html"
    files.write(path, page)
    return path


def _section(study: Study, notebook: Path, failure: str | None) -> dict[str, Any]:
    """A notebook's title, and those of its exhibits that this study's parameters made."""
    try:
        executed = _cells(study._out / "notebooks" / notebook.name)
    except (OSError, ValueError, KeyError):
        executed = []
    exhibits = [
        {"caption": mark["caption"]} | {kind: "".join(text) for kind, text in out["data"].items()}
        for cell in executed
        for out in cell.get("outputs", [])
        if (mark := out.get("metadata", {}).get("zslkit")) and mark["key"] == study._key
    ]
    title = "".join(_cells(notebook)[0]["source"]).splitlines()[0].lstrip("# ")
    return {"name": notebook.stem, "title": title, "exhibits": exhibits, "failure": failure}


def _cells(notebook: Path) -> list[dict[str, Any]]:
    return json.loads(notebook.read_bytes())["cells"]
