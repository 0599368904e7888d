"""HDF5, MATLAB, pickles, CIFAR and Parquet."""

import gzip
import os
import pickle
import struct
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from making import assert_holds, notes, picture, pixel_names, refusal, some_digits, some_photos, write
from scipy.io import loadmat, matlab, savemat
from scipy.sparse import csc_matrix

import mnistlab
from mnistlab.formats import matlab_classic, parquet_wide
from mnistlab.loading.walk import files_in

TITLES = [f"kind {letter}" for letter in "abcdefghij"]


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    return path


def planes(images):
    return images.transpose(0, 3, 1, 2).reshape(len(images), -1)


@pytest.mark.parametrize(("dtype", "options"), [("u1", {}), (">f8", {}), ("u1", {"compression": "gzip"})])
def test_hdf5(dtype, options, tmp_path):
    images, labels = some_digits()
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for split, rows in {"train": slice(40), "test": slice(40, 60)}.items():
            file.create_dataset(f"{split}/data", data=images[rows].astype(dtype), **options)
            file[f"{split}/target"] = labels[rows]
        file["list_classes"], file["version"] = TITLES, 3
    dataset = mnistlab.load(tmp_path)
    assert_holds(dataset, images, labels)
    assert dataset.class_names == dict(enumerate(TITLES))
    refusal(cut(tmp_path / "a.h5"), "a.h5 is cut short")


def test_hdf5_reads_no_other_file_and_no_absurd_size(tmp_path):
    write(tmp_path, {"private": bytes(784)})
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("images", (1, 28, 28), "u1", external=[(tmp_path / "private", 0, 784)])
    refusal(tmp_path / "a.h5", "no images")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("images", (10**9, 28, 28), "u1", chunks=(1, 28, 28))
    refusal(tmp_path / "a.h5", "expands to more than")


def save_mat_73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[name] = np.atleast_2d(array).T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@pytest.mark.parametrize("save", [savemat, partial(savemat, do_compression=True), save_mat_73])
@pytest.mark.parametrize(
    "arrange",
    [
        lambda x, y: {"X": x.reshape(60, -1) + 0.0, "y": y[:, None] + 0.0},
        lambda x, y: {"data": x.reshape(60, -1).T, "label": y},
        lambda x, y: {"images": x.transpose(1, 2, 0), "labels": np.eye(10)[y].T},
        lambda x, y: {"XTrain": x.transpose(1, 2, 0)[:, :, None], "YTrain": y},
    ],
)
def test_matlab(save, arrange, tmp_path):
    save(tmp_path / "a.mat", arrange(*some_digits()))
    assert_holds(mnistlab.load(tmp_path), *some_digits())
    refusal(cut(tmp_path / "a.mat"), "a.mat is cut short")


def test_matrices_that_matlab_itself_wrote_equal_scipys():
    """SciPy ships them: both byte orders, compressed or not, and doubles stored in a smaller type."""
    folder = Path(matlab.__file__).parent / "tests/data"
    paths = [
        path
        for kind in ("3dmatrix", "double", "minus", "multi")
        for path in folder.glob(f"test{kind}_[67]*.mat")
    ]
    assert len(paths) > 10
    for path in paths:
        wanted = {name: array for name, array in loadmat(path).items() if not name.startswith("__")}
        np.testing.assert_equal(dict(matlab_classic.arrays_in(files_in([path])[0])), wanted)


def test_sparse_matlab_variables_count_towards_one_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("mnistlab.formats.file.ALWAYS_ALLOWED", 1_500_000)
    empty = csc_matrix((10_000, 100))
    savemat(tmp_path / "a.mat", {"x_train": empty, "x_test": empty})
    refusal(tmp_path, "expands to more than")


def test_matlab_order_and_label_ten_are_not_assumed(tmp_path):
    images, labels = some_digits()
    labels[labels == 0] = 10
    savemat(tmp_path / "a.mat", {"X": csc_matrix(images.swapaxes(1, 2).reshape(60, -1) + 0.0), "y": labels})
    dataset = mnistlab.load(tmp_path)
    assert_holds(dataset, images.swapaxes(1, 2), labels)
    assert "--transpose" in notes(dataset) and "10 may stand for 0" in notes(dataset)
    assert_holds(mnistlab.load(tmp_path, transpose=True), images, labels)


def test_matlab_structs_cells_and_arrays_by_class(tmp_path):
    images, labels = some_digits()
    path, flat = tmp_path / "a.mat", images.reshape(60, -1)
    savemat(path, {"dataset": {"train": {"images": flat, "labels": labels, "writers": labels + 5}}})
    assert_holds(dataset := mnistlab.load(path), images, labels)
    assert dataset.columns["writers"].tolist() == (labels + 5).tolist()
    cells = np.empty(60, object)
    cells[:] = list(images)
    savemat(path, {"dat": cells.reshape(3, 20), "classlabels": np.array(list("ABC"), object)})
    assert_holds(dataset := mnistlab.load(path), images, np.arange(60) // 20)
    assert dataset.class_names == dict(enumerate("ABC"))
    savemat(path, {f"train{label}": flat[labels == label] for label in range(10)})
    assert_holds(mnistlab.load(path), images[labels.argsort(kind="stable")], sorted(labels))
    images = some_digits(800)[0]
    savemat(path, {"ff": images.reshape(800, -1).T})
    assert_holds(mnistlab.load(path), images, None)


@pytest.mark.parametrize("protocol", [0, 2, 4, 5])
@pytest.mark.parametrize(
    "arrange",
    [
        lambda x, y: ((x[:40], y[:40]), (x[40:50], y[40:50]), (x[50:], y[50:])),
        lambda x, y: ((x[:30], y[:30]), (x[30:], y[30:])),
        lambda x, y: [x[:40], x[40:], y[:40], y[40:]],
        lambda x, y: (np.asfortranarray(x), y.tolist()),
        lambda x, y: {
            "training_images": x[:40],
            "training_labels": y[:40],
            "test_images": x[40:],
            "test_labels": y[40:],
        },
        lambda x, y: {"train": (x[:40], y[:40]), "test": {"x": list(x[40:]), "y": y[40:].astype(object)}},
        lambda x, y: list(zip(x.reshape(60, -1, 1), y, strict=True)),
    ],
)
def test_pickles_are_read_by_structure(arrange, protocol, tmp_path):
    write(tmp_path, {"mnist.pkl.gz": gzip.compress(pickle.dumps(arrange(*some_digits()), protocol), 1)})
    assert_holds(mnistlab.load(tmp_path), *some_digits())


def test_a_pickle_from_python_2(tmp_path):
    images = some_digits(2)[0]
    content = (
        b"\x80\x02cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
        b"(K\x01K\x02K\x1cK\x1c\x87cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
        b"\x89T" + struct.pack("<I", images.size) + images.tobytes() + b"tb."
    )
    with pytest.raises(UnicodeDecodeError):
        pickle.loads(content)
    assert_holds(mnistlab.load(write(tmp_path, {"mnist.pkl": content})), images, None)
    refusal(cut(tmp_path / "mnist.pkl"), "cut short")


def test_a_pickle_runs_no_code(tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    refusal(write(tmp_path, {"a.pkl": pickle.dumps([Maker()])}), "mkdir. Only arrays")
    assert not (tmp_path / "made").exists()


def test_pickles_that_repeat_or_hold_themselves(tmp_path):
    loop, repeated = [], [0] * 1000
    loop.append(loop)
    for _ in range(3):
        repeated = [repeated] * 1000
    refusal(write(tmp_path, {"a.pkl": pickle.dumps(loop)}), "too many nested")
    refusal(write(tmp_path, {"a.pkl": pickle.dumps(repeated)}), "expands to more than")


def test_cifar_10_pickles(tmp_path):
    images, labels = some_photos(30)
    for index, name in enumerate(["data_batch_1", "data_batch_2", "test_batch"]):
        rows = slice(10 * index, 10 * index + 10)
        batch = {
            b"batch_label": b"a",
            b"data": planes(images[rows]),
            b"labels": labels[rows].tolist(),
            b"filenames": [b"%d.png" % i for i in range(10)],
        }
        write(tmp_path, {f"cifar-10-batches-py/{name}": pickle.dumps(batch, 2)})
    meta = pickle.dumps({"label_names": TITLES, "num_vis": 3072}, 2)
    dataset = mnistlab.load(write(tmp_path, {"cifar-10-batches-py/batches.meta": meta}))
    assert_holds(dataset, images, labels)
    assert (dataset.split_sizes, dataset.class_names) == ({"train": 20, "test": 10}, dict(enumerate(TITLES)))
    assert dataset.columns["filenames"][11] == "1.png"


def test_cifar_10_binary(tmp_path):
    images, labels = some_photos(30)
    records = np.column_stack([labels, planes(images)]).astype(np.uint8)
    files = {
        "data_batch_1.bin": records[:10],
        "data_batch_2.bin": records[10:20],
        "test_batch.bin": records[20:],
    }
    dataset = mnistlab.load(write(tmp_path, {**files, "batches.meta.txt": "\n".join([*TITLES, "", ""])}))
    assert_holds(dataset, images, labels)
    assert (dataset.split_sizes, dataset.class_names) == ({"train": 20, "test": 10}, dict(enumerate(TITLES)))
    cut(tmp_path / "data_batch_2.bin")
    refusal(tmp_path, "data_batch_2.bin is cut short")


@pytest.mark.parametrize("is_binary", [False, True])
def test_cifar_100(is_binary, tmp_path):
    images, fine = some_photos(20)
    coarse, titles = fine // 5, {"coarse_label_names": ["low", "high"], "fine_label_names": TITLES}
    for split, rows in {"train": slice(10), "test": slice(10, 20)}.items():
        batch = {
            "coarse_labels": coarse[rows].tolist(),
            "fine_labels": fine[rows].tolist(),
            "data": planes(images[rows]),
        }
        records = np.column_stack(list(batch.values())).astype(np.uint8)
        write(tmp_path, {f"{split}.bin": records} if is_binary else {split: pickle.dumps(batch)})
    lists = {f"{name}.txt": "\n".join(values) for name, values in titles.items()}
    write(tmp_path, lists if is_binary else {"meta": pickle.dumps(titles)})
    assert_holds(dataset := mnistlab.load(tmp_path), images, fine)
    assert dataset.class_names == dict(enumerate(TITLES))
    assert_holds(dataset := mnistlab.load(tmp_path, labels="coarse_labels"), images, coarse)
    assert dataset.class_names == {0: "low", 1: "high"}


@pytest.mark.parametrize(
    "arrange",
    [
        lambda x, y: (
            pd.DataFrame(x.astype(int), columns=pixel_names())
            .assign(label=y)
            .set_axis(7 * np.arange(60) ** 2)
        ),
        lambda x, y: pd.DataFrame(x + 0.0, columns=pixel_names()).assign(
            kind=pd.Categorical(np.array(TITLES)[y])
        ),
        lambda x, y: pd.DataFrame(np.column_stack([y, x])).rename(columns=str),
        lambda x, y: pd.DataFrame(x, columns=pixel_names()).assign(label=y).sort_index(axis=1),
        lambda x, y: pd.DataFrame({"features": x.tolist(), "label": y}),
        lambda x, y: pd.DataFrame({"image": x.reshape(-1, 28, 28).tolist(), "label": np.eye(10)[y].tolist()}),
        lambda x, y: pd.DataFrame({"png": [picture(one.reshape(28, 28)) for one in x], "target": y, "id": y}),
    ],
)
def test_parquet_tables(arrange, tmp_path):
    images, labels = some_digits()
    arrange(images.reshape(60, -1), labels).to_parquet(tmp_path / "a.parquet")
    assert_holds(mnistlab.load(tmp_path), images, labels)
    refusal(cut(tmp_path / "a.parquet"), "a.parquet is cut short")


@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
def test_wide_parquet_whose_first_rows_alone_fit_in_bytes(dtype, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_wide, "_SAMPLED_ROWS", 20)
    monkeypatch.setattr(parquet_wide, "_BLOCK_ROWS", 20)
    monkeypatch.setattr(parquet_wide, "_PIECE_VALUES", 7 * 785)
    images, labels = some_digits()
    images = images.astype(dtype)
    images[40, 14, 14] = 300
    pd.DataFrame(images.reshape(60, -1), columns=pixel_names()).assign(label=labels).to_parquet(
        tmp_path / "a.parquet"
    )
    assert_holds(mnistlab.load(tmp_path), images, labels)


@settings(max_examples=12)
@given(seed=st.integers(0, 2**32), group=st.integers(7, 80), block=st.integers(20, 80))
def test_wide_parquet_of_mixed_types_in_any_blocks_and_row_groups(seed, group, block, tmp_path_factory):
    random, (images, labels) = np.random.default_rng(seed), some_digits()
    frame = pd.DataFrame(images.reshape(60, -1), columns=pixel_names()).assign(label=labels)
    for name, dtype in zip(random.choice(pixel_names(), 3, replace=False), ("i2", "i8", "f4"), strict=True):
        frame[name] = frame[name].astype(dtype)
        frame.loc[random.integers(60), name] = random.choice([-3, 300])
    path = tmp_path_factory.mktemp("wide") / "a.parquet"
    frame.to_parquet(path, row_group_size=group)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parquet_wide, "_BLOCK_ROWS", block)
        patch.setattr(parquet_wide, "_TURNED_BYTES", 5000)
        assert_holds(mnistlab.load(path), frame[pixel_names()].to_numpy().reshape(60, 28, 28), labels)


def test_wide_parquet_with_a_gap_or_without_numbers(tmp_path):
    images, labels = some_digits()
    frame = pd.DataFrame(images.reshape(60, -1), columns=pixel_names(), dtype="Int64").assign(label=labels)
    frame.iloc[50, 400] = None
    frame.to_parquet(tmp_path / "a.parquet")
    refusal(tmp_path / "a.parquet", "a.parquet has rows with no pixel value")
    pd.DataFrame({"name": ["a", "b"]}).to_parquet(tmp_path / "b.parquet")
    refusal(tmp_path / "b.parquet", "b.parquet")


def test_hugging_face_parquet(tmp_path):
    datasets = pytest.importorskip("datasets")
    images, labels = some_digits()
    features = datasets.Features({"img": datasets.Image(), "label": datasets.ClassLabel(names=TITLES)})
    shards = ["train-00000-of-00002-0a1b", "train-00001-of-00002-ffe2", "test-00000-of-00001-77c3"]
    for index, shard in enumerate(shards):
        rows = slice(20 * index, 20 * index + 20)
        columns = {
            "img": [{"bytes": picture(one)} for one in images[rows]],
            "label": labels[rows] if index < 2 else [-1] * 20,
        }
        datasets.Dataset.from_dict(columns, features).to_parquet(tmp_path / f"{shard}.parquet")
    dataset = mnistlab.load(tmp_path)
    assert_holds(dataset["train"], images[:40], labels[:40])
    assert_holds(dataset["test"], images[40:], None)
    assert dataset.class_names == dict(enumerate(TITLES))
    (tmp_path / f"{shards[0]}.parquet").unlink()
    refusal(tmp_path, "one of 2 train shards")


def test_faults_in_parquet_rows(tmp_path):
    images, path = some_digits(3)[0], tmp_path / "a.parquet"
    encoded = [{"bytes": picture(images[0])}, None, {"bytes": picture(images[2])}]
    pq.write_table(pa.table({"image": encoded, "label": [4, 5, 6]}), path)
    assert_holds(dataset := mnistlab.load(path), images[::2], [4, 6])
    assert "row 1 of a.parquet" in notes(dataset)
    for labels, message in (([4, None, 6], "no label"), ([[1], [1, 2], []], "Multi-label")):
        pq.write_table(pa.table({"image": encoded, "label": labels}), path)
        refusal(path, message)
    pq.write_table(pa.table({"length": [1.5], "width": [2.5], "species": ["setosa"]}), path)
    refusal(path, "not a table of images")


@pytest.mark.parametrize("dtype", ["u1", ">i2", "<f4"])
@pytest.mark.parametrize("filters", [{}, {"shuffle": True}, {"fletcher32": True}])
def test_compressed_hdf5_with_chunks_that_overhang_every_edge(tmp_path, dtype, filters):
    pixels = np.random.default_rng(0).integers(0, 255, (6001, 28, 28)).astype(dtype)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("images", data=pixels, chunks=(700, 9, 5), compression="gzip", **filters)
    np.testing.assert_array_equal(mnistlab.load(tmp_path / "a.h5").images, pixels)
