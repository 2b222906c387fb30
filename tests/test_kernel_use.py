"""What a person sees who runs cells in Jupyter, one at a time."""

import nbformat
import pytest
from nbclient import NotebookClient

import zslkit as zk


@pytest.fixture
def outputs(toy_folder):
    def run(*cells):
        start = f"import zslkit as zk\ndatasets = [{str(toy_folder)!r}]\nseeds = 1"
        sources = [start, "study = zk.Study(globals())", *cells]
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
        NotebookClient(notebook, allow_errors=True).execute()
        return [cell.outputs for cell in notebook.cells[2:]]

    return run


def text(outputs, name):
    return "".join(one.text for one in outputs if one.get("name") == name)


def test_a_session_takes_new_parameters_shows_tables_and_keeps_red_for_warnings(outputs):
    train = "study.run({'<b>': 'sae'})"
    first, _, same, _, again, warned, ended = outputs(
        train,
        "seeds = 5",  # not the parameters cell
        train,
        "datasets = [*datasets]\nseeds = 2",
        train,
        "_ = study.run({'TSTD': 'tstd'})",
        "study.example([])",
    )
    assert ("[1/1]" in text(first, "stdout"), text(first, "stderr")) == (True, "")
    table = first[-1].data["text/html"]
    assert ("Top-1 (%)" in table, "&lt;b&gt;" in table, "±" in table) == (True, True, False)
    assert "1 of 1 runs were already stored" in text(same, "stdout")
    assert "The parameters have changed" in text(again, "stdout")
    assert "±" in again[-1].data["text/html"]
    assert "TSTD is a transductive method" in text(warned, "stderr")
    [end] = ended
    assert end.traceback == [
        "NothingRun: Nothing was run, so there is nothing to look at. The notebook ends here."
    ]


def test_a_check_shows_its_value_and_asserts_it_only_with_the_default_parameters(toy, capsys):
    zk.Study({"datasets": [toy], "overrides": "quick.yaml"}).check("H", 12.34, above=15)
    zk.Study({}).check("H", 12.34, above=15)
    usual = zk.Study({"overrides": "quick.yaml"})
    usual.check("H", 15.5, above=15)
    assert capsys.readouterr().out == "H: 12.3\nH: 12.3\nH: 15.5\n"
    with pytest.raises(AssertionError, match="should be above 15"):
        usual.check("H", 12.34, above=15)
