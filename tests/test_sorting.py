"""`--sort-into`: copies in a folder for each class, which never cost a user a file."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import zslkit as zk
from zslkit.own_data import sorting
from zslkit.own_data.images import image_files
from zslkit.own_data.inputs import Items

SORTED = Path("sorted")


def sort(labels):
    """By path, the class of each image. A new image holds its own path."""
    for path in map(Path, labels):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(path.as_posix())
    items = Items("", list(labels), images=list(map(Path, labels)))
    sorting.check(SORTED, items)
    sorting.sort(SORTED, items, labels.values())
    return {p.relative_to(SORTED).as_posix(): p.read_text() for p in SORTED.glob("[!.]*/*")}


def test_any_class_gets_its_own_folder_inside_and_equal_names_do_not_collide():
    names = [
        "..",
        "../up",
        "/etc",
        "a/b",
        "a_b",
        "A_B",
        "CON",
        ".git",
        "x" * 900,
        "",
        "none of these",
    ]
    found = sort(
        {f"{n}/{file}": name for n, name in enumerate(names) for file in ("i.png", "d/I.png")}
    )
    assert len({name.casefold() for name in found}) == len(set(found.values())) == 2 * len(names)
    assert len({name.partition("/")[0].casefold() for name in found}) == len(names)
    assert len(image_files.listed(SORTED)) == len(found)
    assert image_files.listed(Path()) == sorted(found.values())


def test_a_second_run_removes_its_stale_copies_and_nothing_of_the_users():
    sort({"1.png": "cat", "2.png": "dog", "3.png": "owl", "4.png": "owl"})
    (SORTED / "dog/1.png").write_text("mine")
    (SORTED / "owl/3.png").write_text("edited")
    assert sort({"1.png": "dog", "2.png": "dog", "3.png": "dog"}) == {
        "dog/1.png": "mine",
        "dog/1 (2).png": "1.png",
        "dog/2.png": "2.png",
        "dog/3.png": "3.png",
        "owl/3.png": "edited",
        "owl/4.png": "4.png",
    }
    assert not (SORTED / "cat").exists()
    assert [Path(f"{n}.png").read_text() for n in "1234"] == [f"{n}.png" for n in "1234"]


def test_a_second_batch_keeps_the_copies_of_the_first():
    sort({"a/1.png": "cat", "a/2.png": "dog"})
    Path("a/2.png").unlink()
    both = {"cat/1.png": "a/1.png", "dog/2.png": "a/2.png", "cat/1 (2).png": "b/1.png"}
    assert sort({"b/1.png": "cat"}) == both
    both["owl/1.png"] = both.pop("cat/1.png")
    assert sort({"a/1.png": "owl"}) == both


def test_runs_at_the_same_time_give_each_copy_its_own_bytes():
    batches = [{f"{run}/{run}-{n}.png": "cat" for n in range(40)} for run in "abcd"]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(sort, batches))
    found = {path.name: path.read_text() for path in SORTED.glob("cat/*")}
    assert found == {Path(path).name: path for batch in batches for path in batch}


def test_a_link_in_the_folder_leads_no_copy_and_no_removal_outside():
    sort({"1.png": "cat"})
    (SORTED / "cat").rename("elsewhere")
    (SORTED / "cat").symlink_to(Path("elsewhere").absolute())
    assert "cat (2)/2.png" in sort({"2.png": "cat"})
    assert [path.name for path in Path("elsewhere").iterdir()] == ["1.png"]


def test_a_folder_with_other_files_or_with_the_inputs_is_refused():
    SORTED.mkdir()
    (SORTED / "thesis.tex").write_text("years of work")
    with pytest.raises(zk.ZslkitError, match="holds other files"):
        sort({"1.png": "cat"})
    with pytest.raises(zk.ZslkitError, match="an input"):
        sort({"sorted/1.png": "cat"})


def test_a_record_in_format_1_still_names_its_copies():
    (SORTED / "cat").mkdir(parents=True)
    (SORTED / "cat/1.png").write_text("1.png")
    record = Path(__file__).parent / "fixtures/sorted_format_1.json"
    shutil.copy(record, SORTED / image_files.SORTED_RECORD)
    assert sort({"1.png": "dog"}) == {"dog/1.png": "1.png"}
