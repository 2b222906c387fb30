"""The one place where the outputs of an earlier release are brought up to date."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Fields = dict[str, Any]


def of_exhibit(stored: Fields) -> Fields:
    """Format 1 had digests of the parameters and the data, which cannot be turned into a stamp."""
    if stored["format"] != 1:
        return stored
    kept = {name: value for name, value in stored.items() if name not in ("parameters", "data")}
    return kept | {"runs": list(stored["runs"]), "claims": _claims(stored["claims"])}


def of_executed_notebooks(out: Path) -> Iterator[Fields]:
    """The first release marked its outputs in those, each with a key of its parameters."""
    notebooks = {p.stem: json.loads(p.read_bytes()) for p in sorted(out.glob("notebooks/*.ipynb"))}
    marked = [
        (notebook["metadata"]["papermill"]["start_time"], name, mark, shown["data"])
        for name, notebook in notebooks.items()
        for cell in notebook["cells"]
        for shown in cell.get("outputs", [])
        if (mark := shown.get("metadata", {}).get("zslkit"))
    ]
    captions = [*out.glob("tables/*.md"), *out.glob("figures/*.txt")]
    names = {_letters(path.read_text("utf-8").partition("\n")[0]): path for path in captions}
    for _, notebook, mark, content in marked:
        path = names.get(_letters(mark["caption"]))
        if path and mark["key"] == max(marked, key=lambda one: one[0])[2]["key"]:
            yield {
                "name": f"{path.parent.name}/{path.stem}",
                "caption": mark["caption"],
                "content": {kind: "".join(text) for kind, text in content.items()},
                "claims": _claims(mark.get("claims", [])),
                "notebook": notebook,
            }


def _claims(rows: list[Fields]) -> list[Fields]:
    return [{"statement": r["claim"], "where": r["dataset"], "splits": 1} | r for r in rows]


def _letters(caption: str) -> str:
    return re.sub(r"[\W_]", "", caption)
