"""Makes the files that the loading tests open, with writers other than mnistlab's."""

import io
import struct
from functools import cache

import numpy as np
import pytest
from PIL import Image

import mnistlab

IDX_CODES = {"u1": 0x08, "i1": 0x09, "i2": 0x0B, "i4": 0x0C, "f4": 0x0D, "f8": 0x0E}


@cache
def _shuffled():
    sample = mnistlab.load("sample")
    order = np.random.RandomState(0).permutation(len(sample))[:2000]
    return sample.images[order], sample.labels[order]


def some_digits(count=60, start=0):
    return tuple(values[start : start + count].copy() for values in _shuffled())


def some_photos(count=20, side=32):
    """Smooth colour images."""
    small = np.random.RandomState(1).randint(0, 256, (count, 3, 3, 3), np.uint8)
    images = np.array([Image.fromarray(one).resize((side, side), Image.Resampling.BILINEAR) for one in small])
    return images, np.arange(count) % 10


def idx(array):
    header = struct.pack(f">HBB{array.ndim}I", 0, IDX_CODES[array.dtype.str[1:]], array.ndim, *array.shape)
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def picture(image, kind="png", **options):
    stream = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(stream, kind, **options)
    return stream.getvalue()


def table(*columns, header=(), delimiter=",", end="\n"):
    """Arrays side by side, a line for each sample."""
    cells = np.hstack(
        [np.asarray(values).reshape(len(values), -1).astype(str) for values in columns]
    ).tolist()
    return "".join(delimiter.join(row) + end for row in ([list(header)] if header else []) + cells)


def pixel_names(count=784):
    return [f"pixel{index}" for index in range(count)]


def write(folder, files):
    """Returns the folder."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def assert_holds(dataset, images, labels):
    assert dataset.images.dtype == images.dtype
    np.testing.assert_array_equal(np.asarray(dataset.images), images)
    assert (None if dataset.labels is None else dataset.labels.tolist()) == (
        None if labels is None else list(labels)
    )


def refusal(source, match, **hints):
    with pytest.raises(mnistlab.MnistlabError, match=match) as caught:
        mnistlab.load(source, **hints)
    return caught.value


def notes(dataset):
    return " ".join(dataset.info.notes)
