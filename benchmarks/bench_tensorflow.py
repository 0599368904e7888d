"""tf.data saves and TFDS folders of 70,000 images, against TensorFlow and TFDS. Imports are not timed."""

import shutil
import statistics

import numpy as np
from harness import FASHION, Result, empty_cache, in_peer_environment, seconds

import mnistlab

ROUNDS = 3

_PEER = """
import os, sys, time
os.environ["NO_GCE_CHECK"] = "true"
import numpy as np, tensorflow as tf, tensorflow_datasets as tfds
from tensorflow_datasets.core.utils import gcs_utils
gcs_utils._is_gcs_disabled = True
x, y, path = np.load(sys.argv[1]), np.load(sys.argv[2]), sys.argv[3]
list(tf.data.Dataset.range(2))
store, features = tfds.dataset_builders.store_as_tfds_dataset, tfds.features.FeaturesDict(
    {"image": tfds.features.Image(shape=(28, 28, 1)), "label": tfds.features.ClassLabel(num_classes=10)}
)
start = time.perf_counter()
%s
print(time.perf_counter() - start)
"""

# For each format: the peer's name, code and target for writing, then for reading what it wrote.
_JOBS = {
    "tfdata": (
        ("Dataset.save", "tf.data.Dataset.from_tensor_slices((x, y)).save(path)", 3),
        ("Dataset.load().batch(1000)", "list(tf.data.Dataset.load(path).batch(1000))", 5),
    ),
    "tfds": (
        (
            "store_as_tfds_dataset",
            "rows = [(i, {'image': x[i, ..., None], 'label': y[i]}) for i in range(len(x))]\n"
            "store('b', '1.0.0', features, {'train': rows}, data_dir=path)",
            1,
        ),
        (
            "as_dataset().batch(1000)",
            "list(tfds.builder_from_directory(path + '/b/1.0.0').as_dataset('train').batch(1000))",
            1,
        ),
    ),
}


def run(scratch):
    fashion = mnistlab.load(FASHION)
    x, y = fashion.images[:], fashion.labels
    arrays = scratch / "tensorflow-x.npy", scratch / "tensorflow-y.npy"
    for path, values in zip(arrays, (x, y), strict=True):
        np.save(path, values)
    for format, jobs in _JOBS.items():
        yield from _compare(format, jobs, arrays, x, y, scratch)


def _compare(format, jobs, arrays, x, y, scratch):
    theirs, ours = scratch / f"{format}-theirs", scratch / f"{format}-ours"

    def write():
        mnistlab.export(mnistlab.Recipe().plan(mnistlab.from_arrays(x, y)), ours, format)

    def read():
        assert mnistlab.load(theirs).images[:].shape == x.shape

    for verb, work, (peer, code, target) in zip(("Write", "Read"), (write, read), jobs, strict=True):
        peer_times, taken = [], []
        while len(peer_times) < ROUNDS and sum(peer_times) < 4:
            if work is write:
                shutil.rmtree(theirs, ignore_errors=True)
            peer_times.append(in_peer_environment(_PEER % code, *arrays, theirs))
        peer_seconds = statistics.median(peer_times)
        for _ in range(1 + ROUNDS * len(peer_times)):  # The first round pays for our imports.
            empty_cache()
            shutil.rmtree(ours, ignore_errors=True)
            taken.append(seconds(work))
        yield Result(
            f"{verb} {format}, 70,000 images", peer, peer_seconds, statistics.median(taken[1:]), target
        )
