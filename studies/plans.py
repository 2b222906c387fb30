"""What each study runs, and what it keeps of that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from zslkit.protocol.params import Params

ROOT = Path(__file__).parent.parent
KEPT = ROOT / "docs" / "results"
PAPERS_SETTINGS = "_paper"  # ends the name of a study that has them in place of the defaults


@dataclass(frozen=True)
class Plan:
    name: str
    file: str
    """It runs params/stand_in_FILE.yaml. For a paper's study, that is the name of its method."""
    tables: Sequence[str]
    figures: Sequence[str] = ()
    changes: Mapping[str, Any] = field(default_factory=dict)
    """To that file."""

    def params(self, **changes: Any) -> Params:
        path = ROOT / "params" / f"stand_in_{self.file}.yaml"
        given = {name: value for name, value in changes.items() if value is not None}
        return Params.read(path, **{**self.changes, **given})

    def on(self, name: str, data: Mapping[str, str], **changes: Any) -> "Plan":
        changes = {**self.changes, "datasets": [dict(data)], **changes}
        return replace(self, name=f"{self.name}_{name}", changes=changes)

    def with_papers_settings(self) -> "Plan":
        """The paper's own rows of its tables, with the overrides of params/FILE_paper.yaml."""
        paper = Params.read(ROOT / "params" / f"{self.file}_paper.yaml")
        tables = [name for name in self.tables if name in OWN_ROWS]
        changes = {**self.changes, "overrides": paper.overrides, "splits": 0}
        return Plan(self.name + PAPERS_SETTINGS, self.file, tables, changes=changes)


class OwnRows(NamedTuple):
    """The rows of a paper's table that show its own method."""

    rows: Mapping[str, Mapping[str, Any]]
    """By label, the parameters that make the row."""
    setting: str = "zsl"
    shots: int = 0
    metrics: Sequence[str] = ("top1", "top1_per_image")


OWN_ROWS = {
    "vzsl_table2": OwnRows({"VZSL": {}}),
    "vzsl_table3": OwnRows({"VZSL": {}}, "transductive"),
    "vzsl_table4": OwnRows({"VZSL": {}}, "transductive", shots=3),
    "vzsl_table2_large_scale": OwnRows({"VZSL": {"latent": 500}}, metrics=["top5"]),
    "detc_table1": OwnRows({"DETC": {}}, metrics=["top1"]),
    "detc_table2": OwnRows(
        {"DETC": {}, "DETC*": {"classifier": "softmax"}},
        "gzsl",
        metrics=["harmonic", "unseen", "seen"],
    ),
}

CUB = {"data": "CUB", "features": "res50"}
AWA = {"data": "AWA1", "features": "classic", "embeddings": "att"}
PLACES = {"data": "PLACES", "features": "res50", "embeddings": "att"}
ZJL = {"data": "ZJL", "features": "dinov2s", "embeddings": "words"}

VZSL = Plan(
    "vzsl",
    "vzsl",
    ["claims", "vzsl_table2", "vzsl_table3", "vzsl_table4", "vzsl_few_shot"],
    ["vzsl_figure2", "vzsl_figure3"],
    {"seeds": 3, "only": [1, 2, 3, 7]},  # its ablations are ours, and not the paper's
)
DETC = Plan(
    "detc",
    "detc",
    ["claims", "detc_table1", "detc_table2", "detc_table3", "detc_ratios", "detc_ablations"],
    ["detc_figure3", "detc_figure4", "detc_figure5", "peeking"],
    {"seeds": 3},
)
LARGE_SCALE = replace(VZSL, tables=["claims", "vzsl_table2_large_scale"], figures=[])
PAPERS = [
    VZSL.on("cub", CUB | {"features": "vgg", "embeddings": "att", "split": "standard"}),
    VZSL.on("awa", AWA | {"split": "standard"}, splits=5),
    VZSL.on("places", PLACES),
    LARGE_SCALE.on("zjl", ZJL, only=[8]),
    DETC.on("cub", CUB | {"embeddings": "sent", "split": "proposed"}),
    DETC.on("awa", AWA | {"split": "proposed"}, splits=5),
    DETC.on("places", PLACES),
]
SETTINGS = [plan.with_papers_settings() for plan in PAPERS]
ABLATIONS = replace(VZSL, tables=["vzsl_ablations"], figures=["peeking"]).on(
    "ablations", PLACES, only=[6], splits=0
)
VARIANCES = [  # of both methods, so none is skipped
    Plan("variances", "vzsl", ["variances", "variances_failures"], ["variances"]).on(
        name, data, skip=[], only=[12], seeds=1, splits=0
    )
    for name, data in {"cub": CUB | {"embeddings": "att"}, "places": PLACES}.items()
]
SPLITS = Plan("splits", "cub_att", ["splits"], changes={"trials": 0})
LEADERBOARDS = [
    Plan(
        name,
        name,
        ["leaderboard", "leaderboard_top1", "leaderboard_harmonic", "leaderboard_transductive"],
        ["seen_unseen", "leaderboard_shots"],
    )
    for name in ("cub_att", "cub_sent", "flo")
]
PLANS = {
    plan.name: plan for plan in [*PAPERS, *SETTINGS, ABLATIONS, *VARIANCES, *LEADERBOARDS, SPLITS]
}


def named(word: str) -> list[Plan]:
    """One study, or all those of a paper."""
    return [plan for name, plan in PLANS.items() if word in (name, name.partition("_")[0])]
