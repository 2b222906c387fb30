from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from toy import Ridge, fit, problem, write_xlsa17

import zslkit as zk
from zslkit.maths import bootstrap, seen_unseen
from zslkit.protocol.result import NotRun
from zslkit.reporting import paired, plots
from zslkit.reporting.tables import leaderboard
from zslkit.reporting.tables import scores as tables
from zslkit.reporting.tables.table import Bold

ACCURACIES = np.random.default_rng(0).uniform(30, 70, 40)
NOISE = np.resize([8.0, -8.0], 40)


@pytest.fixture
def results(toy):
    """Made-up scores on 40 classes. "close" is half a point behind, and "behind" a steady one."""
    base = zk.run(Ridge(), toy)

    def scoring(accuracies):
        made_up = {"per_class": dict(enumerate(accuracies)), "metrics": {"top1": accuracies.mean()}}
        return [replace(base, runs=[base.runs[0] | made_up])]

    return {
        "last": scoring(ACCURACIES - 20),
        "close": scoring(ACCURACIES + NOISE - 0.5),
        "best": scoring(ACCURACIES),
        "absent": [NotRun(toy, "It is slow.")],
        "behind": scoring(ACCURACIES - 1),
    }


def test_ranks_are_separated_by_paired_differences_and_not_by_their_own_intervals(results):
    values, panel = leaderboard.ranking("Caption", results, "top1")
    assert panel.cells[["Rank", "Method", "Not separated from"]].to_numpy().tolist() == [
        ["1", "best", "rank 2"],
        ["2", "close", "ranks 1, 3"],
        ["3", "behind", "rank 2"],
        ["4", "last", "no other rank"],
    ]
    oracle = stats.ttest_1samp(ACCURACIES, 0).confidence_interval()
    assert list(values.loc[0, ["low", "high"]]) == pytest.approx(oracle, abs=0.2)
    assert "Not run: It is slow." in panel.notes


def test_equal_scores_share_a_rank_and_each_dataset_is_ranked_by_itself(results):
    best, last = results["best"], results["last"]
    values, _ = leaderboard.ranking("", {"a": best + last, "b": best + best}, "top1")
    assert values[["method", "rank"]].to_numpy().tolist() == [
        ["a", 1],
        ["b", 1],
        ["b", 1],
        ["a", 2],
    ]


def test_the_finding_names_those_near_the_best_unless_they_are_all_the_others(results):
    assert "is not separated from close." in leaderboard.finding(results, "top1")
    level = {"best": results["best"]} | dict.fromkeys("abc", results["close"])
    assert "is not separated from any of the others." in leaderboard.finding(level, "top1")


def test_neighbouring_ranks_are_written_as_a_span():
    assert leaderboard.spans([1, 2, 3, 5, 7, 8]) == "1 to 3, 5, 7 to 8"


def test_the_figure_puts_each_method_at_its_time_and_accuracy(results):
    [ax] = plots.against_time({"best": results["best"], "absent": results["absent"]}).axes
    seconds = results["best"][0].runs[0]["fit_seconds"]
    np.testing.assert_allclose(ax.collections[-1].get_offsets(), [[seconds, ACCURACIES.mean()]])


def test_skipped_methods_read_not_run_unless_methods_names_them(toy):
    quick = {"datasets": [toy], "overrides": {"cvae": {"epochs": 1, "hidden": 8}}}
    default = zk.Study(quick)
    default.table("detc_table1", "", default.run(default.rivals("eszsl", "cvae")), ["top1"])
    table = pd.read_csv("results/tables/detc_table1.csv").query("dataset != 'AWA2'")
    assert table.query("source == 'this kit'")["outcome"].tolist() == ["measured", "not run"]
    assert table["top1"].dtype == float
    assert set(table[table["status"] == f"published, and rerun on {toy.label}"]["method"]) == {
        "ESZSL"
    }
    assert "full.yaml" in repr(default)
    for change in [{"skip": []}, {"methods": ["cvae"]}]:
        study = zk.Study(quick | change)
        assert not isinstance(study.run(study.rivals("cvae"))["CVAE"][0], NotRun)
    assert list(study.rivals("eszsl", "cvae")) == ["CVAE"]


@pytest.mark.parametrize(
    ("setting", "metric"),
    [("gzsl", m) for m in ("unseen", "seen", "harmonic", "ausuc")]
    + [("zsl", m) for m in ("top1", "top5", "top1_per_image")],
)
def test_with_many_classes_each_interval_is_that_of_a_plain_bootstrap_of_the_predictions(
    setting, metric
):
    data = zk.load(write_xlsa17(Path("noisy"), problem(train=34, unseen=40, noise=4)))
    data = replace(data, test_unseen=np.delete(data.test_unseen, np.r_[:8, 10:18, 20:28]))
    result = zk.run(Ridge(penalty=300), data, setting=setting)
    [row] = leaderboard.ranked({"a": [result]}, metric).to_dict("records")
    assert paired.resamples([[result]], metric)[0][0] == pytest.approx(result.mean[metric])

    rows, classes = result.task.rows, result.task.candidates
    scores = fit(Ridge(penalty=300), data).decision_function(data.X[rows], classes)
    true, is_seen = classes.index.get_indexer(data.y[rows]), classes.index.isin(data.seen)
    rank = (scores > scores[np.arange(len(true)), true][:, None]).sum(1)
    rng, drawn = np.random.default_rng(0), []
    for _ in range(400):
        kinds = [rng.choice(c, len(c)) for c in map(np.flatnonzero, (~is_seen, is_seen))]
        groups = [np.flatnonzero(true == c) for c in np.concatenate(kinds)]
        hits = np.array([100 * np.mean(rank[g] < (5 if metric == "top5" else 1)) for g in groups])
        u, s = hits[:40].mean(), hits[40:].mean() if setting == "gzsl" else 0
        values = {"top1": u, "top5": u, "unseen": u, "seen": s, "harmonic": stats.hmean([u, s])}
        values["top1_per_image"] = np.average(hits, weights=list(map(len, groups)))
        if metric == "ausuc":  # a class that is drawn twice is two classes
            at, copies = (
                np.concatenate(groups),
                np.repeat(range(len(groups)), list(map(len, groups))),
            )
            best = seen_unseen.best_seen_and_unseen(scores[at], is_seen)
            best[:, :2] = np.where(best[:, :2] == true[at, None], copies[:, None], -1)
            values[metric] = seen_unseen.curve(best, copies, copies < 40).area()
        drawn.append(values[metric])
    assert [row["low"], row["high"]] == pytest.approx(np.percentile(drawn, [2.5, 97.5]), abs=1.5)


def test_a_metric_that_the_setting_lacks_is_refused(results):
    with pytest.raises(zk.ZslkitError, match='zsl has no metric "seen"'):
        leaderboard.ranking("", results, "seen")


def marks(results):
    lines = tables.marked(tables.tidy(results, ["top1"])).dropna(subset="result")
    texts = dict(zip(lines["method"], lines["text"], strict=True))
    return {k: "best" if isinstance(v, Bold) else v.lstrip("0123456789.") for k, v in texts.items()}


def test_a_table_marks_the_best_and_those_surely_below_it(results):
    assert marks(results) == {"last": "†", "close": "", "best": "best", "behind": "†"}


def test_rows_of_other_settings_are_not_marked_against_each_other(toy):
    assert marks({n: [zk.run("eszsl", toy, shots=n)] for n in (0, 2)}) == {"0": "", "2": ""}


def test_a_table_takes_other_numbers_of_seeds_and_a_ranking_other_numbers_of_shots(toy):
    study = zk.Study({"datasets": [toy]})
    by_seeds = {n: [zk.run("eszsl", toy, seeds=n)] for n in (1, 2)}
    study.table("seeds", "", by_seeds, ["top1"])
    assert pd.read_csv("results/tables/seeds.csv")["seeds"].tolist() == [1, 2]
    by_shots = {f"{n} shots": [zk.run("eszsl", toy, shots=n)] for n in (0, 2)}
    assert "not separated from" in study.ranking("shots", "", by_shots).finding
    assert list(pd.read_csv("results/tables/shots.csv"))[-2:] == ["fit_seconds", "outcome"]


def test_among_twelve_equal_methods_any_separated_pair_is_rare():
    rng, wrong = np.random.default_rng(0), []
    for _ in range(100):
        scores = bootstrap.resamples(list(rng.normal(50, 8, (12, 1, 20))))
        wrong.append(bool(paired.separated(dict(enumerate(scores)))))
    assert np.mean(wrong) <= 0.1  # with no adjustment it is about 0.7


def test_the_finding_says_when_its_h_is_the_calibrated_one(toy):
    for calibrate, name in {True: "highest calibrated H,", False: "highest H,"}.items():
        rows = {m: (m, {"calibrate": calibrate}) for m in ("sae", "eszsl")}
        assert name in leaderboard.finding(
            zk.Study({"datasets": [toy]}).run(rows, setting="gzsl"), "harmonic"
        )
