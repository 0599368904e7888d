import gzip
import shutil
import struct

import numpy as np
import pytest

import mnistlab
from mnistlab.loading.catalogue import entries


def write_idx(path, array):
    path.write_bytes(
        struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype("u1").tobytes()
    )


def reopened(folder, **arrays):
    np.savez(folder / "data.npz", **arrays)
    return mnistlab.load(folder / "data.npz")


@pytest.mark.parametrize(
    ("folder", "title", "second_class"),
    [
        ("mnist", "MNIST", "1"),
        ("csv-zip-a", "MNIST", "1"),
        ("csv-headerless", "MNIST", "1"),
        ("kmnist-npz", "KMNIST", "ki"),
        ("breastmnist", "BreastMNIST", "normal, benign"),
        ("tfdata/float32_batch10", "Fashion-MNIST", "Trouser"),
    ],
)
def test_real_files_are_known(data, folder, title, second_class):
    dataset = mnistlab.load(data / folder)
    assert (dataset.info.name, dataset.class_names[1]) == (title, second_class)
    assert dataset.info.licence and dataset.info.citation


def test_debians_fashion_mnist_is_known_and_complete(fashion):
    dataset = mnistlab.load(fashion)
    assert (dataset.class_names[9], dataset.info.licence, dataset.info.notes) == ("Ankle boot", "MIT", ())


def test_first_rows_are_known_and_their_count_is_noted(digits, tmp_path):
    dataset = reopened(tmp_path, x_test=digits.images[:9] / 255, y_test=digits.labels[:9])
    assert dataset.info.name == "MNIST" and "these files hold 9 test" in dataset.info.notes[0]


def test_weak_evidence_claims_nothing(digits, fashion, tmp_path):
    x, y, clothes = digits.images[:100], digits.labels[:100], mnistlab.load(fashion)[:100]
    for arrays in (
        {"x": x[::-1], "y": y},
        {"x": x, "y": np.sort(y)},
        {"x": x, "y": np.where(np.arange(100) > 90, 11, y)},
        {"x": np.zeros_like(x), "y": y},
        {"x_test": x, "y_test": y, "x_train": clothes.images[:], "y_train": clothes.labels},
        {
            f"{role}_{split}": np.zeros((count, 28, 28) if role == "x" else count, "u1")
            for role in "xy"
            for split, count in entries()["pneumoniamnist"].counts.items()
        },
    ):
        info = reopened(tmp_path, **arrays).info
        assert (info.name, info.licence) == ("data", "")


def test_qmnist_is_told_from_mnist_by_its_writers(data, digits, tmp_path):
    labels = gzip.decompress((data / "qmnist/qmnist-test-labels-idx2-int.gz").read_bytes())
    table = np.frombuffer(labels, ">i4", offset=12).reshape(-1, 8)[:100]
    dataset = reopened(tmp_path, x=digits.images[:100] // 2 * 2, y=table)
    assert dataset.info.name == "QMNIST" and dataset.table["writer"][0] == 2578


def test_a_published_checksum_is_enough(data, tmp_path, monkeypatch):
    entry = entries()["breastmnist"]
    unsigned = entry._replace(signatures={}, files=(entry.files[0]._replace(size=None),))
    monkeypatch.setitem(entries(), "breastmnist", unsigned)
    assert (
        mnistlab.load(shutil.copy(data / "breastmnist/breastmnist.npz", tmp_path / "a.npz")).info.name
        == "BreastMNIST"
    )


@pytest.mark.parametrize("variant", ["balanced", "byclass", "bymerge", "digits", "letters", "mnist"])
@pytest.mark.parametrize("given", ["folder", "all files", "data files", "no mapping"])
def test_emnist_is_upright_and_named(data, sample, tmp_path, variant, given):
    mapping = data / f"emnist-labels/emnist-{variant}-mapping.txt"
    names = {int(line.split()[0]): chr(int(line.split()[-1])) for line in mapping.read_text().splitlines()}
    images, files = sample.images[: len(names)], []
    for part, values in (("images-idx3", images.swapaxes(1, 2)), ("labels-idx1", np.array(list(names)))):
        files.append(tmp_path / f"emnist-{variant}-train-{part}-ubyte")
        write_idx(files[-1], values)
    if given != "no mapping":
        files.append(shutil.copy(mapping, tmp_path))
    dataset = mnistlab.load({"all files": files, "data files": files[:2]}.get(given, tmp_path))
    assert np.array_equal(dataset.images, images) and dataset.class_names == names
    notes = " ".join(dataset.info.notes)
    assert "upright" in notes and "The catalogue lists" in notes
    assert ("mapping.txt" in notes) == (given != "no mapping")
    assert np.array_equal(mnistlab.load(tmp_path, transpose=False).images, images.swapaxes(1, 2))


def test_emnist_as_csv_in_an_archive_with_its_own_mapping(sample, tmp_path):
    images = sample.images[::500]
    table = np.column_stack([np.arange(10) % 2 + 1, images.swapaxes(1, 2).reshape(10, -1)])
    (tmp_path / "kaggle").mkdir()
    np.savetxt(tmp_path / "kaggle/emnist-letters-test.csv", table, "%d", ",")
    (tmp_path / "kaggle/emnist-letters-mapping.txt").write_text("1 88 120\r\n2 89 121\r\n")
    dataset = mnistlab.load(shutil.make_archive(tmp_path / "archive", "zip", tmp_path / "kaggle"))
    assert np.array_equal(dataset.images, images) and dataset.class_names == {1: "x", 2: "y"}
