"""Public files, against what other libraries read from them."""

import hashlib

import numpy as np
import pytest
from making import assert_holds, idx, notes, refusal, write

import mnistlab

WITH_IMAGES = [
    "mnist/test",
    "kmnist-npz/test",
    "breastmnist/train",
    "breastmnist/val",
    "breastmnist/test",
    "csv-kaggle-header",
    "csv-headerless/train",
    "csv-headerless/test",
    "csv-zip-a",
    "parquet-wide",
    "hmnist-grey",
    "optdigits",
    "libsvm-mnist",
    "mat-mnist-subset",
    "mat-binaryalphadigs",
    "usps-h5/train",
    "usps-h5/test",
    "semeion",
    "png-folders/training",
    "png-folders/t10k",
]
LABELS_ONLY = [
    "mnist/train-labels",
    "qmnist/test-idx2",
    "qmnist/test-idx1",
    "qmnist/train-idx2",
    "qmnist/xnist",
    "emnist-labels/letters-train",
    "emnist-labels/letters-test",
    "arrayfire",
    "kmnist-npz/train-labels",
]
BROKEN = {
    "broken-lfs-pointer": "Git LFS pointer",
    "broken-truncated-mat": "ex3data1.mat is cut short.* 7,511,679 .* 2,291,800",
    "broken-ragged-semeion": "semeion.data, line 1: the row has 16 values",
}
HINTS = {"libsvm-mnist": {"shape": (28, 28)}, "mat-binaryalphadigs": {"shape": (20, 16), "transpose": True}}
SPLITS = {"val": "validation", "training": "train", "t10k": "test"}


def sha256(values):
    return hashlib.sha256(np.asarray(values).tobytes()).hexdigest()


def test_every_case_is_covered(expected):
    assert expected.keys() == {*WITH_IMAGES, *LABELS_ONLY, *BROKEN}


@pytest.mark.parametrize("as_files", [False, True])
@pytest.mark.parametrize("case", WITH_IMAGES)
def test_pixels_and_labels(case, as_files, data, expected):
    wanted, (folder, _, split) = expected[case], case.partition("/")
    source = [data / name for name in wanted["files"]] if as_files else data / folder
    dataset = mnistlab.load(source, **HINTS.get(case, {}))
    if len(dataset.splits) > 1:
        dataset = dataset[SPLITS.get(split, split)]
    assert [list(dataset.images.shape), dataset.images.dtype] == [wanted["shape"][:3], wanted["dtype"]]
    assert sha256(dataset.images) == wanted.get("grey_sha256", wanted["images_sha256"])
    assert sha256(dataset.labels) == wanted["labels_int64_sha256"]


@pytest.mark.parametrize("case", LABELS_ONLY)
def test_labels_need_images(case, data, expected, tmp_path):
    wanted = expected[case]
    labels = data / wanted["files"][0]
    refusal(labels, "no images")
    images = np.zeros((wanted["count"], 2, 2), np.uint8)
    if labels.suffix == ".npz":
        np.savez(path := tmp_path / "images.npz", images)
    else:
        (path := tmp_path / "images").write_bytes(idx(images))
    dataset = mnistlab.load([path, labels])
    assert sha256(dataset.labels) == wanted["labels_int64_sha256"]
    if "writers" in wanted:
        assert len(set(dataset.columns["writer"])) == wanted["writers"]


@pytest.mark.parametrize("case", BROKEN)
def test_broken_files_say_why(case, data):
    refusal(data / case, BROKEN[case])


@pytest.mark.parametrize("case", HINTS)
def test_the_missing_hint_is_named(case, data):
    assert refusal(data / case, "--shape").hint == "shape"


def test_qmnist_columns_go_with_mnist_images(data, digits):
    files = [*(data / "mnist").glob("t10k*"), *(data / "qmnist").glob("*test*")]
    for source in (
        files[:2] + [path for path in files if "idx2" in path.name],
        [data / "mnist/t10k-images-idx3-ubyte.gz", data / "qmnist/qmnist-test-labels-idx2-int.gz"],
    ):
        dataset = mnistlab.load(source)
        assert_holds(dataset, np.asarray(digits.images), digits.labels)
        assert dataset.table["writer"][0] == 2578
        assert "first 10,000" in notes(dataset)


def test_labels_without_images_are_noted(digits):
    assert digits.splits == ("test",)
    assert "train-labels-idx1-ubyte holds labels" in notes(digits)


def test_a_folder_of_datasets_lists_them(data, tmp_path):
    for name in ("optdigits/optdigits.tra", "usps-h5/usps.h5"):
        write(tmp_path, {name: (data / name).read_bytes()})
    choices = refusal(tmp_path, "several datasets").choices
    assert [len(mnistlab.load(tmp_path, dataset=choice)) for choice in choices] == [3823, 9298]
