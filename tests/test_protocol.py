from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score, top_k_accuracy_score
from toy import FEW_SHOT, ZERO_SHOT, First, Ridge, brief, fit, small, suited, unseen

import zslkit as zk
from zslkit.methods import registry
from zslkit.protocol.task import Task

ignore_chance = pytest.mark.filterwarnings("ignore:.*chance level")
TRANSDUCTIVE = [name for name, cls in registry.METHODS.items() if cls.traits.uses_unlabeled]
USES = [
    *[(name, setting, 0) for name in ZERO_SHOT for setting in ("zsl", "gzsl")],
    *[(name, "zsl", 2) for name in FEW_SHOT],
    *[(name, "transductive", shots) for name in TRANSDUCTIVE for shots in (0, 2)],
]
every_use = pytest.mark.parametrize(("name", "setting", "shots"), USES)


def macro_recall(table):
    return 100 * recall_score(
        table["true"], table["predicted"], labels=table["true"].unique(), average="macro"
    )


@ignore_chance
@every_use
def test_shuffling_the_test_labels_changes_no_prediction(name, setting, shots, toy, monkeypatch):
    toy = suited(name, toy)
    taken = toy.test_unseen.reshape(6, -1)[:, :shots].ravel()  # they are no longer test rows
    monkeypatch.setattr(Task, "shot_rows", taken)
    y, rng = toy.y.copy(), np.random.default_rng(0)
    for rows in (toy.test_seen, np.setdiff1d(toy.test_unseen, taken)):
        y[rows] = rng.permutation(y[rows])
    method = small(name)
    if "epochs" in method.get_params():
        method.set_params(epochs=8)
    honest, shuffled = (
        zk.run(method, data, setting=setting, shots=shots) for data in (toy, replace(toy, y=y))
    )
    assert shuffled.predictions()["predicted"].equals(honest.predictions()["predicted"])
    assert shuffled.mean != honest.mean


@ignore_chance
@every_use
def test_validation_reads_no_test_row_and_no_unseen_description(name, setting, shots, toy):
    toy = suited(name, toy)
    X, classes = toy.X.copy(), toy.classes.copy()
    X[toy.test_seen] = X[toy.test_unseen] = classes.loc[toy.unseen] = np.nan
    clean, blanked = (
        zk.run(brief(name), data, setting=setting, shots=shots, on="validation")
        for data in (toy, replace(toy, X=X, classes=classes))
    )
    pd.testing.assert_frame_equal(blanked.predictions(), clean.predictions())
    assert set(clean.predictions()["row"]) <= set(toy.train)


def test_validation_treats_the_validation_classes_as_unseen(toy):
    posed = toy.validation()
    assert list(posed.unseen) == [f"class {c}" for c in range(18, 24)]
    assert list(posed.seen) == [f"class {c}" for c in range(18)]
    assert (len(posed.train), len(posed.test_seen), len(posed.test_unseen)) == (108, 36, 48)


def test_zsl_scores_agree_with_scikit_learn_on_classes_of_unequal_size(toy):
    noisy = toy.X + 4 * np.random.default_rng(0).normal(size=toy.X.shape).astype("float32")
    data = replace(toy, X=noisy, test_unseen=toy.test_unseen[7:])
    result = zk.run(Ridge(), data)
    table, (X, classes) = result.predictions(), unseen(data)
    true = classes.index.get_indexer(table["true"])
    scores = fit(Ridge(), data).decision_function(X, classes)
    top5 = top_k_accuracy_score(true, scores, k=5, sample_weight=1 / np.bincount(true)[true])
    assert result.mean == pytest.approx(
        {
            "top1": macro_recall(table),
            "top1_per_image": 100 * (table["true"] == table["predicted"]).mean(),
            "top5": 100 * top5,
        }
    )
    assert result.mean["top1"] != pytest.approx(result.mean["top1_per_image"])
    assert set(table["predicted"]) <= set(data.unseen)


def test_gzsl_chooses_among_all_classes_and_scores_the_two_kinds_apart(toy):
    result = zk.run(Ridge(penalty=3000), toy, setting="gzsl")
    table = result.predictions()
    is_unseen = table["row"].isin(toy.test_unseen)
    u, s = macro_recall(table[is_unseen]), macro_recall(table[~is_unseen])
    *scores, area = result.mean.values()
    assert scores == pytest.approx([u, s, 2 / (1 / u + 1 / s)])
    assert u * s / 100 < area <= zk.run(Ridge(penalty=3000), toy).mean["top1"]
    assert table["predicted"][is_unseen].isin(toy.seen).any()
    assert len(table) == 60 + 48


def test_seeds_replace_the_estimators_own_and_are_summarised(toy):
    estimator = small("detc", epochs=4, seed=77)
    result = zk.run(estimator, toy, seeds=3)
    frame = result.to_frame()
    assert list(frame.index) == [0, 1, 2]
    assert result.runs[2]["history"] == fit(small("detc", epochs=4, seed=2), toy).history_
    assert result.mean["top1"] == pytest.approx(frame["top1"].mean())
    assert result.sd["top1"] == pytest.approx(frame["top1"].std(ddof=1))
    assert estimator.seed == 77
    assert not hasattr(estimator, "history_")


def test_parallel_runs_equal_serial_ones(toy):
    estimator = small("detc", hidden=512, epochs=3)
    serial, parallel = (zk.run(estimator, toy, seeds=3, jobs=jobs) for jobs in (1, 2))
    assert [run["history"] for run in parallel.runs] == [run["history"] for run in serial.runs]
    pd.testing.assert_frame_equal(parallel.predictions(), serial.predictions())


def test_a_score_at_chance_warns_and_a_good_one_does_not(toy, recwarn):
    zk.run(Ridge(), toy)
    assert not recwarn
    with pytest.warns(
        zk.ZslkitWarning, match="chance level on toy with seed 0: for Top-1, .* 16.7"
    ):
        zk.run(First(), toy)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"setting": "gzls"}, 'Did you mean "gzsl"'),
        ({"on": "val"}, '"test" or "validation"'),
        ({"shots": -1}, "shots must be"),
        ({"shots": 10}, "at most 9 shots"),
        ({"seeds": 0}, "seeds must be"),
        ({"jobs": 1.5}, "jobs must be"),
    ],
)
def test_a_bad_option_is_named(options, message, toy):
    with pytest.raises(zk.ZslkitError, match=message):
        zk.run(Ridge(), toy, **options)


def test_data_that_cannot_be_scored_stops_the_run_before_training(toy, capsys):
    X = toy.X.copy()
    X[299, 3] = np.inf
    with pytest.raises(zk.ZslkitError, match="row 299"):
        zk.run("detc", replace(toy, X=X))
    with pytest.raises(zk.ZslkitError, match="no test rows of seen classes"):
        zk.run("detc", replace(toy, test_seen=toy.test_seen[:0]), setting="gzsl")
    assert capsys.readouterr().err == ""
