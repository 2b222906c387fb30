"""Texts as the input of `classify`, with a tiny untrained sentence model."""

import csv
import io
from datetime import date
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import zslkit as zk
from zslkit.own_data.encoders.pretrained import Pretrained

CLASSES = ["a", "b", "c"]
ROWS = [
    ["id", "=zip", "Message", "predicted"],
    ["007", "01234", "a a a", "-5"],
    ["008", " 1.50", 'b, "b"\nb', "NA"],
    ["009", "", "", "x"],
    ["010", "+44", "=c c c", ""],
    ["011", "1e5", "a a a", "true"],
]


def rows_of(outcome):
    assert outcome.returncode == 0, outcome.stderr
    return list(csv.reader(io.StringIO(outcome.stdout)))


@pytest.fixture
def classify(cli, tiny_models):
    Path("names.txt").write_text("\n".join(CLASSES))
    with Path("tickets.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows(ROWS)
    options = ["--classes", "names.txt", "--backbone", "text"]
    return lambda *more, source="tickets.csv": cli("classify", source, *options, *more)


@pytest.mark.filterwarnings("ignore:1 rows")
class TestATable:
    def test_its_columns_come_back_unchanged_before_ours(self, classify):
        header, *rows = rows_of(classify("--column", "message"))
        assert header[:6] == ["input_id", "'=zip", "Message", "input_predicted", "id", "predicted"]
        assert [[cell.removeprefix("'") for cell in row[:4]] for row in rows] == ROWS[1:]
        assert [row[2] for row in rows if "'" in "".join(row)] == ["'=c c c"]
        assert [row[5] for row in rows] == ["a", "b", "", "c", "a"]
        assert len({row[4] for row in rows}) == 5

    def test_corrections_need_no_model_and_survive_new_rows(self, classify, monkeypatch):
        ids = [row[4] for row in rows_of(classify())[1:]]
        Path("fixed.csv").write_text(f"ID;Class\n{ids[1]};C\n\n{ids[3]};\n")
        pd.DataFrame(ROWS[:0:-1], columns=ROWS[0]).to_excel("later.xlsx", index=False)
        monkeypatch.setattr(Pretrained, "load", None)
        _, *rows = rows_of(classify("--examples", "fixed.csv", source="later.xlsx"))
        assert [(row[0], row[5]) for row in rows if row[-1] == "True"] == [
            ("010", ""),
            ("008", "c"),
        ]

    def test_a_saved_model_needs_neither_the_classes_nor_the_column(self, classify, cli):
        Path("t.csv").write_text("text,body\nb,a a\na,c c\n")
        first = rows_of(classify("--column", "body", "--no-adapt", "--save", "m", source="t.csv"))
        Path("names.txt").unlink()
        assert rows_of(cli("predict", "m", "t.csv")) == first
        assert list(zk.predict(zk.load_model("m"), ["a a", "c c"])["predicted"]) == ["a", "c"]

    @pytest.mark.parametrize(
        ("arguments", "content", "message"),
        [
            (["--column", "mesage"], "", 'no column "mesage". Did you mean "Message"?'),
            (["--examples", "e.csv"], "id,class\nt1,a", 'line 2 has the id "t1", which is not'),
            (["--examples", "e.csv"], "message,class\na,d", 'line 2 has the class "d"'),
            (["--examples", "e.csv"], "message,label\na,a", 'no column "class"'),
            (["--examples", "e.csv"], "message,class\nd,a\nd,b", "are the same, but one is of"),
            (["--sort-into", "sorted"], "", "Only image files"),
        ],
    )
    def test_a_mistake_gets_one_message(self, arguments, content, message, classify):
        Path("e.csv").write_text(content)
        outcome = classify(*arguments)
        assert (outcome.returncode, outcome.stdout) == (2, "")
        assert message in outcome.stderr


def test_a_table_does_not_guess_its_column(classify):
    Path("t.csv").write_text("subject,body\na,b\n")
    assert "Say with --column" in classify(source="t.csv").stderr


@pytest.mark.parametrize(("name", "start"), [("t.txt", "\ufeff"), ("t.csv", "text\n")])
def test_a_line_is_one_text_whatever_it_holds(name, start, classify):
    texts = ["a, a; a", "see b.png", "c\tc", "c, c"]
    Path(name).write_text(start + "\r\n\r\n".join(texts), "utf-8", newline="")
    assert [row[0] for row in rows_of(classify(source=name))] == ["text", *texts]


@pytest.mark.parametrize(
    "examples",
    [{"b": ["a a"]}, {"a a": "b"}, pd.DataFrame({"text": ["a a"], "class": ["b"]})],
    ids=["by class", "by text", "table"],
)
def test_python_takes_examples_in_any_form_and_keeps_the_index(examples, tiny_models):
    texts = pd.Series(["a a", "c c"], index=[7, 3], name="body")
    found = zk.classify_text(texts, CLASSES, examples, backbone="text")
    assert found[["body", "predicted", "given"]].loc[7].tolist() == ["a a", "b", True]
    assert not found["given"][3]


def test_texts_in_a_script_that_the_model_cannot_read_get_no_class(tiny_models):
    with pytest.warns(zk.ZslkitWarning, match="1 of the 3 texts"):
        found = zk.classify_text(["a", "привет", "b"], CLASSES, backbone="text")
    assert list(found["predicted"]) == ["a", "", "b"]
    with pytest.raises(zk.ZslkitError, match="multilingual"):
        zk.classify_text(["привет"], CLASSES, backbone="text")


def test_a_text_stays_text_in_the_page(tiny_models, browser):
    text = '</script><img src=x onerror="document.title=1"> {{ 7*7 }} a'
    zk.classify_text([text, "b"], CLASSES, backbone="text", report="page.html")
    shown = browser("page.html")
    shown.click(".card:has-text('onerror')")
    assert (shown.inner_text("#text"), shown.title()) == (text, "Review of 2 texts")


@pytest.mark.filterwarnings("ignore:.* rows of")
@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("t.csv", 'text\na a\n""\n---\n👍\nb b\n', ["a", "", "", "", "b"]),
        ("t.csv", ",type,text\n0,message,a a\n1,message,b b\n", ["a", "b"]),
        ("t.csv", "My texts\n\nn;Text\n1;a a\n;\n2;b b\n", ["a", "b"]),
        ("t.csv", "photo,text\n1.png,a a\n2.png,b b\n", ["a", "b"]),
        ("t.tsv", 'n\ttext\n1\t"a a a a\n2\t"b" b b b b b\n3\tc c c c"\n', ["a", "b", "c"]),
        ("t.tsv", 'n\ttext\n1\t"a\na"\n2\tb b\n', ["a", "b"]),
        ("t.jsonl", '{"text": "a a", "tags": []}\n\n{"text": null}\n{"text": "b"}', ["a", "", "b"]),
        ("t.csv", 'n,text\nn,c c\nn,"{""ImportId"":""1""}"\n1,a a\n', ["", "", "a"]),
        ("t.csv", "text,Uses,\nOpen-Ended Response,x,y\na a,,y\n", ["", "a"]),
    ],
)
def test_every_row_comes_back_in_its_place(name, content, expected, classify):
    Path(name).write_text(content, "utf-8")
    header, *rows = rows_of(classify("--no-adapt", source=name))
    assert [row[header.index("predicted")] for row in rows] == expected


def test_several_columns_are_one_text_also_for_the_saved_model(classify, cli):
    Path("t.csv").write_text("title,body\na a,\n,b b\n")
    first = rows_of(
        classify("--column", "title", "--column", "body", "--save", "m", source="t.csv")
    )
    assert [row[3] for row in first] == ["predicted", "a", "b"]
    assert [row[3] for row in rows_of(cli("predict", "m", "t.csv"))] == ["predicted", "a", "b"]


def test_a_column_may_be_called_0(tiny_models):
    frame = pd.DataFrame({0: ["a a"], "text": ["b b"]})
    assert zk.classify_text(frame, CLASSES, column=0, backbone="text")["predicted"][0] == "a"


def test_a_text_with_an_empty_class_is_not_labelled(tiny_models):
    frame = pd.DataFrame({"text": ["a a", "b b", "c c"], "class": ["a", "", None]})
    found = zk.classify_text(frame, CLASSES, frame, backbone="text")
    assert (list(found["predicted"]), list(found["given"])) == (CLASSES, [True, False, False])


def test_a_long_text_is_read_to_its_end(tiny_models):
    text = "a " * 600 + "b " * 3000
    assert zk.classify_text([text], CLASSES, backbone="text")["predicted"][0] == "b"


@pytest.mark.parametrize("name", ["t.json", "t.docx"])
def test_an_unknown_kind_of_file_is_refused_before_any_model_is_named(name, classify, monkeypatch):
    Path(name).write_text('[{"text": "a"}]')
    monkeypatch.setattr(Pretrained, "named", None)
    assert "Texts go in one table" in classify(source=name).stderr


def test_only_cells_that_could_run_are_guarded_and_none_in_excel(classify):
    cells = ["+44 20 7946 0001", "-1,200.00", "-", "=1+1", "-2+A1", "@SUM(A1)"]
    pd.DataFrame({"cell": cells, "text": "a"}).to_csv("t.csv", index=False)
    outcome = classify("--out", "a.csv", source="t.csv")
    assert (outcome.stdout, "3 cells got an apostrophe" in outcome.stderr) == ("", True)
    assert list(pd.read_csv("a.csv")["cell"]) == [*cells[:3], *(f"'{c}" for c in cells[3:])]
    classify("--out", "a.xlsx", source="t.csv")
    column = openpyxl.load_workbook("a.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in column] == [(cell, "s") for cell in cells]


def test_the_answers_never_replace_an_input(classify):
    Path("corrected.csv").write_text("text\na a\n")
    assert "another name" in classify("--out", "./corrected.csv", source="corrected.csv").stderr
    classify("--report", "page.html", source="corrected.csv")
    assert "--out corrected-2.csv" in Path("page.html").read_text("utf-8")
    assert Path("corrected.csv").read_text() == "text\na a\n"


def test_a_cell_of_excel_comes_back_as_it_is_shown(classify):
    book = openpyxl.Workbook()
    for row in [["zip", "day", "text"], [1234, date(2025, 3, 1), "a a"]]:
        book.active.append(row)
    book.active["A2"].number_format = "00000"
    book.save("t.xlsx")
    assert rows_of(classify(source="t.xlsx"))[1][:2] == ["01234", "2025-03-01"]


def test_the_page_of_a_model_that_had_examples_offers_no_command_without_them(classify, cli):
    Path("t.csv").write_text("text,class\na a,a\nb b,\n")
    classify("--examples", "t.csv", "--save", "m", source="t.csv")
    cli("predict", "m", "t.csv", "--report", "page.html")
    assert 'id="command"' not in Path("page.html").read_text("utf-8")


def save_as(form, rows):
    """The ways in which people save one table."""
    if form == "xlsx":
        book = openpyxl.Workbook()
        for row in [["My table"], [], *rows]:
            book.active.append(row)
        book.save("saved.xlsx")
        return "saved.xlsx"
    separator = {"semicolons": ";", "tabs": "\t"}.get(form, ",")
    rows = {
        "title": [["My table, 2025"], [], *rows],
        "capitals": [[cell.upper() for cell in rows[0]], *rows[1:]],
        "empty rows": [part for row in rows for part in (row, [""] * len(row), [])],
    }.get(form, rows)
    with Path("saved.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return "saved.csv"


@pytest.mark.parametrize("form", ["semicolons", "tabs", "title", "capitals", "empty rows", "xlsx"])
def test_texts_classes_and_corrections_read_the_same_in_each_saved_form(form, tiny_models):
    def answers(**changed):
        given = {"texts": ["a, a", "b; b", "c c"], "classes": CLASSES} | changed
        return zk.classify_text(**given, backbone="text")[["id", "predicted", "confidence"]]

    clean = answers()
    texts = [["n", "text"], ["1", "a, a"], ["2", "b; b"], ["3", "c c"]]
    assert answers(texts=save_as(form, texts)).equals(clean)
    classes = [["id", "name"], ["1", "a"], ["2", "b"], ["3", "c"]]
    assert answers(classes=save_as(form, classes)).equals(clean)
    marks = {clean["id"][0]: "b", clean["id"][2]: ""}
    corrected = answers(examples=save_as(form, [["id", "class"], *marks.items()]))
    assert corrected.equals(answers(examples=marks))
    assert list(corrected["predicted"][[0, 2]]) == ["b", ""]


def test_a_run_first_says_what_it_read(classify):
    Path("t.csv").write_text("My tickets\n\nn,Text\n1,a a\n2,b b\n")
    said = classify(source="t.csv").stderr
    assert "Read 3 classes from names.txt" in said
    assert "Read 2 texts from t.csv, under 'Text' in line 3." in said
