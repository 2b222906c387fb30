"""The report reads the stored exhibits, and knows which of them are stale."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from toy import problem, write_xlsa17

import zslkit as zk
from zslkit.protocol.notebook import NAME_VARIABLE
from zslkit.protocol.params import Params
from zslkit.reporting import plots, report
from zslkit.reporting.claims import Beats
from zslkit.reporting.exhibit import Exhibit
from zslkit.running.runner import Setup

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
    places = [page.index(text) for text in ("Beats those", "of eszsl.", "of sae.", "The bars.")]
    assert (places, stale) == (sorted(places), {})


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
    assert (row["claim"], row["stale"]) == ("Beats those rerun", written(seeds=2)[1]["tables/sae"])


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
    exhibit = Exhibit.read(Path(__file__).parent / "fixtures/exhibit_format_1.json")
    assert (exhibit.name, exhibit.notebook, len(exhibit.runs)) == ("tables/sae", "11_mine", 1)
    assert exhibit.caption in exhibit.content["text/html"]
