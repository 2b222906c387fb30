import csv
import io
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from toy import SMALL

import zslkit as zk
from zslkit import files
from zslkit.reporting import published, tables

USH = {"unseen": "U", "seen": "S", "harmonic": "H"}


def compare(toy, table="detc_table2", method="DETC", metrics=USH, **conditions):
    like_paper = {"name": "CUB", "features": "res101", "embeddings": "sent", "split": "proposed"}
    data = replace(toy, **like_paper | conditions)
    ours = published.our_row(data, method, dict.fromkeys(metrics, 50.0))
    return published.compare(table, "Caption", [ours], metrics, [])


def test_a_difference_is_given_where_every_condition_matches(toy):
    values, [beside, _] = compare(toy)
    assert beside.cells[["Source", "U", "S", "H"]].to_numpy().tolist() == [
        ["this kit", "50.0", "50.0", "50.0"],
        ["published", "49.2", "68.6", "57.3"],
        ["difference", "+0.8", "-18.6", "-7.3"],
    ]
    assert values["harmonic_difference"].dropna().tolist() == pytest.approx([-7.3])


@pytest.mark.parametrize("change", [{"features": "res50"}, {"embeddings": "att"}, {"split": "x"}])
def test_other_conditions_stand_side_by_side_with_no_difference(toy, change):
    values, [beside, _] = compare(toy, **change)
    assert beside.cells["Source"].tolist() == ["this kit", "published"]
    assert f"differ from ours in {next(iter(change))}, so" in beside.notes[0]
    assert ("stand-in" in beside.notes[0]) == ("features" in change)
    assert values.filter(like="difference").columns.empty


def test_vzsls_unstated_averaging_rules_out_a_difference(toy):
    conditions = {"features": "vgg19", "embeddings": "att", "split": "standard"}
    _, [beside, _] = compare(toy, "vzsl_table2", "VZSL", {"top1": "Top-1"}, **conditions)
    assert beside.cells["Top-1"].tolist() == ["50.0", "57.42 ± 0.63"]
    assert "in averaging" in beside.notes[0]


def test_the_papers_own_table_is_marked_as_published_with_its_mixed_embeddings(toy):
    _, [beside, printed] = compare(toy, "detc_table1", metrics={"top1": "Top-1"}, name="FLO")
    assert beside.cells["Source"].tolist() == ["this kit"]
    assert printed.caption.startswith("As published in DETC, Table 1")
    rows = printed.cells.set_index("Method")
    assert rows.loc["DETC"].tolist() == ["70.0", "sent", "74.6", "64.2", "published, and rerun"]
    assert rows.loc["ESZSL", "CUB embeddings"] == "att"
    assert rows.loc["E-PGN", "SUN Top-1"] == "–"
    assert rows.loc["E-PGN", "Status"] == "published, not rerun"


def test_a_row_that_did_without_unlabelled_data_is_not_set_beside_one_that_had_it(toy):
    values, [beside, _] = compare(toy, "vzsl_table4", "CMT, inductive", {"top1": "Top-1"})
    assert beside.cells["Source"].tolist() == ["this kit"]
    status = values.query("dataset == 'CUB'").set_index("method")["status"]
    assert status["CMT"] == "published, rerun as inductive"
    assert status["DeViSE"] == "published, not rerun"


def test_each_published_h_follows_from_its_u_and_s():
    """This would catch a slip in copying. The paper rounds all three to 0.1."""
    cells = pd.concat([published.read("detc_table2"), published.read("detc_table3")])
    wide = cells.pivot(index=["method", "dataset"], columns="metric", values="value").dropna()
    u, s, h = (wide[name].astype(float) for name in USH)
    assert len(wide) == 44
    assert (2 * u * s / (u + s) - h).abs().max() < 0.15


def test_text_stays_text_in_every_format():
    name = r"=A1|<b>&VZSL#_$x$\end"
    panel = tables.Panel(name, pd.DataFrame({"Name": [name]}), [name])
    assert panel.to_html().count(r"=A1|&lt;b&gt;&amp;VZSL#_$x$\end") == 3
    assert panel.to_markdown().count(r"=A1\|\<b\>\&VZSL#\_\$x\$\\end") == 3
    latex = r"=A1\textbar{}\textless{}b\textgreater{}\&VZSL\#\_\$x\$\textbackslash{}end"
    assert panel.to_latex().count(latex) == 3
    text = files.to_csv(pd.DataFrame({"name": [name, "007"], "gap": [-1.5, 2.0]}))
    assert list(csv.reader(io.StringIO(text)))[1:] == [[f"'{name}", "-1.5"], ["007", "2.0"]]


@pytest.mark.parametrize("on", ["test", "validation"])
def test_a_study_writes_its_own_scores_and_never_sets_validation_against_a_paper(on, toy_folder):
    shutil.copytree(toy_folder, "SUN")
    overrides = {"detc": SMALL}
    study = zk.Study(
        {"datasets": "SUN", "seeds": 2, "methods": ["detc", "toy:Ridge"], "overrides": overrides}
    )
    results = study.run({"DETC": ("detc", {})}, on=on, others=True)
    study.table("detc_table1", "Caption", results, ["top1"])

    table = pd.read_csv("results/tables/detc_table1.csv").query("source == 'this kit'")
    assert table["method"].tolist() == ["DETC", "Ridge"]
    assert table["top1"].tolist() == pytest.approx([r.mean["top1"] for [r] in results.values()])
    assert table["top1_sd"][0] == pytest.approx(results["DETC"][0].sd["top1"])
    assert ("top1_difference" in table) == (on == "test")
    assert "hidden=64" in Path("results/tables/detc_table1.md").read_text(encoding="utf-8")
