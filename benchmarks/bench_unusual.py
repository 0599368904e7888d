"""Readers and writers on inputs unlike MNIST. Each line is the input on which that job does worst."""

import gzip
import pickle
import shutil
from collections import defaultdict
from functools import partial

import h5py
import idx2numpy
import numpy as np
import pandas as pd
from bench_formats import (
    batch_reader,
    opening,
    read_with_datasets,
    save_batches,
    save_with_datasets,
    summed,
    writing,
)
from harness import FASHION, colour_photos
from PIL import Image
from scipy.io import loadmat, savemat

import mnistlab


def run(scratch):
    import datasets  # noqa: F401  Ahead of the timing, and after bench_formats has set it offline.

    fashion, random = mnistlab.load(FASHION), np.random.default_rng(0)
    x, y = fashion.images[:10_000], np.array(fashion.labels[:10_000])
    inputs = {
        "1,000 colour 64×64": (colour_photos(fashion)[:1000], y[:1000]),
        "10,000 noisy float": ((x / 255 + random.normal(0, 0.01, x.shape)).astype(np.float32), y),
        "10,000 in 1,000 classes": (x, np.arange(len(x)) % 1000),
        "10,000 unlabelled": (x, None),
        "30,000 of 8×8": (np.tile(x[:, 2:26:3, 2:26:3], (3, 1, 1)), np.tile(y, 3)),
    }
    by_job = defaultdict(list)
    for title, (images, labels) in inputs.items():
        (folder := scratch / "unusual").mkdir()
        for result in (*exported(folder, images, labels), *saved_by_others(folder, images, labels)):
            if not result.job.endswith("again"):
                by_job[result.job].append(result._replace(job=f"{result.job}, {title}"))
        shutil.rmtree(folder)
    for results in by_job.values():
        yield min(results, key=lambda result: result.theirs / result.ours)


def as_table(x, y):
    frame = pd.DataFrame(x.reshape(len(x), -1)).add_prefix("pixel")
    return frame if y is None else pd.concat([pd.Series(y, name="label"), frame], axis=1)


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

    def read_pictures(path):
        return np.array([np.asarray(Image.open(file)) for file in sorted(path.rglob("*.png"))])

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
        formats["png"] = ("train", ("a Pillow loop", pictures), ("a Pillow loop", read_pictures))
        formats["parquet"] = (
            "data/train-00000-of-00001.parquet",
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
    for name, (job, peer, read) in peers.items():
        yield from opening(job, peer, partial(read, folder / name), folder / name)
