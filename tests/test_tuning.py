import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from toy import BRIEF, SMALL, Ridge, problem, small, write_xlsa17

import zslkit as zk
from zslkit.methods import registry
from zslkit.protocol import notebook
from zslkit.protocol.params import Params
from zslkit.protocol.recipe import Tuning
from zslkit.running import tuning
from zslkit.running.workers import Workers


def search(method, data, trials=6, setting="zsl", jobs=1, out="o"):
    asked = Tuning(method, method.search_space_for(setting, 0), trials, setting)
    return tuning.search(asked, data, Workers(jobs), Path(out))


class Fragile(Ridge):
    def _scores(self, X, descriptions):
        return super()._scores(X, descriptions) * (np.nan if self.penalty > 100 else 1)


@pytest.mark.parametrize("setting", ["zsl", "gzsl", "transductive"])
def test_no_test_row_label_or_description_reaches_the_search(setting, toy):
    X, y, classes = toy.X.copy(), toy.y.copy(), toy.classes.copy()
    for rows in (toy.test_seen, toy.test_unseen):
        X[rows], y[rows] = np.nan, y[rows][::-1]
    classes.loc[toy.unseen] = np.nan
    clean, spoilt = (
        search(zk.KernelGaussian(), data, trials=3, setting=setting)
        for data in (toy, replace(toy, X=X, y=y, classes=classes))
    )
    pd.testing.assert_frame_equal(clean.trials, spoilt.trials)


def test_it_improves_on_a_bad_start_and_its_score_is_the_mean_over_disjoint_folds(toy):
    found = search(Ridge(penalty=1e9), toy, trials=10)
    assert found.trials["penalty"][0] == 1e9
    assert found.trials["score"].max() > found.trials["score"][0]
    folds = tuning.class_folds(toy)
    assert len({label for fold in folds for label in fold.val_classes}) == 18
    scores = [zk.run(Ridge(**found.chosen), fold, on="validation").mean["top1"] for fold in folds]
    assert found.trials["score"].max() == pytest.approx(np.mean(scores))


def test_many_validation_classes_are_one_fold(tmp_path):
    data = zk.load(write_xlsa17(tmp_path / "wide", problem(train=70, val=30)))
    assert tuning.class_folds(data) == [data]


def test_a_search_that_goes_on_repeats_no_run_and_equals_one_made_at_once(toy):
    method = small("kernel-gaussian", em_steps=1, prior_rows=5.0)
    search(method, toy, trials=6)
    finished = {path: path.stat().st_mtime_ns for path in Path("o/runs").iterdir()}
    resumed = search(method, toy, trials=13)
    assert {path: path.stat().st_mtime_ns for path in finished} == finished
    assert (len(finished), len(list(Path("o/runs").iterdir()))) == (18, 39)
    assert not Path("o/models").exists()
    at_once = search(method, toy, trials=13, jobs=2, out="other")
    pd.testing.assert_frame_equal(resumed.trials, at_once.trials)


def test_a_trial_that_diverges_is_recorded_and_never_chosen(toy):
    found = search(Fragile(penalty=1e3), toy)
    assert found.trials["score"].isna().tolist() == (found.trials["penalty"] > 100).tolist()
    assert found.chosen["penalty"] <= 100
    with pytest.raises(zk.ZslkitError, match="diverged"):
        search(Fragile(penalty=1e3), toy, trials=1)


def test_the_params_file_says_how_it_was_chosen_and_run_takes_it_anywhere(
    cli, toy_folder, monkeypatch
):
    pins = [word for name, value in SMALL.items() for word in ("--set", f"{name}={value}")]
    folder = write_xlsa17(Path("a: b\n#c"), problem(val=18, train=12))
    outcome = cli("tune", "detc", "--data", folder, "--trials", 3, *pins)
    path = Path(outcome.stdout.strip()).absolute()
    assert "# Tuned on the validation classes of a: b #c" in path.read_text()
    assert "# Trials: 3" in path.read_text()
    trials = pd.read_csv(path.with_suffix(".csv"))
    assert list(trials) == ["trial", "dropout", "input_dropout", "margin", "score"]

    monkeypatch.chdir(path.parent)
    printed = json.loads(
        cli("run", "detc", "--params", path, "--on", "validation", "--json").stdout
    )
    assert printed["mean"]["top1"] == pytest.approx(trials["score"].max())
    assert (
        printed["params"].items() >= yaml.safe_load(path.read_text())["overrides"]["detc"].items()
    )


@pytest.mark.parametrize("name", registry.METHODS)
def test_both_ends_of_every_declared_range_are_valid_settings(name):
    method = registry.create(name, {})
    for setting, values in (
        method.search_space_for("gzsl", 0) | method.search_space_for("transductive", 1)
    ).items():
        for value in values:
            assert getattr(registry.create(name, {setting: value}), setting) == value


@pytest.mark.parametrize(
    ("space", "message"),
    [({}, "nothing to tune"), ({"size": [1]}, '"size", which is not'), ({"penalty": 3}, "a list")],
)
def test_a_space_that_cannot_be_searched_is_explained(space, message, toy, monkeypatch):
    monkeypatch.setattr(Ridge, "search_space", space)
    with pytest.raises(zk.ZslkitError, match=message):
        search(Ridge(), toy)


def test_without_optuna_it_says_what_to_install(cli, toy_folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    outcome = cli("tune", "detc", "--data", toy_folder)
    assert (outcome.returncode, "pip install optuna" in outcome.stderr) == (2, True)


def test_a_second_search_replaces_neither_an_edited_file_nor_a_better_one(cli, toy_folder):
    def tune(trials):
        command = ["tune", "toy:Ridge", "--data", toy_folder, "--params", "p.yaml", "--trials"]
        return Path(cli(*command, trials).stdout.strip())

    start = "overrides: {'toy:Ridge': {penalty: 1.0e+9}}"
    Path("p.yaml").write_text(f"# Chosen on the validation classes by an earlier search.\n{start}")
    first = tune(1)
    assert tune(6) == first
    better = first.read_text()
    assert (tune(1) != first, first.read_text()) == (True, better)
    first.write_text(better + "seeds: 5\n")
    assert (tune(8) != first, first.read_text()) == (True, better + "seeds: 5\n")


def test_a_parameter_that_a_params_file_pins_is_not_searched(cli, toy_folder):
    Path("p.yaml").write_text("overrides: {eszsl: {feature_penalty: 7}}")
    outcome = cli("tune", "eszsl", "--data", toy_folder, "--params", "p.yaml", "--trials", 2)
    trials = pd.read_csv(Path(outcome.stdout.strip()).with_suffix(".csv"))
    assert list(trials) == ["trial", "description_penalty", "score"]


LISTED = {"vzsl": BRIEF["vzsl"] | {"search_space": {"lr": ["1e-2"], "adapt_lr_factor": [0.5]}}}


def test_a_search_space_in_the_overrides_is_searched_from_their_values(toy):
    study = zk.Study({"datasets": [toy], "overrides": LISTED, "trials": 2})
    [result] = study.run({"VZSL": "vzsl"}, on="validation")["VZSL"]
    [trials] = map(pd.read_csv, Path("results/tuned").glob("*.csv"))
    assert trials.drop(columns="score").to_dict("list") == {"trial": [0, 1], "lr": [2e-3, 1e-2]}
    assert result.runs[0]["params"]["lr"] == trials["lr"][trials["score"].idxmax()]


def test_a_listed_parameter_of_adaptation_is_searched_only_where_the_model_adapts(toy):
    params = Params.of({"overrides": LISTED}, "test")
    assert params.search_space(zk.VZSL(), toy, shots=3) == {"lr": [0.01], "adapt_lr_factor": [0.5]}


def test_a_value_that_a_later_layer_or_a_subclass_sets_leaves_the_listed_space(toy):
    class Slow(zk.VZSL):
        lr = 1e-5

    layered = notebook.ParametersCell({"overrides": [LISTED, {"vzsl": {"lr": 0.1}}]}).read()
    inherited = Params.of({"overrides": LISTED}, "test")
    for params, method in [(layered, zk.VZSL()), (inherited, Slow())]:
        assert params.search_space(method, toy, shots=3) == {"adapt_lr_factor": [0.5]}


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"epoch": [3]}, 'Did you mean "epochs"'),
        ({"epochs": [3, 0]}, "epochs must be"),
        ({"epochs": 3}, "lists the values to try"),
        (["epochs"], "lists the values to try"),
    ],
)
def test_a_mistake_in_a_listed_space_shows_before_any_training(space, message):
    with pytest.raises(zk.ZslkitError, match=message):
        Params.of({"overrides": {"vzsl": {"search_space": space}}}, "test")
