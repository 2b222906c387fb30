"""Many methods side by side: in both settings, and in order of one score."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import pandas as pd

from zslkit.maths import bootstrap
from zslkit.protocol.result import NotRun, Outcome, Result, Results, by_dataset, records
from zslkit.protocol.task import METRIC_NAMES
from zslkit.reporting import paired, remarks
from zslkit.reporting.tables.rows import MARKS, cell, for_csv, row_of, rows_of, without_missing
from zslkit.reporting.tables.table import Bold, Table

PLAIN = ["unseen", "seen", "harmonic"]
CALIBRATED = {metric: f"{metric}_calibrated" for metric in PLAIN}
KEY = (
    "Top-1 is zero-shot accuracy. U, S and H are the generalized setting's unseen and seen "
    "accuracies and their harmonic mean, and AUSUC the area under its seen-unseen curve. All are "
    "means over classes. With cal., a seen-class offset was chosen on held-out classes. Without "
    "it, no method has an offset. Compare within a dataset only."
)
RANKING_KEY = (
    "An interval has 95% confidence, over other test classes and seeds. Two ranks are not "
    "separated if a paired test cannot tell them apart. The tests of all pairs are adjusted "
    "together, to a false discovery rate of 5%. The seconds are those of one fit."
)
NEAR = "Not separated from"
PAPERS = ("VZSL", "DETC")
HEADINGS = METRIC_NAMES | {new: f"{METRIC_NAMES[old]} cal." for old, new in CALIBRATED.items()}


def of_both_settings(
    caption: str, zsl: Results, gzsl: Results, calibrated: Results, notes: list[str]
) -> tuple[pd.DataFrame, Table]:
    """The numbers, one row per method and dataset, and the table. All take the same labels."""
    gzsl = {label: list(map(_without_offset, row)) for label, row in gzsl.items()}
    offset = {(r["label"], r["method"]): r for r in rows_of(calibrated, PLAIN)}
    zero_shot = rows_of({label: zsl[label] for label in gzsl}, ["top1"])
    rows = []
    for plain, general in zip(zero_shot, rows_of(gzsl, [*PLAIN, "ausuc"]), strict=True):
        row = plain | general | {"marks": plain["marks"] | general["marks"]}
        rows.append(row)
        if extra := offset.get((row["label"], row["method"])):
            for old, new in reversed(CALIBRATED.items()):
                row |= {new: extra[old], f"{new}_sd": extra.get(f"{old}_sd")}
                row["marks"][new] = extra["marks"][old]
    lines = [
        {"Dataset": row["label"], "Method": row["method"]}
        | {HEADINGS[m]: cell(row, m) for m in ["top1", *PLAIN, *CALIBRATED.values(), "ausuc"]}
        for row in without_missing(rows)
    ]
    all_notes = [KEY, MARKS, *remarks.on(zsl), *remarks.on(gzsl)]
    all_notes += [*remarks.failures(calibrated, ", calibrated,"), *notes]
    table = Table(caption, pd.DataFrame(lines), list(dict.fromkeys(all_notes)), "Dataset")
    order = list(map(str, gzsl))
    last = [f"{kind}_calibrated{sd}" for kind in ("unseen", "seen") for sd in ("", "_sd")]
    return for_csv(sorted(rows, key=lambda row: order.index(row["method"])), last), table


def _without_offset(outcome: Outcome) -> Outcome:
    """A calibrated score would win the plain columns on other terms than its rivals."""
    if isinstance(outcome, Result) and outcome.runs[0]["params"].get("calibrate"):
        name = remarks.display_name(outcome)
        return NotRun(outcome.data, f'{name} has U, S and H only if run with "calibrate": False.')
    return outcome


def rank(results: Mapping[Any, Result], metric: str) -> list[dict[str, Any]]:
    """One dataset's rows, best first. Equal scores share a rank."""
    scores = dict(
        zip(results, paired.resamples([[r] for r in results.values()], metric), strict=True)
    )
    places = pd.Series({k: round(v[0], 9) for k, v in scores.items()})
    places = places.rank(method="min", ascending=False).astype(int).sort_values(kind="stable")
    rows, separated = [], paired.separated(scores)
    for label, place in places.items():
        others = [one for one in scores if one != label and {label, one} not in separated]
        near = sorted({int(places[o]) for o in others})
        own = bootstrap.interval(scores[label]).percent()
        rows.append(
            row_of(str(label), results[label], [metric])
            | {"rank": place, "low": own.low, "high": own.high, "not_separated_from": spans(near)}
            | {"fit_seconds": results[label].to_frame()["fit_seconds"].mean()}
            | {"near": list(map(str, others))}
        )
    return rows


def spans(numbers: Sequence[int]) -> str:
    """Ascending numbers as words that no spreadsheet takes for a date: "1 to 3, 5"."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    return ", ".join(f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs)


def ranking(caption: str, results: Results, metric: str) -> tuple[pd.DataFrame, Table]:
    """The numbers and the table. Each dataset is ranked by itself."""
    rows = [row for _, ran in by_dataset(results) if ran for row in rank(ran, metric)]
    lines = []
    for row in rows:
        score = f"{row[metric]:.1f} [{row['low']:.1f}, {row['high']:.1f}]"
        lines.append(
            [
                row["label"],
                row["method"],
                str(row["rank"]),
                Bold(score) if row["rank"] == 1 else score,
                _in_words(row["not_separated_from"]),
                f"{row['fit_seconds']:.1f}",
            ]
        )
    headings = ["Dataset", "Method", "Rank", f"{_score_name(results, metric)} [95%]"]
    table = pd.DataFrame(lines, columns=[*headings, NEAR, "Seconds"])
    notes = [RANKING_KEY]
    if any(row["seeds"] < paired.ENOUGH_SEEDS for row in rows):
        notes.append(paired.FEW_SEEDS)
    tested = [paired.count_classes([r]) for _, ran in by_dataset(results) for r in ran.values()]
    if any(count < paired.ENOUGH_CLASSES for count in tested):
        notes.append(paired.FEW_CLASSES)
    notes += dict.fromkeys(remarks.on(results, spread=False))
    values = for_csv(rows).drop(columns="near", errors="ignore")
    return values, Table(caption, table, notes, "Dataset", wrapped=NEAR)


def finding(results: Results, metric: str) -> str:
    """Who leads on each dataset, and where the papers' methods stand."""
    sentences = []
    for data, ran in (pair for pair in by_dataset(results) if len(pair[1]) > 1):
        first, *rest = rank(ran, metric)
        near = [row["method"] for row in rest if row["method"] in first["near"]]
        if len(near) == len(rest) > 2:
            near = ["any of the others"]
        lead = f"not separated from {', '.join(near)}" if near else "separated from all the others"
        sentences.append(
            f"Of the {len(ran)} methods that are ranked on {data.label}, {first['method']} has the "
            f"highest {_score_name(results, metric)}, {first[metric]:.1f}, and is {lead}."
        )
        own = [row for row in rest if row["method"] in PAPERS]
        sentences += [f"{r['method']} has {r[metric]:.1f} and rank {r['rank']}." for r in own]
    return " ".join(sentences)


def _score_name(results: Results, metric: str) -> str:
    """A table may hold both kinds of H, so the calibrated one is named as such."""
    calibrated = [run["params"].get("calibrate") for run in records(results.values())]
    is_calibrated = metric in CALIBRATED and calibrated and all(calibrated)
    return f"calibrated {METRIC_NAMES[metric]}" if is_calibrated else METRIC_NAMES[metric]


def _in_words(ranks: str) -> str:
    return f"rank {ranks}" if ranks.isdigit() else f"ranks {ranks}" if ranks else "no other rank"
