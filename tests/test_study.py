"""What the notebooks rely on: cells that are not run, stand-ins, and choices on validation."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from toy import SMALL, First, Ridge, small, write_imagenet

import zslkit as zk
from zslkit.protocol.recipe import Recipe
from zslkit.protocol.result import NotRun, Result
from zslkit.reporting import plots, remarks
from zslkit.reporting.tables import leaderboard
from zslkit.running import keys, tuning
from zslkit.running.runner import Runner
from zslkit.running.store import Store
from zslkit.running.workers import Workers

pytestmark = pytest.mark.filterwarnings("ignore:.*chance level")
VZSL = {"VZSL": ("vzsl", {})}


def study(*datasets, large="no", **more):
    overrides = {"vzsl": SMALL | {"epochs": 2}}
    return zk.Study({"datasets": list(datasets), "overrides": overrides, **more}, large=large)


def ours(table):
    rows = pd.read_csv(f"results/tables/{table}.csv").query("source == 'this kit'")
    return rows.set_index("dataset")


def test_a_missing_dataset_is_named_at_once_and_its_cells_read_not_run(toy_folder):
    made = study({"data": "SUN", "features": "vgg19"}, toy_folder)
    assert "SUN (vgg19) will not be run" in repr(made)
    assert "vzsl_resnet.yaml" in repr(made)
    made.table("vzsl_table2", "Caption", made.run(VZSL), ["top1"])
    assert ours("vzsl_table2").loc["SUN", "outcome"] == "not run"
    assert list(ours("vzsl_table2").index) == ["SUN", "toy"]


def test_what_the_data_or_the_methods_rule_out_is_not_run(toy_folder):
    [[too_many]] = study(toy_folder).run(VZSL, shots=10).values()
    [[unlisted]] = study(toy_folder, methods=["detc"]).run(VZSL).values()
    assert "at most 9 shots" in too_many.reason
    assert "not among the methods" in unlisted.reason


@pytest.mark.parametrize("large", ["no", "too", "only"])
def test_a_misspelt_dataset_alone_is_an_error(large):
    with pytest.raises(zk.ZslkitError, match='Did you mean "glyphs"'):
        study("glyph", large=large)


def test_a_stand_in_for_imagenet_keeps_its_own_name(toy_folder):
    made = study(toy_folder, large="only")
    made.table("vzsl_table2_large_scale", "Caption", made.run(VZSL), ["top5"])
    scores = ours("vzsl_table2_large_scale")["top5"]
    assert scores.isna()["ImageNet"]
    assert float(scores["toy"]) > 0


def test_imagenet_takes_part_only_in_the_large_experiment(toy_folder, home):
    write_imagenet(home / "ImageNet")
    for large, names in {"no": ["toy"], "only": ["ImageNet"], "too": ["toy", "ImageNet"]}.items():
        assert [data.name for data in study(toy_folder, "ImageNet", large=large).datasets] == names


def test_a_listed_method_gets_a_row_only_where_it_suits_the_setting(toy_folder):
    made = study(toy_folder, methods=["vzsl", "svm"])
    assert list(made.run(VZSL, others=True)) == ["VZSL"]
    rows = made.run(VZSL, others=True, shots=2)
    assert {label: type(row) for label, [row] in rows.items()} == {"VZSL": Result, "SVM": Result}
    assert isinstance(made.run(VZSL, setting="gzsl", shots=99)["VZSL"][0], NotRun)


def test_a_value_is_chosen_without_reading_a_test_row(toy):
    X = toy.X.copy()
    X[toy.test_seen] = X[toy.test_unseen] = float("nan")
    recipe = Recipe("", small("vzsl"), replace(toy, X=X), choose={"lr": [1e-9, 2e-3, 1e-8]})
    [chosen] = tuning.choose([recipe], Runner(Workers(), Store(None)))
    assert (chosen.method.lr, chosen.on) == (2e-3, "test")


def test_choose_takes_a_mapping_and_the_table_says_what_was_chosen(toy):
    made, values = study(toy), {"feature_penalty": [1e9, 1.0], "description_penalty": [0.1]}
    results = made.run({"ESZSL": "eszsl"}, choose=values)
    assert results["ESZSL"][0].runs[0]["params"]["feature_penalty"] == 1
    notes = list(remarks.on(results | made.run({"SAE": "sae", "Ridge": Ridge})))
    assert (
        "With feature_penalty and description_penalty chosen on validation: ESZSL. "
        "Self-tuned in each fit: SAE. Not tuned: Ridge."
    ) in notes
    assert made.tune({"SAE": "sae"}) == []
    for wrong in [{"margin": 1}, {"margin": "abc"}, ("margin", []), "margin"]:
        with pytest.raises(zk.ZslkitError, match="choose lists the values"):
            made.run(VZSL, choose=wrong)


def test_peeking_scores_each_epoch_as_a_shorter_fit_would_and_no_table_takes_it(toy, toy_folder):
    study = zk.Study({"datasets": [str(toy_folder)], "overrides": {"detc": SMALL}})
    fixed = {"schedule": "constant", "warmup": 0.0, "classifier": "softmax", "samples": 20}
    rows = {n: ("detc", fixed | {"epochs": n}) for n in (2, 4)}
    honest, peeked = study.run(rows), study.run({4: rows[4]}, peek=True)
    scores = peeked[4][0].by_epoch()
    assert scores.shape == (1, 4)
    assert [scores[n][0] for n in rows] == [honest[n][0].mean["top1"] for n in rows]
    assert peeked[4][0].runs[0]["history"] == honest[4][0].runs[0]["history"]
    with pytest.raises(zk.ZslkitError, match="diagnostic"):
        study.table("peeked", "", peeked, ["top1"])


def test_a_tables_notes_give_the_usual_parameters_once_and_each_rows_exceptions(toy):
    rows = {
        "a": ("conse", {"top": 3}),
        "b": ("conse", {"top": 3, "penalty": 1}),
        "c": ("conse", {"top": 3}),
        "d": ("conse", {}),
        "e": ("sae", {"direction": "encoder"}),
        "f": ("eszsl", {}),
    }
    notes = remarks.parameters(study(toy).run(rows))
    assert [note.partition(": ")[2] for note in notes] == [
        "top=3; b has penalty=1; d has top=10.",
        "direction=encoder.",
    ]


def test_each_answer_that_is_drawn_names_the_class_of_the_row_beneath_it(toy):
    axes = plots.answers(zk.run(First(), replace(toy, image_shape=(4, 6)))).axes
    assert len(axes) == 20
    for ax in axes:
        [true] = toy.y[(ax.images[0].get_array().ravel() == toy.X).all(1)]
        assert ax.get_title() == "class 24\n" + ("right" if true == "class 24" else f"is {true}")


def test_rows_that_are_no_pictures_show_their_most_frequent_mistakes(toy):
    [ax] = plots.answers(zk.run(First(), toy)).axes
    names = {label.get_text() for label in ax.get_yticklabels()}
    assert names == {f"class {number}\ntaken for class 24" for number in range(25, 30)}
    assert [bar.get_width() for bar in ax.patches] == [100] * 5


def test_a_collapse_of_detc_is_named_in_a_warning_and_under_the_table(toy, recwarn):
    detc = small("detc")
    assert not list(remarks.failures({"DETC": [zk.run(detc, toy)]}))
    assert not recwarn

    with pytest.warns(zk.ZslkitWarning, match="seems to have collapsed on toy with seed 0"):
        result = zk.run(detc.set_params(lr=0.1, latent=1, warmup=0), toy)
    notes = " ".join(remarks.on({"DETC": [result]}))
    assert "DETC on toy (res101, att) seems to have collapsed with seed 0" in notes


def test_any_method_can_report_its_own_failure(toy):
    class Doubtful(Ridge):
        def training_failure(self):
            return ("did not converge", "its steps stay large.") if self.seed else None

    message = "did not converge on toy with seed 1, seed 2: its steps stay large."
    with pytest.warns(zk.ZslkitWarning, match=message):
        zk.run(Doubtful(), toy, seeds=3)


def test_the_leaderboard_notes_a_failure_that_only_calibration_shows(toy):
    def row(method, setting):
        return {"Mine": [zk.run(method, toy, setting=setting)]}

    good = row(Ridge(), "zsl"), row(Ridge(), "gzsl")
    _, panel = leaderboard.of_both_settings("Caption", *good, row(First(), "gzsl"), [])
    assert [note.partition(":")[0] for note in panel.notes if "chance" in note] == [
        "Mine on toy (res101, att), calibrated, scores at chance level with seed 0"
    ]


def test_the_leaderboard_keeps_a_calibrated_score_out_of_its_plain_columns(toy):
    zsl, gzsl = ({"Ours": [zk.run("kernel-gaussian", toy, setting=s)]} for s in ("zsl", "gzsl"))
    values, _ = leaderboard.of_both_settings("Caption", zsl, gzsl, gzsl, [])
    assert pd.isna(values.loc[0, "harmonic"])
    assert values.loc[0, "harmonic_calibrated"] == gzsl["Ours"][0].mean["harmonic"]


def test_in_every_table_harmonic_has_no_offset_and_each_csv_names_a_demonstration_set(toy):
    made = study(data := replace(toy, demonstration=True))
    rows = {"Plain": "sae", "Moved": ("eszsl", {"calibrate": True})}
    zsl, gzsl = made.run(rows), made.run(rows, setting="gzsl")
    made.table("detc_table2", "", gzsl, ["harmonic"])
    made.ranking("ranking", "", gzsl, "harmonic")
    made.paper_table("paper", "", zsl, gzsl)
    made.leaderboard("", zsl, gzsl, gzsl, [])
    zk.compare(rows, data, setting="gzsl", seeds=1, out="results")
    paths = list(Path("results").glob("*/*.csv"))
    assert len(paths) == 5
    for path in paths:
        table = pd.read_csv(path).dropna(subset="seeds").set_index("method")
        for label, name in {"Plain": "harmonic", "Moved": "harmonic_calibrated"}.items():
            expected = {label: pytest.approx(gzsl[label][0].mean["harmonic"])}
            assert table[name].dropna().to_dict() == expected
        assert set(table["note"]) == {data.title}
    assert "H cal." in repr(gzsl["Moved"][0])


def test_a_papers_table_has_a_group_of_columns_for_each_dataset(toy, pdflatex):
    other = replace(toy, name="R&D", X=toy.X[:, :5])
    made, rows = study(toy, other, "SUN"), {"SAE": "sae", "First": First}
    zsl, gzsl = made.run(rows), made.run(rows, setting="gzsl")
    shown = made.paper_table("paper", "Caption", zsl, gzsl)
    scores = [
        f"{results['SAE'][place].mean[metric]:.1f}"
        for place in (0, 1)
        for results, metric in [(zsl, "top1"), (gzsl, "unseen"), (gzsl, "seen"), (gzsl, "harmonic")]
    ]
    assert re.split("  +", repr(shown).splitlines()[2]) == ["SAE", *scores, *["not run"] * 4]
    assert shown.content["text/html"].count('colspan="4"') == 3
    latex = Path("results/tables/paper.tex").read_text("utf-8")
    assert r"\multicolumn{4}{c}{R\&D (res101, att)}" in latex
    assert r"\cmidrule(lr){2-5}\cmidrule(lr){6-9}\cmidrule(lr){10-13}" in latex
    start = r"\documentclass{article}\usepackage{booktabs, graphicx}\begin{document}"
    pdflatex(start + latex + r"\end{document}")


def test_a_table_may_have_no_row_that_was_run(toy):
    made = study(toy, methods=["sae"])
    for results in [{}, made.run(VZSL)]:
        for name in ("vzsl_table2", "mine"):
            assert ("not run" in repr(made.table(name, "", results))) == bool(results)
        assert made.ranking("ranking", "", results).finding == ""


def test_our_own_method_joins_a_papers_generalized_table_without_its_offset(toy):
    made = study(toy, methods=["eszsl", "kernel-gaussian"])
    [joined] = made.run({"ESZSL": "eszsl"}, setting="gzsl", others=True)["KernelGaussian"]
    assert joined.runs[0]["params"]["calibrate"] is False


@pytest.mark.parametrize("name", ["method", "source", "format", "on", "torch", "columns", "data"])
def test_a_parameter_named_like_a_part_of_the_key_still_tells_two_rows_apart(name, toy):
    exec(
        f"""class Named(Ridge):
            def __init__(self, {name}=1.0): self.{name} = {name}
            penalty = 1.0
            def _scores(self, *inputs): return self.{name} * super()._scores(*inputs)""",
        names := {"Ridge": Ridge, "__name__": "__main__"},
    )
    results = study(toy).run({sign: (names["Named"], {name: sign}) for sign in (1.0, -1.0)})
    assert results[-1.0][0].mean["top1"] < 10 < 70 < results[1.0][0].mean["top1"]
    heads = [result.runs[0] | {"source": "the same"} for [result] in results.values()]
    assert keys.run_key(heads[0]) != keys.run_key(heads[1])


def test_a_row_may_hold_a_class_or_an_estimator(toy):
    rows = {"a": (Ridge, {"penalty": 5.0}), "b": Ridge(5.0), "c": ("toy:Ridge", {"penalty": 5.0})}
    made = study(toy)
    made.table("rows", "", results := made.run(rows | {"d": Ridge}), ["top1"])
    assert [result.runs[0]["params"]["penalty"] for [result] in results.values()] == [5, 5, 5, 1]
    with pytest.raises(zk.ZslkitError, match='The row "a" must be like'):
        made.run({"a": ("sae", 3)})


@pytest.mark.parametrize("metrics", [["top5"], ["top5", "top1"]])
def test_a_papers_table_takes_metrics_that_the_paper_did_not_print(metrics, toy):
    made = study(toy)
    made.table("vzsl_table2", "", results := made.run({"SAE": "sae"}), metrics)
    assert ours("vzsl_table2")["top5"]["toy"] == pytest.approx(results["SAE"][0].mean["top5"])


def test_a_dot_in_a_name_is_part_of_the_name(toy):
    made = study(toy)
    for margin in (0.5, 0.25):
        made.table(f"margin_{margin}", "", results := made.run({margin: "sae"}), ["top1"])
        made.figure(f"margin_{margin}", "", plots.bars(results))
    assert [ours(f"margin_{margin}")["method"]["toy"] for margin in (0.5, 0.25)] == [0.5, 0.25]
    assert len(list(Path("results/figures").glob("margin_0.*5.png"))) == 2


def test_too_many_features_for_one_method_stop_no_other(toy, monkeypatch):
    monkeypatch.setattr("zslkit.estimator.inputs.MOST_FEATURES", 20)
    made, rows = study(toy), {"ESZSL": "eszsl", "GFZSL": "gfzsl"}
    [refused], [ran] = made.run(rows).values()
    assert ("at most 20 features" in refused.reason, ran.mean["top1"] > 70) == (True, True)
    [[chosen]] = made.run({"ESZSL": "eszsl"}, choose=("feature_penalty", [1, 2])).values()
    assert chosen.reason == refused.reason


def test_a_network_that_cannot_fit_in_memory_is_one_message(cli, toy_folder):
    outcome = cli("run", "vzsl", "--data", toy_folder, "--set", "hidden=2000000000")
    assert (outcome.returncode, "Error: Out of memory" in outcome.stderr) == (2, True)


def test_a_transductive_method_joins_no_inductive_ranking_unless_asked_and_is_then_marked(toy):
    assert not {"TSTD", "ZSL-ADA"} & study(toy).contenders().keys()
    made = study(toy, methods=["tstd"])
    with pytest.warns(zk.ZslkitWarning, match="TSTD is a transductive method"):
        made.table("alone", "Caption", made.run(made.contenders()), ["top1"])
    rows = made.run(made.rivals("tstd", transductive=True), setting="transductive")
    made.table("vzsl_table3", "Caption", rows, ["top1"])
    alone, whole = (
        Path(f"results/tables/{n}.md").read_text("utf-8") for n in ("alone", "vzsl_table3")
    )
    assert ("first stage alone" in alone, "first stage alone" in whole) == (True, False)
    assert "| TSTD, transductive |" in whole
    assert "and rerun on toy (res101, att): TSTD" in whole


def test_glyphs_stands_in_for_a_missing_benchmark_with_the_seeds_that_were_asked_for():
    made = study("SUN", large="only", seeds=4)
    assert ([data.name for data in made.datasets], "Seeds: 4" in repr(made)) == (["glyphs"], True)


def test_a_note_names_the_rows_that_are_one_model(toy):
    rows = {"plain": "sae", "spelt out": ("sae", {"threads": 1}), "other": "eszsl"}
    notes = list(remarks.on(study(toy).run(rows)))
    assert 'On toy (res101, att), these rows are one model: "plain", "spelt out".' in notes


def test_the_picture_of_confusions_has_the_commonest_pair_first(toy):
    mistakes = pd.DataFrame({"row": [9, 5, 6], "true": ["a", "b", "b"]})
    mistakes["predicted"] = toy.seen[[0, 1, 1]]
    top, _, bottom, _ = plots.confusions(replace(toy, image_shape=(4, 6)), mistakes).axes
    assert (top.get_title(), bottom.get_title()) == ("2 of b", f"taken for {toy.seen[1]}")
    assert (top.images[0].get_array().ravel() == toy.X[5]).all()
    [bars] = plots.confusions(toy, mistakes).axes
    assert [bar.get_width() for bar in bars.patches] == [2, 1]


def test_a_table_of_a_dataframe_shows_intervals_and_keeps_the_numbers(toy):
    frame = pd.DataFrame({"Model": ["<a>", "b"], "AUROC": [0.4321, None], "Rows": [3, 4]})
    frame = frame.assign(**{"AUROC low": [0.05, None], "AUROC high": [0.5, None]})
    shown = study(toy).table("own", "Caption", frame, notes=["A note."])
    assert [line.split() for line in repr(shown).splitlines()[1:]] == [
        ["Model", "AUROC", "Rows"],
        ["<a>", "0.43", "[0.05,", "0.50]", "3"],
        ["b", "–", "4"],
    ]
    assert "A note." in shown.content["text/html"]
    assert pd.read_csv("results/tables/own.csv").loc[0, "AUROC"] == 0.4321


@pytest.mark.parametrize(("demonstration", "sweep_seeds"), [(True, 1), (False, 2)])
def test_quick_shortens_only_the_sweeps_of_a_demonstration_set(demonstration, sweep_seeds, toy):
    data = replace(toy, demonstration=demonstration)
    study = zk.Study({"datasets": [data], "seeds": 2, "quick": True})
    usual, sweep = (study.run({"a": "sae"}, sweep=is_sweep)["a"][0] for is_sweep in (False, True))
    assert (len(usual.runs), len(sweep.runs)) == (2, sweep_seeds)
