import hashlib
import json
import shutil
import struct

import numpy as np
import pytest

import mnistlab
from mnistlab import MnistlabError, Recipe
from mnistlab.formats.tensorflow import tfrecord
from mnistlab.loading.walk import files_in

SAVES = "tuple_uint8 dict_28x28x1 float32_batch10 gzip snappy no_labels saved_twice checkpointed"
SHARD = "train/0/00000000.shard/00000000.snapshot"


def same(dataset, truth):
    assert hashlib.sha256(dataset.images[:].tobytes()).hexdigest() == truth["images_sha256"]
    assert (None if dataset.labels is None else dataset.labels.tolist()) == truth["labels"]


def truths(data, format):
    return json.loads((data / format / "expected.json").read_text())


@pytest.fixture
def saved(sample, tmp_path):
    def save(**options):
        mnistlab.export(Recipe().plan(sample[::250]), tmp_path / "out", "tfdata", **options)
        return tmp_path / "out"

    return save


@pytest.mark.parametrize("name", SAVES.split())
@pytest.mark.parametrize("with_spec", [True, False])
def test_real_saves(data, tmp_path, name, with_spec):
    shutil.copytree(data / "tfdata" / name, tmp_path / name)
    if not with_spec:
        (tmp_path / name / "dataset_spec.pb").unlink()
    same(mnistlab.load(tmp_path / name), truths(data, "tfdata")[name])


@pytest.mark.parametrize(
    ("name", "shards"), [("shards3", [0, 1, 2]), ("shards_sparse_ids", [2, 10, 123456789, -1])]
)
def test_shard_order_and_column(data, name, shards):
    by_cores = truths(data, "tfdata")[name]["by_cpu_count"]
    dataset = mnistlab.load(data / "tfdata" / name)
    same(dataset, by_cores["64"])
    same(mnistlab.load(data / "tfdata" / name, shard_order="sequential"), by_cores["1"])
    assert dataset.table["shard"].tolist() == [shards[label % len(shards)] for label in dataset.labels]


@pytest.mark.parametrize(("name", "said"), [("unfinished", "unfinished"), ("empty", "no images")])
def test_real_saves_without_a_dataset(data, name, said):
    with pytest.raises(MnistlabError, match=said):
        mnistlab.load(data / "tfdata" / name)


def test_records_and_spec_are_tensorflows_byte_for_byte(data, tmp_path):
    for name, options in (("tuple_uint8", {}), ("no_labels", {}), ("float32_batch10", {"batch_size": 10})):
        real = data / "tfdata" / name
        mnistlab.export(Recipe().plan(mnistlab.load(real)), tmp_path / name, "tfdata", **options)
        assert (tmp_path / name / SHARD).read_bytes() == next(real.rglob("*.snapshot")).read_bytes()
        assert (tmp_path / name / "train/dataset_spec.pb").read_bytes() == (
            real / "dataset_spec.pb"
        ).read_bytes()


def test_framing_matches_the_published_check_value():
    masked = (((0xE3069283 >> 15) | (0xE3069283 << 17)) + 0xA282EAD8) % 2**32
    record = tfrecord.framed(b"123456789")
    assert (record[:8], record[12:]) == (struct.pack("<Q", 9), b"123456789" + struct.pack("<I", masked))


@pytest.mark.parametrize("compression", ["none", "gzip", "zlib", "snappy"])
def test_a_cut_or_changed_file_is_never_a_shorter_dataset(saved, compression):
    out = saved(compression=compression)
    whole = (out / SHARD).read_bytes()
    flipped = [
        whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (0, len(whole) // 2, len(whole) - 1)
    ]
    for content in (
        b"",
        whole[:5],
        whole[:815],
        whole[:845],
        whole[:-1],
        whole + b"\0",
        whole + whole,
        *flipped,
    ):
        (out / SHARD).write_bytes(content)
        with pytest.raises(MnistlabError, match="train"):
            mnistlab.load(out / "train")


def test_a_small_file_may_not_expand_without_limit(saved, monkeypatch):
    monkeypatch.setattr("mnistlab.formats.file.ALWAYS_ALLOWED", 0)
    monkeypatch.setattr("mnistlab.formats.file.MAX_RATIO", 2)
    with pytest.raises(MnistlabError, match="expands"):
        mnistlab.load(saved(compression="gzip"))


def test_hints_choose_among_components(data):
    folder = data / "tfdata/dict_28x28x1"
    assert mnistlab.load(folder, label_column="none").labels is None
    with pytest.raises(MnistlabError, match=r"no 'class'.*: label"):
        mnistlab.load(folder, labels="class")


def test_split_folders_open_together_also_from_a_zip(sample, tmp_path):
    plan = Recipe(split={"train": 0.5, "test": 0.5}).plan(sample[::100])
    mnistlab.export(plan, tmp_path / "out", "tfdata", compression="gzip")
    for name in ("manifest.json", "index.csv"):
        (tmp_path / "out" / name).unlink()
    dataset = mnistlab.load(shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "out"))
    assert dataset.splits == ("train", "test")
    assert np.array_equal(dataset["test"].images, plan.arrays("test")[0])


@pytest.mark.parametrize("name", ["fashion_small", "binarized_small"])
def test_real_tfds_folders(data, name):
    dataset = mnistlab.load(data / "tfds" / name)
    for split, truth in truths(data, "tfds")[name].items():
        same(dataset[split], truth)
    assert dataset.info.name == name
    assert (dataset.value_range, dataset.class_names.get(1)) == (
        ((0, 255), "Trouser") if name == "fashion_small" else ((0, 1), None)
    )


@pytest.fixture
def prepared(data, tmp_path):
    return shutil.copytree(data / "tfds/fashion_small/1.0.0", tmp_path / "prepared")


def test_features_as_older_tfds_wrote_them(data, prepared):
    package = "tensorflow_datasets.core.features"
    image = {"shape": [None, None, 1], "dtype": "uint8", "encoding_format": "png"}
    content = {
        "image": {"type": f"{package}.image_feature.Image", "content": image},
        "label": {"type": f"{package}.class_label_feature.ClassLabel", "content": {"num_classes": 10}},
    }
    (prepared / "features.json").write_text(
        json.dumps({"type": f"{package}.features_dict.FeaturesDict", "content": content})
    )
    same(mnistlab.load(prepared)["test"], truths(data, "tfds")["fashion_small"]["test"])


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("dataset_info.json", '"48"', '"47"', "holds 48 examples"),
        ("dataset_info.json", '"48"', '"24", "24"', "00000-of-00002, which is missing"),
        ("dataset_info.json", '"tfrecord"', '"array_record"', "file_format"),
        ("dataset_info.json", "{", "[", "does not describe"),
        ("features.json", '"label"', '"kind"', "does not fit"),
        ("label.labels.txt", "Trouser\n", "", "9 classes"),
    ],
)
def test_a_tfds_folder_that_contradicts_itself(prepared, file, old, new, said):
    (prepared / file).write_text((prepared / file).read_text().replace(old, new))
    with pytest.raises(MnistlabError, match=said):
        mnistlab.load(prepared)


def test_what_tfds_cannot_hold_is_refused(sample, tmp_path):
    with pytest.raises(MnistlabError, match="split named 'all'"):
        mnistlab.export(
            Recipe().plan(mnistlab.from_arrays({"all": sample.images[:2]})), tmp_path / "a", "tfds"
        )
    with pytest.raises(MnistlabError, match="renumber"):
        mnistlab.export(
            Recipe().plan(mnistlab.from_arrays(sample.images[:2], [-1, 1])), tmp_path / "a", "tfds"
        )


def test_the_metadata_alone_asks_for_the_folder(data):
    with pytest.raises(MnistlabError, match="whole folder"):
        mnistlab.load(data / "tfdata/gzip/snapshot.metadata")


@pytest.mark.parametrize("lengths", [[5, 2] * 11, [3] * 9 + [1, 5] + [3] * 9, [4, 0, 9] * 7])
def test_records_are_found_whether_or_not_their_lengths_repeat(lengths, tmp_path, monkeypatch):
    monkeypatch.setattr(tfrecord, "_RECORDS_AT_ONCE", 4)
    payloads = [bytes([index]) * length for index, length in enumerate(lengths)]
    (tmp_path / "a").write_bytes(b"".join(map(tfrecord.framed, payloads)))
    [found] = tfrecord.records(files_in([tmp_path / "a"]))
    assert list(map(bytes, found.payloads())) == payloads
