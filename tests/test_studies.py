"""docs/results.md says what the studies measured, and the studies measure what it says."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat, savemat
from toy import SMALL

import zslkit as zk
from studies import page, plans
from studies.measure import measure
from zslkit.methods import registry
from zslkit.protocol.params import Params

PAGE = plans.KEPT.with_suffix(".md").read_text(encoding="utf-8")


def row_of(text, label):
    return re.findall(rf"^\|(?: \d+ \|)? {re.escape(label)} \| (.*) \|$", text, re.MULTILINE)


def test_the_page_is_what_the_kept_tables_give():
    assert page.render(plans.KEPT) == PAGE


def test_the_readme_repeats_the_first_table_of_the_page():
    [table] = re.findall(r"^\| Method \| Data \|.*\n(?:\|.*\n)+", PAGE, re.MULTILINE)
    assert table in (plans.ROOT / "README.md").read_text(encoding="utf-8")
    assert "birds: CUB | top-1 | 57.42 | " in table  # VZSL's Table 2
    assert "scenes: PLACES for SUN | top-1 | 64.2 | " in table  # DETC's Table 1


def test_the_leaderboard_has_the_studys_scores_and_names_a_method_that_could_not_run():
    *ranked, last = page.leaderboard({"FLO": page.Kept(plans.KEPT / "flo")}).splitlines()[2:]
    assert last == "| DAP | not run |"
    own = re.sub(r"\*\*|†", "", (plans.KEPT / "flo/leaderboard.md").read_text(encoding="utf-8"))
    [headings] = row_of(own, "Method")
    for line in ranked:
        method, scores = line.strip("| ").split(" | ")
        cells = dict(zip(headings.split(" | "), row_of(own, method)[0].split(" | "), strict=True))
        assert scores == ", ".join(cells[name].split()[0] for name in ("Top-1", "H", "H cal."))


def test_a_study_without_its_features_says_so_and_keeps_the_old_figures():
    Path("kept").mkdir()
    Path("kept/made.json").write_text("old")
    with pytest.raises(zk.ZslkitError, match="how to make the features"):
        measure(plans.SPLITS, plans.SPLITS.params(), Path("kept"))
    assert Path("kept/made.json").read_text() == "old"


def test_the_recipe_for_the_features_puts_them_in_the_archives_order(home):
    (home / "CUB").mkdir(parents=True)
    paths = np.array([["/far/b/3.jpg"], ["/far/a/1.jpg"], ["/far/a/2.jpg"]], dtype=object)
    savemat(home / "CUB/res101.mat", {"image_files": paths, "labels": [[1], [2], [2]]})
    Path("cub").mkdir()
    Path("cub/labels.csv").write_text("class,id\na,a/1.jpg\na,a/2.jpg\nb,b/3.jpg\n")
    np.save("cub/features.npy", [[1, 10], [2, 20], [3, 30]])
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})
    saved = loadmat(home / "CUB/res50.mat", squeeze_me=True)
    assert saved["features"].tolist() == [[3, 1, 2], [30, 10, 20]]
    assert saved["labels"].tolist() == [1, 2, 2]


def test_a_papers_name_stands_for_all_its_studies():
    names = [f"detc_{data}{end}" for end in ("", "_paper") for data in ("cub", "awa", "places")]
    assert [plan.name for plan in plans.named("detc")] == names
    assert plans.named("cub_att") == [plans.PLANS["cub_att"]]


@pytest.mark.parametrize("plan", plans.SETTINGS, ids=lambda plan: plan.name)
def test_the_rows_with_a_papers_settings_have_the_model_of_its_shipped_file(plan, toy):
    params, shipped = plan.params(), Params.read(Path(f"{plan.file}_paper.yaml"))
    data = replace(toy, name=params.datasets[0].data)
    ours, theirs = (one.method(plan.file, data).get_params() for one in (params, shipped))
    assert ours == theirs
    if (kept := plans.KEPT / plan.name).exists():  # and it was measured with today's file
        notes = (kept / f"{plan.tables[0]}.md").read_text("utf-8").replace("\\", "")
        ours |= next(iter(plans.OWN_ROWS[plan.tables[0]].rows.values()))
        usual = registry.create(plan.file, {}).get_params()
        changed = [f"{name}={ours[name]}" for name in sorted(ours) if ours[name] != usual[name]]
        assert f"beyond the defaults: {', '.join(changed)}." in notes


def test_a_study_of_a_papers_settings_scores_its_method_alone(toy, toy_folder):
    plan = plans.PLANS["detc_cub_paper"]
    changes = {"datasets": [str(toy_folder)], "seeds": 1, "jobs": 1}
    measure(plan, plan.params(overrides={"detc": SMALL}, **changes), Path("kept/detc_cub_paper"))
    rows = page.Kept(Path("kept/detc_cub_paper")).rows("detc_table2", "this kit", "toy")
    sampled = zk.run(zk.DETC(**SMALL, classifier="softmax"), toy, setting="gzsl")
    assert list(rows) == ["DETC", "DETC*"]
    assert rows["DETC*"]["harmonic"] == pytest.approx(sampled.mean["harmonic"])


@pytest.mark.parametrize("name", ["cub_att", "cub_sent", "flo"])
def test_every_method_of_a_leaderboard_has_h_without_the_offset_and_with_it(name):
    rows = pd.read_csv(plans.KEPT / name / "leaderboard.csv").dropna(subset="top1")
    assert rows[["harmonic", "harmonic_calibrated"]].notna().all(axis=None)
    assert (rows["harmonic"] != rows["harmonic_calibrated"]).all()


@pytest.mark.filterwarnings("ignore:.*drawn at random")
def test_the_study_of_splits_shows_the_mean_over_five_draws(toy_folder):
    changes = {"datasets": [str(toy_folder)], "seeds": 1, "jobs": 1, "methods": ["sae", "conse"]}
    measure(plans.SPLITS, plans.SPLITS.params(**changes), Path("kept/splits"))
    scores = [zk.run("conse", zk.load(toy_folder, split=f"random:{k}")).mean for k in range(5)]
    [row] = row_of(page.render(Path("kept")), "ConSE")
    assert f"{np.mean([one['top1'] for one in scores]):.1f}" in row.split(" | ")[0]


@pytest.mark.slow
def test_a_tuned_leaderboard_keeps_each_methods_trials_and_shows_their_outcome(cli, toy_folder):
    plan = plans.PLANS["cub_att"]
    changes = {"datasets": [str(toy_folder)], "seeds": 1, "jobs": 1, "trials": 2}
    measure(
        plan, plan.params(methods=["kernel-gaussian", "eszsl"], **changes), Path("kept/cub_att")
    )
    assert [len(pd.read_csv(path)) for path in Path("kept/cub_att/tuned").glob("*.csv")] == [2, 2]

    [tuned] = Path("kept/cub_att/tuned").glob("eszsl*.yaml")
    rerun = cli("run", "eszsl", "--params", tuned, "--out", "again").stdout.splitlines()[-1]
    assert row_of(page.render(Path("kept")), "ESZSL")[0].split(",")[0] == rerun.split()[2]


def test_the_verdicts_on_a_stand_in_for_imagenet_are_not_those_on_imagenet():
    studies = {"vzsl_zjl": page.Kept(plans.KEPT / "vzsl_zjl")}
    text = page.Paper("vzsl", studies).claims("vzsl_table2_large_scale")
    assert (len(text.splitlines()), "not run" in text) == (2 + 2, False)


def test_the_manual_gives_each_value_of_a_papers_file_as_stated_open_or_ours(toy):
    manual = (plans.ROOT / "docs/methods.md").read_text(encoding="utf-8")
    table = manual[manual.index("### Parameters") :]
    for name, column in [("vzsl", 4), ("detc", 6)]:
        params = Params.read(Path(f"{name}_paper.yaml"))
        method = params.method(name, toy)
        for key in method.get_params().keys() - {"seed", "device", "threads", "calibrate"}:
            cell = re.search(rf"^\| `{key}` .*", table, re.MULTILINE)[0].split("|")[column].strip()
            kind, value = re.match(r"(stated|open|ours): ([^ ,]+)", cell).groups()
            assert getattr(registry.create(name, {key: value}), key) == getattr(method, key)
            assert kind == "open" or key not in params.search_space(method, toy)
