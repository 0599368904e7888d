"""IDX and NumPy files however they are named, and what goes wrong with them."""

import gzip
import os
import struct
import subprocess
import sys

import numpy as np
import pytest
from making import (
    IDX_CODES,
    assert_holds,
    idx,
    notes,
    npy,
    picture,
    refusal,
    some_digits,
    some_photos,
    table,
    write,
)

import mnistlab

IMAGES, LABELS = "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"


@pytest.fixture
def pair():
    images, labels = some_digits()
    return idx(images), idx(labels.astype(np.uint8))


@pytest.mark.parametrize(
    "spellings",
    [
        ["t10k-{}.idx{}-ubyte"],
        ["{}-subset"],
        ["t10k-{0}-idx{1}-ubyte/t10k-{0}-idx{1}-ubyte"],
        ["t10k-{0}-idx{1}-ubyte/t10k-{0}.idx{1}-ubyte"],
        ["t10k-{0}-idx{1}-ubyte/t10k-{0}-idx{1}-ubyte", "t10k-{}.idx{}-ubyte"],
        ["MNIST/raw/t10k-{}-idx{}-ubyte", "MNIST/raw/t10k-{}-idx{}-ubyte.gz"],
        ["test/{}.bin"],
        ["{}/test.idx"],
        ["T10K_{}.IDX.GZ"],
    ],
)
def test_files_are_paired_whatever_the_spelling(spellings, pair, tmp_path):
    for spelling in spellings:
        pack = gzip.compress if spelling.lower().endswith("gz") else bytes
        write(
            tmp_path,
            {spelling.format("images", 3): pack(pair[0]), spelling.format("labels", 1): pack(pair[1])},
        )
    assert_holds(mnistlab.load(tmp_path), *some_digits())


@pytest.mark.parametrize(("suffix", "times"), [("", 1), (".gz", 0), (".gz", 2)])
def test_compression_is_found_by_content(suffix, times, pair, tmp_path):
    for _ in range(times):
        pair = [gzip.compress(content) for content in pair]
    assert_holds(
        mnistlab.load(write(tmp_path, {IMAGES + suffix: pair[0], LABELS + suffix: pair[1]})), *some_digits()
    )


def test_given_files_belong_together_whatever_their_names(pair, tmp_path):
    write(tmp_path, {"a": pair[0], "elsewhere/b": pair[1]})
    assert_holds(mnistlab.load([tmp_path / "elsewhere/b", tmp_path / "a"]), *some_digits())


@pytest.mark.parametrize("dtype", IDX_CODES)
@pytest.mark.parametrize("shape", [(7, 5), (4, 6, 3)])
def test_every_idx_type(dtype, shape, tmp_path):
    images = np.random.default_rng(0).uniform(-30000, 30000, (9, *shape)).astype(np.int64).astype(dtype)
    assert_holds(mnistlab.load(write(tmp_path, {"images": idx(images)})), images, None)


def test_splits_come_in_order(tmp_path):
    images, labels = some_digits()
    arrays = {"test": slice(50, 60), "val": slice(40, 50), "train": slice(40)}
    np.savez_compressed(
        tmp_path / "a.npz",
        **{f"{split}_images": images[rows] for split, rows in arrays.items()},
        **{f"{split}_labels": labels[rows, None] for split, rows in arrays.items()},
    )
    dataset = mnistlab.load(tmp_path / "a.npz")
    assert_holds(dataset, images, labels)
    assert dataset.split_sizes == {"train": 40, "validation": 10, "test": 10}


@pytest.mark.parametrize(
    "arrange",
    [
        lambda x, y: {"x_train": x[:40], "y_train": y[:40], "x_test": x[40:], "y_test": y[40:]},
        lambda x, y: {"xTr": x[:40], "yTr": y[:40], "xTe": x[40:], "yTe": y[40:]},
        lambda x, y: {"arr_0": x, "arr_1": y},
        lambda x, y: {"data": x.reshape(60, -1), "target": np.eye(10)[y]},
        lambda x, y: {"X": x.reshape(60, -1).T, "Y": np.eye(10)[y].T},
        lambda x, y: {"images": x[:, None], "labels": y.astype(float), "mean": x.mean(axis=0)},
        lambda x, y: {"images": np.asfortranarray(x[..., None]), "labels": y.astype(str)},
        lambda x, y: {"data": x.reshape(60, -1), "images": x, "target": y, "ids": np.arange(60)},
    ],
)
def test_npz_layouts(arrange, tmp_path):
    np.savez(tmp_path / "ten_classes.npz", **arrange(*some_digits()))
    assert_holds(mnistlab.load(tmp_path), *some_digits())


def test_separate_npz_files(tmp_path):
    images, labels = some_digits()
    for split, rows in {"train": slice(40), "test": slice(40, 60)}.items():
        np.savez(tmp_path / f"k-{split}-imgs.npz", images[rows])
        np.savez(tmp_path / f"k-{split}-labels.npz", labels[rows])
    assert_holds(mnistlab.load(tmp_path), images, labels)


def test_numbered_shards_are_joined_in_order(tmp_path):
    images, labels = some_digits()
    for index in range(12):
        rows = slice(5 * index, 5 * index + 5)
        write(
            tmp_path, {f"x_train_{index}.npy": npy(images[rows]), f"y_train_{index}.npy": npy(labels[rows])}
        )
    assert_holds(mnistlab.load(tmp_path), images, labels)


def test_npy_images_with_a_list_of_labels_and_of_names(tmp_path):
    images, labels = some_digits()
    titles = [f"kind, {letter}" for letter in "abcdefghij"]
    write(
        tmp_path,
        {"images.npy": npy(images), "labels.csv": table(labels + 1), "classes.txt": "\n".join(titles)},
    )
    dataset = mnistlab.load(tmp_path)
    assert_holds(dataset, images, labels + 1)
    assert dataset.class_names == dict(enumerate(titles, 1))
    assert "10 may stand for 0" in notes(dataset)


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)])
def test_flat_colour_is_read_in_the_smoother_order(axes, tmp_path):
    images, _ = some_photos()
    write(tmp_path, {"x.npy": npy(images.transpose(axes).reshape(20, -1))})
    assert_holds(mnistlab.load(tmp_path), images, None)


def test_rival_arrays_need_a_hint(tmp_path):
    images, labels = some_digits()
    np.savez(tmp_path / "a.npz", clean=images, noisy=255 - images, y=labels, label=labels + 1)
    assert refusal(tmp_path, "--images").choices == ("clean", "noisy")
    assert set(refusal(tmp_path, "--labels", images="noisy").choices) == {"y", "label"}
    assert_holds(mnistlab.load(tmp_path, images="noisy", labels="y"), 255 - images, labels)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.tri(60, 14, dtype=np.uint8), "Multi-label"),
        (np.linspace(0, 1, 60), "not classes"),
        (np.arange(59), "counts differ.* 60 .* 59"),
    ],
)
def test_bad_labels(labels, message, tmp_path):
    np.savez(tmp_path / "a.npz", images=some_digits()[0], labels=labels)
    refusal(tmp_path, message)


def test_objects_in_npy_are_never_unpickled(tmp_path):
    refusal(write(tmp_path, {"x.npy": npy(np.array([{}, []], object))}), "not safe")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x, y: (x[:-1], y), f"{IMAGES}.gz is cut short"),
        (lambda x, y: (x, y[:6]), f"{LABELS}.gz is cut short"),
        (lambda x, y: (x + b"\0", y), "longer than"),
        (lambda x, y: (gzip.compress(x)[:-100], y), f"{IMAGES}.gz is cut short"),
        (lambda x, y: (gzip.compress(x)[:-8] + bytes(8), y), "damaged"),
        (lambda x, y: (x, idx(np.zeros(59, np.uint8))), "counts differ"),
        (lambda x, y: (y, y), "named as images but holds 60 labels"),
        (lambda x, y: (x, x), "named as labels but holds images"),
        (lambda x, y: (b"<!DOCTYPE html>\n<html>", y), "web page"),
        (lambda x, y: (x, b"version https://git-lfs.github.com/spec/v1\n"), "Git LFS"),
        (lambda x, y: (b"", y), f"{IMAGES}.gz is empty"),
        (lambda x, y: (x[16:], y), "not what its name says"),
        (lambda x, y: (x[:4] + struct.pack(">I", 4_000_000_000) + x[8:], y), "4000000000×28×28"),
    ],
)
def test_bad_idx_files(spoil, message, pair, tmp_path):
    refusal(write(tmp_path, dict(zip((IMAGES + ".gz", LABELS + ".gz"), spoil(*pair), strict=True))), message)


def test_sources_without_data(tmp_path):
    refusal(tmp_path, "no files")
    refusal(tmp_path / "absent", "does not exist")
    refusal(write(tmp_path, {"README.md": "Hello"}), "No images found in .*README.md")
    refusal(write(tmp_path, {"a.7z": b"7z\xbc\xaf'\x1c"}), "Unpack it")


def test_what_lies_beside_a_dataset_does_no_harm(pair, tmp_path):
    others = {
        "README.md": "1 2",
        "plot.png": picture(np.eye(9, dtype=np.uint8)),
        "old.zip": b"PK\3\4",
        "model.pt": b"\x80\2}.",
    }
    write(tmp_path, {IMAGES: pair[0], LABELS: pair[1], **others})
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "dangling").symlink_to(tmp_path / "gone")
    dataset = mnistlab.load(tmp_path)
    assert_holds(dataset, *some_digits())
    assert all(name in notes(dataset) for name in ("old.zip", "plot.png", "dangling"))


def test_several_datasets_are_offered(pair, tmp_path):
    write(tmp_path, {f"a-{IMAGES}": pair[0], f"a-{LABELS}": pair[1], f"b-{IMAGES}": idx(some_digits(7)[0])})
    error = refusal(tmp_path, "several datasets")
    assert (error.hint, error.choices) == ("dataset", ("a", "b"))
    assert_holds(mnistlab.load(tmp_path, dataset="a"), *some_digits())
    assert_holds(mnistlab.load(tmp_path, dataset="b"), some_digits(7)[0], None)
    refusal(tmp_path, "no dataset 'c'", dataset="c")


def test_sorted_rows_are_pointed_out(sample):
    assert "sorted by class" in notes(sample)


@pytest.mark.parametrize(
    "hints", [{"shap": 1}, {"shape": 28}, {"shape": (0, 3)}, {"channels": "x"}, {"value_range": (1, 1)}]
)
def test_bad_hints(hints):
    refusal("sample", "hint", **hints)


@pytest.mark.parametrize(
    ("name", "encode"),
    [
        ("images.gz", lambda images: gzip.compress(idx(images), 0)),
        ("a.csv", lambda images: table(images).encode()),
        ("0/0.bmp", lambda images: picture(images[0], "bmp")),
    ],
)
def test_a_changed_file_is_never_stale(name, encode, tmp_path):
    """Even with the same size, inode and time of modification."""
    for value in (1, 2, 3):
        images = np.full((1, 6, 6), value, np.uint8)
        write(tmp_path, {name: encode(images)})
        os.utime(tmp_path / name, (1e9, 1e9))
        assert mnistlab.load(tmp_path).images[:].tolist() == images.tolist()


def test_idx_and_npz_need_no_heavy_library(pair, tmp_path):
    write(tmp_path, {f"i/{IMAGES}.gz": gzip.compress(pair[0]), f"i/{LABELS}": pair[1]})
    np.savez_compressed(tmp_path / "a.npz", *some_digits())
    code = "import sys, mnistlab; [mnistlab.load(path) for path in ('i', 'a.npz')]; print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "mnistlab.formats.npy" in run.stdout.split()
    assert not {"pandas", "pyarrow", "scipy", "PIL", "h5py"} & set(run.stdout.split())
