from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from toy import First, Ridge, problem, write_xlsa17

import zslkit as zk
from zslkit.maths import bootstrap
from zslkit.protocol.result import NotRun
from zslkit.reporting.claims import Beats, Claim, least, verdict

pytestmark = pytest.mark.filterwarnings("ignore:.*chance level")


@pytest.mark.parametrize(("setting", "metric"), [("zsl", "top1"), ("gzsl", "harmonic")])
def test_a_verdict_follows_the_sign_of_the_whole_interval(setting, metric, toy):
    good, bad = ([zk.run(method, toy, setting=setting)] for method in (Ridge(), First()))
    pairs = [(good, bad), (bad, good), (good, good)]
    rows = [Claim("", "", pair, metric=metric).judge("DETC")[0] for pair in pairs]
    assert [row["verdict"] for row in rows] == ["holds", "reversed", "negligible"]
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
    assert [row["verdict"] for row in rows] == ["holds", "negligible", "not run", "not run"]
    assert rows[0]["comparison"] == "Ours minus the best of Bad; zero-shot"
    assert rows[0]["published_difference"] is None


def test_close_rivals_together_reverse_no_claim_that_none_of_them_reverses():
    noise = np.random.default_rng(0).normal(0, 10, size=(10, 1, 50))
    own = np.full((1, 50), 50.0)
    rivals = own + 1.5 + noise - noise.mean(2, keepdims=True)  # about one standard error ahead
    first, *rest = bootstrap.resamples([own, *rivals])
    highs = [stats.ttest_rel(own[0], r[0]).confidence_interval(1 - 0.05 / 10).high for r in rivals]
    gap = least(first - np.array(rest))
    assert gap.estimate == pytest.approx(-1.5)
    assert gap.high == pytest.approx(min(highs), abs=0.3)
    assert gap.high > 0


def test_trials_reach_a_claim_which_says_what_was_tuned_and_who_was_left_out(toy, toy_folder):
    overrides = {"eszsl": {"feature_penalty": 7.0}}
    study = zk.Study({"datasets": [toy_folder], "trials": 4, "overrides": overrides})
    results = study.run({"Ridge": Ridge, "ESZSL": "eszsl", "First": First, "SAE": "sae"})
    study.table("mine", "", results, ["top1"])
    rivals = {name: results[name] for name in ("ESZSL", "First")}
    judged = study.claims("DETC", Beats("Ridge", results["Ridge"], rivals, "zero-shot"))

    [row] = judged.claims
    assert row["claim"] == "Beats those rerun: ESZSL, First"
    assert row["tuning"] == "Tuned with 4 trials on validation: Ridge, ESZSL. Not tuned: First."
    assert (row["table"], row["not_compared"]) == ("tables/mine", "SAE")
    assert f"{row['difference']:+.1f} [{row['low']:+.1f}, " in repr(judged)
    [trials] = map(pd.read_csv, Path("results/tuned").glob("eszsl*.csv"))
    assert list(trials) == ["trial", "description_penalty", "score"]
    assert results["ESZSL"][0].runs[0]["params"]["feature_penalty"] == 7


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (-1.9, 1.9, "negligible"),
        (0.2, 1.5, "negligible"),
        (0.2, 2.1, "holds"),
        (-2.1, -0.2, "reversed"),
        (-0.2, 2.1, "inconclusive"),
    ],
)
def test_a_difference_is_negligible_only_if_all_its_interval_is_small(low, high, expected):
    assert verdict(bootstrap.Interval((low + high) / 2, low, high)) == expected


def judged_over_folds(rng, gap, folds, classes, by_class, by_fit, by_training_class):
    """A method suits some test classes. Each fit has its own luck, and that of its seen classes."""
    tested = np.arange(classes) % folds == np.arange(folds)[:, None]
    seen = ~tested @ rng.normal(0, by_training_class, classes) / (~tested).sum(1)
    luck = seen + rng.normal(0, by_fit, folds)
    side = (gap + rng.normal(0, by_class, classes) + luck[:, None])[:, None]
    alone = (
        bootstrap.resamples([side], sizes=[tested * 1.0], sources=[source])[0]
        for source in ("classes", "splits")
    )
    return verdict(least(*alone, folds))


@pytest.mark.parametrize(
    "world",
    [
        (4, 200, 10, 0, 0),
        (4, 200, 10, 1.5, 0),
        (4, 200, 1, 3, 0),
        (4, 100, 4, 0.5, 2),
        (5, 50, 12, 2, 6),
        (4, 200, 6, 1, 3),
    ],
)
def test_over_folds_a_false_holds_and_a_false_negligible_are_each_rare(world):
    """The true gap is at the edge of each verdict. 7.5% of 400 draws allows for a true 5%."""
    rng = np.random.default_rng(0)
    for gap, false in [(0, "holds"), (2, "negligible")]:
        assert np.mean([judged_over_folds(rng, gap, *world) == false for _ in range(400)]) <= 0.075


def test_folds_decide_what_one_split_of_their_size_leaves_open():
    rng = np.random.default_rng(0)
    over_folds = [judged_over_folds(rng, 3, 4, 200, 12, 0.5, 0) for _ in range(100)]
    one = [verdict(least(*bootstrap.resamples([rng.normal(3, 12, (1, 50))]))) for _ in range(100)]
    assert over_folds.count("holds") > 70 > 50 > one.count("holds")


@pytest.mark.filterwarnings("ignore:.*drawn at random")
def test_with_splits_a_claim_tests_every_class_and_its_table_keeps_the_own_split():
    folder = write_xlsa17(Path("noisy"), problem(noise=3))
    study = zk.Study({"datasets": [folder], "splits": 3, "seeds": 2})
    results = study.run({"SAE": "sae", "Ridge": ("toy:Ridge", {"penalty": 300.0})}, shots=0)
    [row] = study.claims("DETC", Claim("", "", list(results.values()))).claims

    folds = [zk.load(folder, split=f"fold:{number}/3") for number in (1, 2, 3)]
    assert sorted(name for fold in folds for name in fold.unseen) == sorted(folds[0].classes.index)
    gaps = [
        zk.run("sae", fold, seeds=seed + 1).by_class().loc[seed]
        - zk.run(Ridge(300.0), fold).by_class().loc[0]
        for seed, fold in enumerate(folds)
    ]
    by_class = stats.ttest_1samp(pd.concat(gaps), 0).confidence_interval()
    assert row["difference"] == pytest.approx(pd.concat(gaps).mean())
    assert row["high"] - row["low"] >= 0.95 * (by_class.high - by_class.low)
    assert (row["splits"], row["measured_on"]) == (3, "other data, over 3 class splits")
    assert results["SAE"][0].data is study.datasets[0]


def test_each_split_is_tuned_and_chosen_on_its_own_validation_classes(toy_folder):
    study = zk.Study({"datasets": [toy_folder], "splits": 2, "trials": 2})
    chosen = study.run({"SAE": "sae"}, choose=("code_weight", [0.1, 1.0]))
    plain = study.run({"Ridge": Ridge})
    study.claims("DETC", Claim("", "", [chosen["SAE"], plain["Ridge"]]))
    files = [path.read_text("utf-8") for path in Path("results/tuned").glob("sae*.yaml")]
    assert sorted("split: fold:" in text for text in files) == [False, True, True]
    for fold in study._setup.folds(study.datasets[0]):
        assert fold.val_classes.isin(fold.seen).all()


def test_too_few_classes_for_the_splits_give_no_verdict(toy):
    study = zk.Study({"datasets": [toy], "splits": 16})
    claim = Claim("", "", list(study.run({"a": Ridge, "b": First}).values()))
    [row] = study.claims("DETC", claim).claims
    assert (row["verdict"], "too few for 16 splits" in row["reason"]) == ("not run", True)
