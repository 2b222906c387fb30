"""Large inputs are read a piece at a time, with the result of reading them whole."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import threadpoolctl
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from toy import fit, small

import zslkit as zk
from zslkit import checks
from zslkit.estimator import scaling
from zslkit.estimator.rows import Rows
from zslkit.maths import metrics
from zslkit.protocol.task import Task
from zslkit.running.workers import Workers

streaming = pytest.mark.parametrize("name", ["vzsl", "detc", "kernel-gaussian"])


def most_allocated(action):
    """By NumPy, in bytes."""
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("offset", [0, 1000])
def test_scaling_in_pieces_centres_and_normalises_as_the_formula_does(offset):
    X = (np.random.default_rng(0).normal(size=(700, 9)) + offset).astype(np.float32)
    X[300:] *= np.arange(1, 10) ** 0.001  # so that the first piece is not typical
    rows = Rows.of(X, "X")
    scaled = scaling.features(rows, scaling.fit(rows, X[:3], torch.device("cpu"), "standard"))
    roots = np.sign(X) * np.abs(X.astype(np.float64)) ** 0.5
    unit = roots / np.linalg.norm(roots, axis=1, keepdims=True)
    np.testing.assert_allclose(
        scaled, (unit - unit.mean(0)) / (unit - unit.mean(0)).std(), atol=2e-3
    )


@streaming
def test_a_streamed_fit_equals_one_on_a_scaled_copy(name, toy, monkeypatch):
    method = small(name, **({} if name == "kernel-gaussian" else {"epochs": 2, "adapt_rounds": 2}))
    task = {"setting": "gzsl", "shots": 1}
    whole, streams, stream = zk.run(method, toy, **task), [], scaling.Stream
    monkeypatch.setattr(scaling, "MOST_COPIED", 0)
    monkeypatch.setattr(scaling, "Stream", lambda X, s: streams.append(len(X)) or stream(X, s))
    streamed = zk.run(method, toy, **task)
    assert streams[:2] == [len(toy.train)] * 2
    for part in ("history", "adapt_history", "predicted", "metrics"):
        assert streamed.runs[0][part] == whole.runs[0][part]


@pytest.mark.filterwarnings("ignore:.*chance level")
def test_a_run_makes_no_copy_of_the_features(monkeypatch):
    monkeypatch.setattr("zslkit.data.audit.CHUNK", 256)
    random = np.random.default_rng(0)
    X, classes = random.random((16_000, 512), np.float32), pd.DataFrame(random.random((8, 4)))
    data = zk.Dataset.from_arrays(X, np.arange(len(X)) % 8, classes, unseen=[0, 1])
    method = zk.DETC(hidden=4, latent=2, epochs=1, batch_size=1024)
    assert most_allocated(lambda: zk.run(method, data)) < X.nbytes / 4


def test_predicting_never_holds_all_the_scores(toy, monkeypatch):
    monkeypatch.setattr("zslkit.estimator.scoring.SCORES_PER_CHUNK", 2**17)
    model, random = fit(small("detc", epochs=1), toy), np.random.default_rng(0)
    X = random.random((8000, toy.X.shape[1]))
    classes = pd.DataFrame(random.random((2000, toy.classes.shape[1])), columns=toy.classes.columns)
    assert most_allocated(lambda: model.predict(X, classes)) < 4 * len(X) * len(classes) / 10


def test_a_bad_value_is_placed_by_its_row_in_the_whole_matrix(monkeypatch):
    monkeypatch.setattr(checks, "VALUES_AT_ONCE", 6)
    X = np.zeros((9, 3))
    X[7, 1] = 1e300  # infinite in float32
    with pytest.raises(zk.ZslkitError, match="row 7 "):
        checks.numbers(X, "X")


@given(
    arrays(np.float32, array_shapes(min_dims=2, max_dims=2, max_side=8), elements=st.integers(0, 3))
)
def test_the_best_columns_are_the_first_of_a_stable_sort(scores):
    assert metrics.best(scores, 5).tolist() == np.argsort(-scores, kind="stable")[:, :5].tolist()


def test_local_workers_have_one_thread_and_map_one_copy_of_the_features(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")

    def look(task):
        pools = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
        return task.data.X.filename, pools | {torch.get_num_threads()}

    random = np.random.default_rng(0)
    X, classes = random.random((800, 512), np.float32), pd.DataFrame(random.random((8, 4)))
    data = zk.Dataset.from_arrays(X, np.arange(len(X)) % 8, classes, unseen=[0, 1])
    calls = [(Task.of(data, "zsl", on),) for on in ("test", "validation") * 2]
    names, threads = zip(*dict(Workers(2).map(look, calls, 4)).values(), strict=True)
    assert len(set(names)) == 1
    assert threads == ({1},) * 4
