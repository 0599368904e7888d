"""tf.data saves and TFDS folders, against TensorFlow and TFDS. Imports are not timed."""

import shutil
import statistics

from harness import (
    FASHION,
    Result,
    empty_cache,
    in_peer_environment,
    on_unusual_inputs,
    saved,
    seconds,
    titled,
)

import mnistlab

ROUNDS = 5

_PEER = """
import json, os, shutil, statistics, sys, time
os.environ["NO_GCE_CHECK"] = "true"
import numpy as np, tensorflow as tf, tensorflow_datasets as tfds
from tensorflow_datasets.core.utils import gcs_utils
gcs_utils._is_gcs_disabled = True
arrays, format, path = dict(np.load(sys.argv[1])), *sys.argv[2:]
x, y = arrays["x"], arrays.get("y")
shape = (*x.shape[1:], 1)[:3]
Pixels = tfds.features.Image if x.dtype == "uint8" else tfds.features.Tensor
kinds = {"image": Pixels(shape=shape, dtype=x.dtype.type)}
if y is not None:
    kinds["label"] = tfds.features.ClassLabel(num_classes=int(y.max()) + 1)

def store():
    rows = [(i, dict(zip(kinds, (x[i].reshape(shape), y is not None and y[i])))) for i in range(len(x))]
    features = tfds.features.FeaturesDict(kinds)
    tfds.dataset_builders.store_as_tfds_dataset("b", "1.0.0", features, {"train": rows}, data_dir=path)

def save():
    tf.data.Dataset.from_tensor_slices(tuple(arrays.values())).save(path)

def median(work, before):
    times = []
    while len(times) < 3 and sum(times) < 20:
        before()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)

write, read = {
    "tfdata": (save, lambda: tf.data.Dataset.load(path)),
    "tfds": (store, lambda: tfds.builder_from_directory(path + "/b/1.0.0").as_dataset("train")),
}[format]
list(tf.data.Dataset.range(2))
print(json.dumps([median(write, lambda: shutil.rmtree(path, True)), median(lambda: list(read().batch(1000)), list)]))
"""

# For each format, the peer's name and the target on MNIST's size: for writing, then for reading what it wrote.
_JOBS = {
    "tfdata": (("Dataset.save", 3), ("Dataset.load().batch(1000)", 5)),
    "tfds": (("store_as_tfds_dataset", 1), ("as_dataset().batch(1000)", 1)),
}


def run(scratch):
    fashion = mnistlab.load(FASHION)
    yield from titled(compare(scratch, fashion.images[:], fashion.labels), "70,000 images")
    for result in on_unusual_inputs(compare, scratch):
        yield result._replace(target=1)


def compare(folder, x, y):
    arrays = saved(folder / "arrays.npz", x, y)
    for format, jobs in _JOBS.items():
        yield from _write_and_read(format, jobs, arrays, x, y)


def _write_and_read(format, jobs, arrays, x, y):
    theirs, ours = arrays.with_name(f"{format}-theirs"), arrays.with_name(f"{format}-ours")

    def write():
        mnistlab.export(mnistlab.Recipe().plan(mnistlab.from_arrays(x, y)), ours, format)

    def read():
        assert mnistlab.load(theirs).images[:].shape == x.shape

    peer_times = in_peer_environment(_PEER, arrays, format, theirs)
    for verb, work, (peer, target), their_time in zip(
        ("Write", "Read"), (write, read), jobs, peer_times, strict=True
    ):
        taken = []
        for _ in range(1 + ROUNDS):  # The first round pays for our imports.
            empty_cache()
            shutil.rmtree(ours, ignore_errors=True)
            taken.append(seconds(work))
        yield Result(f"{verb} {format}", peer, their_time, statistics.median(taken[1:]), target)
