"""The report reads the stored exhibits, and knows which of them are stale."""

import json
import re
import shutil
import time
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from toy import First, Ridge, problem, write_xlsa17

import zslkit as zk
from zslkit import files
from zslkit.protocol.notebook import NAME_VARIABLE
from zslkit.protocol.params import Params
from zslkit.reporting import plots
from zslkit.reporting.claims import Beats, Claim
from zslkit.reporting.report import contents
from zslkit.reporting.report import page as report
from zslkit.reporting.report.outputs import read_output
from zslkit.running.setup import Setup

FIXTURES = Path(__file__).parent / "fixtures"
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


def written(titles=(), **changes):
    """As by a call of `reproduce` that runs no notebook."""
    contents.note_call(Setup(Params.of({"datasets": "toy"} | changes, "test")), dict(titles))
    path, stale = report.write(Path("results"))
    return path.read_text("utf-8"), stale


def test_it_shows_what_is_stored_in_order_with_no_notebook_at_hand():
    page, stale = written(jobs=2)
    places = [
        page.index(text) for text in ("DETC: Beats those", "of eszsl.", "of sae.", "The bars.")
    ]
    assert (places, stale) == (sorted(places), {})


def test_a_notebook_with_no_results_is_named_once_and_has_no_section():
    page, _ = written({"10_other": "Other", "11_mine": "Mine"})
    assert page.count("10_other") == 1
    assert 'from these notebooks: <span class="quiet">10_other.' in page
    assert '<h2 id="n11_mine">' in page


def test_the_opening_lists_every_claim_under_its_verdict_with_its_share():
    verdicts = {"Shots help": ["holds", "inconclusive"], "Beats those rerun: SAE": ["inconclusive"]}
    by_claim = {
        ("VZSL", claim): [{"where": "toy", "verdict": one} for one in own]
        for claim, own in verdicts.items()
    }
    found = report._findings(by_claim)["VZSL on toy"]
    assert {heading: listed for heading, listed in found.items() if listed} == {
        "Held": [(1, "Shots help", "1 of 2 tests")],
        "Inconclusive": [(1, "Shots help", "1 of 2 tests"), (2, "Beats those rerun: SAE", "")],
    }


@pytest.mark.filterwarnings("ignore:.*chance level")
def test_a_model_that_failed_to_train_is_named_in_the_opening_and_beside_its_claim():
    study = zk.Study({"datasets": "toy"})
    study.claims("DETC", Claim("It helps", "", [*study.run({"Mine": First, "b": Ridge}).values()]))
    opening, _, rest = written()[0].partition('<h2 id="claims">')
    assert re.search(r"No verdict, as a model failed to train:</b>\s+<a href=.*It helps", opening)
    assert "Mine scores at chance level on toy (res101, att) with seed 0." in rest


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


def test_other_code_outdates_a_notebooks_run(monkeypatch):
    study = zk.Study({"datasets": "toy"})
    study.table("ridge", "The table of ridge.", study.run({"Ridge": Ridge}))
    monkeypatch.setattr(Ridge, "source_digest", "edited")
    page, stale = written()
    assert stale == {"tables/ridge": "made with other code for toy:Ridge"}
    assert ("of eszsl." in page, "of ridge." in page) == (True, False)
    monkeypatch.setattr("zslkit.running.keys.SOURCE", "edited")
    assert written()[1] == dict.fromkeys([*ALL, "tables/ridge"], "made with other code")


def test_an_override_that_moves_to_another_method_outdates_the_table():
    study = zk.Study({"datasets": "toy", "overrides": (first := {"sae": {"threads": 2}})})
    study.table("both", "", study.run({"a": "sae", "b": "eszsl"}))
    assert "tables/both" not in written(overrides=first)[1]
    stale = written(overrides={"eszsl": first["sae"]})[1]
    assert stale["tables/both"] == "made with other parameters (overrides)"


def test_other_parameters_data_or_libraries_outdate_it_too(monkeypatch):
    assert written(seeds=2)[1] == dict.fromkeys(ALL, "made with other parameters (seeds)")
    assert written(overrides={"sae": {"code_weight": 1}})[1].keys() == ALL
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
    exhibit = read_output(FIXTURES / "exhibit_format_1.json")
    assert (exhibit.name, exhibit.notebook, len(exhibit.runs)) == ("tables/sae", "11_mine", 1)
    assert exhibit.caption in exhibit.content["text/html"]


def test_a_folder_in_format_2_opens_whole(cli):
    files.write(
        Path("old/exhibits/tables/sae.json"), (FIXTURES / "exhibit_format_2.json").read_bytes()
    )
    files.write(Path("old", contents.CALL), (FIXTURES / "reproduce_format_2.json").read_bytes())
    page = Path(cli("report", "old").stdout.strip()).read_text("utf-8")
    assert ("The table of sae." in page, "8 seen and 3 unseen classes" in page) == (True, True)


@pytest.mark.parametrize("name", ["results_notebooks_1", "results_exhibit_1"])
def test_the_folder_of_an_earlier_release_gets_its_report_and_keeps_the_old_page(name, cli):
    shutil.copytree(FIXTURES / name, "old")
    for path in Path("old").glob("notebooks/*.json"):  # so named, nbval does not run it
        path.rename(path.with_suffix(""))
    Path("old/report.html").write_text("its parameters")
    for _ in range(2):
        page = Path(cli("report", "old").stdout.strip()).read_text("utf-8")
        assert "DETC Table 1: zero-shot" in page
        assert "DETC minus the best of SAE" in page
    assert [path.read_text() for path in Path("old").glob("*.bak")] == ["its parameters"]


def test_what_an_earlier_release_found_stale_stays_so(cli):
    shutil.copytree(FIXTURES / "results_exhibit_1", "old")
    Path("old", contents.STALE).write_text(
        "These are stale.\ntables/detc_table1: made from other data\n"
    )
    for _ in range(2):
        page = Path(cli("report", "old").stdout.strip()).read_text("utf-8")
        assert ("DETC Table 1" in page, "DETC minus" in page) == (False, False)


def files_of(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_report_is_written_again_with_no_data_and_other_libraries(cli, monkeypatch):
    before, _ = written()
    shutil.move("results", "laptop")
    shutil.rmtree("toy")
    Path("laptop/report.html").unlink()
    monkeypatch.setattr("scipy.__version__", "99.0")
    monkeypatch.setattr("zslkit.running.keys.SOURCE", "another release")
    outcome = cli("report", "laptop")
    assert (outcome.returncode, outcome.stdout.strip()) == (0, str(Path("laptop/report.html")))
    after = Path("laptop/report.html").read_text("utf-8")
    assert re.sub(r"written on .*|pdf;base64.*", "", after) == re.sub(
        r"written on .*|pdf;base64.*", "", before
    )
    assert cli("report", "nowhere").returncode == 2
    assert not Path("nowhere").exists()


@pytest.mark.parametrize("listed", [["CUB"], ["CUB", "toy"], ["SUN"]])
def test_a_call_that_lacks_the_data_replaces_nothing(listed, cli, home):
    write_xlsa17(home / "CUB", problem(noise=1))
    study = zk.Study({"datasets": ["CUB", "toy"]})
    study.table("detc_table1", "Caption", study.run({"SAE": "sae"}))
    shutil.rmtree(home / "CUB")
    written()
    before = files_of("results")
    Path("p.yaml").write_text(json.dumps({"datasets": listed}))
    outcome = cli("reproduce", "p.yaml", "--only", "00")
    assert (outcome.returncode, "left as they are" in outcome.stderr) == (2, True)
    if "CUB" in listed:
        for large in ("no", "only"):
            with pytest.raises(zk.ZslkitError, match="zslkit report results"):
                zk.Study({"datasets": listed}, large=large)
    else:
        study = zk.Study({"datasets": listed})
        with pytest.warns(zk.ZslkitWarning, match="No dataset is here"):
            study.table("detc_table1", "Caption", study.run({"SAE": "sae"}))
    assert files_of("results") == before


def test_a_second_notebook_does_not_replace_the_table_of_the_first(monkeypatch):
    first, study = Path("results/tables/sae.csv").read_bytes(), zk.Study({"datasets": "toy"})
    monkeypatch.setenv(NAME_VARIABLE, "12_other")
    with pytest.warns(zk.ZslkitWarning, match="11_mine has written tables/sae"):
        study.table("sae", "Another table.", results := study.run({"Ridge": Ridge}))
    assert Path("results/tables/sae.csv").read_bytes() == first
    assert "Ridge" in Path("results/tables/sae_12_other.csv").read_text("utf-8")
    page, _ = written()
    assert ("of sae." in page, "Another table." in page) == (True, True)

    monkeypatch.delenv(NAME_VARIABLE)  # by hand, the notebook is not known
    study.table("sae", "By hand.", results)
    study.table("sae", "By hand.", study.run({"ESZSL": "eszsl"}))
    assert [path.read_bytes() for path in Path("results/tables").glob("sae.csv.*.bak")] == [first]


def test_what_a_notebook_makes_later_by_hand_is_shown_with_its_own_parameters(monkeypatch):
    written()
    monkeypatch.delenv(NAME_VARIABLE)
    study = zk.Study({"datasets": "toy", "seeds": 2})
    study.table("later", "A later table.", study.run({"SAE": "sae"}))
    path, stale = report.write(Path("results"))
    earlier, _, later = path.read_text("utf-8").partition("A later table.")
    assert (stale, "of sae." in earlier, "Unlike the rest" in earlier) == ({}, True, False)
    assert "this was made with other parameters (seeds)" in later
    assert written()[1] == {"tables/later": "made with other parameters (seeds)"}


def test_a_notebook_that_fails_keeps_its_outputs_and_one_that_ends_drops_the_old_ones():
    contents.note_end(Path("results"), "11_mine", time.time(), "It failed.")
    assert "of sae." in written()[0]
    contents.note_end(Path("results"), "11_mine", time.time(), None)
    page, stale = written()
    assert ("It failed" in page, stale) == (False, dict.fromkeys(ALL, "left by an earlier run"))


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
    contents.note_end(Path("several"), "12_broken", 0, "ValueError: <b>no</b>")
    return partial(browser, report.write(Path("several"))[0])


def test_on_a_phone_it_opens_with_the_answer_and_a_verdict_leads_to_its_table(page):
    shown = page()
    assert shown.evaluate("document.documentElement.scrollWidth") == 390
    assert shown.inner_text(".failure >> nth=0") == "12_broken failed. ValueError: <b>no</b>"
    findings = shown.inner_text("#findings")
    assert "DETC on toy (res101, att):" in findings
    assert "DETC on CUB (res101, att), a stand-in:" in findings
    assert "Beats those rerun: ESZSL" in findings
    assert "Of the 2 methods that are ranked on CUB" in findings

    line = shown.locator("#verdicts svg").first.bounding_box()
    assert (line["width"] > 200, line["x"] + line["width"] <= 390) == (True, True)
    assert shown.locator(shown.get_attribute("#findings a >> nth=0", "href")).is_visible()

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
