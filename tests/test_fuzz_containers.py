"""Mutated TensorFlow and DL4J files end in a dataset or a MnistlabError, quickly and in little memory.

MNISTLAB_FUZZ_ROUNDS sets the number of inputs for each family.
"""

import os
import random
import shutil
import struct
import sys
import time
from collections import Counter

import numpy as np
import pytest

import mnistlab
from mnistlab import Recipe, cache
from mnistlab.formats.tensorflow import tfrecord
from mnistlab.loading import walk

ROUNDS = int(os.environ.get("MNISTLAB_FUZZ_ROUNDS", 250))
SECONDS_EACH = 5
SPARE_BYTES = 2**30
EDGES = [
    b"\0",
    b"\xff",
    b"\x7f",
    b"\x80",
    b"\1",
    b"\xff" * 9 + b"\1",
    b"\x7f\xff\xff\xff",
    b"\0" * 8,
    b"-1",
    b"null",
]
FAMILIES = {
    "tfrecord": [
        ("tfdata", {}, {}),
        ("tfdata", {"one_hot": True}, {"batch_size": 2}),
        *(("tfdata", {}, {"compression": name}) for name in ("gzip", "zlib", "snappy")),
        ("tfds", {}, {}),
        ("tfds", {"scale": (0, 1), "one_hot": True}, {}),
    ],
    "nd4j": [
        ("minibatches", {}, {"batch_size": 3}),
        ("minibatches", {"dtype": "float16", "layout": "channels_first"}, {}),
        ("multi-minibatches", {"layout": "channels_first"}, {"batch_size": 3}),
    ],
}


def mutated(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice((1, 1, 2, 4))):
        # Headers are near the start.
        at = chance.randrange(min(len(content), chance.choice((24, 120, 10**6))) + 1)
        piece = chance.choice((chance.randbytes(1), bytes([chance.randrange(32)]), chance.choice(EDGES)))
        removed = chance.choice((len(piece),) * 6 + (0, chance.randrange(9), len(content)))
        content[at : at + removed] = piece
    return bytes(content)


def mutated_behind_good_crcs(content, chance):
    payloads = []
    while content:
        [length] = struct.unpack_from("<Q", content)
        payloads.append(content[12 : 12 + length])
        content = content[16 + length :]
    chosen, seed = chance.randrange(len(payloads)), chance.random()
    # The same change to every second record keeps the elements alike, and so gets further.
    for index in chance.choice(([chosen], range(chosen % 2, len(payloads), 2))):
        payloads[index] = mutated(payloads[index], random.Random(seed))
    return b"".join(map(tfrecord.framed, payloads))


@pytest.fixture
def memory_cap():
    if sys.platform != "linux":
        pytest.skip("the cap on memory needs Linux")
    import resource

    import psutil

    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + SPARE_BYTES, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_DATA, before)


@pytest.mark.parametrize("family", FAMILIES)
def test_mutated_files(family, tmp_path, monkeypatch, memory_cap):
    monkeypatch.setenv("MNISTLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(walk, "_CLOCK_TICK", 0)  # The cache is emptied each round instead.
    source = mnistlab.from_arrays(np.arange(125, dtype="u1").reshape(5, 5, 5), [0, 1, 2, 1, 0])
    targets = []
    for index, (format, settings, options) in enumerate(FAMILIES[family]):
        out = mnistlab.export(Recipe(**settings).plan(source), tmp_path / str(index), format, **options).path
        for name in ("manifest.json", "index.csv", "README.md"):
            (out / name).unlink()
        for path in sorted(path for path in out.rglob("*") if path.is_file()):
            is_records = path.suffix.startswith((".snapshot", ".tfrecord")) and "compression" not in options
            ways = [
                mutated,
                *[mutated_behind_good_crcs] * 8 * is_records,
                *[mutated] * 2 * (path.suffix == ".snapshot"),
            ]
            targets += [(out, path, path.read_bytes(), way) for way in ways]
    chance, outcomes = random.Random(family), Counter()
    for turn in range(ROUNDS):
        out, path, content, way = chance.choice(targets)
        path.write_bytes(way(content, chance))
        start = time.monotonic()
        try:
            if family == "nd4j" and turn % 2:
                list(mnistlab.minibatches(path.parent))
            else:
                dataset = mnistlab.load(out)
                assert len(dataset.images[:]) == len(dataset) > 0
                if way is mutated and path.suffix == ".snapshot":
                    assert np.array_equal(dataset.images, source.images), "a change passed the CRCs"
            outcomes["read"] += 1
        except mnistlab.MnistlabError:
            outcomes["refused"] += 1
        assert time.monotonic() - start < SECONDS_EACH, path
        path.write_bytes(content)
        shutil.rmtree(cache.folder(), ignore_errors=True)
    print(family, dict(outcomes))
    assert outcomes["read"] and outcomes["refused"]
