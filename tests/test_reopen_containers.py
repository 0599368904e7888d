"""Every TensorFlow and DL4J export opens again, equal, whatever its shapes and names."""

import json

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import mnistlab
from mnistlab import Recipe
from mnistlab.formats import batching

FORMATS = ["tfdata", "tfds", "minibatches", "multi-minibatches"]


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=20, phases=[Phase.generate])
@given(st.data())
def test_an_export_opens_again_equal(tmp_path_factory, format, data):
    def pick(*options):
        return data.draw(st.sampled_from(options))

    random = np.random.default_rng(0)
    shape = (pick(5, 1, 3), pick(4, 1, 3), *pick((), (3,)))
    splits = pick(["train"], ["train", "val", "prüfung"], ["labels", "x", "test_1"])
    images = {split: random.integers(0, 127, (pick(7, 1, 3), *shape)) for split in splits}
    dtype, classes = pick("u1", "f4", "f2", "f8", "i2", "i8"), pick((0, 1, 2), (0,), (1, 4))
    labelled = pick(splits, splits[:1], [])
    labels = {split: random.choice(classes, len(images[split])) for split in labelled}
    names = {label: pick("a", "b\nc", " ") for label in classes}
    source = mnistlab.from_arrays(
        {s: x.astype(dtype) for s, x in images.items()}, labels, names, channels="last"
    )
    layout = pick("stored", "flat", "channels_first", "channels_last")
    recipe = Recipe(layout=layout, one_hot=bool(labelled) and pick(False, True))
    options = {} if format == "tfds" else {"batch_size": pick(None, 1, 3)}
    if format == "tfdata":
        options["compression"] = pick("none", "gzip", "zlib", "snappy")
    out = tmp_path_factory.mktemp("out") / pick("out", "out.zip")
    again = mnistlab.load(mnistlab.export(recipe.plan(source), out, format, **options))
    np.testing.assert_array_equal(again.images[:], source.images[:], strict=True)
    assert (again.fingerprint, again.class_names) == (source.fingerprint, source.class_names)


@pytest.mark.parametrize("format", ["tfds", "minibatches"])
def test_shares_keep_the_order_and_a_cluster_writes_the_same_bytes(sample, tmp_path, monkeypatch, format):
    distributed = pytest.importorskip("dask.distributed")
    monkeypatch.setattr(batching, "SHARE_BYTES", 60_000)
    plan = Recipe().plan(sample[::7])
    mnistlab.export(plan, tmp_path / "here", format)
    options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        mnistlab.export(plan, tmp_path / "there", format, client=client)
    here, there = (json.loads((tmp_path / name / "manifest.json").read_text()) for name in ("here", "there"))
    assert here["files"] == there["files"] and len(here["files"]) > 12
    assert np.array_equal(mnistlab.load(tmp_path / "there").images, sample.images[::7])
