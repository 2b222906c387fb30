"""The benchmarks' params files, end to end: the real splits, generated features, few epochs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.io import loadmat, savemat
from toy import BRIEF, labels_for

from zslkit import files
from zslkit.data.benchmarks.xlsa17 import PUBLISHED

pytestmark = [pytest.mark.slow, pytest.mark.real_data]


@pytest.fixture(autouse=True)
def generated(home, real):
    """A row is a linear map of its class's descriptions, plus noise."""
    rng = np.random.default_rng(0)
    for name in ("AWA1", "AWA2", "CUB", "SUN"):
        paths = [real(f"split-files/{name}/att_splits.mat")]
        if name == "CUB":  # its two split files agree only under the real labels
            paths.append(real("CUB/sent_splits.mat"))
            labels = loadmat(real("CUB/res50.mat"), variable_names=["labels"])["labels"].ravel()
        else:
            labels = labels_for(loadmat(paths[0]), PUBLISHED[name])
        table = np.vstack([loadmat(path)["att"] for path in paths])
        means = rng.normal(size=(32, len(table))) @ (table - table.mean(1, keepdims=True))
        X = means[:, labels.astype(int) - 1] / means.std() + rng.normal(size=(32, len(labels))) / 2
        (home / name).mkdir(parents=True)
        savemat(home / name / "res101.mat", {"features": X, "labels": labels})
        for path in paths:
            (home / name / path.name).symlink_to(path)


def reproduce(cli, name, **changes):
    values = yaml.safe_load((files.shipped("params") / name).read_text())
    values["datasets"] = [options | {"fetch": False} for options in values["datasets"]]
    stated = values.get("overrides", {})
    shared = {m: {k: v for k, v in stated[m].items() if not isinstance(v, dict)} for m in stated}
    values["overrides"] = {method: shared.get(method, {}) | BRIEF[method] for method in BRIEF}
    values["overrides"]["detc"]["warmup"] = 0.5  # with none, BRIEF's high lr collapses on SUN
    Path("p.yaml").write_text(json.dumps(values | {"seeds": 1} | changes))
    outcome = cli("reproduce", "p.yaml")
    assert outcome.returncode == 0, outcome.stderr


def ours(table, metric):
    """By dataset and method. A cell that reads "not run" fails."""
    rows = pd.read_csv(f"results/tables/{table}.csv").query("source == 'this kit'")
    return rows.set_index(["dataset", "method"])[metric].astype(float)


def verdicts(paper):
    claims = pd.read_csv("results/tables/claims.csv").query(f"paper == '{paper}'")
    return claims[claims["dataset"] != "ImageNet"]


def test_detc_paper_fills_detcs_tables_under_the_papers_conditions(cli):
    reproduce(cli, "detc_paper.yaml")
    top1 = ours("detc_table1", "top1")
    assert len(top1) == 3 * 13
    assert top1[:, "DETC"].min() > 25  # chance: 1.4 to 10
    assert len(ours("detc_table2", "harmonic")) == 3 * 12
    assert len(ours("detc_table3", "harmonic")) == 3 * 2
    expected = "the paper's features and descriptions, over 5 class splits"
    assert set(verdicts("DETC")["measured_on"]) == {expected}


def test_vzsl_resnet_fills_vzsls_tables_and_calls_its_features_a_stand_in(cli):
    reproduce(cli, "vzsl_resnet.yaml")
    for table in ("vzsl_table2", "vzsl_table3", "vzsl_table4"):
        top1 = ours(table, "top1")[:, "VZSL"]
        assert {"AWA1", "CUB", "SUN"} <= set(top1.index)
        assert top1.min() > 25
    assert set(verdicts("VZSL")["measured_on"].dropna()) == {"a stand-in, over 5 class splits"}


def test_benchmarks_tunes_and_scores_each_method_on_each_dataset(cli):
    reproduce(cli, "benchmarks.yaml", trials=2)
    assert len(list(Path("results/tuned").glob("*.yaml"))) == 3 * 3
    assert ours("leaderboard", "top1").min() > 25
    assert ours("leaderboard", "harmonic").count() == 3 * 4
