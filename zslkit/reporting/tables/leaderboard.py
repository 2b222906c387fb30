"""Many methods side by side: in both settings, and in order of one score."""

from collections.abc import Sequence
from itertools import groupby

import pandas as pd

from zslkit.maths import bootstrap
from zslkit.protocol.records import CALIBRATED
from zslkit.protocol.result import Results
from zslkit.protocol.task import HEADINGS
from zslkit.reporting import paired, remarks
from zslkit.reporting.tables import scores
from zslkit.reporting.tables.table import Bold, Table

PLAIN = list(CALIBRATED)
KEY = (
    "Top-1 is zero-shot accuracy. U, S and H are the generalized setting's unseen and seen "
    "accuracies and their harmonic mean. All are means over classes. Compare within a dataset only."
)
OFFSET_KEY = (
    "AUSUC is the area under the seen-unseen curve. With cal., a seen-class offset was chosen on "
    "held-out classes. Without it, no method has an offset."
)
RANKING_KEY = (
    "An interval has 95% confidence, over other test classes and seeds. Two ranks are not "
    "separated if a paired test cannot tell them apart. The tests of all pairs are adjusted "
    "together, to a false discovery rate of 5%. The seconds are those of one fit."
)
NEAR = "Not separated from"
RANK_COLUMNS = ["rank", "low", "high", "not_separated_from", "fit_seconds"]
PAPERS = ("VZSL", "DETC")


def of_both_settings(
    caption: str, zsl: Results, gzsl: Results, calibrated: Results, notes: Sequence[str]
) -> tuple[pd.DataFrame, Table]:
    """The numbers, one row per method and dataset, and the table. All take the same labels."""
    parts = [(zsl, ["top1"]), (gzsl, [*PLAIN, "ausuc"]), (calibrated, PLAIN)]
    lines = _joined([({k: own[k] for k in gzsl if k in own}, metrics) for own, metrics in parts])
    headings = {name: HEADINGS[name] for name in ["top1", *PLAIN, *CALIBRATED.values(), "ausuc"]}
    all_notes = [KEY, OFFSET_KEY, scores.MARKS, *remarks.on(zsl), *remarks.on(gzsl)]
    all_notes += [*remarks.failures(calibrated, ", calibrated,"), *notes]
    cells = scores.cells(scores.without_missing(lines), headings)
    columns = ["top1", *PLAIN, "ausuc", *(CALIBRATED[m] for m in ("harmonic", "unseen", "seen"))]
    order = lines["method"].map(list(map(str, gzsl)).index)
    values = scores.for_csv(lines.iloc[order.argsort(kind="stable")], columns)
    return values, Table(caption, cells, list(dict.fromkeys(all_notes)), "Dataset")


def by_datasets(
    caption: str, zsl: Results, gzsl: Results, notes: Sequence[str]
) -> tuple[pd.DataFrame, Table]:
    """As papers print it: a row for each method, and a group of columns for each dataset."""
    lines = _joined([(zsl, ["top1"]), (gzsl, PLAIN)])
    columns = ["top1", *scores.columns_of(gzsl, PLAIN)]
    cells = scores.cells(lines, {name: HEADINGS[name] for name in columns}).set_index("Method")
    groups = {
        name: own.drop(columns="Dataset") for name, own in cells.groupby("Dataset", sort=False)
    }
    wide = pd.concat(groups, axis=1).fillna("–")
    wide.insert(0, ("", "Method"), wide.index)
    all_notes = [KEY, scores.MARKS, *remarks.on(zsl), *remarks.on(gzsl), *notes]
    return scores.for_csv(lines, columns), Table(caption, wide, [*dict.fromkeys(all_notes)])


def _joined(parts: Sequence[tuple[Results, Sequence[str]]]) -> pd.DataFrame:
    lines = pd.concat([scores.tidy(*part) for part in parts], ignore_index=True)
    lines = lines.drop_duplicates([*scores.ROW, "metric"]).sort_values("place", kind="stable")
    return scores.marked(lines)


def ranked(results: Results, metric: str) -> pd.DataFrame:
    """The tidy scores that were run, best first within each dataset. Equal ones share a rank.

    Scores with a seen-class offset are ranked apart from those without one.
    """
    lines, found = scores.tidy(results, [metric]).dropna(subset="result"), {}
    for _, own in lines.groupby(["place", "metric"]):
        samples = scores.resampled(own)
        ranks = own["value"].astype(float).round(9).rank(method="min", ascending=False).astype(int)
        separated = paired.separated(samples)
        for line, sample in samples.items():
            near = ranks[[o for o in samples if o != line and {line, o} not in separated]]
            _, low, high = bootstrap.interval(sample).percent()
            seconds = own["result"][line].to_frame()["fit_seconds"].mean()
            names = list(own["method"][near.sort_values(kind="stable").index])
            found[line] = [ranks[line], low, high, spans(sorted(set(near))), seconds, names]
    lines = lines.join(pd.DataFrame(found.values(), list(found), [*RANK_COLUMNS, "near"]))
    return lines.sort_values(["place", "metric", "rank"], kind="stable")


def spans(numbers: Sequence[int]) -> str:
    """Ascending numbers as words that no spreadsheet takes for a date: "1 to 3, 5"."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    return ", ".join(f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs)


def ranking(caption: str, results: Results, metric: str) -> tuple[pd.DataFrame, Table]:
    """The numbers and the table. Each dataset is ranked by itself."""
    lines, columns = ranked(results, metric), scores.columns_of(results, [metric])
    texts = [f"{x.value:.1f} [{x.low:.1f}, {x.high:.1f}]" for x in lines.itertuples()]
    lines["text"] = [
        Bold(t) if rank == 1 else t for t, rank in zip(texts, lines["rank"], strict=True)
    ]
    rows = scores.rows(lines)
    cells = scores.cells(lines, {name: f"{HEADINGS[name]} [95%]" for name in columns})
    cells.insert(2, "Rank", rows["rank"].map(str))
    cells[NEAR] = rows["not_separated_from"].map(_in_words)
    cells["Seconds"] = rows["fit_seconds"].map("{:.1f}".format)
    notes = [RANKING_KEY]
    if (lines["seeds"] < paired.ENOUGH_SEEDS).any():
        notes.append(paired.FEW_SEEDS)
    if any(paired.count_classes([result]) < paired.ENOUGH_CLASSES for result in lines["result"]):
        notes.append(paired.FEW_CLASSES)
    notes += dict.fromkeys(remarks.on(results, spread=False))
    values = scores.for_csv(lines, columns, rows[RANK_COLUMNS])
    return values, Table(caption, cells, notes, "Dataset", wrapped=NEAR)


def finding(results: Results, metric: str) -> str:
    """Who leads on each dataset, and where the papers' methods stand."""
    sentences = []
    for _, own in ranked(results, metric).groupby(["place", "metric"]):
        first, *rest = own.itertuples()
        if not rest:
            continue
        near = ["any of the others"] if len(first.near) == len(rest) > 2 else first.near
        lead = f"not separated from {', '.join(near)}" if near else "separated from all the others"
        name = "calibrated " * (first.metric != metric) + HEADINGS[metric]
        sentences.append(
            f"Of the {len(own)} methods that are ranked on {first.block}, {first.method} has the "
            f"highest {name}, {first.value:.1f}, and is {lead}."
        )
        papers = [line for line in rest if line.method in PAPERS]
        sentences += [f"{x.method} has {x.value:.1f} and rank {x.rank}." for x in papers]
    return " ".join(sentences)


def _in_words(ranks: str) -> str:
    return f"rank {ranks}" if ranks.isdigit() else f"ranks {ranks}" if ranks else "no other rank"
