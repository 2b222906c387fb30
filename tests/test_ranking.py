from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from toy import Ridge

import zslkit as zk
from zslkit.protocol.result import NotRun
from zslkit.reporting import plots, ranking

ACCURACIES = np.random.default_rng(0).uniform(30, 70, 40)
NOISE = np.resize([8.0, -8.0], 40)


@pytest.fixture
def results(toy):
    """Made-up scores on 40 classes. "close" is half a point behind, and "behind" a steady one."""
    base = zk.run(Ridge(), toy)

    def scoring(accuracies):
        scores = {"per_class": dict(enumerate(accuracies)), "metrics": {"top1": accuracies.mean()}}
        return [replace(base, runs=[base.runs[0] | scores])]

    return {
        "last": scoring(ACCURACIES - 20),
        "close": scoring(ACCURACIES + NOISE - 0.5),
        "best": scoring(ACCURACIES),
        "absent": [NotRun(toy, "It is slow.")],
        "behind": scoring(ACCURACIES - 1),
    }


def test_ranks_are_separated_by_paired_differences_and_not_by_their_own_intervals(results):
    values, panel = ranking.build("Caption", results, "top1")
    assert panel.cells[["Rank", "Method", "Not separated from"]].to_numpy().tolist() == [
        ["1", "best", "2"],
        ["2", "close", "1, 3"],
        ["3", "behind", "2"],
        ["4", "last", "–"],
    ]
    oracle = stats.bootstrap([ACCURACIES], np.mean, method="percentile", random_state=0)
    assert list(values.loc[0, ["low", "high"]]) == pytest.approx(
        oracle.confidence_interval, abs=0.2
    )
    assert "Not run: It is slow." in panel.notes


def test_equal_scores_share_a_rank_and_each_dataset_is_ranked_by_itself(results):
    best, last = results["best"], results["last"]
    values, _ = ranking.build("", {"a": best + last, "b": best + best}, "top1")
    assert values[["method", "rank"]].to_numpy().tolist() == [
        ["a", 1],
        ["b", 1],
        ["b", 1],
        ["a", 2],
    ]


def test_neighbouring_ranks_are_written_as_a_span():
    assert ranking.spans([1, 2, 3, 5, 7, 8]) == "1 to 3, 5, 7 to 8"


def test_the_figure_puts_each_method_at_its_time_and_accuracy(results):
    [ax] = plots.against_time({"best": results["best"], "absent": results["absent"]}).axes
    seconds = results["best"][0].runs[0]["fit_seconds"]
    np.testing.assert_allclose(ax.collections[-1].get_offsets(), [[seconds, ACCURACIES.mean()]])


def test_skipped_methods_read_not_run_unless_methods_names_them(toy):
    quick = {"datasets": [toy], "overrides": {"cvae": {"epochs": 1, "hidden": 8}}}
    default = zk.Study(quick)
    default.table("detc_table1", "", default.run(default.rivals("eszsl", "cvae")), ["top1"])
    table = pd.read_csv("results/tables/detc_table1.csv").query("dataset != 'AWA2'")
    assert table.query("source == 'this kit'")["top1"].tolist()[1] == "not run"
    assert set(table.query("status == 'published, and rerun'")["method"]) == {"ESZSL"}
    assert "full.yaml" in repr(default)
    for change in [{"skip": []}, {"methods": ["cvae"]}]:
        study = zk.Study(quick | change)
        assert not isinstance(study.run(study.rivals("cvae"))["CVAE"][0], NotRun)
    assert list(study.rivals("eszsl", "cvae")) == ["CVAE"]
