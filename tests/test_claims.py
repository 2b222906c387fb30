from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from toy import First, Ridge, Weak, problem, write_xlsa17

import zslkit as zk
from zslkit.data import random_split
from zslkit.maths import bootstrap
from zslkit.protocol.result import NotRun
from zslkit.reporting.claims import Beats, Claim, least, verdict

pytestmark = pytest.mark.filterwarnings("ignore:.*chance level")


@pytest.mark.parametrize(("setting", "metric"), [("zsl", "top1"), ("gzsl", "harmonic")])
def test_a_verdict_follows_the_sign_of_the_whole_interval(setting, metric, toy):
    good, bad = ([zk.run(method, toy, setting=setting)] for method in (Ridge(), Weak()))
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
    assert "stand-in" not in Claim("", "", [side, side]).judge("My paper")[0]["where"]


def test_a_side_that_was_not_run_gives_no_verdict(toy):
    [row] = Claim("", "", [[zk.run(Ridge(), toy)], [NotRun(toy, "Too few rows.")]]).judge("VZSL")
    assert (row["verdict"], row["reason"]) == ("not run", "Too few rows.")
    assert "difference" not in row


def test_a_method_beats_those_rerun_only_if_it_beats_the_best_of_them(toy):
    good, bad, absent = [zk.run(Ridge(), toy)], [zk.run(Weak(), toy)], [NotRun(toy, "Slow.")]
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
    results = study.run({"Ridge": Ridge, "ESZSL": "eszsl", "Weak": Weak, "SAE": "sae"})
    study.table("mine", "", results, ["top1"])
    rivals = {name: results[name] for name in ("ESZSL", "Weak")}
    judged = study.claims("DETC", Beats("Ridge", results["Ridge"], rivals, "zero-shot"))

    [row] = judged.claims
    assert row["claim"] == "Beats those rerun: ESZSL, Weak"
    assert row["tuning"] == "Tuned with 4 trials on validation: Ridge, ESZSL, Weak."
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


def judged_over_folds(rng, gap, folds, classes, by_class, by_fit, by_training_class, count=None):
    """A method suits some test classes. Each fit has its own luck, and that of its seen classes.

    Of `count` splits, those beyond the `folds` are drawn at random.
    """
    tested = np.arange(classes) % folds == np.arange(folds)[:, None]
    drawn = [rng.permutation(tested[0]) for _ in range(folds, count or 0)]
    tested = np.array([*tested[:count], *drawn])
    seen = ~tested @ rng.normal(0, by_training_class, classes) / (~tested).sum(1)
    luck = seen + rng.normal(0, by_fit, len(tested))
    side = (gap + rng.normal(0, by_class, classes) + luck[:, None])[:, None]
    alone = (
        bootstrap.resamples([side], sizes=[tested * 1.0], sources=[source])[0]
        for source in ("classes", "splits")
    )
    return verdict(least(*alone, len(tested), tested.sum() / tested.any(0).sum()))


@pytest.mark.parametrize(
    "world",
    [
        (4, 200, 10, 0, 0),
        (4, 200, 10, 1.5, 0),
        (4, 200, 1, 3, 0),
        (4, 100, 4, 0.5, 2),
        (5, 50, 12, 2, 6),
        (4, 200, 6, 1, 3),
        (4, 200, 6, 2, 3, 12),
        (5, 50, 8, 4, 2, 20),
        (10, 200, 6, 1, 3, 4),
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
    study = zk.Study({"datasets": [folder], "splits": 5, "seeds": 2})
    results = study.run({"SAE": "sae", "Ridge": ("toy:Ridge", {"penalty": 300.0})}, shots=0)
    [row] = study.claims("DETC", Claim("", "", list(results.values()))).claims

    folds = [zk.load(folder, split=f"fold:{number}/5") for number in range(1, 6)]
    assert sorted(name for fold in folds for name in fold.unseen) == sorted(folds[0].classes.index)
    gaps = [
        zk.run("sae", fold, seeds=seed + 1).by_class().loc[seed]
        - zk.run(Ridge(300.0), fold).by_class().loc[0]
        for seed, fold in enumerate(folds)
    ]
    by_class = stats.ttest_1samp(pd.concat(gaps), 0).confidence_interval()
    assert row["difference"] == pytest.approx(pd.concat(gaps).mean())
    assert row["high"] - row["low"] >= 0.95 * (by_class.high - by_class.low)
    assert (row["splits"], row["measured_on"]) == (5, "other data, over 5 class splits")
    assert results["SAE"][0].data is study.datasets[0]


def test_each_split_is_tuned_and_chosen_on_its_own_validation_classes(toy_folder):
    study = zk.Study({"datasets": [toy_folder], "splits": 2, "trials": 2})
    chosen = study.run({"SAE": "sae"}, choose=("code_weight", [0.1, 1.0]))
    plain = study.run({"Ridge": Ridge})
    study.claims("DETC", Claim("", "", [chosen["SAE"], plain["Ridge"]]))
    files = [path.read_text("utf-8") for path in Path("results/tuned").glob("sae*.yaml")]
    assert sorted("split: fold:" in text for text in files) == [False, True, True]
    for fold in random_split.for_claims(study.datasets[0], 2):
        assert fold.val_classes.isin(fold.seen).all()


def test_too_few_classes_for_the_splits_give_no_verdict(toy):
    study = zk.Study({"datasets": [replace(toy, test_unseen=toy.test_unseen[:10])], "splits": 3})
    claim = Claim("", "", list(study.run({"a": Ridge, "b": Weak}).values()))
    [row] = study.claims("DETC", claim).claims
    assert (row["verdict"], "too few for" in row["reason"]) == ("not run", True)


@pytest.mark.parametrize("count", [2, 5, 16])
def test_any_number_of_splits_keeps_the_number_of_test_classes(count, toy):
    splits = random_split.for_claims(toy, count)
    assert [len(data.unseen) for data in splits] == [6] * count
    assert len({data.fingerprint for data in splits}) == count
    assert len({label for data in splits for label in data.unseen}) == min(30, 6 * count)


def test_a_fold_of_the_demonstration_set_says_so(toy):
    fold = random_split.fold(replace(toy, demonstration=True), 1, 4)
    assert ("fold:1/4" in fold.label, "fold:1/4" in fold.title) == (True, True)


class Stuck(Ridge):
    def training_failure(self):
        return ("did not converge", "its steps stay large.") if self.seed else None


@pytest.mark.filterwarnings("ignore:.*did not converge")
@pytest.mark.parametrize(
    ("method", "why"), [(First, "scores at chance"), (Stuck, "did not converge")]
)
def test_a_model_that_failed_to_train_gets_no_verdict_and_is_no_rival(method, why, toy):
    study = zk.Study({"datasets": [toy], "seeds": 2})
    good, weak, failed = study.run({"Good": Ridge, "Weak": Weak, "Failed": method}).values()
    made = [Claim("a", "", [failed, good]), Claim("b", "", [good, failed])]
    made += [
        Beats("Good", good, {"Failed": failed}, ""),
        Beats("Failed", failed, {"Weak": weak}, ""),
    ]
    judged = study.claims("DETC", *made, Beats("Good", good, {"Failed": failed, "Weak": weak}, ""))
    *without, last = judged.claims
    assert [(row["verdict"], "difference" in row) for row in without] == [("no verdict", False)] * 4
    assert all(f"Failed {why}" in row["reason"] for row in judged.claims)
    assert (last["verdict"], last["claim"]) == ("holds", "Beats those rerun: Weak")
    assert f"Left out: Failed {why}" in repr(judged)


def test_a_model_that_gives_every_row_to_a_seen_class_has_trained(toy):
    class Biased(Ridge):
        def _scorer(self, candidates):
            return lambda X: self._scores(X, candidates.descriptions) + 1e3 * candidates.seen

    sides = [[zk.run(method, toy, setting="gzsl")] for method in (Ridge(), Biased())]
    assert sides[1][0].mean["unseen"] == 0
    assert Claim("", "", sides, metric="harmonic").judge("DETC")[0]["verdict"] == "holds"
