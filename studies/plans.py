"""What each study keeps of its reproduction. Its params file says what it runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from zslkit.protocol.params import Params

ROOT = Path(__file__).parent.parent
KEPT = ROOT / "docs" / "results"
TOP1, GENERALIZED = ["top1"], ["unseen", "seen", "harmonic"]


class Stated(NamedTuple):
    """One of a paper's tables, whose own rows are also run with the parameters that it states."""

    rows: Mapping[str, Mapping[str, Any]]
    """By label, the parameters that make the row."""
    setting: str = "zsl"
    shots: int = 0


@dataclass(frozen=True)
class Plan:
    name: str
    tables: Sequence[str]
    figures: Sequence[str]
    stated: Mapping[str, Stated] = field(default_factory=dict)
    """By table. A study that has any is named after its paper's method."""

    def params(self, **changes: Any) -> Params:
        return Params.read(ROOT / "params" / f"stand_in_{self.name}.yaml", **changes)

    def stated_parameters(self) -> dict[str, Any]:
        paper = Params.read(ROOT / "params" / f"{self.name}_paper.yaml")
        return dict(paper.overrides[self.name] or {})


VZSL = Plan(
    "vzsl",
    ["claims", "vzsl_table2", "vzsl_table3", "vzsl_table4", "vzsl_few_shot", "vzsl_ablations"],
    ["vzsl_figure2", "vzsl_figure3", "peeking"],
    {
        "vzsl_table2": Stated({"VZSL": {}}),
        "vzsl_table3": Stated({"VZSL": {}}, "transductive"),
        "vzsl_table4": Stated({"VZSL": {}}, "transductive", shots=3),
    },
)
DETC = Plan(
    "detc",
    ["claims", "detc_table1", "detc_table2", "detc_table3", "detc_ratios", "detc_ablations"],
    ["detc_figure3", "detc_figure4", "detc_figure5", "peeking"],
    {
        "detc_table1": Stated({"DETC": {}}),
        "detc_table2": Stated({"DETC": {}, "DETC*": {"classifier": "softmax"}}, "gzsl"),
    },
)
LEADERBOARDS = [
    Plan(
        name,
        ["leaderboard", "leaderboard_top1", "leaderboard_harmonic", "leaderboard_transductive"],
        ["seen_unseen", "leaderboard_shots"],
    )
    for name in ("cub_att", "cub_sent", "flo")
]
PLANS = {plan.name: plan for plan in [VZSL, DETC, *LEADERBOARDS]}
