"""Probabilities, and "none of these"."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize
from toy import (
    ZERO_SHOT,
    Ridge,
    adapt,
    brief,
    fit,
    problem,
    suited,
    unseen,
    write_plain,
    write_xlsa17,
)

import zslkit as zk
from zslkit.data.demo import generated
from zslkit.maths import membership

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="module", params=["kernel-gaussian", "text-gaussian"])
def case(request, tmp_path_factory):
    """A method, and data that it gets partly wrong."""
    if request.param == "text-gaussian":
        return zk.TextGaussian, generated.build()
    variables = problem(train=60, val=20, unseen=30, rows=30, attributes=16, width=48, noise=5)
    return zk.KernelGaussian, zk.load(write_xlsa17(tmp_path_factory.mktemp("hard"), variables))


def half(data):
    """The test rows, the half of their classes that are candidates, and which rows belong."""
    classes = data.classes.loc[data.unseen[::2]]
    return data.X[data.test_unseen], classes, np.isin(data.y[data.test_unseen], classes.index)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("method", "features", "embeddings"),
    [(zk.KernelGaussian, "dinov2s", "att"), (zk.TextGaussian, "siglip", "siglip")],
)
def test_a_pool_does_not_make_a_model_too_sure(method, features, embeddings, real):
    data = zk.load(real(f"CUB/{features}.mat").parent, features=features, embeddings=embeddings)
    (X, classes), rows = unseen(data := data.validation()), data.train
    model = method().fit(data.X[rows], data.y[rows], data.classes, unlabeled=X, novel=classes.index)
    p = model.predict_proba(X, classes)
    right = classes.index[p.argmax(1)] == data.y[data.test_unseen]
    assert p.max(1).mean() == pytest.approx(right.mean(), abs=0.025)


@pytest.mark.parametrize("shots", [0, 2])
def test_the_mean_confidence_is_the_accuracy(case, shots):
    method, data = case
    rows = data.test_unseen.reshape(len(data.unseen), -1)[:, shots:].ravel()
    p = adapt(method(), data, shots).predict_proba(data.X[rows], unseen(data)[1])
    right = data.unseen[p.argmax(1)] == data.y[rows]
    assert right.mean() < 0.99
    assert p.max(1).mean() == pytest.approx(right.mean(), abs=0.04)


def test_it_rejects_members_at_the_rate_asked_and_finds_outsiders_better_than_a_softmax(case):
    method, data = case
    (X, classes, belongs), model = half(data), fit(method(), data)
    values = model.membership(X, classes)
    for rate in (0.05, 0.2):
        assert np.mean(values[belongs] < rate) == pytest.approx(rate, abs=0.05)
    softmax = model.predict_proba(X, classes).max(1)
    assert roc_auc_score(belongs, values) > roc_auc_score(belongs, softmax)
    of_seen = model.membership(data.X[data.test_seen], data.classes)
    assert np.mean(of_seen < 0.05) == pytest.approx(0.05, abs=0.05)


def test_outsiders_in_a_pool_neither_drag_the_means_nor_vouch_for_each_other(case):
    method, data = case
    (X, classes, belongs), before = half(data), fit(method(), data)
    with pytest.warns(zk.ZslkitWarning, match="look like none of the novel classes"):
        pooled = method().fit(
            data.X[data.train], data.y[data.train], data.classes, unlabeled=X, novel=classes.index
        )
    pooled.save("model")
    after, true = zk.load_model("model"), data.y[data.test_unseen][belongs]
    first, second = (np.mean(m.predict(X[belongs], classes) == true) for m in (before, after))
    assert second > first - 0.01
    if method is zk.TextGaussian:  # the rows that it left out have answers too
        assert np.mean(pooled.transduction_[belongs] == true) > first - 0.01
    np.testing.assert_allclose(after.membership(X, classes), before.membership(X, classes))


def test_with_no_seen_class_examples_of_every_class_set_the_threshold():
    data = generated.build()
    X, classes, belongs = half(data)
    y, shots = data.y[data.test_unseen], np.flatnonzero(belongs)[::6]
    model = zk.TextGaussian().fit(X[shots], y[shots], classes, novel=classes.index)
    rejected = np.delete(model.membership(X, classes) < 0.1, shots)
    assert rejected[np.delete(belongs, shots)].mean() == pytest.approx(0.075, abs=0.075)
    assert rejected[~np.delete(belongs, shots)].mean() > 0.2


def test_from_names_alone_the_rows_of_a_batch_that_match_least_are_rejected():
    (X, classes), rng = unseen(generated.build()), np.random.default_rng(0)
    other = X[:20] - 0.3 * classes.mean().to_numpy() + 0.02 * rng.normal(size=(20, 128))
    model = zk.TextGaussian().fit(X[:0], [], classes)
    rejected = model.membership(np.vstack([other, X]), classes) < 0.05
    assert rejected.sum() == np.ceil(0.05 * (len(rejected) + 1)) - 1
    assert rejected[:20].mean() > 0.5


def test_a_saved_model_keeps_no_limit_of_its_own_pool():
    X, classes = unseen(generated.build())
    best = (normalize(X) @ normalize(classes).T).max(1)
    easy, others = np.split(X[np.argsort(-best)], [50])
    zk.TextGaussian().fit(X[:0], [], classes, unlabeled=easy).save("model")
    rejected = zk.load_model("model").membership(others, classes) < 0.05
    assert rejected.mean() == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("count", [2, 19, 20, 21, 40])
def test_corrections_of_a_few_classes_do_not_set_the_threshold_of_the_batch(count):
    """They are the rows that match best, as the first ones on the review page are."""
    data = generated.build()
    (X, classes), y = unseen(data), data.y[data.test_unseen]
    order = np.argsort(-(normalize(X) @ normalize(classes).T).max(1))
    shots = order[np.isin(y[order], classes.index[:3])][:count]
    model = zk.TextGaussian().fit(X[shots], y[shots], classes, unlabeled=X, novel=classes.index)
    assert np.mean(model.membership(X, classes) < 0.05) < 0.06


@pytest.mark.parametrize("examples", [0, 3, 30])
def test_with_siglip_a_rate_of_5_percent_rejects_a_best_cosine_under_0_045(examples):
    """Also with examples: a few cannot judge it, and 30 cannot judge a rate of 1%."""
    rng, classes = np.random.default_rng(0), pd.DataFrame(np.eye(2, 50))
    classes.attrs["origin"] = {"backbone": "google/siglip-base-patch16-224"}

    def rows(cosines):
        rest = normalize(rng.normal(size=(30, 48)))[: len(cosines)]
        return np.c_[cosines, 0 * cosines, rest * np.sqrt(1 - cosines**2)[:, None]]

    X = rows(rng.uniform(0.08, 0.12, examples))
    model = zk.TextGaussian().fit(X, [0] * examples, classes, novel=[0, 1])
    values = model.membership(rows(np.array([0.01, 0.044, 0.047, 0.13])), classes)
    assert list(values < 0.01) == [True, False, False, False]
    assert list(values < 0.05) == [True, True, examples == 30, False]


@pytest.mark.real_data
def test_from_names_alone_siglip_keeps_birds_and_rejects_scenes(real):
    birds, scenes = (
        zk.load(real(f"{name}/siglip.mat").parent, features="siglip", embeddings="siglip")
        for name in ("CUB", "PLACES")
    )
    X, classes = unseen(birds.validation())
    classes.attrs["origin"] = {"backbone": "google/siglip-base-patch16-224"}
    model = zk.TextGaussian().fit(X[:0], [], classes)
    assert np.mean(model.membership(X, classes) < 0.05) < 0.05
    assert np.mean(model.membership(scenes.X[scenes.train], classes) < 0.05) > 0.93


@pytest.mark.parametrize("name", ZERO_SHOT)
def test_every_method_gives_probabilities_and_memberships_also_after_loading(name, toy):
    data = suited(name, toy)
    model = fit(brief(name).set_params(calibrate=True), data)
    model.save("model")
    p, loaded = model.predict_proba(*unseen(data)), zk.load_model("model")
    np.testing.assert_allclose(p.sum(1), 1)
    np.testing.assert_array_equal(data.unseen[p.argmax(1)], model.predict(*unseen(data)))
    np.testing.assert_array_equal(loaded.membership(*unseen(data)), model.membership(*unseen(data)))


def test_a_model_that_is_not_calibrated_says_so(toy):
    with pytest.warns(zk.ZslkitWarning, match="not calibrated"):
        fit(Ridge(), toy).predict_proba(*unseen(toy))
    old = zk.load_model(FIXTURES / "kernel-gaussian_format_1.safetensors")
    assert old._logits(old.chosen_["temperature"]) == 1
    with pytest.raises(zk.ZslkitError, match="Fit it again"):
        old.membership(toy.X, toy.classes)


@pytest.mark.parametrize(("count", "rate"), [(20, 0.05), (45, 0.1), (120, 0.01), (1500, 0.01)])
def test_a_further_member_is_rejected_as_often_as_its_conformal_rank_says(count, rate):
    """Each of count + 1 values is held out in turn, so this is the exact probability."""
    values = np.random.default_rng(count).standard_t(2, size=count + 1)
    tables = (membership.rank_table(np.delete(values, n)) for n in range(count + 1))
    p_values = np.array([np.interp(v, *table) for v, table in zip(values, tables, strict=True)])
    assert np.mean(p_values <= rate) == np.floor(rate * (count + 1)) / (count + 1)
    assert (np.sort(p_values) >= np.arange(1, count + 2) / (count + 1) - 1e-12).all()


def test_only_an_excess_of_low_values_marks_outsiders():
    members = np.linspace(0.001, 1, 500)
    assert not membership.outsiders(members).any()
    marked = membership.outsiders(np.append(members, np.linspace(0, 0.02, 300)))
    assert (marked[500:].all(), marked[:500].sum()) == (True, 10)


def test_a_rejected_row_has_no_prediction_and_keeps_its_best_guess(cli, toy):
    write_plain("known", toy, features=lambda rows: rows[:240])
    toy.classes[24:27].to_csv("c.csv")
    np.save("new.npy", toy.X[240:])
    cli("fit", "kernel-gaussian", "--data", "known", "--model", "m")
    command = ["predict", "m", "new.npy", "--classes", "c.csv"]
    plain, found = (
        pd.read_csv(io.StringIO(cli(*command, *more).stdout)) for more in ([], ["--reject", 0.05])
    )
    assert list(plain) == ["row", "predicted", "confidence", "membership"]
    assert list(found) == ["row", "predicted", "confidence", "nearest", "membership"]
    assert found["predicted"].isna().equals(found["membership"] < 0.05)
    assert found["predicted"].fillna(found["nearest"]).equals(plain["predicted"])
    rejected = found["predicted"].isna()
    assert rejected.equals(found["nearest"].notna())
    assert rejected[:30].mean() < 0.2 < 0.6 < rejected[30:].mean()
    assert "as 0.05 for 5%" in cli(*command, "--reject", 5).stderr
