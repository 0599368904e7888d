"""The half of test_tensorflow.py that runs under the Python that has TensorFlow.

It runs the snippet of every export in the folder it is given, and saves what that loads; then it
writes datasets of its own there.
"""

import collections
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from tensorflow_datasets.core.utils import gcs_utils

gcs_utils._is_gcs_disabled = True
root = Path(sys.argv[1])

loaded = {}
for snippet in root.glob("*.py"):
    os.chdir(snippet.with_suffix(""))
    found = {}
    exec(snippet.read_text("utf-8"), found)
    splits = {name[3:]: value for name, value in found.items() if name.startswith("ds_")}
    loaded[snippet.stem] = {
        "elements": {name: list(split.as_numpy_iterator()) for name, split in splits.items()},
        "lengths": {name: len(split) for name, split in splits.items()},
        "class_names": found.get("class_names"),
    }
(root / "loaded.pickle").write_bytes(pickle.dumps(loaded))

with np.load(root / "arrays.npz") as arrays:
    x, y = arrays["x"], arrays["y"]
slices = tf.data.Dataset.from_tensor_slices
words = np.array([f"klasse {label} ü" * (1 + 20 * (label == 3)) for label in y])
saves = {
    "zlib": (slices((x, y)), {"compression": "ZLIB"}),
    "snappy_large_blocks": (slices((x, y)).batch(400), {"compression": "SNAPPY"}),
    "fixed_batches": (slices((x, y)).batch(50, drop_remainder=True), {}),
    "fixed_flat_batches": (slices((x.reshape(-1, 784), np.eye(10, dtype="f4")[y])).batch(10, True), {}),
    "batches_of_28": (slices((x, y)).repeat().batch(28, drop_remainder=True).take(2), {}),
    "label_first": (slices((y.astype("i4"), x)), {}),
    "weighted": (slices((x, y, np.ones(len(x), "f4"))), {}),
    "named": (slices(collections.namedtuple("Pair", "picture label")(x[..., None], y)), {}),
    "nested": (slices(({"pixels": x, "id": np.arange(len(x))}, {"target": y})), {}),
    "text": (slices({"label": words, "image": x}).batch(7), {}),
    "bare_batches": (slices(x).batch(100, drop_remainder=True), {}),
    "sharded_batches": (slices((x, y)).batch(30).enumerate(), {"shard_func": lambda i, _: i % 3}),
    "many_shards": (slices((x, y, np.arange(len(x)))), {"shard_func": lambda _, __, i: i // 5}),
    "ragged": (slices((x, y)).map(lambda image, label: (image[: label + 5], label)), {}),
}
for name, (dataset, options) in saves.items():
    dataset.save(str(root / "saves" / name), **options)

features = tfds.features.FeaturesDict(
    {
        "id": tfds.features.Text(),
        "image": tfds.features.Tensor(shape=(28, 28), dtype=np.uint8),
        "meta": {"row": np.int64},
        "label": tfds.features.ClassLabel(names=list("abcdefghij")),
        "parity": tfds.features.ClassLabel(names=["even", "odd"]),
        "words": tfds.features.Sequence(tfds.features.Text()),
    }
)
examples = [
    (i, {"id": f"n{i}", "image": x[i], "meta": {"row": i}, "label": y[i], "parity": y[i] % 2, "words": ["a"]})
    for i in range(40)
]
tfds.dataset_builders.store_as_tfds_dataset(
    name="rich",
    version="1.0.0",
    features=features,
    split_datasets={"valid": examples, "test": [(i, one | {"label": -1}) for i, one in examples[:5]]},
    data_dir=root / "prepared",
)
