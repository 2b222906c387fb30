"""VZSL's data: the standard splits, and the ImageNet file."""

import numpy as np
import pytest
from scipy.io import loadmat, savemat
from toy import Ridge, problem, write_imagenet, write_xlsa17

import zslkit as zk
from zslkit.data.benchmarks import standard


def like_awa(folder):
    """The standard test classes come first, so they are seen classes in the files' own split."""
    names = [*standard.AWA.split(), *(f"animal {number}" for number in range(40))]
    variables = problem(train=30, val=10, unseen=10)
    return write_xlsa17(folder, variables, allclasses_names=np.array(names, dtype=object))


def test_the_standard_split_trains_on_every_other_row_and_validates_among_them(tmp_path):
    data = zk.load(like_awa(tmp_path / "AWA1"), split="Standard")
    assert (data.split, len(data.test_seen)) == ("standard", 0)
    assert (data.test_unseen.tolist(), data.train.tolist()) == ([*range(100)], [*range(100, 500)])
    assert data.validation().unseen.str.startswith("animal").all()
    assert data.fingerprint != zk.load(tmp_path / "AWA1").fingerprint


def test_files_that_hold_the_standard_split_are_never_called_proposed(tmp_path):
    folder = like_awa(tmp_path / "AWA1")
    variables = {k: v for k, v in loadmat(folder / "att_splits.mat").items() if "_loc" not in k}
    rows = np.arange(1, 501)
    lists = {"test_unseen": rows[:100], "trainval": rows[100:], "train": rows[200:]}
    lists["val"] = rows[100:200]
    kept = {name: variables[name] for name in ("att", "allclasses_names")}
    savemat(folder / "att_splits.mat", kept | {f"{k}_loc": v for k, v in lists.items()})
    assert zk.load(folder).split == "standard"
    with pytest.raises(zk.ZslkitError, match='no split "proposed"'):
        zk.load(folder, split="proposed")


@pytest.mark.real_data
def test_cubs_standard_split_has_the_sizes_of_vzsl_table_1(real):
    data = zk.load(real("CUB/dinov2s.mat").parent, features="dinov2s", split="standard")
    assert (len(data.train), len(data.test_unseen)) == (8855, 2933)
    assert data.unseen.equals(data.classes.index[-50:])


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["AWA1", "AWA2", "SUN"])
def test_the_real_files_name_all_ten_standard_test_classes(name, real, tmp_path):
    file = loadmat(real(f"split-files/{name}/att_splits.mat"))
    variables = problem(train=len(file["allclasses_names"]) - 12)
    folder = write_xlsa17(tmp_path / name, variables, allclasses_names=file["allclasses_names"])
    assert len(zk.load(folder, split="standard").unseen) == 10


def test_imagenets_test_vectors_are_matched_to_their_labels_by_id(home):
    write_imagenet(home / "ImageNet")
    data = zk.load("imagenet")
    assert (data.features, len(data.seen), len(data.unseen)) == ("googlenet", 24, 6)
    assert zk.run(Ridge(), data).mean["top1"] > 90


@pytest.mark.parametrize(
    ("change", "message"),
    [({"Y_te": np.ones(5)}, "X_te and Y_te"), ({"X_te_cl_id": np.arange(6)}, "each label of Y_te")],
)
def test_an_imagenet_file_whose_parts_disagree_is_refused(change, message, home):
    with pytest.raises(zk.ZslkitError, match=message):
        zk.load(write_imagenet(home / "ImageNet", **change))
