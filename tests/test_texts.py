"""Texts as the input of `classify`, with a tiny untrained sentence model."""

import csv
import io
from pathlib import Path

import pandas as pd
import pytest

import zslkit as zk
from zslkit.data.encoders.pretrained import Pretrained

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
