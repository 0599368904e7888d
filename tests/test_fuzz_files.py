"""Mutated files end in a dataset or a MnistlabError. MNISTLAB_FUZZ_ROUNDS sets how many of each are tried."""

import gzip
import os
import random
import shutil
from contextlib import suppress

import numpy as np
import pytest
from making import idx, npy, pixel_names, some_photos, table, write

import mnistlab
from mnistlab.loading import walk

ROUNDS = int(os.environ.get("MNISTLAB_FUZZ_ROUNDS", "150"))
INSERTS = [
    b"\0",
    b"\xff" * 4,
    b"\x7f\xff\xff\xff",
    b"\n",
    b"\r",
    b",",
    b";",
    b" ",
    b'"',
    b"-",
    b".",
    b"#",
    b"e999",
    b"nan",
    b"9" * 25,
]


def seeds(kind):
    images, labels = some_photos(12, 5)
    images, labels = images[..., 0], labels.astype(np.uint8)
    photos = some_photos(2)[0].reshape(2, -1)
    return {
        "idx": [
            {"images": idx(images), "labels": idx(labels)},
            {"a": idx(images.reshape(12, -1).astype("f4")), "a-labels": idx(np.eye(10, dtype="i4")[labels])},
            {"images.gz": gzip.compress(idx(images), mtime=0), "labels": idx(labels)},
        ],
        "npy": [
            {"x.npy": npy(images), "y.npy": npy(labels)},
            {"x.npy": npy(images / 255), "y.npy": npy(labels.astype(str))},
        ],
        "cifar": [
            {
                "data_batch_1.bin": np.insert(photos, 0, 3, axis=1).tobytes(),
                "batches.meta.txt": b"a\nb\nc\nd\n",
            },
            {"train.bin": np.insert(photos, [0, 0], 3, axis=1).tobytes()},
        ],
        "text": [
            {"a.csv": table(labels, images, header=["label", *pixel_names(25)]).encode()},
            {"a.data": table(images / 4, np.eye(10, dtype=int)[labels], delimiter=" ").encode()},
            {"a.amat": table(images // 128, labels, delimiter=" ").encode()},
            {
                "x.csv": table(images).encode(),
                "y.csv": table(range(12), labels, header=["id", "label"]).encode(),
            },
            {"a.txt": b"1 1:3 7:0.5 25:9\n2 2:4 3:1\n"},
        ],
    }[kind]


def mutated(content, chance):
    content = bytearray(content)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(1 + min(len(content), chance.choice([4, 16, 128, len(content)])))
        piece = chance.choice([chance.randbytes(1), bytes([chance.randrange(16)]), chance.choice(INSERTS)])
        end, new = chance.choice(
            [(at + len(piece), piece)] * 5
            + [(at, piece), (at + chance.randint(1, 9), b""), (len(content), b""), (at, content)]
        )
        content[at:end] = new
    return bytes(content)


@pytest.mark.parametrize("kind", ["idx", "npy", "cifar", "text"])
@pytest.mark.filterwarnings("error")
def test_mutated_files(kind, tmp_path, monkeypatch):
    originals, chance, opened = seeds(kind), random.Random(kind), 0
    monkeypatch.setattr(walk, "_CLOCK_TICK", 0)  # Safe, since the cache is emptied every round.
    monkeypatch.setenv("MNISTLAB_CACHE", str(tmp_path / "round/.cache"))
    for files in originals:
        assert len(mnistlab.load(write(tmp_path / "round", files)))
        shutil.rmtree(tmp_path / "round")
    for _ in range(ROUNDS):
        files = dict(chance.choice(originals))
        name = chance.choice(list(files))
        files[name] = mutated(files[name], chance)
        with suppress(mnistlab.MnistlabError):
            dataset = mnistlab.load(write(tmp_path / "round", files))
            assert np.asarray(dataset.images).shape == (len(dataset), *dataset.image_shape)
            assert dataset.value_range[0] < dataset.value_range[1]
            opened += 1
        shutil.rmtree(tmp_path / "round")
    assert 0 < opened < ROUNDS
