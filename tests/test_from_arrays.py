import numpy as np
import pandas as pd
import pytest
from making import assert_holds, pixel_names, some_digits, some_photos

from mnistlab import MnistlabError, from_arrays


def test_the_dataset_keeps_its_own_copy():
    images, labels = some_digits()
    dataset = from_arrays(images, labels)
    images[:], labels[:] = 0, 0
    assert_holds(dataset, *some_digits())
    assert dataset.images[:2].flags.writeable


def test_torch_tensors():
    torch = pytest.importorskip("torch")
    images, labels = some_digits()
    floats = torch.tensor(images[:, None], dtype=torch.float32, requires_grad=True)
    for tensor in (floats, floats.bfloat16()):
        assert_holds(from_arrays(tensor, torch.tensor(labels)), images.astype(np.float32), labels)
    assert_holds(from_arrays(list(torch.tensor(images)), list(torch.tensor(labels))), images, labels)


def test_frames():
    images, labels = some_digits()
    frame = pd.DataFrame(images.reshape(60, -1), columns=pixel_names())
    assert_holds(from_arrays(frame, pd.Series(labels.astype(str), dtype="category")), images, labels)
    assert_holds(from_arrays(frame.assign(label=labels)), images, labels)
    assert_holds(from_arrays(frame.assign(kind=labels), "kind"), images, labels)
    assert_holds(from_arrays(frame.astype("Int64"), pd.get_dummies(labels)), images.astype(np.int64), labels)


def test_load_digits():
    bunch = pytest.importorskip("sklearn.datasets").load_digits()
    for images in (bunch.data, bunch.images):
        dataset = from_arrays(images, bunch.target, bunch.target_names)
        assert_holds(dataset, bunch.images, bunch.target)
        assert dataset.value_range == (0, 16)


def test_text_labels_are_numbered_in_sorted_order_or_as_given():
    images, labels = some_digits(3)[0], ["dog", "cat", "dog"]
    dataset = from_arrays(images, labels)
    assert (dataset.labels.tolist(), dataset.class_names) == ([1, 0, 1], {0: "cat", 1: "dog"})
    dataset = from_arrays(images, pd.Series(labels), ["dog", "emu", "cat"])
    assert (dataset.labels.tolist(), dataset.class_names) == ([0, 2, 0], {0: "dog", 1: "emu", 2: "cat"})


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)])
def test_channels_first_or_last(axes):
    images, labels = some_photos()
    assert_holds(from_arrays(images.transpose(axes), labels), images, labels)


def test_splits():
    images, labels = some_digits()
    dataset = from_arrays({"test": images[50:], "val": images[:50]}, {"val": labels[:50]})
    assert dataset.split_sizes == {"validation": 50, "test": 10}
    assert dataset["test"].labels is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([np.zeros((3, 4))], "no square image"),
        ([np.zeros((3, 8, 8, 5))], "1 or 3 channels"),
        ([[np.zeros((8, 8)), np.zeros((9, 9))]], "one size"),
        ([np.zeros((0, 8, 8)), []], "no images"),
        (["path.csv"], "not a set of images"),
        ([None], "not a set of images"),
        ([np.zeros((2, 8, 8)), [1]], "counts differ"),
        ([np.zeros((2, 8, 8)), [1, None]], "no label"),
        ([np.zeros((2, 8, 8)), pd.Series(["a", pd.NA], dtype="string")], "no label"),
        ([np.zeros((2, 8, 8)), np.ma.array([1, 2], mask=[0, 1])], "masked"),
        ([np.zeros((2, 8, 8)), [1, 2], ["a", "b"]], "dict of label to name"),
        ([np.zeros((2, 8, 8)), [1, 2], {"a": 1}], "class_names must"),
        ([{"train": np.zeros((2, 8, 8))}, np.arange(2)], "by split"),
    ],
)
def test_bad_arrays(arguments, message):
    with pytest.raises(MnistlabError, match=message):
        from_arrays(*arguments)
