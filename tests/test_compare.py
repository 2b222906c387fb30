import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from sklearn import config_context
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from toy import BRIEF, First, Ridge, problem, write_xlsa17

import zslkit as zk
from zslkit.models import DETCModel
from zslkit.protocol.params import Params

pytestmark = pytest.mark.filterwarnings("ignore:.*(chance level|drawn at random|under three seeds)")


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    return write_xlsa17(tmp_path_factory.mktemp("data") / "noisy", problem(unseen=14, noise=3))


def test_its_numbers_are_those_of_separate_runs_and_of_paired_t_tests(noisy):
    methods = {"mine": Ridge(100.0), "eszsl": "eszsl", "first": First}
    found = zk.compare(methods, noisy, seeds=1).to_dict()
    runs = [zk.run(method, noisy) for method in (Ridge(100.0), "eszsl", First())]
    base, *others = (result.by_class().iloc[0] for result in runs)
    means = [result.mean["top1"] for result in runs]
    first, *rest = found["methods"]
    assert (found["metric"], first["difference"], first["interval"], first["p"]) == (
        "top1",
        *[None] * 3,
    )
    assert [row["mean"] for row in found["methods"]] == pytest.approx(means)
    assert [row["rank"] for row in found["methods"]] == list(stats.rankdata(np.negative(means)))
    for row, other in zip(rest, others, strict=True):
        oracle = stats.ttest_rel(other, base)
        assert row["difference"] == pytest.approx((other - base).mean())
        assert row["interval"] == pytest.approx(oracle.confidence_interval(), abs=0.6)
    assert rest[0]["p"] == pytest.approx(stats.ttest_rel(others[0], base).pvalue, abs=0.02)
    assert rest[1]["p"] < 0.01
    assert not Path("results").exists()


def test_a_method_does_not_differ_from_itself(noisy):
    _, again = zk.compare(["eszsl", "eszsl"], noisy, splits=2).to_dict()["methods"]
    assert again == again | {"method": "eszsl (2)", "rank": 1.5, "interval": [0, 0], "p": 1}


def test_the_command_runs_each_split_once_and_writes_a_table(cli, noisy):
    command = ["compare", "toy:Ridge", "eszsl", "toy:First", "--data", noisy, "--splits", 3]
    command += ["--seeds", 1]
    first, second = cli(*command, "--json"), cli(*command)
    assert "9 of 9 runs were already stored" in second.stderr
    assert "[1/" not in second.stderr
    assert len(list(Path("results/runs").iterdir())) == 9
    assert not Path("results/models").exists()
    alone = [zk.run("eszsl", zk.load(noisy, split=f"random:{k}")).mean["top1"] for k in range(3)]
    row = json.loads(first.stdout)["methods"][1]
    assert (row["method"], row["mean"]) == ("eszsl", pytest.approx(np.mean(alone)))
    assert re.search(rf"ESZSL +{np.mean(alone):.1f} ", second.stdout)
    assert "training data of the backbone" in second.stdout

    [latex] = Path("results/comparisons").glob("*.tex")
    assert pd.read_csv(latex.with_suffix(".csv"))["p"][1] == pytest.approx(row["p"])
    assert rf"ESZSL & \textbf{{{np.mean(alone):.1f}}}" in latex.read_text()
    assert re.search(r"First & [\d.]+ & 3.0 & .*\]\$\^\\dagger", latex.read_text())
    assert latex.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    assert latex.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    assert rf"\label{{tab:{latex.stem}}}" in latex.read_text()


def test_the_latex_table_compiles_as_it_is(noisy, pdflatex):
    zk.compare({"R&D_50%": Ridge, "ESZSL": "eszsl", "First": First}, noisy, out="out")
    [latex] = (path.read_text("utf-8") for path in Path("out/comparisons").glob("*.tex"))
    assert re.search(r"First & .* \$-\$\d", latex)  # a minus, and no hyphen
    start = r"\documentclass{article}\usepackage{booktabs, graphicx}\begin{document}"
    assert "Overfull" not in pdflatex(start + latex + r"\end{document}")


def test_each_method_has_the_same_trials_on_each_splits_own_validation_classes(noisy):
    methods = [Ridge, zk.baselines.ESZSL(feature_penalty=7.0), First]
    found = zk.compare(methods, noisy, splits=2, trials=3, out="out")
    assert found.to_frame()["trials"].tolist() == [3, 3, 0]
    assert "Not tuned: First." in repr(found)
    records = [json.loads(path.read_bytes()) for path in Path("out/runs").iterdir()]
    runs = pd.json_normalize(records).query("on == 'validation'")
    assert runs.groupby(["method", "data.split"]).size().tolist() == [3 * 3] * 4  # in three folds
    assert set(runs["params.feature_penalty"].dropna()) == {7}


def test_with_seen_classes_it_compares_h_and_can_calibrate_every_method(noisy):
    found = zk.compare([Ridge, "eszsl"], noisy, setting="gzsl", calibrate=True, seeds=1)
    alone = zk.run(zk.baselines.ESZSL(calibrate=True), noisy, setting="gzsl").mean
    row = found.to_frame().iloc[1]
    assert [row["mean"], row["unseen_calibrated"]] == pytest.approx(
        [alone["harmonic"], alone["unseen"]]
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sae"], "two methods"),
        (["sae", "eszsl", "--set", "penalty=1"], "as in sae.penalty="),
        (["sae", "eszsl", "--set", "ale.lr=1"], '"ale" is not among the methods'),
        (["sae", "eszsl", "--set", "sae.lr=1"], 'sae has no parameter "lr"'),
        (["sae", "eszl"], 'Did you mean "eszsl"'),
        (["sae", "eszsl", "--metric", "harmonic"], 'zsl has no metric "harmonic"'),
        (["gfzsl", "eszsl", "--setting", "transductive"], "ESZSL cannot use unlabeled"),
        (["sae", "eszsl", "--split", "random:1", "--splits", "2"], "random split already"),
    ],
)
def test_a_mistake_shows_before_any_fit(arguments, message, cli, toy_folder):
    outcome = cli("compare", *arguments, "--data", toy_folder)
    assert (outcome.returncode, message in outcome.stderr) == (2, True)
    assert not list(Path().glob("results/runs/*"))


def test_a_grid_search_by_class_scores_as_a_loop_does(noisy):
    data, folds, penalties = zk.load(noisy), GroupKFold(3), [1.0, 300.0]
    X, y = data.X[data.train], data.y[data.train]
    search = GridSearchCV(
        Ridge(), {"penalty": penalties}, scoring=zk.scorer(data.classes), cv=folds
    )
    search.fit(X, y, groups=y, classes=data.classes)

    def score(penalty, kept, held):
        model = Ridge(penalty).fit(X[kept], y[kept], data.classes)
        right = model.predict(X[held], data.classes.loc[np.unique(y[held])]) == y[held]
        return 100 * pd.Series(right).groupby(y[held]).mean().mean()

    expected = [np.mean([score(p, *fold) for fold in folds.split(X, y, y)]) for p in penalties]
    assert search.cv_results_["mean_test_score"] == pytest.approx(expected)
    options = {"cv": KFold(3, shuffle=True), "params": {"classes": data.classes}}
    with pytest.raises(zk.ZslkitError, match="GroupKFold"):
        cross_val_score(Ridge(), X, y, scoring=search.scoring, error_score="raise", **options)
    with pytest.raises(UserWarning, match=r"both sides of the split.*GroupKFold"):
        search.set_params(cv=options["cv"]).fit(X, y, classes=data.classes)
    with pytest.raises(UserWarning, match=r"both sides of the split.*GroupKFold"):
        cross_val_score(Ridge(), X, y, scoring=search.scoring, **options)
    with pytest.raises(zk.ZslkitError, match="GroupKFold"):
        search.scoring(Ridge().fit(X, y, data.classes), X, y)


class Unchanged(zk.VZSL):
    pass


class NoMargin(zk.VZSL):
    margin_weight = 0.0
    extra: int = 1

    def training_failure(self):
        return None if self.extra else ("has no extra", "it is 0.")


class Lucky(Ridge):
    """It has no parameter for its seed."""

    def _fit(self, X, y, descriptions):
        super()._fit(X + 3 * torch.randn_like(X), y, descriptions)


class AlsoLucky(Lucky):
    def _fit(self, X, y, descriptions):
        torch.rand(1)
        super()._fit(X, y, descriptions)


def test_a_subclass_runs_at_its_parents_size_and_keeps_its_own_change(cli, toy_folder):
    Path("p.yaml").write_text(
        json.dumps({"overrides": {"vzsl": BRIEF["vzsl"] | {"margin_weight": 1}}})
    )
    methods = ["vzsl", "test_compare:Unchanged", "test_compare:NoMargin"]
    shown = cli("compare", *methods, "--data", toy_folder, "--params", "p.yaml").stdout
    assert re.search(r"Unchanged .* \+0.0 \[\+0.0, \+0.0\]", shown)
    assert "Unchanged differs from VZSL in no parameter." in shown
    assert "NoMargin differs from VZSL in extra=1, margin_weight=0.0 (against 1.0)." in shown
    assert "from 3 seeds" in shown


def test_a_subclass_takes_its_own_overrides_last(toy):
    overrides = {"test_compare:NoMargin": {"hidden": 5}, "vzsl": {"hidden": 9, "latent": 7}}
    method = Params.of({"overrides": overrides}, "").method("test_compare:NoMargin", toy)
    assert (method.hidden, method.latent) == (5, 7)


def test_two_equal_random_methods_get_three_seeds_unless_told_otherwise(noisy):
    def seeds(methods, **options):
        return zk.compare(methods, noisy, **options).to_frame()["seeds"][0]

    assert zk.compare([Lucky, AlsoLucky], noisy).to_dict()["methods"][1]["p"] > 0.05
    assert [seeds([Ridge, Lucky]), seeds(["sae", "eszsl"], shots=1)] == [3, 3]
    assert seeds([Ridge, zk.baselines.ESZSL(feature_penalty=1.0, description_penalty=1.0)]) == 1
    with pytest.warns(zk.ZslkitWarning, match="under three seeds"):
        assert seeds([Ridge, Lucky], seeds=1) == 1


def test_set_reaches_one_method_and_a_second_comparison_keeps_the_first(cli, noisy):
    for value in (1, 1000, 1000):
        cli("compare", "toy:Ridge", "toy:Ridge", "--data", noisy, "--set", f"Ridge.penalty={value}")
    tables = [pd.read_csv(path) for path in Path("results/comparisons").glob("*.csv")]
    assert sorted(table["differs_in"].fillna("")[1] for table in tables) == [
        "",
        "penalty=1.0 (against 1000.0)",
    ]


def test_with_two_test_classes_it_says_so_and_stays_within_100_points():
    folder = write_xlsa17(Path("few"), problem(unseen=2))
    with pytest.warns(zk.ZslkitWarning, match="too few classes"):
        found = zk.compare([Ridge, First], folder)
    assert found.to_dict()["methods"][1]["interval"] == [-100, 100]
    assert "too few classes" in repr(found)


def test_a_built_in_method_whose_answers_move_with_the_seed_gets_three():
    noisy = write_xlsa17(Path("wide"), problem(unseen=14, attributes=20, noise=6))
    alone = zk.run("eszsl", noisy, seeds=3)
    assert alone.sd["top1"] > 0
    row = zk.compare([Ridge, "eszsl"], noisy).to_frame().iloc[1]
    assert (row["seeds"], row["mean"]) == (3, pytest.approx(alone.mean["top1"]))


def test_a_parameter_that_only_the_first_method_has_is_named_too(toy):
    methods = [NoMargin(**BRIEF["vzsl"]), zk.VZSL(**BRIEF["vzsl"], margin_weight=0.0)]
    assert (
        zk.compare(methods, toy, seeds=1).to_frame()["differs_in"][1]
        == "having no extra (against 1)"
    )


class WeightedModel(DETCModel):
    def __init__(self, features, attributes, weight=1.0, **options):
        super().__init__(features, attributes, **options)


def halved(method):
    return method.far / 2


class Weighted(zk.DETC):
    model_class = WeightedModel
    weight: float = 1.0
    near: float = 1.0
    far: float = 1.0
    named: float = 1.0
    reg_weight: float = 1.0

    def _scores(self, X, descriptions):
        factors = [self.near * halved(self) * getattr(self, name) for name in ["named"]]
        return super()._scores(X, descriptions) * factors[0]


def test_a_parameter_that_nothing_reads_is_named_before_any_training(toy, monkeypatch):
    monkeypatch.setattr(zk.DETC, "_fit", None)
    with pytest.warns(zk.ZslkitWarning) as caught, pytest.raises(TypeError):
        zk.run(Weighted(reg_weight=100.0), toy)
    assert {str(one.message).partition(",")[0] for one in caught} == {
        "Weighted declares the parameter reg_weight"
    }


def test_the_scorer_takes_a_pipeline(noisy):
    data = zk.load(noisy)
    X, y, scoring = data.X[data.train] + 5, data.y[data.train], zk.scorer(data.classes)
    pipeline = Pipeline([("scale", StandardScaler()), ("ridge", Ridge())])
    options = {"cv": (folds := GroupKFold(3)), "params": {"ridge__classes": data.classes}}
    expected = []
    for kept, held in folds.split(X, y, y):
        scaled = (X - X[kept].mean(0)) / X[kept].std(0)
        expected.append(
            scoring(Ridge().fit(scaled[kept], y[kept], data.classes), scaled[held], y[held])
        )
    assert cross_val_score(pipeline, X, y, groups=y, scoring=scoring, **options) == pytest.approx(
        expected
    )


def test_a_pool_that_passes_by_a_pipelines_transformers_is_named_and_the_advice_works(toy, recwarn):
    X, y, pool = toy.X[toy.train] + 5, toy.y[toy.train], toy.X[toy.test_unseen] + 5
    steps = [("scale", StandardScaler()), ("model", method := zk.KernelGaussian(calibrate=False))]
    with pytest.warns(zk.ZslkitWarning, match="transform_input"):
        Pipeline(steps).fit(X, y, model__classes=toy.classes, model__unlabeled=pool)
    with config_context(enable_metadata_routing=True):
        method.set_fit_request(classes=True, unlabeled=True)
        Pipeline(steps, transform_input=["unlabeled"]).fit(
            X, y, classes=toy.classes, unlabeled=pool
        )
    scale = StandardScaler().fit(X).transform
    alone = zk.KernelGaussian(calibrate=False).fit(scale(X), y, toy.classes, unlabeled=scale(pool))
    assert torch.equal(method.novel_means_, alone.novel_means_)
    assert not recwarn
