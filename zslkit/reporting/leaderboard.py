"""One table of methods by datasets, with the zero-shot and the generalized scores side by side."""

import pandas as pd

from zslkit.protocol.result import Results
from zslkit.protocol.task import METRIC_NAMES
from zslkit.reporting import published, remarks, tables
from zslkit.reporting.tables import Panel

PLAIN = ["unseen", "seen", "harmonic"]
CALIBRATED = {metric: f"{metric}_calibrated" for metric in PLAIN}
KEY = (
    "Top-1 is zero-shot accuracy. U, S and H are the generalized setting's unseen and seen "
    "accuracies and their harmonic mean, and AUSUC the area under its seen-unseen curve. All are "
    "means over classes. With cal., a seen-class offset was chosen on held-out classes. Compare "
    "within a dataset only."
)
HEADINGS = METRIC_NAMES | {new: f"{METRIC_NAMES[old]} cal." for old, new in CALIBRATED.items()}


def build(
    caption: str, zsl: Results, gzsl: Results, calibrated: Results, notes: list[str]
) -> tuple[pd.DataFrame, Panel]:
    """The numbers, one row per method and dataset, and the table. All take the same labels."""
    offset = {(r["label"], r["method"]): r for r in published.rows_of(calibrated, PLAIN)}
    zero_shot = published.rows_of({label: zsl[label] for label in gzsl}, ["top1"])
    rows = []
    for plain, general in zip(zero_shot, published.rows_of(gzsl, [*PLAIN, "ausuc"]), strict=True):
        rows.append(row := plain | general | {"marks": plain["marks"] | general["marks"]})
        if extra := offset.get((row["label"], row["method"])):
            for old, new in reversed(CALIBRATED.items()):
                row |= {new: extra[old], f"{new}_sd": extra.get(f"{old}_sd")}
                row["marks"][new] = extra["marks"][old]
    lines = [
        {"Dataset": row["label"], "Method": row["method"]}
        | {
            HEADINGS[m]: published.cell(row, m)
            for m in ["top1", *PLAIN, *CALIBRATED.values(), "ausuc"]
        }
        for row in published.without_missing(rows)
    ]
    all_notes = [KEY, tables.MARKS, *remarks.on(zsl), *remarks.on(gzsl)]
    all_notes += [*remarks.failures(calibrated, ", calibrated,"), *notes]
    panel = Panel(caption, pd.DataFrame(lines), list(dict.fromkeys(all_notes)), "Dataset")
    order = list(map(str, gzsl))
    last = [f"{kind}_calibrated{sd}" for kind in ("unseen", "seen") for sd in ("", "_sd")]
    return published.values(sorted(rows, key=lambda row: order.index(row["method"])), last), panel
