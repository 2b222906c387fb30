"""The contract that every zero-shot method keeps."""

import random
import re

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from toy import ZERO_SHOT, First, adapt, brief, fit, small, suited, unseen

import zslkit as zk
from zslkit.estimator import scoring
from zslkit.methods.baselines.shared.generator import Generator
from zslkit.methods.registry import METHODS


@pytest.fixture(scope="module", params=ZERO_SHOT)
def method_name(request):
    return request.param


@pytest.fixture(scope="module")
def data(method_name, toy):
    return suited(method_name, toy)


@pytest.fixture(scope="module")
def model(method_name, data):
    """Fitted with the seen descriptions only, so that it first hears of the rest at predict."""
    rows = data.train
    longer = {"epochs": 120} if method_name == "cada-vae" else {}  # in 30, half of the seeds fail
    return small(method_name, **longer).fit(data.X[rows], data.y[rows], data.classes.loc[data.seen])


def test_it_classifies_among_classes_that_it_first_hears_of_at_predict(model, data):
    assert np.mean(model.predict(*unseen(data)) == data.y[data.test_unseen]) > 0.7  # chance: 0.17


def test_it_predicts_the_same_after_save_and_load(model, data):
    model.save("model.safetensors")
    loaded = zk.load_model("model.safetensors")
    assert type(loaded) is type(model)
    assert (loaded.get_params(), loaded.history_) == (model.get_params(), model.history_)
    np.testing.assert_array_equal(
        loaded.decision_function(*unseen(data)), model.decision_function(*unseen(data))
    )


def test_descriptions_of_classes_without_rows_do_not_reach_the_fit(model, data):
    told_of_all = fit(clone(model), data)
    np.testing.assert_array_equal(
        told_of_all.decision_function(*unseen(data)), model.decision_function(*unseen(data))
    )


def test_the_order_of_the_class_table_changes_no_fit(model, data):
    rows = data.train
    backwards = clone(model).fit(data.X[rows], data.y[rows], data.classes[::-1])
    np.testing.assert_array_equal(
        backwards.decision_function(data.X, data.classes),
        model.decision_function(data.X, data.classes),
    )


def test_a_score_depends_on_no_other_row_or_candidate(model, data, monkeypatch):
    whole = model.decision_function(data.X, data.classes)
    candidates = slice(None) if isinstance(model, Generator) else [28]  # a softmax needs them all
    alone = model.decision_function(data.X[7:8], data.classes.iloc[candidates])
    np.testing.assert_allclose(alone, whole[7:8, candidates], atol=1e-4, rtol=1e-5)
    monkeypatch.setattr(scoring, "SCORES_PER_CHUNK", 200)
    chunked = model.decision_function(data.X, data.classes.iloc[::-1])
    np.testing.assert_allclose(chunked, whole[:, ::-1], atol=1e-4, rtol=1e-5)


def test_description_columns_are_matched_by_name(model, data):
    X, classes = unseen(data)
    np.testing.assert_array_equal(
        model.decision_function(X, classes.iloc[:, ::-1]), model.decision_function(X, classes)
    )


def test_a_seed_gives_one_result_whatever_ran_before(model, data):
    threads = torch.get_num_threads()
    torch.manual_seed(99)
    random.seed(99)
    torch.set_default_dtype(torch.float64)
    torch.set_float32_matmul_precision("medium")
    torch.set_num_threads(3)
    state = torch.get_rng_state()
    try:
        with torch.inference_mode(), torch.autocast("cpu"):
            scores = fit(clone(model), data).decision_function(*unseen(data))
        assert torch.equal(torch.get_rng_state(), state)
        assert (torch.get_default_dtype(), torch.get_num_threads()) == (torch.float64, 3)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_default_dtype(torch.float32)
        torch.set_float32_matmul_precision("highest")
        torch.set_num_threads(threads)
    np.testing.assert_array_equal(scores, model.decision_function(*unseen(data)))


def test_another_seed_gives_another_model(model, data):
    """A closed form draws nothing but the classes that it holds out."""
    first, other = (fit(clone(model).set_params(seed=s, calibrate=True), data) for s in (0, 1))
    assert first.offset_ != other.offset_
    assert first.history_ != other.history_ or not first.history_


def test_it_takes_tensors_and_integer_labels_and_changes_neither(model, data):
    numbers = 100 + data.classes.index.argsort().argsort()  # sorted alike, as samples are drawn so
    numbered = data.classes.set_axis(numbers)
    X = torch.tensor(data.X[data.train], dtype=torch.float64)
    y = torch.tensor(numbers[data.classes.index.get_indexer(data.y[data.train])])
    predicted = clone(model).fit(X, y, numbered).predict(torch.tensor(data.X), numbered)
    expected = numbers[data.classes.index.get_indexer(model.predict(data.X, data.classes))]
    np.testing.assert_array_equal(predicted, expected)
    np.testing.assert_array_equal(X, data.X[data.train])


def test_it_must_be_fitted_before_use(model, data):
    with pytest.raises(NotFittedError, match="not fitted"):
        clone(model).predict(*unseen(data))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, c: (X[:, :5], c), "5 columns, but the fit had 24"),
        (lambda X, c: (X[0], c), "must have rows and columns"),
        (lambda X, c: (np.where(np.arange(len(X))[:, None] == 3, np.nan, X), c), "in row 3"),
        (lambda X, c: (X, c.to_numpy()), "must be a pandas DataFrame"),
        (lambda X, c: (X, c.iloc[:0]), "must have rows and columns"),
        (lambda X, c: (X, c.drop(columns="att_2")), 'no column "att_2"'),
        (lambda X, c: (X, c.assign(size=1.0)), 'a column "size"'),
        (lambda X, c: (X, c.assign(att_2="red")), "only numbers"),
        (lambda X, c: (X, pd.concat([c, c])), 'two rows named "class 24"'),
    ],
)
def test_predict_names_what_is_wrong_with_its_input(model, data, spoil, message):
    with pytest.raises(zk.ZslkitError, match=message):
        model.predict(*spoil(*unseen(data)))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["class 1", "class 2", "clas 3"], 'Did you mean "class 3"'),
        (["class 1", "class 2"], "3 rows, but y has 2"),
        (["class 1"] * 3, "at least two classes"),
        ([["class 1"]] * 3, "flat list"),
    ],
)
def test_fit_names_what_is_wrong_with_the_labels(model, data, y, message):
    if model.needs_shared_space and "two classes" in message:
        pytest.skip("it needs no seen class")
    with pytest.raises(zk.ZslkitError, match=message):
        clone(model).fit(data.X[:3], y, data.classes)


@pytest.mark.parametrize("name", METHODS)
def test_help_explains_each_parameter_and_fitted_attribute(name, toy):
    model = adapt(brief(name), suited(name, toy), shots=0 if name == "clip" else 2)
    parameters, attributes = (
        set(re.findall(r"^    (\w+): \S", section, re.MULTILINE))
        for section in type(model).__doc__.split("\nAttributes:")
    )
    assert parameters == set(model.get_params())
    assert attributes == {name for name in vars(model) if name.endswith("_")}


def test_a_method_that_scales_its_own_inputs_gets_them_as_given_also_after_loading(toy):
    class Unscaled(First):
        feature_scaling = description_scaling = "none"

        def _fit(self, X, y, descriptions):
            self.inputs_ = X, descriptions[y]

        def _scores(self, X, descriptions):
            return X[:, :6] @ descriptions.T

    fit(Unscaled(), toy).save("model")
    model = zk.load_model("model", cls=Unscaled)
    np.testing.assert_array_equal(model.inputs_[0], toy.X[toy.train])
    np.testing.assert_allclose(model.inputs_[1], toy.classes.loc[toy.y[toy.train]], rtol=1e-6)
    expected = toy.X[:, :6] @ toy.classes.to_numpy().T
    np.testing.assert_allclose(model.decision_function(toy.X, toy.classes), expected, atol=1e-4)
