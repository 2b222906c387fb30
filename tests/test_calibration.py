import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.metrics import auc, recall_score
from toy import ZERO_SHOT, Ridge, fit, small, suited

import zslkit as zk
from zslkit.estimator import calibration
from zslkit.estimator.inputs import FitData
from zslkit.maths import seen_unseen


class Partial(Ridge):
    """Adds 50 to the score of every class that it was fitted on."""

    def _fit(self, X, y, descriptions):
        super()._fit(X, y, descriptions)
        self.known_ = descriptions

    def _scores(self, X, descriptions):
        known = torch.cdist(descriptions, self.known_).amin(1) < 0.01
        return super()._scores(X, descriptions) + 50 * known


@given(st.integers(0, 1000), st.booleans())
def test_the_curve_matches_predicting_afresh_at_each_offset(seed, ties):
    rng = np.random.default_rng(seed)
    true = np.append(np.arange(5), rng.integers(5, size=15))
    scores, is_seen = rng.normal(size=(20, 5)) + np.eye(5)[true], np.arange(5) % 2 == 0
    scores = scores.round() if ties else scores
    curve = seen_unseen.curve(
        seen_unseen.best_seen_and_unseen(scores, is_seen), true, ~is_seen[true]
    )

    def at(offset):
        predicted = (scores - offset * is_seen).argmax(1)
        recall = 100 * recall_score(true, predicted, average=None)
        return recall[~is_seen].mean(), recall[is_seen].mean()

    U, S = np.array([at(offset) for offset in curve.offsets]).T
    np.testing.assert_allclose([curve.unseen, curve.seen], [U, S], atol=1e-9)
    assert (U[0], S[-1]) == (0, 0)
    assert curve.area() == pytest.approx(auc(U, S) / 100)
    u, s = at(curve.best_offset())
    assert u * s / (u + s + 1e-12) == pytest.approx(max(U * S / (U + S + 1e-12)))
    assert curve.thinned(5)["unseen"][-1] == pytest.approx(U[-1], abs=0.01)


def test_a_calibration_fold_scores_no_row_that_it_learns_from_and_copies_the_shots(toy):
    rows = np.append(toy.train, toy.test_unseen.reshape(6, -1)[:, :2])
    whole = FitData.of(toy.X[rows], toy.y[rows], toy.classes, toy.X[-5:], toy.unseen)
    label = {row.tobytes(): y for row, y in zip(toy.X, toy.y, strict=True)}
    folds = list(calibration.splits(whole))
    assert sum(held for _, _, held in folds).tolist() == [1] * 24
    for part, scored, _ in folds:
        taught = [row.tobytes() for row in (*part.X.copy(), *part.shots.copy())]
        told = [*part.seen.index[part.y], *part.novel.index[part.shot_y]]
        assert [label[row] for row in taught] == told
        assert not set(taught) & {row.tobytes() for row in whole.X.take(scored).copy()}
        assert np.bincount(part.shot_y).tolist() == [2] * 6
        assert {label[row.tobytes()] for row in part.unlabeled.copy()} == set(part.novel.index)


@pytest.mark.filterwarnings("ignore:.*at chance level")
def test_calibration_finds_a_planted_bias_and_leaves_the_area(toy):
    plain, calibrated = (
        zk.run(Partial().set_params(calibrate=on), toy, setting="gzsl").mean for on in (False, True)
    )
    assert plain["unseen"] == 0
    assert calibrated["harmonic"] > 80
    assert calibrated["ausuc"] == pytest.approx(plain["ausuc"])
    model = fit(Partial().set_params(calibrate=True), toy)
    assert model.offset_ == pytest.approx(50, abs=0.5)
    model.save("model")
    loaded = zk.load_model("model", cls=Partial)
    assert (clone(loaded).calibrate, loaded.offset_) == (True, model.offset_)


@pytest.mark.parametrize("name", ZERO_SHOT)
def test_it_takes_one_offset_from_the_seen_classes_and_changes_nothing_else(name, toy):
    toy = suited(name, toy)
    assert small(name).calibrate == name.endswith("-gaussian")
    plain, calibrated = (fit(small(name, calibrate=on), toy) for on in (False, True))
    gap = plain.decision_function(toy.X, toy.classes) - calibrated.decision_function(
        toy.X, toy.classes
    )
    assert calibrated.offset_ != 0
    expected = calibrated.offset_ * toy.classes.index.isin(toy.seen)
    np.testing.assert_allclose(gap - expected, 0, atol=1e-3)

    zk.run(plain, toy, out="out")  # the stored fit must serve with the result of a cold one
    table = zk.run(calibrated, toy, setting="gzsl", out="out").predictions()
    np.testing.assert_array_equal(
        table["predicted"], calibrated.predict(toy.X[table["row"]], toy.classes)
    )


def test_a_users_method_is_calibrated_from_the_command_line(cli, toy_folder):
    options = ["--data", toy_folder, "--setting", "gzsl", "--json", "--set"]
    printed = json.loads(cli("run", "test_calibration:Partial", *options, "calibrate=true").stdout)
    assert printed["params"]["calibrate"] is True
    assert printed["mean"]["harmonic"] > 80
    assert "must be a boolean" in cli("run", "toy:Ridge", *options, "calibrate=2").stderr
