"""Lists of class names as they really come: a label for the user, and a name for the model."""

import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zslkit as zk
from zslkit.own_data.classes import names, reading
from zslkit.own_data.encoder import Encoder
from zslkit.own_data.encoders import backbones
from zslkit.own_data.encoders.text_models import without_punctuation

BIRDS = ["Gadwall", "White pelican", "House wren"]
ORIGIN = {"backbone": "any", "format": 3, "sentence_model": "any", "prompts": [backbones.PROMPT]}


def read(file, content):
    Path(file).write_bytes(content.encode())
    return Encoder(ORIGIN, "cpu").table(file)


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("001.Black_footed_Albatross", "Black footed Albatross"),
        ("grizzly+bear", "grizzly bear"),
        ("07_SeaLake", "Sea Lake"),
        ("20_dollar_bill", "20 dollar bill"),
        ("house-wren", "house wren"),
        ("n01545838-House_wren", "House wren"),
        ("/a/art_studio", "art studio"),
        ("data/train/wren", "wren"),
        ("Data/Privacy", "Data Privacy"),
        ("train/tram delays", "train tram delays"),
        *((same, same) for same in ["007", "1.5 inch bolt", "C++", "iPhone"]),
    ],
)
def test_a_label_becomes_the_name_that_a_person_would_write(label, expected):
    assert names.name(label) == expected


@given(st.text(min_size=1, max_size=30))
def test_no_label_gets_an_empty_name(label):
    assert names.name(label)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("black-and-white", "black and white"),
        ("cat/dog,bird", "cat dog bird"),
        ("r&b", "r and b"),
        ("c++", "c plus plus"),
        ("1.5 inch", "1 point 5 inch"),
    ],
)
def test_punctuation_that_a_tokenizer_deletes_does_not_join_words(text, expected):
    assert without_punctuation(text) == expected


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("c.txt", "tench, a fish\n747 jet\nNA"),
        ("c.txt", "\ufeff\r\n tench, a fish \r\n\r\n747 jet\r\nNA\r\n\r\n"),
        ("classes.txt", "1 tench, a fish\n2 747 jet\n3 NA\n"),
        ("c.txt", "My classes\n\nClass\tdescription\ntench, a fish\t\n747 jet\t\nNA\t\n"),
        ("c.csv", 'Species\n"tench, a fish"\n747 jet\nNA\n'),
        ("c.csv", 'class_name\n"tench, a fish"\n747 jet\nNA\n'),
        ("c.csv", '"tench, a fish",,\n747 jet,,\n,,\nNA,,\n'),
        ("c.csv", 'CLASS\n"tench, a fish"\n747 jet\nNA\n'),
        ("c.txt", "```\n# My classes\ntench, a fish\n747 jet\nNA\n```"),
        ("c.md", "Classes\n=======\n\n- tench, a fish\n- 747 jet\n- NA\n"),
        ("c.json", json.dumps(["tench, a fish", "747 jet", "NA"])),
        ("c.json", '```json\n["tench, a fish", "747 jet", "NA"]\n```'),
        ("c.csv", 'sep=,\nname\n"tench, a fish"\n747 jet\nNA\n'),
        ("c.csv", '```csv\nid,name\n1,"tench, a fish"\n2,747 jet\n3,NA\n```\n'),
        ("c.xlsx", None),
    ],
)
def test_a_list_of_names_is_read_as_people_save_it(file, content):
    expected = ["tench, a fish", "747 jet", "NA"]
    if content is None:
        pd.Series(expected).to_excel(file, header=False, index=False)
    else:
        Path(file).write_bytes(content.encode())
    assert reading.read(Path(file), names_suffice=True).labels.tolist() == expected


WITH_IDS = {
    "id2label.json": json.dumps(dict(enumerate(BIRDS))),
    "label2id.json": json.dumps({name: n for n, name in enumerate(BIRDS)}),
    "keras.json": json.dumps({n: [f"n0150000{n}", name] for n, name in enumerate(BIRDS)}),
    "config.json": json.dumps({"model_type": "vit", "id2label": dict(enumerate(BIRDS))}),
    "coco.json": json.dumps({"categories": [{"id": n, "name": c} for n, c in enumerate(BIRDS)]}),
    "doccano.json": json.dumps([{"id": n, "text": c, "key": "k"} for n, c in enumerate(BIRDS)]),
    "data.yaml": f"train: ../train/images\nnc: 3\nnames: {BIRDS}\n",
    "block.yaml": "path: ../birds\nnames:\n  0: Gadwall\n  1: White pelican\n  2: House wren\n",
    "id-name.csv": "id,name\n0,Gadwall\n1,White pelican\n2,House wren\n",
    "class-is-id.csv": "class;name\n0;Gadwall\n1;White pelican\n2;House wren\n",
    "no-header.csv": "0,Gadwall\n1,White pelican\n2,House wren\n",
    "last.txt": "Gadwall 0\nWhite pelican 1\nHouse wren 2\n",
    "colon.txt": "0: Gadwall\n1: White pelican\n2: House wren\n",
}


@pytest.mark.parametrize("file", WITH_IDS)
def test_an_id_is_never_embedded_and_still_names_its_class(file):
    table = read(file, WITH_IDS[file])
    assert [(text.label, text.words) for text in table.texts(["{}"], 3)] == [(c, c) for c in BIRDS]
    assert ([*table.columns], table.spellings()["2"]) == ([], "House wren")


@pytest.mark.filterwarnings("ignore:.*has no numbers")
def test_in_a_table_of_taxa_the_class_is_a_rank():
    rows = [f"Aves,Order {n},{name}" for n, name in enumerate(BIRDS)]
    assert [*read("c.csv", "\n".join(["class,order,common_name", *rows])).labels] == BIRDS


def test_a_list_beside_yolos_box_files_is_a_list_of_names():
    for stem in ("a", "b"):
        Path(f"{stem}.txt").write_text("0 0.5 0.5 0.2 0.3\n" * 3)
    table = read("classes.txt", "\n".join(BIRDS))
    assert ([*table.labels], [*table.columns]) == (BIRDS, [])


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("c.txt", "Cat\ndog\ncat\nCat"),
        ("c.json", '["Cat", "dog", "cat", "Cat"]'),
        ("c.json", '{"0": "Cat", "1": "dog", "2": "cat"}'),
        ("c.yaml", "names: [Cat, dog, Cat]"),
        ("c.csv", "id,name\n0,Cat\n1,dog\n2,CAT"),
    ],
)
def test_a_repeated_name_is_one_class_in_every_format(file, content):
    with pytest.warns(zk.ZslkitWarning, match='repeats "Cat", so the two are one class'):
        assert [*read(file, content).labels.unique()] == ["Cat", "dog"]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("c.txt", "0\n1\n2", "only ids"),
        ("c.txt", "n01440764\nn01443537", "only ids"),
        ("c.txt", "a/1.jpg\nb/2.jpg", "lists images"),
        ("c.csv", "id,first,second\n1,wren,small\n2,owl,large", 'Call that one "class"'),
        ("c.yaml", "names:\n  0:\n  1: owl", "cell is empty"),
        ("c.csv", "id,name\n", "no rows"),
        ("c.yaml", "nc: 8\nval: images", 'needs "names"'),
        ("c.txt", "owl\n" + "a" * 2000, "where the limit is 1,000"),
        ("c.json", json.dumps(["owl", "a" * 2000]), "where the limit is 1,000"),
    ],
)
def test_a_list_without_clear_names_is_refused(file, content, message):
    with pytest.raises(zk.ZslkitError, match=message):
        read(file, content)


@pytest.mark.parametrize("labels", [["1 cent", "2 cents", "5 cents"], ["1 star", "2 stars"]])
def test_a_number_that_may_belong_to_the_name_stays(labels):
    assert [*read("c.txt", "\n".join(labels)).labels] == labels


@pytest.mark.parametrize("first", ["common", "Label"])
def test_a_first_line_that_may_be_a_class_is_one(first):
    with pytest.warns(zk.ZslkitWarning, match=f'"{first}" in c.txt is read as a class'):
        assert [*read("c.txt", f"{first}\nrare\ncap").labels] == [first, "rare", "cap"]


@pytest.mark.filterwarnings("ignore:.*has no numbers")
def test_the_parents_in_a_taxonomy_are_no_attributes():
    table = read("c.tsv", "Unique ID\tParent\tName\n10\t\tMoney\n11\t10\tBilling\n")
    assert ([*table.labels], [*table.columns]) == (["Money", "Billing"], [])
