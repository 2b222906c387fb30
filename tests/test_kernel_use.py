"""What a person sees who runs cells in Jupyter, one at a time."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from toy import Ridge

import zslkit as zk
from zslkit.protocol.notebook import ParametersCell
from zslkit.reporting import plots
from zslkit.reporting.claims import Claim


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


CELL = 'datasets = ["glyphs"]\nseeds = 1\nskip = []\n'


def typed(*cells):
    """The variables of a notebook that has run these cells."""
    names = {"In": list(cells)}
    exec("\n".join(cells), names)
    return names


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("seed = 3", 'Did you mean "seeds"'),
        ("dataset = ['CUB']", 'Did you mean "datasets"'),
        ("override = []", 'Did you mean "overrides"'),
        ("Jobs = 2", 'Did you mean "jobs"'),
        ("epochs = 3", "It is a method's: write overrides"),
    ],
)
def test_a_slip_in_the_parameters_cell_is_an_error_until_the_cell_is_mended(line, advice):
    with pytest.raises(zk.ZslkitError, match=advice):
        ParametersCell(typed(CELL + line)).read()
    assert ParametersCell(typed(CELL + line, CELL, line)).read().seeds == 1


def test_any_other_variable_in_that_cell_gets_a_warning_unless_the_cell_reads_it():
    with pytest.warns(zk.ZslkitWarning) as caught:
        params = ParametersCell(typed(CELL + "root = 'r'\nout = root\nshots = 3")).read()
    assert params.out == "r"
    assert [str(one.message).split('"')[1] for one in caught] == ["shots"]


@pytest.mark.parametrize("makes_the_study_again", [False, True])
def test_what_was_made_under_earlier_parameters_is_refused(makes_the_study_again, toy_folder):
    names = typed(f"datasets = [{str(toy_folder)!r}]")
    study = zk.Study(names)
    old, [data] = study.run({"SAE": "sae"}), study.datasets
    names["datasets"] = [*names["datasets"]]  # the same again
    study = zk.Study(names) if makes_the_study_again else study
    study.table("same", "Caption", old, ["top1"])

    names |= {"datasets": [*names["datasets"]], "seeds": 2}
    for _ in range(2):
        with pytest.raises(zk.ZslkitError, match="Run the cells above it again"):
            study.figure("old", "Caption", plots.bars(old))
    study = zk.Study(names) if makes_the_study_again else study
    new = study.run({"ConSE": "conse"})
    for use in [
        lambda: study.table("mixed", "Caption", old | new, ["top1"]),
        lambda: study.claims("VZSL", Claim("", "", [old["SAE"], new["ConSE"]])),
        lambda: study.example(old["SAE"]),
        lambda: study.model("sae", data),
    ]:
        with pytest.raises(zk.ZslkitError, match="Run the cells above it again"):
            use()
    assert "ConSE" in repr(study.table("new", "Caption", new, ["top1"]))


def test_an_interrupt_ends_in_one_line_and_is_still_an_interrupt(toy):
    class Stopped(Ridge):
        def _fit(self, *inputs):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as stop:
        zk.Study({"datasets": [toy]}).run({"Stopped": Stopped})
    assert stop.value._render_traceback_() == [
        "Interrupted. The runs that had finished are stored."
    ]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"out": "taken"}, "taken is a file"),
        ({"out": "taken/results"}, "taken is a file"),
        ({"overrides": ["quick.yaml", {"detc": {"glyphs": 3}}]}, '"glyphs" needs a mapping'),
    ],
)
def test_a_parameter_of_the_wrong_kind_gets_a_message(values, message):
    Path("taken").write_text("mine")
    with pytest.raises(zk.ZslkitError, match=message):
        zk.Study(values)
