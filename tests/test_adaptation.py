"""The second stage of a fit: shots and unlabelled rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import LinearSVC
from toy import FEW_SHOT, Ridge, adapt, brief, fit, problem, small, suited, unseen, write_xlsa17

import zslkit as zk
from zslkit.estimator import scoring
from zslkit.methods import registry
from zslkit.methods.baselines.shared.closed_form import ClosedForm
from zslkit.methods.baselines.shared.networks import NeuralBaseline
from zslkit.protocol.task import Task

pytestmark = pytest.mark.filterwarnings("ignore:.*chance level")
REFITTING = [
    name
    for name, cls in registry.METHODS.items()
    if cls._adapt in (ClosedForm._adapt, NeuralBaseline._adapt)
]
REFITTING += ["tstd", "dmap", "zsl-ada"]  # their own adaptation is to unlabelled rows


@pytest.mark.parametrize(
    ("method", "rows", "message"),
    [
        (Ridge(), {"transductive": True}, "cannot use unlabeled"),
        (Ridge(), {"shots": 1}, "cannot adapt"),
        (small("detc"), {"transductive": True}, "cannot use unlabeled"),
        (small("svm"), {"shots": 2, "transductive": True}, "cannot use unlabeled"),
        (small("svm"), {}, "needs labelled rows"),
        (small("vzsl", reconstruction=False, sharpen=False), {"transductive": True}, "neither"),
    ],
)
def test_rows_that_would_be_ignored_are_refused(method, rows, message, toy):
    with pytest.raises(zk.ZslkitError, match=message):
        adapt(method, toy, **rows)


def test_shots_leave_the_test_set_and_differ_by_seed_and_nest_by_number(toy):
    two, five = (Task.of(toy, "zsl", "test", shots) for shots in (2, 5))
    assert pd.Series(toy.y[two.shot_rows]).value_counts().to_dict() == dict.fromkeys(toy.unseen, 2)
    assert sorted([*two.shot_rows, *two.rows]) == sorted(toy.test_unseen)
    assert set(two.shot_rows) < set(five.shot_rows)
    assert set(two.shot_rows) != set(two.draw(1).shot_rows)


@pytest.mark.parametrize("name", [name for name in FEW_SHOT if name not in REFITTING])
def test_shots_teach_classes_whose_descriptions_mislead(name, toy):
    toy = suited(name, toy)
    classes = toy.classes.copy()
    classes.loc[toy.unseen] = np.random.default_rng(1).normal(size=(6, classes.shape[1]))
    eager = {"adapt_rounds": 20} if name in ("vzsl", "detc") else {}
    if name in ("kernel-gaussian", "gfzsl"):  # they would trust the descriptions
        eager = {"prior_rows": 0.3}
    if toy.shared_space:
        eager = {"scale": 0.1}
    data, method = replace(toy, classes=classes), small(name, **eager)
    if name != "svm":
        assert zk.run(method, data).mean["top1"] < 50
    assert zk.run(method, data, shots=3).mean["top1"] > 90


@pytest.mark.parametrize("name", REFITTING)
def test_shots_teach_a_refitted_method_that_has_attributes_enough(name, tmp_path):
    """With more attributes than classes, a bilinear score can fit any description."""
    variables = problem(attributes=60, width=60)
    variables["att"][:, 24:] = np.random.default_rng(1).normal(size=(60, 6))
    data = zk.load(write_xlsa17(tmp_path / "wide", variables))
    before, after = (zk.run(small(name), data, shots=shots) for shots in (0, 3))
    assert before.mean["top1"] < 55
    assert after.mean["top1"] > 90
    assert after.runs[0]["history"] == before.runs[0]["history"]


def test_unlabelled_rows_mend_a_shift_between_training_and_test(toy):
    X = toy.X.copy()
    X[toy.test_unseen] += 2.5 * np.random.default_rng(0).normal(size=24).astype("float32")
    data, method = replace(toy, X=X), small("vzsl", adapt_rounds=15, balanced=True)
    before, after = (zk.run(method, data, setting=s, seeds=2) for s in ("zsl", "transductive"))
    assert after.mean["top1"] > before.mean["top1"] + 10


@pytest.mark.parametrize(
    ("settings", "terms"),
    [
        ({}, {"margin", "reconstruction", "sharpening", "unlabelled reconstruction"}),
        ({"sharpen": False}, {"margin", "reconstruction", "unlabelled reconstruction"}),
        ({"reconstruction": False}, {"margin", "sharpening"}),
    ],
    ids=["VZSL", "VZSL*", "VZSL#"],
)
def test_each_variant_has_the_terms_of_table_3_and_the_same_first_stage(settings, terms, toy):
    model = adapt(small("vzsl", epochs=2, **settings), toy, transductive=True)
    assert set(model.adapt_history_) - {"loss"} == terms
    assert model.history_ == fit(small("vzsl", epochs=2, **settings), toy).history_


@pytest.mark.parametrize(
    ("name", "later", "setting", "shots"),
    [
        ("vzsl", {"temperature": 1.0, "balanced": True}, "transductive", 0),
        ("vzsl", {"sharpen": False, "predict_by": "means"}, "transductive", 3),
        ("detc", {"adapt_lr_factor": 0.5}, "gzsl", 2),
        ("detc", {"classifier": "softmax", "ratio": 2.0, "samples": 50}, "gzsl", 0),
    ],
)
def test_a_stored_fit_gives_the_result_of_a_cold_one(name, later, setting, shots, toy, monkeypatch):
    task, method = Task.of(toy, setting, "test", shots), small(name, epochs=5, **later)
    zk.run(small(name, epochs=5), toy, out="out")
    rows = [*toy.train, *task.shot_rows]
    unlabeled = toy.X[task.rows] if setting == "transductive" else None
    cold = method.fit(toy.X[rows], toy.y[rows], toy.classes, unlabeled=unlabeled, novel=toy.unseen)

    monkeypatch.setattr(type(method), "_fit", None)
    warm = zk.run(method, toy, setting=setting, shots=shots, out="out")
    assert warm.runs[0]["adapt_history"] == cold.adapt_history_
    expected = cold.predict(toy.X[task.rows], task.candidates)
    assert warm.predictions()["predicted"].tolist() == expected.tolist()


@pytest.mark.parametrize("name", FEW_SHOT)
def test_an_adapted_model_scores_the_same_after_save_and_load(name, toy):
    toy = suited(name, toy)
    model = adapt(brief(name), toy, shots=2)
    model.save("model")
    np.testing.assert_array_equal(
        zk.load_model("model").decision_function(*unseen(toy)),
        model.decision_function(*unseen(toy)),
    )


@pytest.mark.filterwarnings("error")
def test_the_svm_takes_one_shot_of_many_classes_without_a_warning(tmp_path):
    data = zk.load(write_xlsa17(tmp_path / "many", problem(unseen=30)))
    assert adapt(small("svm"), data, 1).C_ == 1


@pytest.mark.parametrize(("classes", "shots"), [(6, 3), (2, 3), (6, 1)])
def test_the_svm_predicts_as_scikit_learns_does_on_the_scaled_shots(classes, shots, toy):
    data = replace(toy, test_unseen=toy.test_unseen[: 10 * classes])
    model = adapt(small("svm"), data, shots)
    [scaled] = scoring.scaled_chunks(model, toy.X)
    scaled = scaled.double().numpy() / 24**0.5
    taken = data.test_unseen.reshape(classes, -1)[:, :shots].ravel()
    oracle = LinearSVC(C=model.C_).fit(scaled[taken], toy.y[taken])
    predicted = model.predict(toy.X, toy.classes.loc[data.unseen[::-1]])
    assert np.mean(predicted == oracle.predict(scaled)) > 0.98
    with pytest.raises(zk.ZslkitError, match='"class 0" is not one'):
        model.predict(toy.X, toy.classes)


def test_per_row_weights_give_the_papers_sum_over_seen_and_unlabelled_rows(toy):
    still = {"epochs": 1, "adapt_rounds": 1, "adapt_lr_factor": 1e-9}
    equal, paper = (
        adapt(
            small("vzsl", unlabeled_weight=weight, **still), toy, transductive=True
        ).adapt_history_
        for weight in ("equal", "per_row")
    )
    ratios = {term: paper[term][0] / equal[term][0] for term in equal if term != "loss"}
    unlabelled = dict.fromkeys(["sharpening", "unlabelled reconstruction"], 60 / 192)
    assert ratios == pytest.approx({"margin": 1, "reconstruction": 1} | unlabelled, rel=1e-3)


@pytest.mark.parametrize(
    ("classes", "expected"), [("all", [(30, 32, 32)]), ("novel", [(24, 32, 0), (6, 0, 32)])]
)
def test_the_seen_rows_stay_in_training_whichever_classes_compete_for_a_shot(
    classes, expected, toy, monkeypatch
):
    """`expected` has the classes, the seen rows and the shots of each loss in one step."""
    losses, original = [], zk.VZSL._loss_terms

    def noted(model, X, y, descriptions, progress):
        losses.append((len(descriptions), X))
        return original(model, X, y, descriptions, progress)

    def among(X, rows):
        [scaled] = scoring.scaled_chunks(model, toy.X[rows])
        return sum(bool((row == scaled).all(1).any()) for row in X)

    monkeypatch.setattr(zk.VZSL, "_loss_terms", noted)
    model = adapt(small("vzsl", epochs=1, few_shot_classes=classes), toy, shots=2)
    shots = toy.test_unseen.reshape(6, -1)[:, :2].ravel()
    last = losses[-len(expected) :]
    assert [(count, among(X, toy.train), among(X, shots)) for count, X in last] == expected


def test_in_transductive_gzsl_a_users_method_gets_every_test_row_without_its_label(toy):
    class Spy(Ridge):
        feature_scaling = "none"

        def _adapt(self, X, y, descriptions, novel):
            pools.append(novel.unlabeled.numpy())

    pools = []
    result = zk.run(Spy(), toy, setting="transductive-gzsl")
    np.testing.assert_array_equal(pools, [toy.X[np.union1d(toy.test_seen, toy.test_unseen)]])
    assert list(result.mean) == result.task.metrics == ["unseen", "seen", "harmonic", "ausuc"]


@pytest.mark.parametrize("name", ["kernel-gaussian", "gfzsl", "text-gaussian"])
def test_rows_of_seen_classes_in_the_pool_do_not_drag_the_novel_ones(name, toy):
    method, toy = small(name, calibrate=True), suited(name, toy)
    alone, pooled = (zk.run(method, toy, setting=s).mean for s in ("gzsl", "transductive-gzsl"))
    assert pooled["harmonic"] > alone["harmonic"] - 3


def test_a_run_leaves_out_the_outsiders_of_a_pool_as_fit_does(toy):
    X, strange = toy.X.copy(), toy.test_unseen[::3]
    X[strange] = 30 * np.random.default_rng(0).normal(size=X[strange].shape)
    data = replace(toy, X=X)
    with pytest.warns(zk.ZslkitWarning, match="look like none of the novel classes"):
        fitted = adapt(zk.KernelGaussian(), data, transductive=True)
    with pytest.warns(zk.ZslkitWarning, match="look like none of the novel classes"):
        ran = zk.Study({"datasets": [data]}).model("kernel-gaussian", data, "transductive")
    np.testing.assert_array_equal(ran.novel_means_, fitted.novel_means_)
