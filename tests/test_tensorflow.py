"""Both directions against the real TensorFlow and TFDS, in one run of tensorflow_side.py."""

import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest

import mnistlab
from mnistlab import Recipe
from mnistlab.formats import batching

NAMES = ["a\nb", "twin", "twin", "", " padded ", "é", "6", "7", "8", "9"]
BATCHED = "snappy_large_blocks fixed_batches fixed_flat_batches batches_of_28"
EXPORTS = {
    "single": ("grey", "tfdata", {}, {}),
    "gzip": ("grey", "tfdata", {"scale": (-1, 1), "pad": 2, "one_hot": True}, {"compression": "gzip"}),
    "zlib": ("partly", "tfdata", {"dtype": "float16"}, {"compression": "zlib", "batch_size": 32}),
    "snappy": ("grey", "tfdata", {"dtype": "float64"}, {"compression": "snappy", "batch_size": 100}),
    "colour": ("colour", "tfdata", {"layout": "channels_first"}, {}),
    "tfds": ("grey", "tfds", {"split": {"train": 0.8, "prüfung": 0.2}}, {}),
    "tfds_colour": ("colour", "tfds", {}, {}),
    "tfds_tensor": ("grey", "tfds", {"scale": (0, 1), "layout": "flat", "one_hot": True}, {}),
    "tfds_half": ("colour", "tfds", {"dtype": "float16", "layout": "channels_first"}, {}),
    "tfds_partly": ("partly", "tfds", {}, {}),
    "tfds_bare": ("bare", "tfds", {}, {}),
}


@pytest.fixture(scope="module")
def arrays(sample):
    return sample.images[::10], np.roll(sample.labels[::10], 7)[np.arange(500) * 7 % 500]


@pytest.fixture(scope="module")
def run(tensorflow_python, tmp_path_factory, arrays):
    root, (x, y) = tmp_path_factory.mktemp("tensorflow"), arrays
    sources = {
        "grey": mnistlab.from_arrays(x[:200], y[:200], NAMES, name="7 Ziffern!"),
        "colour": mnistlab.from_arrays(np.stack([x, x // 2, 255 - x], -1)[:26, :20], np.arange(1, 27)),
        "partly": mnistlab.from_arrays({"train": x[:70], "test": x[70:80]}, {"train": y[:70]}),
        "bare": mnistlab.from_arrays((x[:20] > 127).astype("u1")),
    }
    plans = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batching, "SHARE_BYTES", 50_000)
        for name, (source, format, settings, options) in EXPORTS.items():
            plans[name] = Recipe(**settings).plan(sources[source])
            done = mnistlab.export(plans[name], root / name, format, **options)
            (root / f"{name}.py").write_text(done.snippet, "utf-8")
    np.savez(root / "arrays.npz", x=x, y=y)
    script = Path(__file__).with_name("tensorflow_side.py")
    offline = os.environ | {"NO_GCE_CHECK": "true", "TF_CPP_MIN_LOG_LEVEL": "2"}
    done = subprocess.run(
        [tensorflow_python, script, root], env=offline, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return root, plans, pickle.loads((root / "loaded.pickle").read_bytes())


@pytest.mark.parametrize("name", EXPORTS)
def test_the_snippet_loads_what_was_planned(run, name):
    _, plans, loaded = run
    _, format, _, options = EXPORTS[name]
    join = np.concatenate if "batch_size" in options else np.stack
    assert loaded[name]["elements"].keys() == set(plans[name].splits)
    for split, elements in loaded[name]["elements"].items():
        x, y = plans[name].arrays(split)
        assert loaded[name]["lengths"][split] == len(elements)
        if y is None:
            images = join([element["image"] if format == "tfds" else element for element in elements])
        else:
            images, labels = map(join, zip(*elements, strict=True))
            np.testing.assert_array_equal(labels, y, strict=True)
        is_grey_picture = format == "tfds" and x.ndim == 3
        np.testing.assert_array_equal(images, x[..., None] if is_grey_picture else x, strict=True)


def test_tfds_has_a_usable_name_for_every_class(run):
    root, _, loaded = run
    assert loaded["tfds"]["class_names"][:6] == ["a b", "twin", "twin (2)", "3", "padded", "é"]
    assert loaded["tfds_colour"]["class_names"][:3] == ["unused", "1", "2"]
    assert len(list((root / "tfds").glob("*-train.tfrecord-*"))) == 3


@pytest.mark.parametrize("name", [*BATCHED.split(), "zlib", "label_first", "weighted", "named", "nested"])
def test_what_tensorflow_saves_is_read(run, arrays, name):
    dataset, count = mnistlab.load(run[0] / "saves" / name), 56 if name == "batches_of_28" else 500
    np.testing.assert_array_equal(dataset.images[:], arrays[0][:count], strict=True)
    np.testing.assert_array_equal(dataset.labels, arrays[1][:count])


def test_text_bare_and_ragged_saves(run, arrays):
    saves, (x, y) = run[0] / "saves", arrays
    text = mnistlab.load(saves / "text")
    assert np.array_equal(text.labels, y) and text.class_names[1] == "klasse 1 ü"
    assert text.class_names[3] == "klasse 3 ü" * 21
    assert np.array_equal(mnistlab.load(saves / "bare_batches").images, x)
    assert mnistlab.load(saves / "nested").table["0.id"].tolist() == list(range(500))
    with pytest.raises(mnistlab.MnistlabError, match="different sizes"):
        mnistlab.load(saves / "ragged")


def test_shards_are_joined_batch_by_batch(run, arrays):
    dataset = mnistlab.load(run[0] / "saves/many_shards")
    assert dataset.table["2"].tolist() == np.arange(500).reshape(100, 5).T.ravel().tolist()
    assert np.array_equal(dataset.images, arrays[0][dataset.table["2"]])
    dataset = mnistlab.load(run[0] / "saves/sharded_batches")
    assert np.array_equal(dataset.images, arrays[0]) and np.array_equal(dataset.labels, arrays[1])
    assert dataset.table["shard"].tolist() == (np.arange(500) // 30 % 3).tolist()


def test_what_tfds_prepares_is_read(run, arrays):
    dataset = mnistlab.load(run[0] / "prepared")
    assert dataset.split_sizes == {"validation": 40, "test": 5} and dataset["test"].labels is None
    table = dataset["validation"].table
    assert np.array_equal(dataset["validation"].images, arrays[0][table["meta/row"]])
    assert table["label"].tolist() == arrays[1][table["meta/row"]].tolist()
    assert table["id"].tolist() == [f"n{row}" for row in table["meta/row"]]
    assert dataset.class_names[9] == "j" and any("words" in note for note in dataset.info.notes)
    assert mnistlab.load(run[0] / "prepared", labels="parity").class_names == {0: "even", 1: "odd"}
