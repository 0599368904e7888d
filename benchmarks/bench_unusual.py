"""Readers and writers on inputs unlike MNIST."""

import gzip
import pickle
import shutil
import tarfile
import zipfile
from functools import partial

import h5py
import idx2numpy
import numpy as np
import pandas as pd
from bench_formats import (
    batch_reader,
    opening,
    read_cifar,
    read_with_datasets,
    save_batches,
    save_with_datasets,
    summed,
    writing,
)
from harness import on_unusual_inputs
from PIL import Image
from scipy.io import loadmat, savemat
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import mnistlab

MOST_SPARSE_VALUES = 2 * 10**7
"""scikit-learn takes ten seconds to read this many."""


def run(scratch):
    import datasets  # noqa: F401  Ahead of the timing, and after bench_formats has set it offline.

    def compare(*given):
        for jobs in (exported, saved_by_others, packed_pictures, cifar):
            yield from jobs(*given)

    return on_unusual_inputs(compare, scratch)


def as_table(x, y):
    frame = pd.DataFrame(x.reshape(len(x), -1)).add_prefix("pixel")
    return frame if y is None else pd.concat([pd.Series(y, name="label"), frame], axis=1)


def read_pictures(files):
    return np.array([np.asarray(Image.open(file)) for file in files])


def read_folder(path):
    return read_pictures(sorted(path.rglob("*.*")))


def exported(folder, x, y):
    arrays = {"x": x} if y is None else {"x": x, "y": y}
    plan, table = mnistlab.Recipe().plan(mnistlab.from_arrays(x, y)), as_table(x, y)

    def save_each(out):
        return [np.save(out / name, values) for name, values in arrays.items()]

    def save_idx(out):
        for name, values in arrays.items():
            idx2numpy.convert_to_file(str(out / name), values.astype(np.int32) if name == "y" else values)

    def pictures(out):
        for index, image in enumerate(x):
            Image.fromarray(image).save(out / f"{index}.png")

    # For each format: the file to open; the peer's writer and its name; its reader and that one's name.
    formats = {
        "npz": (
            "dataset.npz",
            ("np.savez + SHA-256", summed(lambda out: np.savez(out / "a", **arrays))),
            ("np.load", lambda path: dict(np.load(path))),
        ),
        "npy": (
            "",
            ("np.save + SHA-256", summed(save_each)),
            ("np.load", lambda path: list(map(np.load, path.glob("*.npy")))),
        ),
        "idx": (
            "",
            ("idx2numpy + SHA-256", summed(save_idx)),
            (
                "idx2numpy",
                lambda path: [idx2numpy.convert_from_file(str(one)) for one in path.glob("*ubyte")],
            ),
        ),
        "csv": (
            "train.csv",
            ("pandas to_csv", lambda out: table.to_csv(out / "a", index=False)),
            ("pandas.read_csv", pd.read_csv),
        ),
        "amat": (
            "train.amat",
            ("np.savetxt", lambda out: np.savetxt(out / "a", table, "%.9g")),
            ("np.loadtxt", np.loadtxt),
        ),
    }
    if x.dtype == np.uint8:
        formats["png"] = ("train", ("a Pillow loop", pictures), ("a Pillow loop", read_folder))
        formats["parquet"] = (
            "data",
            ("datasets", lambda out: save_with_datasets(x, y, out / "a.parquet")),
            ("datasets", read_with_datasets),
        )
    for name, (place, write, (peer, read)) in formats.items():
        yield writing(name, *write, plan, folder / name, 5 if name in ("npz", "npy") else 1)
        path = folder / name / place
        yield from opening(name, peer, partial(read, path), path)
    save, out = summed(partial(save_batches, x, y)), folder / "minibatches"
    yield writing("minibatches", "a NumPy loop + SHA-256", save, plan, out, 3)
    yield from opening("minibatches", "a NumPy loop", batch_reader(out / "train", x, y), out)


def saved_by_others(folder, x, y):
    arrays = {"X": x} if y is None else {"X": x, "y": y}
    with h5py.File(folder / "a.h5", "w") as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=values, compression="gzip", compression_opts=1)
    savemat(folder / "a.mat", arrays, do_compression=True)
    (folder / "a.pkl.gz").write_bytes(gzip.compress(pickle.dumps(arrays), 1))
    np.savez_compressed(folder / "a.npz", **arrays)
    as_table(x, y).to_parquet(folder / "a.parquet")

    def wide(path):
        return np.ascontiguousarray(pd.read_parquet(path).filter(like="pixel").to_numpy())

    peers = {
        "a.h5": ("HDF5", "h5py", lambda path: [one[:] for one in h5py.File(path).values()]),
        "a.mat": ("MATLAB", "scipy.io.loadmat", lambda path: np.ascontiguousarray(loadmat(path)["X"])),
        "a.pkl.gz": (
            "pickle",
            "gzip + pickle",
            lambda path: pickle.loads(gzip.decompress(path.read_bytes())),
        ),
        "a.npz": ("compressed NPZ", "np.load", lambda path: dict(np.load(path))),
        "a.parquet": ("wide Parquet", "pandas.read_parquet", wide),
    }
    if x.dtype.kind == "f":
        as_table(x.astype(float).round(3), y).to_csv(folder / "a.csv", index=False)
        peers["a.csv"] = ("CSV of short decimals", "pandas.read_csv", pd.read_csv)
    for name, (job, peer, read) in peers.items():
        yield from opening(job, peer, partial(read, folder / name), folder / name)

    if y is not None:  # A LIBSVM row begins with its label.
        path, flat = folder / "a.svm", x.reshape(len(x), -1)[: MOST_SPARSE_VALUES // x[0].size]
        dump_svmlight_file(flat.astype(float), y[: len(flat)], str(path), zero_based=False)
        job = "LIBSVM" if len(flat) == len(x) else f"LIBSVM, first {len(flat):,}"
        yield from opening(
            job, "scikit-learn", lambda: load_svmlight_file(path)[0].toarray(), path, shape=x.shape[1:]
        )


def packed_pictures(folder, x, y):
    if x.dtype != np.uint8:
        return
    for index, image in enumerate(x):
        (place := folder / "photos" / ("" if y is None else str(y[index]))).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(place / f"{index}.jpg")
    for kind in ("zip", "gztar"):
        shutil.make_archive(folder / "photos", kind, folder / "photos")

    def read_zip(path):
        with zipfile.ZipFile(path) as archive:
            return read_pictures(archive.open(name) for name in archive.namelist() if name.endswith(".jpg"))

    def read_tar(path):
        with tarfile.open(path) as archive:
            return read_pictures(archive.extractfile(member) for member in archive if member.isfile())

    for name, job, read in (
        ("photos", "JPEG", read_folder),
        ("photos.zip", "a ZIP of JPEG", read_zip),
        ("photos.tar.gz", "a tar.gz of JPEG", read_tar),
    ):
        yield from opening(job, "a Pillow loop", partial(read, folder / name), folder / name)


def cifar(folder, x, y):
    """CIFAR's files hold only labelled colour bytes of 32×32, so these are a corner of each, in 100 classes."""
    if x.ndim != 4:
        return
    planes, fine = np.moveaxis(x[:, :32, :32], -1, 1).reshape(len(x), -1), np.arange(len(x)) % 100
    np.column_stack([y.astype(np.uint8), fine.astype(np.uint8), planes]).tofile(path := folder / "train.bin")
    yield from opening("CIFAR-100 batch", "NumPy", partial(read_cifar, path, 2), path)

    batch = {b"data": planes, b"coarse_labels": y.tolist(), b"fine_labels": fine.tolist()}
    (path := folder / "test").write_bytes(pickle.dumps(batch))

    def unpickle():
        return np.moveaxis(pickle.loads(path.read_bytes())[b"data"].reshape(-1, 3, 32, 32), 1, -1).copy()

    yield from opening("CIFAR-100 pickle", "pickle + NumPy", unpickle, path)
