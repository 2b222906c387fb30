import csv
import io
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from toy import SMALL, First, Ridge

import zslkit as zk
from zslkit import files
from zslkit.reporting import claims, plots
from zslkit.reporting.tables import published, scores
from zslkit.reporting.tables.table import Table, contents

USH = {"unseen": "U", "seen": "S", "harmonic": "H"}


def compare(toy, table="detc_table2", method="DETC", metrics=USH, **conditions):
    like_paper = {"name": "CUB", "features": "res101", "embeddings": "sent", "split": "proposed"}
    data = replace(toy, **like_paper | conditions)
    ours = scores.frame_of(
        scores.our_labels(data, name, 0) | {"metric": metric, "value": 50.0, "result": "made up"}
        for name in ([method] if isinstance(method, str) else method)
        for metric in metrics
    )
    return published.compare(table, "Caption", ours, metrics, [])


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


def test_a_note_on_other_conditions_names_the_rows_that_have_no_difference(toy):
    _, [beside, _] = compare(
        toy, "detc_table1", ["ESZSL", "DETC"], {"top1": "Top-1"}, embeddings="att"
    )
    assert beside.cells.query("Source == 'difference'")["Method"].tolist() == ["ESZSL"]
    assert "the published figures of DETC differ from ours in embeddings" in beside.notes[0]


def test_the_mean_over_a_papers_datasets_is_given_for_ours_and_theirs(toy):
    sets = [
        replace(toy, name=name, X=toy.X[:, :n])
        for name, n in {"AWA1": 3, "CUB": 4, "SUN": 5}.items()
    ]
    study = zk.Study({"datasets": sets})
    study.table("vzsl_table2", "", results := study.run({"SAE": "sae"}))
    table = pd.read_csv("results/tables/vzsl_table2.csv").query("dataset == 'Average'")
    means = table.set_index(["source", "method"])["top1"]
    assert means["this kit", "SAE"] == pytest.approx(
        sum(r.mean["top1"] for r in results["SAE"]) / 3
    )
    theirs = published.read("vzsl_table2").query("method == 'VZSL'")["value"].astype(float)
    assert means["published", "VZSL"] == pytest.approx(theirs.mean(), abs=0.005)


def test_vzsls_unstated_averaging_rules_out_a_difference(toy):
    conditions = {"features": "vgg19", "embeddings": "att", "split": "standard"}
    _, [beside, _] = compare(toy, "vzsl_table2", "VZSL", {"top1": "Top-1"}, **conditions)
    assert beside.cells["Top-1"].tolist() == ["50.0", "57.42 ± 0.63"]
    assert "in averaging" in beside.notes[0]


def test_the_papers_own_table_is_marked_as_published_with_its_mixed_embeddings(toy):
    _, [beside, printed] = compare(toy, "detc_table1", metrics={"top1": "Top-1"}, name="FLO")
    assert ("Source" in beside.cells, len(beside.cells)) == (False, 1)
    assert printed.caption.startswith("As published in DETC, Table 1")
    rows = printed.cells.set_index("Method")
    assert rows.loc["DETC"].tolist() == ["70.0", "sent", "74.6", "64.2"]
    assert rows.loc["ESZSL", "CUB embeddings"] == "att"
    assert rows.loc["E-PGN", "SUN Top-1"] == "–"
    assert "Published, and rerun on FLO (res101, sent): DETC." in printed.notes
    assert any(re.match("Published, not rerun: .*E-PGN", note) for note in printed.notes)


def test_a_row_that_did_without_unlabelled_data_is_not_set_beside_one_that_had_it(toy):
    values, [beside, _] = compare(toy, "vzsl_table4", "CMT, inductive", {"top1": "Top-1"})
    assert ("Source" in beside.cells, len(beside.cells)) == (False, 1)
    status = values.query("dataset == 'CUB'").set_index("method")["status"]
    assert status["CMT"] == "published, rerun as inductive on CUB (res101, sent)"
    assert status["DeViSE"] == "published, not rerun"


def test_a_row_that_we_mark_as_transductive_has_its_published_figure_beside_it(toy):
    _, [beside, _] = compare(toy, "detc_table1", "ZSL-ADA, transductive", {"top1": "Top-1"})
    assert beside.cells["Top-1"].tolist() == ["50.0", "70.9"]


def test_each_published_h_follows_from_its_u_and_s():
    """This would catch a slip in copying. The paper rounds all three to 0.1."""
    cells = pd.concat([published.read("detc_table2"), published.read("detc_table3")])
    wide = cells.pivot(index=["method", "dataset"], columns="metric", values="value").dropna()
    u, s, h = (wide[name].astype(float) for name in USH)
    assert len(wide) == 44
    assert (2 * u * s / (u + s) - h).abs().max() < 0.15


def test_text_stays_text_in_every_format():
    name = r"=A1|<b>&VZSL#_$x$\end"
    panel = Table(name, pd.DataFrame({"Name": [name]}), [name])
    assert panel.to_html().count(r"=A1|&lt;b&gt;&amp;VZSL#_$x$\end") == 3
    assert panel.to_markdown().count(r"=A1\|\<b\>\&VZSL#\_\$x\$\\end") == 3
    latex = r"=A1\textbar{}\textless{}b\textgreater{}\&VZSL\#\_\$x\$\textbackslash{}end"
    assert panel.to_latex().count(latex) == 3
    text = files.to_csv(pd.DataFrame({"name": [name, "007"], "gap": [-1.5, 2.0]}))
    assert list(csv.reader(io.StringIO(text)))[1:] == [[f"'{name}", "-1.5"], ["007", "2.0"]]


@pytest.mark.parametrize("on", ["test", "validation"])
def test_a_study_writes_its_own_scores_and_never_sets_validation_against_a_paper(on, toy_folder):
    data = replace(zk.load(toy_folder), name="SUN", split="proposed")
    overrides = {"detc": SMALL}
    study = zk.Study(
        {"datasets": [data], "seeds": 2, "methods": ["detc", "toy:Ridge"], "overrides": overrides}
    )
    results = study.run({"DETC": ("detc", {})}, on=on, others=True)
    study.table("detc_table1", "Caption", results, ["top1"])

    table = pd.read_csv("results/tables/detc_table1.csv").query("source == 'this kit'")
    assert table["method"].tolist() == ["DETC", "Ridge"]
    assert table["top1"].tolist() == pytest.approx([r.mean["top1"] for [r] in results.values()])
    assert table["top1_sd"][0] == pytest.approx(results["DETC"][0].sd["top1"])
    assert ("top1_difference" in table) == (on == "test")
    assert "hidden=64" in Path("results/tables/detc_table1.md").read_text(encoding="utf-8")


def test_what_all_rows_share_is_a_note_and_latex_prints_no_parameters(toy):
    study = zk.Study({"datasets": [toy]})
    rows = {"Mine": (Ridge, {"penalty": 3.0}), "First": First}
    with pytest.warns(zk.ZslkitWarning, match="chance"):
        study.table("mine", "", results := study.run(rows), ["top1"])
    good, bad = (f"{row[0].mean['top1']:.1f}" for row in results.values())
    latex = Path("results/tables/mine.tex").read_text("utf-8")
    printed = "\n".join(line for line in latex.splitlines() if not line.startswith("%"))
    assert "Method & Top-1 " in printed
    assert rf"Mine & \textbf{{{good}}} " in printed
    assert rf"First & {bad}$^\dagger$ " in printed
    assert "features res101, embeddings att, split custom, averaging over classes" in printed
    assert ("penalty" in latex, "penalty" in printed) == (True, False)


def test_a_figure_embeds_truetype_fonts(toy):
    study = zk.Study({"datasets": [toy]})
    study.figure("bars", "", plots.bars(study.run({"SAE": "sae"})))
    pdf = Path("results/figures/bars.pdf").read_bytes()
    assert (b"/FontFile2" in pdf, b"/Type3" in pdf) == (True, False)


def test_many_verdicts_compile_within_the_pages_and_are_hardly_shrunk(pdflatex):
    row = {"paper": "VZSL", "dataset": "CUB (res50, att)", "where": "CUB, a stand-in"}
    row |= {"verdict": "inconclusive", "difference": 1.0, "low": -10.0, "high": 12.0}
    row |= {"seeds": 3, "splits": 4}
    row |= {"published": "AWA1 +1.6, CUB +2.5, SUN +0.3", "comparison": "VZSL minus VZSL#, " * 5}
    panel = claims.table([row | {"claim": f"Claim_{number} & more"} for number in range(30)])
    files.write_outputs(Path(), "claims", contents("claims", pd.DataFrame(), [panel]))
    log = pdflatex(
        r"\documentclass{article}\usepackage{booktabs, graphicx}\let\fit\resizebox"
        r"\renewcommand\resizebox[3]{\sbox0{#3}\typeout{WIDTH \the\wd0}\fit{#1}{#2}{#3}}"
        r"\begin{document}\input{claims}\end{document}"
    )
    assert "too large" not in log
    assert max(map(float, re.findall(r"WIDTH ([\d.]+)", log))) < 1.15 * 345  # an article's line
