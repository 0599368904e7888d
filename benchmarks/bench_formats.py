"""Each reader and writer against the usual library call. A first open starts with an empty cache."""

import gzip
import hashlib
import os
import pickle
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import FASHION, Result, empty_cache, race, seconds

import mnistlab

os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1", HF_DATASETS_DISABLE_PROGRESS_BARS="1")

ROUNDS = 3
PIXELS = [f"pixel{index}" for index in range(784)]


def run(scratch: Path) -> Iterator[Result]:
    train = mnistlab.load(FASHION)["train"]
    images, labels = np.asarray(train.images), np.asarray(train.labels)
    for jobs in (_text, _pictures, _parquet, _containers, _binary):
        folder = scratch / "formats"
        folder.mkdir()
        yield from jobs(folder, images, labels)
        shutil.rmtree(folder)


def opening(
    job: str, peer: str, theirs: Callable[[], object], path: Path, target: float = 1, **hints: object
) -> Iterator[Result]:
    """The first open, up to pixels in memory; and, if that took long, opening again."""
    timed = partial(race, theirs, lambda: np.asarray(mnistlab.load(path, **hints).images), before=empty_cache)
    their_time, first = timed(1)
    if their_time < 4:  # Short jobs vary most.
        their_time, first = timed(3 * ROUNDS if their_time < 0.5 else ROUNDS)
    yield Result(f"Open {job}", peer, their_time, first, target)
    if first > 1:
        again = min(seconds(lambda: mnistlab.load(path, **hints)) for _ in range(ROUNDS))
        yield Result(f"Open {job} again", "the first open", first, again, 10)


def writing(
    job: str, peer: str, theirs: Callable[[Path], object], plan: mnistlab.Plan, out: Path, rounds: int = 1
) -> Result:
    """Leaves the export in `out`, whose name is the format."""
    other = out.with_name("theirs")

    def clear() -> None:
        for folder in (out, other):
            shutil.rmtree(folder, ignore_errors=True)
        other.mkdir()

    return Result(
        f"Write {job}",
        peer,
        *race(partial(theirs, other), lambda: mnistlab.export(plan, out, out.name), rounds, clear),
    )


def summed(write: Callable[[Path], object]) -> Callable[[Path], object]:
    return lambda out: [write(out), *(hashlib.sha256(file.read_bytes()) for file in out.iterdir())]


def save_batches(images: np.ndarray, labels: np.ndarray | None, out: Path) -> None:
    one_hot = None if labels is None else np.eye(labels.max() + 1)
    for start in range(0, len(images), 64):
        span = slice(start, start + 64)
        arrays = [images[span]] if labels is None else [images[span], one_hot[labels[span]]]
        (out / f"{start}.bin").write_bytes(b"".join(one.astype(">f4").tobytes() for one in arrays))


def batch_reader(folder: Path, images: np.ndarray, labels: np.ndarray | None) -> Callable[[], object]:
    """A loop that is told where the values lie in an export's files, which no reader could know."""
    files = [folder / f"dataset-{number}.bin" for number in range(-(-len(images) // 64))]
    first, size, width = files[0].read_bytes(), images[0].size, 0 if labels is None else int(labels.max()) + 1
    start, headers = first.index(b"FLOAT") + len(b"FLOAT"), len(first) - 64 * 4 * (size + width)

    def read() -> tuple[np.ndarray, np.ndarray | None]:
        x, y = [], []
        for content in map(Path.read_bytes, files):
            count = (len(content) - headers) // (4 * (size + width))
            x.append(np.frombuffer(content, ">f4", count * size, start))
            y.append(np.frombuffer(content[len(content) - 4 * width * count :], ">f4"))
        classes = np.concatenate(y).reshape(-1, width).argmax(1) if width else None
        return np.concatenate(x, dtype=np.float32), classes

    stored = np.moveaxis(images, -1, 1) if images.ndim == 4 else images
    assert all(map(np.array_equal, read(), (stored.ravel(), labels)))
    return read


def read_cifar(path: Path, label_bytes: int) -> np.ndarray:
    planes = np.fromfile(path, np.uint8).reshape(-1, label_bytes + 3072)[:, label_bytes:]
    return planes.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1).copy()


def save_with_datasets(images: np.ndarray, labels: np.ndarray | None, path: Path) -> None:
    import datasets
    from PIL import Image

    columns, features = {"image": [Image.fromarray(image) for image in images]}, {"image": datasets.Image()}
    if labels is not None:
        columns["label"], features["label"] = labels, datasets.ClassLabel(num_classes=int(labels.max()) + 1)
    datasets.Dataset.from_dict(columns, datasets.Features(features)).to_parquet(path)


def read_with_datasets(path: Path) -> object:
    import datasets

    shutil.rmtree(kept := Path(os.environ["MNISTLAB_CACHE"]).with_name("datasets"), ignore_errors=True)
    files = list(map(str, sorted(path.iterdir()) if path.is_dir() else [path]))
    return datasets.Dataset.from_parquet(files, cache_dir=str(kept)).with_format("numpy")[:]


def _plan(images: np.ndarray, labels: np.ndarray | None) -> mnistlab.Plan:
    return mnistlab.Recipe().plan(mnistlab.from_arrays(images, labels))


def _text(folder: Path, images: np.ndarray, labels: np.ndarray) -> Iterator[Result]:
    import pandas as pd
    from sklearn.datasets import dump_svmlight_file, load_svmlight_file

    flat = images.reshape(len(images), -1)
    frame = pd.DataFrame(np.column_stack([labels.astype(np.uint8), flat]), columns=["label", *PIXELS])
    yield writing(
        "CSV, 60,000",
        "pandas to_csv",
        lambda out: frame.to_csv(out / "a", index=False),
        _plan(images, labels),
        folder / "csv",
    )
    path = folder / "csv/train.csv"
    yield from opening("CSV, 60,000", "pandas.read_csv", partial(pd.read_csv, path), path, 2)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    yield from opening("CSV with CR LF, 60,000", "pandas.read_csv", partial(pd.read_csv, path), path, 2)

    scaled = mnistlab.Recipe(scale=(0, 1)).plan(mnistlab.from_arrays(images[:20_000], labels[:20_000]))
    mnistlab.export(scaled, folder / "floats", "csv")
    path = folder / "floats/train.csv"
    yield from opening("CSV of floats, 20,000", "pandas.read_csv", partial(pd.read_csv, path), path)

    binary = (images[:50_000] > 127).astype(np.uint8)
    save = partial(np.savetxt, X=binary.reshape(len(binary), -1), fmt="%d")
    yield writing(
        ".amat, 50,000", "np.savetxt", lambda out: save(out / "a"), _plan(binary, None), folder / "amat"
    )
    path = folder / "amat/train.amat"
    yield from opening("binarized .amat, 50,000", "np.loadtxt", partial(np.loadtxt, path, np.uint8), path, 8)

    path = folder / "a.svm"
    dump_svmlight_file(flat[:10_000].astype(float), labels[:10_000], str(path), zero_based=False)
    yield from opening(
        "LIBSVM, 10,000", "scikit-learn", lambda: load_svmlight_file(path)[0].toarray(), path, shape=(28, 28)
    )


def _pictures(folder: Path, images: np.ndarray, labels: np.ndarray) -> Iterator[Result]:
    from PIL import Image
    from torchvision.datasets import ImageFolder

    def save(out: Path) -> None:
        for label in range(10):
            (out / str(label)).mkdir()
        for index in range(10_000):
            Image.fromarray(images[index]).save(out / f"{labels[index]}/{index}.png")

    def loop(root: Path) -> object:
        return np.array([np.asarray(image) for image, _ in ImageFolder(root)])

    yield writing(
        "PNG, 10,000", "a Pillow loop", save, _plan(images[:10_000], labels[:10_000]), folder / "png"
    )
    path = folder / "pillow"
    path.mkdir()
    save(path)
    yield from opening("PNG, 10,000", "ImageFolder", partial(loop, path), path, 2)
    mnistlab.export(_plan(images, labels), folder / "many", "png")
    path = folder / "many/train"
    yield from opening("PNG, 60,000", "ImageFolder", partial(loop, path), path, 2)


def _parquet(folder: Path, images: np.ndarray, labels: np.ndarray) -> Iterator[Result]:
    import datasets  # noqa: F401  Ahead of the timing.
    import pandas as pd

    path = folder / "train.parquet"
    save, to_arrays = lambda _: save_with_datasets(images, labels, path), partial(read_with_datasets, path)
    yield writing("Parquet, 60,000", "datasets", save, _plan(images, labels), folder / "parquet")
    yield from opening("Hugging Face Parquet, 60,000", "datasets", to_arrays, path, 2)
    wide = folder / "wide.parquet"
    pd.DataFrame(images.reshape(-1, 784).astype(int), columns=PIXELS).assign(label=labels).to_parquet(wide)
    yield from opening(
        "wide Parquet, 60,000",
        "pandas.read_parquet",
        lambda: np.ascontiguousarray(pd.read_parquet(wide)[PIXELS].to_numpy(np.uint8)),
        wide,
    )


def _containers(folder: Path, images: np.ndarray, labels: np.ndarray) -> Iterator[Result]:
    import h5py
    from scipy.io import loadmat, savemat

    flat = images.reshape(len(images), -1)
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("images", data=images, compression="gzip", compression_opts=1)
        file["labels"] = labels
    savemat(folder / "a.mat", {"X": flat, "y": labels}, do_compression=True)
    (folder / "a.pkl.gz").write_bytes(gzip.compress(pickle.dumps((flat, labels)), 1))
    peers = {
        "a.h5": ("HDF5", "h5py", lambda: h5py.File(folder / "a.h5")["images"][:]),
        "a.mat": ("MATLAB", "scipy.io.loadmat", lambda: np.ascontiguousarray(loadmat(folder / "a.mat")["X"])),
        "a.pkl.gz": (
            "pickle",
            "gzip + pickle",
            lambda: pickle.loads(gzip.decompress((folder / "a.pkl.gz").read_bytes())),
        ),
    }
    for name, (job, peer, theirs) in peers.items():
        yield from opening(f"{job}, 60,000", peer, theirs, folder / name)


def _binary(folder: Path, images: np.ndarray, labels: np.ndarray) -> Iterator[Result]:
    import idx2numpy

    arrays, plan = {"x": images, "y": labels.astype(np.uint8)}, _plan(images, labels)
    writers = {
        "npz": ("np.savez", lambda out: np.savez(out / "a", **arrays)),
        "npy": ("np.save", lambda out: [np.save(out / name, one) for name, one in arrays.items()]),
        "idx": (
            "idx2numpy",
            lambda out: [idx2numpy.convert_to_file(str(out / k), v) for k, v in arrays.items()],
        ),
        "minibatches": ("a NumPy loop", partial(save_batches, images, labels)),
    }
    for name, (peer, write) in writers.items():
        yield writing(f"{name}, 60,000", f"{peer} + SHA-256", summed(write), plan, folder / name, 5)

    read_batches = batch_reader(folder / "minibatches/train", images, labels)
    yield from opening("minibatches, 60,000", "a NumPy loop", read_batches, folder / "minibatches/train")
    path = folder / "packed.npz"
    np.savez_compressed(path, **arrays)
    yield from opening("compressed NPZ, 60,000", "np.load", lambda: dict(np.load(path)), path)

    path = folder / "data_batch_1.bin"
    padded = np.pad(images[:50_000], [(0, 0), (2, 2), (2, 2)]).reshape(-1, 1024)
    np.column_stack([arrays["y"][:50_000], padded, padded[::-1], 255 - padded]).tofile(path)
    yield from opening("CIFAR batches, 50,000", "NumPy", partial(read_cifar, path, 1), path)
