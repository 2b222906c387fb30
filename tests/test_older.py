"""Benchmarks in their older layouts, and MATLAB 7.3 files."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import savemat
from toy import problem

import zslkit as zk
from zslkit import checks
from zslkit.data.benchmarks import standard

V = problem()
X, LABELS, ATT = V["features"], V["labels"], V["att"].T


def assert_is_the_toy(data, split="standard"):
    np.testing.assert_allclose(data.X, X.T, rtol=1e-6)
    np.testing.assert_allclose(data.classes.loc[data.y], ATT[LABELS[:, 0] - 1])
    assert (data.split, data.test_unseen.tolist()) == (split, list(range(240, 300)))
    assert len(data.train) == 240


@pytest.mark.parametrize("attributes", [ATT, ATT.T])
def test_the_vgg19_folder_of_cub_is_found_by_name(attributes, home):
    (folder := home / "CUB").mkdir(parents=True)
    savemat(folder / "cnn_feat-imagenet-vgg-verydeep-19.mat", {"cnn_feat": X})
    savemat(folder / "image_class_labels.mat", {"imageClassLabels": np.c_[1:301, LABELS]})
    savemat(folder / "class_attribute_labels_continuous.mat", {"classAttributes": attributes})
    with pytest.raises(zk.ZslkitError, match=r"no train_test_split\.mat"):
        zk.load("CUB")
    savemat(folder / "train_test_split.mat", {"train_cid": np.r_[1:25], "test_cid": np.r_[25:31]})
    assert_is_the_toy(zk.load("CUB", features="vgg19", embeddings="att", split="standard"))
    savemat(folder / "cnn_feat-imagenet-vgg-verydeep-19.mat", {"cnn_feat": X.T})
    with pytest.raises(zk.ZslkitError, match="transposed"):
        zk.load("CUB")


def test_the_vgg19_folder_of_awa():
    parts = {"train_feat": X[:, :240], "test_feat": X[:, 240:]}
    parts |= {"train_labels": LABELS[:240], "test_labels": LABELS[240:]}
    savemat("feat-imagenet-vgg-verydeep-19.mat", parts)
    savemat("predicateMatrixContinuous.mat", {"predicateMatrixContinuous": ATT})
    assert_is_the_toy(zk.load("."))


def test_the_awa2_text_files_where_their_archives_put_them():
    (inner := Path("Animals_with_Attributes2/Features/ResNet101")).mkdir(parents=True)
    base = inner.parent.parent
    np.savetxt(inner / "AwA2-features.txt", X.T)
    np.savetxt(inner / "AwA2-labels.txt", LABELS, "%d")
    np.savetxt(base / "predicate-matrix-continuous.txt", ATT, "%25.17g")
    (base / "classes.txt").write_text("".join(f"{n + 1:6}\tNA+{n}\r\n" for n in range(30)))
    (base / "testclasses.txt").write_text("\n".join(f"NA+{n}" for n in range(24, 30)))
    assert_is_the_toy(zk.load("."), split="own")  # they are not AwA's standard test classes
    (inner / "AwA2-features.txt").write_bytes((inner / "AwA2-features.txt").read_bytes()[:-200])
    with pytest.raises(zk.ZslkitError, match="cut short"):
        zk.load(".")


@pytest.mark.real_data
def test_the_real_awa2_tables_with_their_missing_values(real):
    for path in real("split-files/AwA2-base").iterdir():
        shutil.copyfile(path, path.name)
    np.savetxt("AwA2-features.txt", np.eye(50))
    np.savetxt("AwA2-labels.txt", np.r_[1:51], "%d")
    with pytest.warns(zk.ZslkitWarning, match="4 attribute values are missing"):
        data = zk.load(".")
    assert (data.classes.shape, len(data.unseen), data.split) == ((50, 85), 10, "own")  # proposed
    black = data.classes["att_1"]
    assert black["antelope"] == pytest.approx(black[data.seen.drop("antelope")].mean())
    assert black["grizzly+bear"] == 39.25


def save_7_3(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            if value.dtype == object:
                for n, text in enumerate(value.ravel()):
                    file[f"#refs#/{n}"] = np.array([[ord(c)] for c in text], np.uint16)
                    file[f"#refs#/{n}"].attrs["MATLAB_class"] = np.bytes_("char")
                references = [[file[f"#refs#/{n}"].ref for n in range(value.size)]]
                file.create_dataset(name, data=references, dtype=h5py.ref_dtype)
            else:
                file[name] = value.T
    with Path(path).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def test_matlab_7_3_files_give_the_same_dataset(toy):
    save_7_3("res101.mat", V)
    save_7_3("att_splits.mat", V)
    assert zk.load(".").fingerprint == toy.fingerprint


def test_a_matlab_file_too_large_is_refused_from_its_header(toy_folder, monkeypatch):
    save_7_3("att_splits.mat", V)
    with h5py.File("res101.mat", "w") as file:
        file.create_dataset("features", (10**7, 10**5), "f8", chunks=(10, 10))
    with pytest.raises(zk.ZslkitError, match=r"res101\.mat is too large"):
        zk.load(".")
    monkeypatch.setattr(checks, "MOST_ROWS", 299)
    with pytest.raises(zk.ZslkitError, match=r"res101\.mat is too large"):
        zk.load(toy_folder)


def test_awa2s_split_is_standard_only_with_the_standard_test_classes():
    names = [*standard.AWA.split(), *(f"other{n}" for n in range(40))]
    Path("classes.txt").write_text("\n".join(names))
    np.savetxt("predicate-matrix-continuous.txt", np.eye(50))
    np.savetxt("AwA2-features.txt", np.eye(50))
    np.savetxt("AwA2-labels.txt", np.r_[1:51], "%d")
    for first, split in enumerate(["standard", "own"]):
        Path("testclasses.txt").write_text("\n".join(names[first : first + 10]))
        assert zk.load(".").split == split
