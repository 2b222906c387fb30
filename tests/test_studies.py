"""docs/results.md says what the studies measured, and the studies measure what it says."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat, savemat
from toy import BRIEF

import zslkit as zk
from studies import page, plans
from studies.measure import measure

PAGE = plans.KEPT.with_suffix(".md").read_text(encoding="utf-8")


def row_of(text, label):
    return re.findall(rf"^\|(?: \d+ \|)? {re.escape(label)} \| (.*) \|$", text, re.MULTILINE)


def test_the_page_is_what_the_kept_tables_give():
    assert page.render(plans.KEPT) == PAGE


def test_the_readme_repeats_figures_of_the_page():
    readme = (plans.ROOT / "README.md").read_text(encoding="utf-8")
    papers = PAGE[PAGE.index("\n## VZSL") : PAGE.index("\n## Leaderboard")]
    for method, rows in [("VZSL", 3), ("DETC", 2), ("DETC\\*", 1)]:
        ours, stated = (
            [row.split(" | ") for row in row_of(papers, label)]
            for label in (method, f"{method}, paper's settings")
        )
        expected = [
            [usual[0].split()[0], paper[0].split()[0], usual[1]]
            for usual, paper in zip(ours, stated, strict=True)
        ]
        assert len(expected) == rows
        assert [row.split(" | ")[1:] for row in row_of(readme, method)] == expected


def test_a_method_that_could_not_run_comes_last_and_spares_the_other_figures():
    *ranked, last = page.Kept(plans.KEPT / "flo").leaderboard().splitlines()[2:]
    assert last.startswith("| – | DAP | not run |")
    own = (plans.KEPT / "flo/leaderboard.md").read_text(encoding="utf-8")
    own = re.sub(r"\*\*|†", "", own)  # the page has ranks in place of these marks
    [headings] = row_of(own, "Method")
    for line in ranked:
        _, method, *scores = line.split(" | ")
        cells = dict(zip(headings.split(" | "), row_of(own, method)[0].split(" | "), strict=True))
        assert scores[:5] == [cells[name] for name in ("Top-1", "U", "S", "H", "H cal.")]


def test_a_study_without_its_features_says_so_and_keeps_the_old_figures():
    Path("kept").mkdir()
    Path("kept/made.json").write_text("old")
    with pytest.raises(zk.ZslkitError, match="how to make the features"):
        measure(plans.GAP, plans.GAP.params(), Path("kept"))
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
    assert [plan.name for plan in plans.named("detc")] == ["detc_cub", "detc_awa", "detc_places"]
    assert plans.named("cub_att") == [plans.PLANS["cub_att"]]


@pytest.mark.filterwarnings("ignore:.*chance level")
def test_the_gap_changes_one_parameter_at_a_time_on_validation(toy, toy_folder, monkeypatch):
    stated = {"latent": 3, "temperature": 1.0, "dropout": 0.2, "epochs": 1}
    monkeypatch.setattr(plans.Plan, "stated_parameters", lambda _: stated)
    changes = {"datasets": [str(toy_folder)], "seeds": 1, "jobs": 1, "overrides": BRIEF}
    measure(plans.GAP, plans.GAP.params(**changes), Path("kept/vzsl_gap"))
    usual, small = (
        zk.run(zk.VZSL(**BRIEF["vzsl"] | own), toy, on="validation").mean["top1"]
        for own in ({}, {"latent": 3})
    )
    text = page.Kept(Path("kept/vzsl_gap")).gap()
    assert row_of(text, "latent=3") == [f"{small:.1f} | {small - usual:+.1f}"]
    assert len(text.splitlines()) == 2 + 3  # no row for what the fit never reads, or has already


@pytest.mark.filterwarnings("ignore:.*drawn at random")
def test_the_study_of_splits_shows_the_mean_over_five_draws(toy_folder):
    changes = {"datasets": [str(toy_folder)], "seeds": 1, "jobs": 1, "methods": ["sae", "conse"]}
    measure(plans.SPLITS, plans.SPLITS.params(**changes), Path("kept/splits"))
    scores = [zk.run("conse", zk.load(toy_folder, split=f"random:{k}")).mean for k in range(5)]
    [row] = row_of(page.render(Path("kept")), "ConSE")
    assert f"{np.mean([one['top1'] for one in scores]):.1f}" in row.split(" | ")[0]


@pytest.mark.slow
def test_the_row_for_the_papers_settings_has_the_epochs_that_validation_prefers(
    toy, toy_folder, monkeypatch
):
    stated = BRIEF["detc"] | {"schedule": "constant", "warmup": 0.0}
    monkeypatch.setattr(plans.Plan, "stated_parameters", lambda _: stated)
    changes = {"datasets": [str(toy_folder)], "seeds": 1, "jobs": 1, "overrides": BRIEF}
    plan = plans.PLANS["detc_cub"]
    measure(plan, plan.params(methods=["detc"], **changes), Path("kept/detc_cub"))

    def top1(epochs, on):
        return zk.run(zk.DETC(**stated | {"epochs": epochs}), toy, on=on).mean["top1"]

    best = max(range(1, stated["epochs"] + 1), key=lambda epochs: top1(epochs, "validation"))
    text = page.render(Path("kept"))
    assert f"validation chose\n{best} on CUB," in text
    assert row_of(text, "DETC, paper's settings")[0].split()[0] == f"{top1(best, 'test'):.1f}"
    assert "`make results STUDIES='detc_awa detc_places'`" in text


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
    assert row_of(page.render(Path("kept")), "ESZSL")[0].split()[0] == rerun.split()[2]
