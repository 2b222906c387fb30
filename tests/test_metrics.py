import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import recall_score

from zslkit.maths import metrics


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1))
def test_mean_class_accuracy_is_macro_recall_over_the_classes_with_rows(pairs):
    true, predicted = np.array(pairs).T
    expected = 100 * recall_score(true, predicted, labels=np.unique(true), average="macro")
    assert metrics.mean_class_accuracy(predicted == true, true) == pytest.approx(expected)


@given(st.integers(0, 100), st.integers(0, 100))
def test_h_is_the_harmonic_mean(unseen, seen):
    expected = statistics.harmonic_mean([unseen, seen])
    assert metrics.harmonic_mean(unseen, seen) == pytest.approx(expected)


@pytest.mark.parametrize(("classes", "rows"), [(2, 50), (10, 20), (50, 60)])
def test_guessing_stays_under_the_chance_ceiling_and_modest_learning_does_not(classes, rows):
    rng, true = np.random.default_rng(0), np.repeat(np.arange(classes), rows)
    guesses = [100 * np.mean(rng.integers(classes, size=len(true)) == true) for _ in range(500)]
    assert np.quantile(guesses, 0.99) <= metrics.chance_ceiling(true, classes) < 100 / classes + 16


def test_a_perfect_score_on_few_rows_is_not_chance():
    assert 50 < metrics.chance_ceiling(np.arange(2).repeat(3), 2) < 100 * 5 / 6
