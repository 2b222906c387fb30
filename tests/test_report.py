"""The report reads the stored exhibits, and knows which of them are stale."""

import json
import shutil
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from toy import problem, write_xlsa17

import zslkit as zk
from zslkit.protocol.notebook import NAME_VARIABLE
from zslkit.protocol.params import Params
from zslkit.reporting import plots
from zslkit.reporting.claims import Beats
from zslkit.reporting.report import page as report
from zslkit.reporting.report.outputs import Output
from zslkit.running.setup import Setup

ALL = {"tables/eszsl", "tables/sae", "figures/bars"}


@pytest.fixture(autouse=True)
def made(toy_folder, monkeypatch):
    """A notebook has made a table for each of two methods, a figure after both, and a claim."""
    shutil.copytree(toy_folder, "toy")
    monkeypatch.setenv(NAME_VARIABLE, "11_mine")
    study, results = zk.Study({"datasets": "toy"}), {}
    for name in ("eszsl", "sae"):
        results |= (row := study.run({name: (name, {})}))
        study.table(name, f"The table of {name}.", row, ["top1"])
    study.figure("bars", "The bars.", plots.bars(results))
    study.claims("DETC", Beats("sae", results["sae"], {"eszsl": results["eszsl"]}, "zero-shot"))


def written(**changes):
    path, stale = report.write(Setup(Params.of({"datasets": "toy"} | changes, "test")), [])
    return path.read_text("utf-8"), stale


def test_it_shows_what_is_stored_in_order_with_no_notebook_at_hand():
    page, stale = written(jobs=2, overrides={"detc": {"epochs": 1}})
    places = [
        page.index(text) for text in ("DETC: Beats those", "of eszsl.", "of sae.", "The bars.")
    ]
    assert (places, stale) == (sorted(places), {})


def test_a_notebook_with_no_results_is_named_once_and_has_no_section():
    notebooks = [Path(f"{name}.ipynb") for name in ("10_other", "11_mine")]
    path, _ = report.write(Setup(Params.of({"datasets": "toy"}, "test")), notebooks)
    page = path.read_text("utf-8")
    assert page.count("10_other") == 1
    assert 'from these notebooks: <span class="quiet">10_other.' in page
    assert '<h2 id="n11_mine">' in page


def test_the_findings_quote_a_claim_whole():
    row = {"paper": "DETC", "where": "toy", "verdict": "holds"}
    [finding] = report._findings([row | {"statement": "The best ratio is 1:2"}])
    assert finding == "DETC on toy. Tests of its claims: 1 held. Held: “The best ratio is 1:2”."


def test_a_claim_that_holds_in_part_is_not_listed_as_held():
    row = {"paper": "VZSL", "where": "toy", "statement": "Shots help"}
    [finding] = report._findings([row | {"verdict": one} for one in ("holds", "inconclusive")])
    assert finding.endswith("1 held, 1 inconclusive. Held in part: “Shots help” (1 of 2 tests).")


def test_each_verdict_names_its_data_and_the_claims_have_a_figure():
    page, _ = written()
    assert "On toy (res101, att)." in page
    assert 'download="claims.pdf"' in page
    written(seeds=2)  # no verdict is left
    assert not Path("results/figures/claims.png").exists()


def test_two_folders_of_one_name_get_a_block_each():
    write_xlsa17(Path("other/toy"), problem(noise=3))
    study = zk.Study({"datasets": ["toy", "other/toy"]})
    lines = repr(study.table("both", "", study.run({"SAE": "sae"}), ["top1"])).splitlines()
    assert lines[2::2] == ["toy (res101, att)", "toy (res101, att, entry 2 of the datasets)"]


def test_a_table_names_the_records_of_its_own_runs():
    [key] = json.loads(Path("results/exhibits/tables/sae.json").read_bytes())["runs"]
    record = json.loads(Path(f"results/runs/sae-{key}.json").read_bytes())
    table = pd.read_csv("results/tables/sae.csv")
    assert table["top1"][0] == pytest.approx(record["metrics"]["top1"])


def test_other_code_for_one_method_outdates_only_what_shows_that_method(monkeypatch):
    monkeypatch.setattr(zk.baselines.SAE, "source_digest", "edited")
    page, stale = written()
    assert stale == dict.fromkeys(ALL - {"tables/eszsl"}, "made with other code for sae")
    assert ("of eszsl." in page, "of sae." in page, "Beats those" in page) == (True, False, False)


def test_other_parameters_data_or_libraries_outdate_it_too(monkeypatch):
    assert written(seeds=2)[1] == dict.fromkeys(ALL, "made with other parameters (seeds)")
    assert written(overrides={"sae": {"code_weight": 1}})[1].keys() == ALL - {"tables/eszsl"}
    with monkeypatch.context() as patch:
        patch.setattr("scipy.__version__", "99.0")
        assert written()[1] == dict.fromkeys(ALL, "made with other versions of the libraries")
    write_xlsa17(Path("toy"), problem(noise=1))
    assert written()[1] == dict.fromkeys(ALL, "made from other data")


def test_a_stale_claim_keeps_its_row_and_says_why():
    written(seeds=2)
    [row] = pd.read_csv("results/tables/claims.csv").to_dict("records")
    assert (row["claim"], row["stale"]) == (
        "Beats those rerun: eszsl",
        written(seeds=2)[1]["tables/sae"],
    )


def test_a_table_whose_exhibit_is_lost_or_damaged_is_stale():
    Path("results/exhibits/tables/sae.json").write_text("{")
    assert written()[1] == {"tables/sae": "left by an earlier run"}


def test_the_folder_itself_says_which_tables_are_stale():
    written(seeds=2)
    assert "tables/sae: made with other" in Path("results/tables/STALE.txt").read_text()
    written()
    assert not Path("results/tables/STALE.txt").exists()


def test_a_table_that_the_user_has_edited_is_kept_beside_the_new_one():
    Path("results/tables/sae.tex").write_text("my caption")
    study = zk.Study({"datasets": "toy", "seeds": 2})
    study.table("sae", "New.", study.run({"sae": "sae"}), ["top1"])
    assert [path.read_text() for path in Path("results").rglob("*.bak")] == ["my caption"]


def test_an_exhibit_in_format_1_opens_whole():
    exhibit = Output.read(Path(__file__).parent / "fixtures/exhibit_format_1.json")
    assert (exhibit.name, exhibit.notebook, len(exhibit.runs)) == ("tables/sae", "11_mine", 1)
    assert exhibit.caption in exhibit.content["text/html"]


@pytest.fixture
def page(toy_folder, browser):
    """Opens a report on two datasets and a missing one, with a notebook that failed."""
    shutil.copytree(toy_folder, "CUB")
    values = {"datasets": ["toy", "CUB", "SUN"], "seeds": 2, "out": "several"}
    study, rows = zk.Study(values), {"SAE": "sae", "ESZSL": "eszsl"}
    zsl, gzsl = study.run(rows), study.run(rows, setting="gzsl")
    study.table("detc_table2", "DETC Table 2.", gzsl, ["unseen", "seen", "harmonic"])
    study.leaderboard("The leaderboard.", zsl, gzsl, gzsl, [])
    study.table("more", "More.", zsl, ["top1"])
    study.ranking("ranking", "The ranking.", zsl)
    study.figure("bars", "The bars.", plots.bars(zsl))
    study.claims("DETC", Beats("SAE", zsl["SAE"], {"ESZSL": zsl["ESZSL"]}, "zero-shot"))
    report.failure_file(Path("several"), "12_broken").write_text("ValueError: <b>no</b>")
    return partial(browser, report.write(Setup(Params.of(values, "test")), [])[0])


def test_on_a_phone_it_opens_with_the_answer_and_a_verdict_leads_to_its_table(page):
    shown = page()
    assert shown.evaluate("document.documentElement.scrollWidth") == 390
    assert shown.inner_text(".failure >> nth=0") == "12_broken failed. ValueError: <b>no</b>"
    findings = shown.inner_text("#findings")
    assert "DETC on toy (res101, att). Tests of its claims" in findings
    assert "DETC on CUB (res101, att), a stand-in." in findings
    assert "Of the 2 methods that are ranked on CUB" in findings

    table = shown.locator('[id="tables/more"] table')
    assert not table.is_visible()
    shown.click("#verdicts a >> nth=0")
    table.wait_for()  # the page opens it in an event that follows the click
    assert table.is_visible()
    shown.wait_for_function(
        """document.getElementById("tables/more").getBoundingClientRect().top < 20"""
    )
    with shown.expect_download() as download:
        shown.click('[download="more.csv"]')
    assert Path(download.value.path()).read_bytes() == Path("several/tables/more.csv").read_bytes()

    grid = shown.locator('[id="tables/leaderboard"] .grid')
    assert grid.evaluate("grid => { grid.scrollLeft = 999; return grid.scrollLeft }") > 0
    assert "scrolls" in grid.evaluate("grid => getComputedStyle(grid, '::before').content")
    edge, heading = grid.bounding_box(), grid.locator(".heading div").first
    assert grid.locator("td:not(.heading)").first.bounding_box()["x"] == edge["x"]
    heading.evaluate("heading => heading.textContent = 'a long claim '.repeat(30)")
    box = heading.bounding_box()
    assert edge["x"] <= box["x"] < box["x"] + box["width"] <= edge["x"] + edge["width"]


def test_on_a_phone_no_list_of_ranks_is_cut_off(page):
    shown = page()
    shown.click('[id="tables/ranking"] > summary')
    grid = shown.locator('[id="tables/ranking"] .grid')
    cell = grid.locator("td.col3").last
    cell.evaluate("cell => cell.innerHTML = '<span>ranks 1 to 10, 12 to 18</span>'")
    edge, box = grid.bounding_box(), cell.locator("span").bounding_box()
    assert box["x"] + box["width"] <= edge["x"] + edge["width"]


def test_it_has_a_dark_theme_and_prints_every_table_whole(page):
    shown = page(700, color_scheme="dark")  # the width of a printed page
    colour = "getComputedStyle(document.body).backgroundColor"
    assert shown.evaluate(colour) == "rgb(21, 25, 29)"
    shown.emulate_media(media="print")
    assert shown.evaluate(colour) == "rgb(255, 255, 255)"
    boxes = [table.bounding_box() for table in shown.locator(".panel table:visible").all()]
    assert len(boxes) == 5
    assert max(box["x"] + box["width"] for box in boxes) <= 700
