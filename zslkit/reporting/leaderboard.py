"""One table of methods by datasets, with the zero-shot and the generalized scores side by side."""

import pandas as pd

from zslkit.protocol.result import Results
from zslkit.protocol.task import METRIC_NAMES
from zslkit.reporting import published, remarks
from zslkit.reporting.tables import Panel

GENERALIZED = ["unseen", "seen", "harmonic", "ausuc"]
KEY = (
    "Top-1 is zero-shot accuracy. U, S and H are the generalized setting's unseen and seen "
    "accuracies and their harmonic mean, and AUSUC the area under its seen-unseen curve. All are "
    "means over classes. H cal. is H with a seen-class offset chosen on held-out classes. Compare "
    "within a dataset only."
)
HEADINGS = METRIC_NAMES | {"harmonic_calibrated": "H cal."}


def build(
    caption: str, zsl: Results, gzsl: Results, calibrated: Results, notes: list[str]
) -> tuple[pd.DataFrame, Panel]:
    """The numbers, one row per method and dataset, and the table. All take the same labels."""
    metrics = ["top1", "unseen", "seen", "harmonic", "harmonic_calibrated", "ausuc"]
    rows, lines = [], []
    for label in gzsl:
        own = [
            published.row_of(str(label), plain, ["top1"])
            | published.row_of(str(label), general, GENERALIZED)
            for plain, general in zip(zsl[label], gzsl[label], strict=True)
        ]
        for row, outcome in zip(own, calibrated.get(label, []), strict=False):
            extra = published.row_of(str(label), outcome, ["harmonic"])
            row["harmonic_calibrated"] = extra["harmonic"]
            row["harmonic_calibrated_sd"] = extra.get("harmonic_sd")
        cells = [published.figure(row.get(m), row.get(f"{m}_sd")) for row in own for m in metrics]
        rows += own
        lines.append([str(label), *cells])
    datasets = [outcome.data.label for outcome in next(iter(gzsl.values()))]
    columns = [("", "Method"), *((name, HEADINGS[m]) for name in datasets for m in metrics)]
    table = pd.DataFrame(lines, columns=pd.MultiIndex.from_tuples(columns))
    all_notes = [KEY, *remarks.on(zsl), *remarks.on(gzsl)]
    all_notes += [*remarks.failures(calibrated, ", calibrated,"), *notes]
    return pd.DataFrame(rows), Panel(caption, table, list(dict.fromkeys(all_notes)))
