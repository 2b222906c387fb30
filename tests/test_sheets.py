"""Tables as people save them."""

import contextlib
import csv
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zslkit as zk
from zslkit import checks, files
from zslkit.own_data.classes import reading
from zslkit.own_data.tables import features

NAMES = ["NA", "None", "007", "Grünspecht", "=SUM(A1)", "a, b; c", 'say "hi"', "-1", "1e5", "nan"]
CLEAN = pd.DataFrame({"red": np.linspace(-1.25, 1e4, 10), "size": range(10)}, NAMES, dtype=float)


def read(content, name="classes.csv"):
    with tempfile.TemporaryDirectory() as folder:
        files.write(Path(folder, name), content)
        return reading.read(Path(folder, name)).attributes().rename_axis(None)


@given(
    values=st.lists(st.floats(-1e9, 1e9), min_size=9, max_size=9),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from(["", "Class", "My birds, 2024; draft", "sep=;"]),
    spell=st.sampled_from([str, str.upper, " {} ".format]),
    flags=st.tuples(*[st.booleans()] * 4),
    order=st.permutations(range(3)),
)
def test_every_way_of_saving_a_table_gives_the_clean_one(
    values, separator, decimal, ending, quoting, title, spell, flags, order
):
    marked, blanks, index, padded = flags
    table = CLEAN.assign(red=[0.5, *values])
    rows = [list(map(spell, ["class", "red", "size"]))]
    rows += [
        [name, *(repr(v).replace(".", decimal) for v in row)] for name, *row in table.itertuples()
    ]
    rows = [[row[place] for place in order] + [""] * padded for row in rows]
    rows = [[str(n - 1) if n else ""] * index + row for n, row in enumerate(rows)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
    for row in rows:
        writer.writerows([row, [""] * len(row), []] if blanks else [row])
    found = read("\ufeff" * marked + title + ending + text.getvalue())
    pd.testing.assert_frame_equal(found[table.columns], table, check_exact=True)


@given(st.binary(max_size=60) | st.text('class,;"\t\n\0 .1x', max_size=60), st.integers(0, 60))
def test_any_damage_gives_a_table_or_the_kits_own_error(noise, place):
    clean, noise = (
        b"class,red,size\na,1,2\nb,3,4\n",
        noise if isinstance(noise, bytes) else noise.encode(),
    )
    for content in (noise, clean[:place] + noise + clean[place:]):
        for name in ("classes.csv", "classes.xlsx"):
            with contextlib.suppress(zk.ZslkitError):
                assert len(read(content, name)) > 0


def test_an_excel_file_with_a_title_and_a_sheet_of_notes_gives_the_clean_table():
    with pd.ExcelWriter("t.xlsx") as book:
        pd.DataFrame({"Notes": ["by hand"]}).to_excel(book, sheet_name="Notes")
        CLEAN.rename_axis("Class ").to_excel(book, sheet_name="Table", startrow=2, startcol=1)
        book.sheets["Table"]["A1"] = "My birds"
    pd.testing.assert_frame_equal(read(Path("t.xlsx").read_bytes(), "t.xlsx"), CLEAN)


def test_an_unnamed_index_of_labels_and_the_kits_own_guarded_names_read_back():
    pd.testing.assert_frame_equal(read(CLEAN.to_csv()), CLEAN)
    pd.testing.assert_frame_equal(read(files.to_csv(CLEAN.reset_index(names="class"))), CLEAN)


def test_yes_and_no_are_one_and_zero():
    assert read("class,a,b\nx,Yes,FALSE\n").to_numpy().tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("class,a\n", "no rows"),
        ("name,a\nx,1\n", 'no "class" column. Its header reads: name, a'),
        ("Labels,a\nx,1\n", 'If its first column has the classes, call that "class"'),
        ("class\nx\n", "describes no class"),
        ("class,a,A\nx,1,2\n", 'two columns named "a"'),
        ("class,a\nx,1\n\n x ,2\n", 'line 4 lists the class "x" a second time'),
        ("class,a\n,1\n", 'line 2: the "class" cell is empty'),
        ("class,a,b\nx,,1\ny,2,3\n", 'line 2: the "a" cell is empty'),
        ("class,a\nx,red\ny,1\n", '"red", which is not a number'),
        ("class,a\nx,1_0\n", "not a number"),
        ("class,a,b\nx,1,2\ny,1", "line 3 has 2 cells.*cut short"),
        ("class,a\nx,1,5\n", "line 2 has a value under no heading"),
        ('class,a\nx,"1', "cut short"),
        ("class;a\nx;1,5\ny;1.234\n", "one decimal mark"),
        ("class\ta\nx\t1,234\n", "decimals or thousands"),
        ("class,a\nGrün,1\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named_with_its_file(content, message):
    with pytest.raises(zk.ZslkitError, match=rf"classes\.csv.*{message}"):
        read(content)


def test_unlabelled_features_need_a_header_and_lose_no_row():
    Path("f.csv").write_text("0.5,1.5\n2,3\n")
    with pytest.raises(zk.ZslkitError, match="Add a header row"):
        features.rows_of(Path("f.csv"), labelled=False)
    Path("f.csv").write_text("My rows\n;0;1;2\n0;0,5;1;2\n")
    assert features.rows_of(Path("f.csv"), labelled=False).numbers.tolist() == [[0.5, 1, 2]]


@pytest.mark.parametrize(
    ("shape", "dtype", "message"),
    [
        ((10**9, 10), "<f4", "too large.*limit"),
        ((10**7, 10**5), "<f4", "too large.*memory"),
        ((1000, 10), "<f4", "cut short"),
        ((3, 3), "|O", "matrix of numbers"),
        ((9,), "<f4", "matrix of numbers"),
    ],
)
def test_an_array_is_judged_by_its_header_and_never_unpickled(shape, dtype, message):
    with Path("f.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": dtype, "fortran_order": False, "shape": shape}
        )
    with pytest.raises(zk.ZslkitError, match=message):
        features.array(Path("f.npy"))


def test_a_table_past_the_limit_is_refused_from_its_first_lines(monkeypatch):
    monkeypatch.setattr(checks, "MOST_ROWS", 1000)
    with pytest.raises(zk.ZslkitError, match="too large"):
        read("class,a\n" + "x,1\n" * 5000 + '"never reached')
