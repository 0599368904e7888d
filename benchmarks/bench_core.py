"""The main job on Fashion-MNIST's 70,000 images, against the script that people write today."""

import gzip
import shutil
import statistics
import subprocess
import sys

import numpy as np
from harness import FASHION, Result, empty_cache, process, race

import mnistlab

SCRIPT = """
import gzip, sys
import numpy as np
from sklearn.model_selection import train_test_split

def read(kind, header):
    files = (f"{sys.argv[1]}/{split}-{kind}-ubyte.gz" for split in ("train", "t10k"))
    return np.concatenate([np.frombuffer(gzip.open(file).read(), np.uint8, offset=header) for file in files])

x, y = read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8)
x = np.pad(x.astype(np.float32) / 255 * 2 - 1, [(0, 0), (2, 2), (2, 2)], constant_values=-1)
x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=0.2, stratify=y, random_state=0)
np.savez(sys.argv[2], x_train=x_train, x_test=x_test, y_train=y_train, y_test=y_test)
"""


def run(scratch):
    yield from whole_export(scratch)

    def with_gzip():
        return [np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8) for path in FASHION.iterdir()]

    def load():
        return mnistlab.load(FASHION)

    yield Result("Load gzipped IDX", "`gzip` + `np.frombuffer`", *race(with_gzip, load, 9, empty_cache), 2)
    yield Result("Load it again", "the same", *race(with_gzip, load), 20)

    def python(code):
        return lambda: subprocess.run([sys.executable, "-c", code], check=True)

    times = race(
        python("import matplotlib.pyplot, pandas"),
        python("import mnistlab; mnistlab.load()._repr_html_()"),
        before=empty_cache,
    )
    yield Result("Import, and show the sample", "`import matplotlib.pyplot, pandas`", *times)
    yield from training(load()["train"])


def whole_export(scratch):
    options = ["--out", scratch / "ours", "--split", "train=0.8,test=0.2", "--pad", "2", "--scale=-1,1"]
    runs = [], []
    for _ in range(7):
        empty_cache()
        shutil.rmtree(scratch / "ours", ignore_errors=True)
        (scratch / "theirs.npz").unlink(missing_ok=True)
        runs[0].append(process(sys.executable, "-c", SCRIPT, FASHION, scratch / "theirs.npz"))
        runs[1].append(process(sys.executable, "-m", "mnistlab", "export", FASHION, *options))
    seconds, memory, _ = zip(*(map(statistics.median, zip(*side, strict=True)) for side in runs), strict=True)
    yield Result(
        "`mnistlab export`: split, pad, scale; whole process", "NumPy + scikit-learn script", *seconds, 3
    )
    yield Result("Its peak memory", "the same", *memory, 3, "MB")


def training(train):
    images, labels = train.images[:], train.labels
    plan = mnistlab.Recipe(pad=2, scale=(-1, 1), layout="channels_first").plan(train)

    def prepared(x):
        return np.pad(x.astype(np.float32) / 255 * 2 - 1, [(0, 0), (2, 2), (2, 2)], constant_values=-1)

    yield Result(
        "Pad and scale 60,000", "NumPy expression", *race(lambda: prepared(images), plan.arrays, 9), 4
    )

    def numpy_loop():
        order = np.random.default_rng(0).permutation(len(images))
        for start in range(0, len(order), 128):
            prepared(images[order[start : start + 128]]), labels[order[start : start + 128]]

    def epoch(batches):
        return lambda: sum(len(y) for _, y in batches)

    ours = epoch(plan.batches("train", 128, shuffle=True))
    yield Result("A shuffled epoch, `plan.batches`", "NumPy loop", *race(numpy_loop, ours, 9))

    import torch
    from torchvision import datasets, transforms

    class InMemory(datasets.MNIST):
        def _check_exists(self):
            return True

        def _load_data(self):
            return torch.from_numpy(images), torch.from_numpy(labels.copy())

    steps = transforms.Compose([transforms.Pad(2), transforms.ToTensor(), transforms.Normalize(0.5, 0.5)])
    theirs, through_torch = (
        epoch(torch.utils.data.DataLoader(samples, batch_size=128, shuffle=True))
        for samples in (InMemory("unused", transform=steps), plan.to_torch())
    )
    yield Result("The same", "torchvision `DataLoader`", *race(theirs, ours, 3), 100)
    yield Result(
        "The same, `to_torch` in a `DataLoader`",
        "torchvision `DataLoader`",
        *race(theirs, through_torch, 3),
        30,
    )
