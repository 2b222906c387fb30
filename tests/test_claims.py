from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from toy import First, Ridge

import zslkit as zk
from zslkit.maths import bootstrap
from zslkit.protocol.result import NotRun
from zslkit.reporting.claims import Beats, Claim, least

pytestmark = pytest.mark.filterwarnings("ignore:.*chance level")


@pytest.mark.parametrize(("setting", "metric"), [("zsl", "top1"), ("gzsl", "harmonic")])
def test_a_verdict_follows_the_sign_of_the_whole_interval(setting, metric, toy):
    good, bad = ([zk.run(method, toy, setting=setting)] for method in (Ridge(), First()))
    pairs = [(good, bad), (bad, good), (good, good)]
    rows = [Claim("", "", pair, metric=metric).judge("DETC")[0] for pair in pairs]
    assert [row["verdict"] for row in rows] == ["holds", "reversed", "inconclusive"]
    assert rows[0]["difference"] == pytest.approx(good[0].mean[metric] - bad[0].mean[metric])


@pytest.mark.parametrize(
    ("change", "on", "expected"),
    [
        ({}, "test", "the paper's conditions"),
        ({}, "validation", "the paper's conditions, validation"),
        ({"features": "res101"}, "test", "a stand-in"),
        ({"split": "proposed"}, "test", "a stand-in"),
        ({"name": "intents"}, "test", "other data"),
        ({"demonstration": True}, "test", "the demonstration set"),
    ],
)
def test_a_verdict_says_what_it_was_measured_on(change, on, expected, toy):
    data = replace(toy, **{"name": "CUB", "features": "vgg19", "split": "standard"} | change)
    side, printed = (
        [zk.run(Ridge(), data, on=on)],
        [("vzsl_table3", "VZSL"), ("vzsl_table2", "VZSL")],
    )
    [row] = Claim("", "", [side, side], printed).judge("VZSL")
    assert row["measured_on"] == expected
    gap = None if "name" in change else pytest.approx(66.45 - 57.42)
    assert row["published_difference"] == gap


def test_a_side_that_was_not_run_gives_no_verdict(toy):
    [row] = Claim("", "", [[zk.run(Ridge(), toy)], [NotRun(toy, "Too few rows.")]]).judge("VZSL")
    assert (row["verdict"], row["reason"]) == ("not run", "Too few rows.")
    assert "difference" not in row


def test_a_method_beats_those_rerun_only_if_it_beats_the_best_of_them(toy):
    good, bad, absent = [zk.run(Ridge(), toy)], [zk.run(First(), toy)], [NotRun(toy, "Slow.")]
    rivalries = [{"Bad": bad, "Absent": absent}, {"Bad": bad, "Good": good}, {"Absent": absent}, {}]
    rows = [Beats("Ours", good, rivals, "zero-shot").judge("DETC")[0] for rivals in rivalries]
    assert [row["verdict"] for row in rows] == ["holds", "inconclusive", "not run", "not run"]
    assert rows[0]["comparison"] == "Ours minus the best of Bad; zero-shot"
    assert rows[0]["published_difference"] is None


def test_close_rivals_together_reverse_no_claim_that_none_of_them_reverses():
    noise = np.random.default_rng(0).normal(0, 10, size=(10, 1, 50))
    own = np.full((1, 50), 50.0)
    rivals = own + 1.5 + noise - noise.mean(2, keepdims=True)  # about one standard error ahead
    first, *rest = bootstrap.resamples([own, *rivals])
    highs = [stats.ttest_rel(own[0], r[0]).confidence_interval().high for r in rivals]
    gap = least(first - np.array(rest))
    assert gap.estimate == pytest.approx(-1.5)
    assert gap.high == pytest.approx(min(highs), abs=0.15)
    assert gap.high > 0


def test_trials_reach_a_claim_which_says_what_was_tuned_and_who_was_left_out(toy, toy_folder):
    overrides = {"eszsl": {"feature_penalty": 7.0}}
    study = zk.Study({"datasets": [toy_folder], "trials": 4, "overrides": overrides})
    results = study.run({"Ridge": Ridge, "ESZSL": "eszsl", "First": First, "SAE": "sae"})
    study.table("mine", "", results, ["top1"])
    rivals = {name: results[name] for name in ("ESZSL", "First")}
    verdict = study.claims("DETC", Beats("Ridge", results["Ridge"], rivals, "zero-shot"))

    [row] = verdict.claims
    assert row["claim"] == "Beats those rerun: ESZSL, First"
    assert row["tuning"] == "Tuned with 4 trials on validation: Ridge, ESZSL. Not tuned: First."
    assert (row["table"], row["not_compared"]) == ("tables/mine", "SAE")
    assert f"{row['difference']:+.1f} [{row['low']:+.1f}, " in repr(verdict)
    [trials] = map(pd.read_csv, Path("results/tuned").glob("eszsl*.csv"))
    assert list(trials) == ["trial", "description_penalty", "score"]
    assert results["ESZSL"][0].runs[0]["params"]["feature_penalty"] == 7
