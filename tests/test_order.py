"""No result depends on the order of the rows, or on what else has drawn random numbers."""

import random

import numpy as np
import pytest
from toy import Ridge, brief, fit, problem, suited, write_plain, write_xlsa17

import zslkit as zk
from zslkit.methods.registry import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::zslkit.ZslkitWarning")


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    return zk.load(write_xlsa17(tmp_path_factory.mktemp("data") / "noisy", problem(noise=3)))


def scores(method, data, seed, shots=3, pool=False):
    rng = np.random.default_rng(seed)
    taken = data.test_unseen.reshape(6, -1)[:, :shots].ravel()
    rows, classes = (
        rng.permutation([*data.train, *taken]),
        data.classes.sample(frac=1, random_state=seed),
    )
    unlabeled = data.X[rng.permutation(data.test_unseen)] if pool else None
    method.fit(data.X[rows], data.y[rows], classes, unlabeled=unlabeled, novel=data.unseen)
    candidates = data.classes.loc[data.unseen] if method.traits.needs_shots else data.classes
    return method.decision_function(data.X, candidates)


@pytest.mark.parametrize("name", METHODS)
def test_shuffled_rows_and_classes_give_the_very_same_model(name, noisy):
    noisy = suited(name, noisy)
    method = brief(name).set_params(calibrate=name != "svm")
    rows = {"shots": 0 if name == "clip" else 3, "pool": method.traits.uses_unlabeled}
    first, second = (scores(method, noisy, seed, **rows) for seed in (1, 2))
    np.testing.assert_array_equal(first, second)


def test_a_users_method_gets_its_rows_as_given_and_is_calibrated_alike(noisy):
    class Noting(Ridge):
        def _fit(self, X, y, descriptions):
            super()._fit(X, y, descriptions)
            self.given_ = [self.seen_labels_[label] for label in y]

    method = Noting().set_params(calibrate=True)
    first, second = (scores(method, noisy, seed, shots=0) for seed in (1, 2))
    np.testing.assert_allclose(first, second, atol=1e-4)
    assert method.given_ == noisy.y[np.random.default_rng(2).permutation(noisy.train)].tolist()


@pytest.mark.parametrize("dropped", [["part"], ["part", "id"]])
def test_a_shuffled_file_has_the_same_rows_drawn_for_testing(dropped, noisy):
    def result(name, change):
        folder = write_plain(name, noisy, features=lambda rows: change(rows.drop(columns=dropped)))
        return zk.run("eszsl", folder, setting="gzsl").mean

    shuffled = result("a", lambda rows: rows.sample(frac=1, random_state=0).iloc[:, ::-1])
    assert shuffled == pytest.approx(result("b", lambda rows: rows))


def test_the_seed_reaches_numpy_and_random_and_leaves_the_callers_own_alone(toy):
    class Drawing(Ridge):
        def _fit(self, X, y, descriptions):
            self.drawn_ = np.random.rand(), random.random()  # noqa: NPY002

    before = np.random.get_state()[1].tolist(), random.getstate()  # noqa: NPY002
    drawn = fit(Drawing(), toy).drawn_
    assert drawn == (np.random.RandomState(0).rand(), random.Random(0).random())
    assert (np.random.get_state()[1].tolist(), random.getstate()) == before  # noqa: NPY002
