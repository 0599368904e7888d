import hashlib
import json
import struct
import threading

import numpy as np
import pytest

import mnistlab
from mnistlab import MnistlabError, Recipe
from mnistlab.formats import nd4j


def buffer(kind, values, dtype):
    """A buffer of the current mode, written out from the format's description."""
    values = np.asarray(values, dtype)
    return b"\0\x10MIXED_DATA_TYPES" + struct.pack(">QH", values.size, len(kind)) + kind + values.tobytes()


def array(values, kind=b"FLOAT", dtype=">f4", strides=None):
    values = np.array(values, dtype)
    strides = strides or [step // values.itemsize for step in values.strides]
    return buffer(b"LONG", [values.ndim, *values.shape, *strides, 0, 1, 99], ">i8") + buffer(
        kind, values, dtype
    )


@pytest.fixture
def folder(tmp_path):
    """Twelve batches of two images, each filled with its batch's number."""
    for number in range(12):
        content = b"\x03" + array(np.full((2, 1, 5, 6), number)) + array([[1, 0, 0], [0, 0, 1]])
        (tmp_path / f"dataset-{number}.bin").write_bytes(content)
    return tmp_path


def test_real_files_are_read_and_rebuilt_byte_for_byte(data):
    truths = json.loads((data / "nd4j/expected.json").read_text())
    from_values_alone = 0
    for path in (data / "nd4j").glob("*.bin"):
        truth, content = truths[path.name], path.read_bytes()
        rebuilt = bytes.fromhex(truth["prefix_hex"])
        cursor = nd4j.Cursor(content[len(rebuilt) :])
        for about in truth["arrays"]:
            stored = cursor.array()
            values = stored.values()
            little = values.astype(values.dtype.newbyteorder("<"))
            assert list(values.shape) == about["shape"]
            assert hashlib.sha256(little.tobytes()).hexdigest() == about["sha256"]
            if values.flags.c_contiguous:
                stored = nd4j.Stored.of(little, about["mode"])
                from_values_alone += 1
            rebuilt += b"".join(stored.pieces())
        assert rebuilt == content
    assert from_values_alone == 9


def test_the_default_export_of_real_mnist_is_dl4js_own_file(data, tmp_path):
    real = data / "nd4j/mnist-train-0.bin"
    dataset = mnistlab.load(real)
    assert (dataset.image_shape, dataset.value_range) == ((28, 28), (0, 1))
    pixels = mnistlab.from_arrays(np.rint(dataset.images[:] * 255).astype("u1"), dataset.labels)
    mnistlab.export(Recipe().plan(dataset), tmp_path / "same", "minibatches")
    assert (tmp_path / "same/train/dataset-0.bin").read_bytes() == real.read_bytes()
    mnistlab.export(Recipe().plan(pixels), tmp_path / "bytes", "multi-minibatches")
    content = (tmp_path / "bytes/train/dataset-0.bin").read_bytes()
    assert content[:16] == struct.pack(">4i", 1, 1, 0, 0) and len(content) == 15 + real.stat().st_size


def test_batches_come_by_number_afresh_and_writable(folder):
    for stray in ("notes.txt", "dataset-3.bin.bak", "dataset-07.bin", "dataset-x.bin"):
        (folder / stray).write_bytes((folder / "dataset-0.bin").read_bytes())
    batches = mnistlab.minibatches(folder)
    for _ in range(2):
        assert [batch.features[0].max() for batch in batches] == list(range(12))
    assert len(batches) == 12 and batches[-2].features[0].max() == 10 and len(batches[2:5]) == 3
    assert batches[0].labels[0].flags.writeable and batches[0].labels[0].dtype.isnative
    with pytest.raises(IndexError):
        batches[12]
    dataset = mnistlab.load(folder)
    assert dataset.images[::2, 0, 0].tolist() == list(range(12)) and dataset.labels.tolist() == [0, 2] * 12
    assert any("dataset-07.bin" in note for note in dataset.info.notes)


def test_the_preprocessor_changes_or_replaces_each_batch(folder):
    def halve(batch):
        batch.features[0] /= 2

    halved = mnistlab.minibatches(folder, preprocess=halve)
    assert (
        halved[4].features[0].max() == halved[4].features[0].max() == list(halved)[4].features[0].max() == 2
    )
    assert list(mnistlab.minibatches(folder, preprocess=lambda batch: batch.features[0].max())) == list(
        range(12)
    )


def test_reading_runs_ahead_on_another_thread(folder, monkeypatch):
    parse, second_read = nd4j.parse, threading.Event()

    def watched(content, shown):
        if shown.endswith("dataset-1.bin"):
            second_read.set()
        return parse(content, shown)

    monkeypatch.setattr(nd4j, "parse", watched)
    iterator = iter(mnistlab.minibatches(folder))
    next(iterator)
    assert second_read.wait(5)


@pytest.mark.parametrize("opener", [mnistlab.minibatches, mnistlab.load])
@pytest.mark.parametrize("number", [0, 5])
def test_a_gap_is_named(folder, opener, number):
    (folder / f"dataset-{number}.bin").unlink()
    with pytest.raises(MnistlabError, match=f"gap.* not dataset-{number}.bin"):
        opener(folder)


@pytest.mark.parametrize("keep", [0, 3, 100, -1])
def test_a_damaged_last_batch_is_no_stray(folder, keep):
    last = folder / "dataset-11.bin"
    last.write_bytes(last.read_bytes()[:keep])
    for attempt in (lambda: mnistlab.load(folder), lambda: list(mnistlab.minibatches(folder))):
        with pytest.raises(MnistlabError, match=r"dataset-11\.bin is cut short"):
            attempt()


@pytest.mark.parametrize("number", [0, 7, 11])
def test_the_odd_batch_among_many_is_named(folder, number):
    odd = folder / f"dataset-{number}.bin"
    first = mnistlab.minibatches(folder)[0]
    odd.write_bytes(b"\x03" + array(first.features[0]) + array(first.labels[0] * [[1], [0.5]]))
    with pytest.raises(MnistlabError, match=rf"dataset-{number}\.bin are not one-hot"):
        mnistlab.load(folder)
    odd.write_bytes(b"\x03" + array(np.zeros((2, 49))) + array(first.labels[0]))
    with pytest.raises(MnistlabError, match=rf"dataset-{number}\.bin holds float32 49 images"):
        mnistlab.load(folder)


def test_listed_files_and_other_patterns(folder):
    assert len(mnistlab.load([folder / "dataset-3.bin", folder / "dataset-9.bin"])) == 4
    for number in range(12):
        split, position = ("test", number - 9) if number > 8 else ("train", number)
        (folder / f"dataset-{number}.bin").rename(folder / f"mnist-{split}-{position:03}.nd4j")
    assert mnistlab.load(folder).split_sizes == {"train": 18, "test": 6}
    assert mnistlab.load(folder, pattern="mnist-test-%03d.nd4j").split_sizes == {"test": 6}
    assert len(mnistlab.minibatches(folder, "mnist-train-%03d.nd4j")) == 9
    with pytest.raises(MnistlabError, match="check the pattern"):
        mnistlab.minibatches(folder)


def test_a_missing_folder_is_not_created(tmp_path):
    with pytest.raises(MnistlabError, match="does not exist"):
        mnistlab.minibatches(tmp_path / "absent")
    assert not (tmp_path / "absent").exists()


def test_several_inputs_outputs_and_masks(tmp_path):
    first, second = np.arange(50).reshape(2, 25), np.arange(72).reshape(2, 1, 6, 6)
    arrays = [array(first), array(second, b"UBYTE", "u1"), array([[0, 1], [1, 0]]), array([[0.5, 2], [1, 3]])]
    masks = [array([[-1]]), array([[1], [0]], b"BOOL", "?")]
    metadata = struct.pack(">i", 1) + b"\xac\xed\0\5"
    (tmp_path / "dataset-0.bin").write_bytes(
        struct.pack(">4i", 2, 2, 2, 0) + b"".join(arrays + masks) + metadata
    )
    [batch] = mnistlab.minibatches(tmp_path)
    assert np.array_equal(batch.features[1], second) and batch.labels[1].tolist() == [[0.5, 2], [1, 3]]
    assert batch.features_masks[0] is None and batch.features_masks[1].tolist() == [[True], [False]]
    assert mnistlab.load(tmp_path).labels.tolist() == [1, 0]
    assert np.array_equal(mnistlab.load(tmp_path, images="1").images, second[:, 0])
    with pytest.raises(MnistlabError, match="not one-hot"):
        mnistlab.load(tmp_path, labels="1")


def test_an_autoencoders_data_set_with_a_mask_and_label_names(tmp_path):
    brain_float = array(np.full((2, 25), 0x3FC0), b"BFLOAT16", ">u2")
    (tmp_path / "dataset-0.bin").write_bytes(b"\x55" + brain_float + array([[1], [0]]) + b"\xac\xed\0\5")
    [batch] = mnistlab.minibatches(tmp_path)
    assert (batch.labels[0] == 1.5).all() and (batch.features_masks, len(batch.labels_masks)) == ([], 1)
    assert mnistlab.load(tmp_path).labels is None


@pytest.mark.parametrize("strides", [[26, 1], [24, 1], [0, 1], [-25, 1], [2**62, 1], [25, 2**59]])
def test_strides_may_not_leave_or_repeat_the_values(strides):
    with pytest.raises(MnistlabError, match="damaged"):
        nd4j.parse(b"\x01" + array(np.zeros((2, 25)), strides=strides), "file")


@pytest.mark.parametrize(
    "pattern", ["../%d.bin", "/tmp/%d", "a\\%d", "batch.bin", "%d-%d", "%s", ".%d", "%d\n", '"%d', "%999999d"]
)
def test_a_pattern_names_a_plain_file(sample, tmp_path, pattern):
    with pytest.raises(MnistlabError, match="pattern"):
        mnistlab.export(Recipe().plan(sample[:2]), tmp_path / "out", "minibatches", pattern=pattern)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("format", ["minibatches", "multi-minibatches"])
def test_the_snippet_runs_and_gives_what_dl4j_trains_on(sample, tmp_path, monkeypatch, format):
    colour = np.stack([sample.images[::500]] * 3, axis=-1)
    plan = Recipe().plan(mnistlab.from_arrays(colour, np.arange(1, 11)))
    done = mnistlab.export(plan, tmp_path / "out", format, batch_size=4, pattern="it's 100%% %02d.png")
    monkeypatch.chdir(done.path)
    exec(done.snippet, found := {})
    batches = list(found["batches_train"])
    assert sorted(path.name for path in (done.path / "train").iterdir()) == [
        f"it's 100% 0{n}.png" for n in range(3)
    ]
    features, labels = (
        np.concatenate([getattr(b, part)[0] for b in batches]) for part in ("features", "labels")
    )
    np.testing.assert_array_equal(features, colour.transpose(0, 3, 1, 2).astype("f4"), strict=True)
    np.testing.assert_array_equal(labels, np.eye(11, dtype="f4")[1:], strict=True)
    assert np.array_equal(mnistlab.load(done.path).images, colour)
