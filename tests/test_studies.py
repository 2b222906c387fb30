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


def test_a_method_that_could_not_run_comes_last_and_spares_the_other_figures():
    *ranked, last = page.Kept(plans.KEPT / "flo").leaderboard().splitlines()[2:]
    assert last.startswith("| – | DAP | not run |")
    own = (plans.KEPT / "flo/leaderboard.md").read_text(encoding="utf-8")
    for line in ranked:
        _, method, *scores = line.split(" | ")
        assert f"| {method} | {' | '.join(scores[:5])} |" in own


def test_a_study_without_its_features_says_so_and_keeps_the_old_figures():
    Path("kept").mkdir()
    Path("kept/made.json").write_text("old")
    with pytest.raises(zk.ZslkitError, match="how to make the features"):
        measure(plans.DETC, plans.DETC.params(), Path("kept"))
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


@pytest.mark.slow
def test_the_row_for_the_papers_settings_has_the_epochs_that_validation_prefers(
    toy, toy_folder, monkeypatch
):
    stated = BRIEF["detc"] | {"schedule": "constant", "warmup": 0.0}
    monkeypatch.setattr(plans.Plan, "stated_parameters", lambda _: stated)
    changes = {"datasets": [str(toy_folder)], "seeds": 1, "jobs": 1, "overrides": BRIEF}
    measure(plans.DETC, plans.DETC.params(methods=["detc"], **changes), Path("kept/detc"))

    def top1(epochs, on):
        return zk.run(zk.DETC(**stated | {"epochs": epochs}), toy, on=on).mean["top1"]

    best = max(range(1, stated["epochs"] + 1), key=lambda epochs: top1(epochs, "validation"))
    text = page.render(Path("kept"))
    assert f"validation chose {best}," in text
    assert row_of(text, "DETC, paper's settings")[0] == f"{top1(best, 'test'):.1f}"
    assert "`make results STUDIES=vzsl` runs it" in text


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
