import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import numpy as np
import pytest
from making import assert_holds, idx, npy, picture, refusal, some_digits, table, write

import mnistlab
from mnistlab.formats import file


def zipped(files, method=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def tarred(files):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


PACKERS = {
    "a.zip": zipped,
    "stored.zip": lambda files: zipped(files, zipfile.ZIP_STORED),
    "a.tar": tarred,
    "a.tgz": lambda files: gzip.compress(tarred(files)),
    "a.tar.bz2": lambda files: bz2.compress(tarred(files)),
    "a.tar.xz": lambda files: lzma.compress(tarred(files)),
    "nested.zip": lambda files: zipped({"inner.tar": tarred(files)}),
}
CONTENTS = {
    "idx": lambda x, y: {"images.gz": gzip.compress(idx(x)), "labels": idx(y.astype("u1"))},
    "npy": lambda x, y: {"x.npy": npy(x), "y.npy": npy(y)},
    "csv": lambda x, y: {"train.csv": table(y, x).encode()},
    "png": lambda x, y: {f"{label}/{index}.png": picture(x[index]) for index, label in enumerate(y)},
}


@pytest.mark.parametrize("kind", CONTENTS)
@pytest.mark.parametrize("name", PACKERS)
def test_any_format_in_any_archive(name, kind, tmp_path):
    files = {f"deep/er/{inner}": content for inner, content in CONTENTS[kind](*some_digits(20)).items()}
    files |= {f"__MACOSX/{inner}": b"\0\5\26\7" for inner in files} | {"deep/.DS_Store": b"\0"}
    write(tmp_path, {name: PACKERS[name](files)})
    assert_holds(mnistlab.load(tmp_path / name), *some_digits(20))
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_an_archive_beside_its_unpacked_copy(tmp_path):
    files = CONTENTS["csv"](*some_digits())
    assert_holds(mnistlab.load(write(tmp_path, {"train.csv.zip": zipped(files), **files})), *some_digits())


@pytest.mark.parametrize("name", PACKERS)
def test_a_cut_archive(name, tmp_path):
    content = PACKERS[name](CONTENTS["npy"](*some_digits()))
    refusal(write(tmp_path, {name: content[: len(content) // 2]}), "cut short")


@pytest.mark.parametrize("name", ["a.zip", "stored.zip"])
def test_a_flipped_byte_is_noticed(name, tmp_path):
    content = bytearray(PACKERS[name](CONTENTS["npy"](*some_digits())))
    content[len(content) // 2] ^= 1
    refusal(write(tmp_path, {name: content}), "damaged")


@pytest.mark.parametrize("inner", ["../x.npy", "/tmp/x.npy", "a/../../x.npy", "C:\\x.npy", "..\\x.npy"])
@pytest.mark.parametrize("name", ["a.zip", "a.tar"])
def test_paths_outside_the_archive(name, inner, tmp_path):
    refusal(write(tmp_path, {name: PACKERS[name]({inner: npy(some_digits()[0])})}), "outside itself")


def test_links_in_a_tar_are_not_followed(tmp_path):
    write(tmp_path, {"private.npy": npy(some_digits()[0])})
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        link = tarfile.TarInfo("x.npy")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private.npy")
        archive.addfile(link)
    refusal(tmp_path / "a.tar", "no files")


@pytest.mark.parametrize("name", ["a.zip", "a.tgz", "a.tar.bz2", "a.tar.xz", "nested.zip"])
def test_the_limit_on_expansion(name, tmp_path, monkeypatch):
    monkeypatch.setattr(file, "ALWAYS_ALLOWED", 10**6)
    write(tmp_path, {name: PACKERS[name]({"x.npy": npy(np.zeros((4000, 28, 28), np.uint8))})})
    refusal(tmp_path, "expands to more than")


def test_the_limit_on_nesting(tmp_path):
    content = npy(some_digits()[0])
    for _ in range(8):
        content = gzip.compress(content)
    refusal(write(tmp_path, {"x.gz": content}), "packed more than 6 times")
