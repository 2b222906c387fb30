"""The intervals against SciPy's tests, and how often they call equal methods different."""

import numpy as np
import pytest
from scipy import stats

from zslkit.maths import bootstrap

SCORES = np.random.default_rng(0).uniform(10, 90, size=(2, 4, 30))  # sides, seeds, classes
REPEATS = 400  # a true rate of 5% then shows as 7.5% or less, 99 times in 100


def gap(sides, **options):
    return np.subtract(*bootstrap.resamples(sides, **options))


@pytest.mark.parametrize("count", [3, 30])
@pytest.mark.parametrize(
    "shape", [(1, 1, -1), (1, -1, 1), (-1, 1, 1)], ids=["classes", "seeds", "splits"]
)
def test_one_source_of_chance_gives_the_paired_t_test(shape, count):
    a, b = SCORES[:, 0, :count] + [[9], [0]]
    oracle, ours = stats.ttest_rel(a, b), gap([a.reshape(shape), b.reshape(shape)])
    low, high = oracle.confidence_interval()
    expected = [np.mean(a - b), low, high]
    assert bootstrap.interval(ours) == pytest.approx(expected, abs=0.04 * (high - low))
    assert bootstrap.p_value(ours) == pytest.approx(oracle.pvalue, abs=0.015)


def test_an_interval_for_h_agrees_with_the_delta_method():
    a, unseen = np.random.default_rng(1).uniform(10, 90, 400), np.arange(400) < 100
    a[unseen] /= 2
    (u, s), errors = (
        [a[unseen].mean(), a[~unseen].mean()],
        [stats.sem(a[unseen]), stats.sem(a[~unseen])],
    )
    slopes = 2 * np.array([s, u]) ** 2 / (u + s) ** 2
    h, half = stats.hmean([u, s]), 1.97 * np.linalg.norm(slopes * errors)
    [ours] = bootstrap.resamples([a[None]], unseen)
    assert bootstrap.interval(ours) == pytest.approx([h, h - half, h + half], abs=0.05 * half)


def test_pairing_cancels_what_both_sides_share():
    assert bootstrap.interval(gap([SCORES[0] + 1, SCORES[0]])) == (1, 1, 1)
    assert bootstrap.p_value(gap([SCORES[0], SCORES[0]])) == 1


def test_holms_adjustment_on_a_worked_example():
    assert bootstrap.adjusted([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def equal_methods(rng, splits, seeds, by_class, by_seed, by_split, count=2, classes=40, unseen=10):
    """Each suits some classes, seeds and splits, but none is better. Splits share classes."""
    scored = np.stack([rng.permutation(classes) < unseen for _ in range(splits)])
    sides = [
        rng.normal(0, by_class, classes)
        + rng.normal(0, by_seed, (seeds, 1))
        + rng.normal(0, by_split, (splits, 1, 1))
        + rng.normal(50, 1, (splits, seeds, classes))
        for _ in range(count)
    ]
    return sides, [scored * 1.0] * count


@pytest.mark.parametrize(
    "world",
    [
        (1, 1, 8, 0, 0),
        (1, 2, 0, 3, 0),
        (1, 3, 8, 3, 0),
        (3, 1, 0, 0, 3),
        (20, 1, 8, 0, 0),
        (5, 3, 8, 2, 2),
    ],
)
def test_equal_methods_are_called_different_about_one_time_in_twenty_at_most(world):
    rng = np.random.default_rng(0)
    draws = (equal_methods(rng, *world) for _ in range(REPEATS))
    assert np.mean([bootstrap.p_value(gap(s, sizes=sizes)) < 0.05 for s, sizes in draws]) <= 0.075


def test_a_t_test_over_the_same_splits_is_fooled_and_a_real_gap_is_still_found():
    rng, fooled, found = np.random.default_rng(0), [], []
    for _ in range(100):
        (a, b), sizes = equal_methods(rng, 20, 1, 8, 0, 0)
        by_split = [np.average(side[:, 0], 1, sizes[0]) for side in (a, b)]
        fooled.append(stats.ttest_rel(*by_split).pvalue < 0.05)
        found.append(bootstrap.p_value(gap([a + 7, b], sizes=sizes)) < 0.05)
    assert np.mean(fooled) > 0.3
    assert np.mean(found) > 0.8


def test_with_five_equal_rivals_any_false_finding_is_as_rare_as_with_one():
    rng, wrong = np.random.default_rng(0), []
    for _ in range(REPEATS):
        sides, sizes = equal_methods(rng, 1, 1, 8, 0, 0, count=6)
        first, *rest = bootstrap.resamples(sides, sizes=sizes)
        wrong.append(min(bootstrap.adjusted([bootstrap.p_value(r - first) for r in rest])) < 0.05)
    assert np.mean(wrong) <= 0.075
