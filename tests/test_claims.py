from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from toy import First, Ridge

import zslkit as zk
from zslkit.maths import bootstrap
from zslkit.protocol.result import NotRun
from zslkit.reporting.claims import Beats, Claim, least

pytestmark = pytest.mark.filterwarnings("ignore:.*chance level")
SCORES = np.random.default_rng(0).uniform(10, 90, size=(2, 4, 30))  # sides, seeds, classes


def difference(sides, unseen=None):
    return bootstrap.interval(np.subtract(*bootstrap.resamples(sides, unseen)))


@pytest.mark.parametrize("over", ["classes", "seeds"])
def test_the_interval_agrees_with_scipys_paired_bootstrap(over):
    a, b = SCORES[:, 0]
    sides = [a[None], b[None]] if over == "classes" else [a[:, None], b[:, None]]
    oracle = stats.bootstrap([a - b], np.mean, method="percentile", random_state=0)
    expected = [np.mean(a - b), *oracle.confidence_interval]
    assert difference(sides) == pytest.approx(expected, abs=0.5)


def test_an_interval_for_h_agrees_with_a_plain_loop():
    rng, unseen = np.random.default_rng(1), np.arange(30) < 8

    def gap(seeds, new, old):
        u, s = (SCORES[:, seeds][:, :, classes].mean(2) for classes in (new, old))
        return np.subtract(*stats.hmean([u, s]).mean(1))

    parts = [np.arange(4), np.arange(8), np.arange(8, 30)]
    gaps = [gap(*(rng.choice(part, len(part)) for part in parts)) for _ in range(3000)]
    ours = difference(SCORES, unseen)
    assert ours.estimate == pytest.approx(gap(*parts))
    assert ours[1:] == pytest.approx(np.percentile(gaps, [2.5, 97.5]), abs=1)


def test_pairing_cancels_what_both_sides_share():
    assert difference([SCORES[0] + 1, SCORES[0]]) == (1, 1, 1)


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
    assert row["published_difference"] == pytest.approx(66.45 - 57.42)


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
    highs = [stats.bootstrap([(own - r)[0]], np.mean, method="percentile", rng=0) for r in rivals]
    gap = least(first - np.array(rest))
    assert gap.estimate == pytest.approx(-1.5)
    assert gap.high == pytest.approx(min(h.confidence_interval.high for h in highs), abs=0.15)
    assert gap.high > 0
