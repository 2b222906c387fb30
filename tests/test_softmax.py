"""DETC*: a softmax trained on samples from the class Gaussians."""

from copy import deepcopy

import numpy as np
import pytest
from toy import fit, small, unseen

from zslkit.training import softmax


@pytest.fixture(scope="module")
def model(toy):
    return fit(small("detc", classifier="softmax"), toy)


@pytest.fixture
def counts(monkeypatch):
    """The number of samples of each class, for every softmax that is trained."""
    calls, original = [], softmax._train
    softmax._latest.clear()
    monkeypatch.setattr(softmax, "_train", lambda *a: calls.append(a[1].tolist()) or original(*a))
    return calls


def test_it_recognises_unseen_classes(model, toy):
    assert np.mean(model.predict(*unseen(toy)) == toy.y[toy.test_unseen]) > 0.7


def test_more_unseen_samples_send_more_rows_to_unseen_classes(model, toy):
    shares = [
        np.isin(deepcopy(model).set_params(ratio=r).predict(toy.X, toy.classes), toy.unseen).mean()
        for r in (0.3, 1, 5)
    ]
    assert shares[0] < shares[1] < shares[2]


def test_a_class_is_seen_only_if_its_label_and_its_description_match(model, toy, counts):
    classes = toy.classes.iloc[:3].rename(index={"class 2": "renamed"})
    classes.loc["class 1"] += 1
    model.predict(toy.X, classes)
    assert counts == [[400, 1200, 1200]]


def test_it_trains_once_for_a_table_in_any_order_and_any_batches(model, toy, counts):
    whole = model.decision_function(toy.X, toy.classes)
    part = model.decision_function(toy.X[:7], toy.classes.iloc[::-1])
    np.testing.assert_allclose(part, whole[:7, ::-1], atol=1e-5)
    assert len(counts) == 1
    softmax._latest.clear()
    np.testing.assert_array_equal(model.decision_function(toy.X, toy.classes), whole)
