import gzip
import hashlib
import io
import os
import re
import signal
import struct
import subprocess
import sys
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import mnistlab
from mnistlab import cache, progress
from mnistlab.formats.hints import Hints
from mnistlab.loading import download
from mnistlab.loading.catalogue import Download, entries
from mnistlab.loading.load import load_named

BREAST = "/breastmnist/breastmnist.npz"


class Handler(BaseHTTPRequestHandler):
    """Serves `server.files`: bytes, or a function that answers in its own way."""

    def do_GET(self):
        self.server.asked.append(self.path)
        answer = self.server.files.get(self.path)
        if answer is None:
            self.send_error(404)
        elif callable(answer):
            answer(self)
        else:
            self.send(answer, len(answer))

    def send(self, content, announced):
        self.send_response(200)
        self.send_header("Content-Length", str(announced))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("MNISTLAB_MIRROR", server.url + "/")
        monkeypatch.setenv("MNISTLAB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        yield server
        server.shutdown()


@pytest.fixture
def breast(data):
    return (data / "breastmnist/breastmnist.npz").read_bytes()


def idx(array):
    header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
    return gzip.compress(header + array.astype("u1").tobytes())


def publish(monkeypatch, name, files, **changes):
    """Make an entry stand for these files."""
    listed = [Download(n, f"sha256:{hashlib.sha256(c).hexdigest()}", len(c)) for n, c in files.items()]
    monkeypatch.setitem(entries(), name, entries()[name]._replace(files=tuple(listed), **changes))


def kept():
    return [path.name for path in cache.downloads().rglob("*") if path.is_file()]


def test_every_entry_is_complete():
    assert len(entries()) == 22 and "chestmnist" not in entries()
    for entry in entries().values():
        assert entry.title and entry.description and entry.version and entry.licence and entry.citation
        assert all(url.startswith("http") for url in (entry.homepage, *entry.mirrors))
        assert all(re.fullmatch(r"md5:[0-9a-f]{32}|sha256:[0-9a-f]{64}", f.checksum) for f in entry.files)
        assert not entry.is_downloaded()
    assert entries()["mnist"].download_bytes == 9912422 + 28881 + 1648877 + 4542
    assert entries()["qmnist"].download_bytes is None
    assert "NC" in entries()["dermamnist"].licence


def test_checksums_are_those_of_the_real_files(data):
    real = [
        (f, data / name / f.name)
        for name in ("mnist", "qmnist", "breastmnist")
        for f in entries()[name].files
    ]
    present = [(file, path.read_bytes()) for file, path in real if path.exists()]
    assert len(present) == 6
    for file, content in present:
        algorithm, digest = file.checksum.split(":")
        assert (len(content), hashlib.new(algorithm, content).hexdigest()) == (file.size, digest)


def test_fetched_once_with_progress_and_no_chatter(server, breast, monkeypatch, capfd):
    server.files[BREAST] = breast
    monkeypatch.setattr(progress, "INTERVAL", -1)
    shares = []
    with progress.reporting(
        lambda label, share: label.startswith("Downloading") and share and shares.append(share)
    ):
        dataset = mnistlab.load("breastmnist")
    assert len(shares) > 3 and shares == sorted(shares) and shares[-1] == 1
    assert dataset.split_sizes == {"train": 546, "validation": 78, "test": 156}
    assert (dataset.class_names[0], dataset.info.licence) == ("malignant", "CC BY 4.0")
    assert mnistlab.load("BreastMNIST").info.source == ("breastmnist",)
    assert server.asked == [BREAST] and entries()["breastmnist"].is_downloaded()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (None, "answered 404"),
        (b"<!doctype html>Sign in", "wrong checksum"),
        (lambda handler: handler.send(b"PK", 559580), "broke off"),
        (lambda handler: time.sleep(0.6), "in time"),
        (bytes(2 * 10**6), "sent more than"),
    ],
    ids=["absent", "page", "cut", "silent", "endless"],
)
def test_a_failure_keeps_nothing_and_says_what_to_put_where(server, monkeypatch, answer, said):
    monkeypatch.setattr(download, "TIMEOUT", 0.3)
    server.files[BREAST] = answer
    with pytest.raises(mnistlab.MnistlabError, match=said) as caught:
        mnistlab.load("breastmnist")
    assert str(cache.downloads() / "breastmnist") in str(caught.value)
    assert "breastmnist.npz from https://zenodo.org" in str(caught.value)
    assert kept() == []


def test_mirrors_are_tried_in_turn_and_a_dead_one_only_once(server, monkeypatch):
    files = {"train-images.gz": idx(np.ones((3, 28, 28))), "train-labels.gz": idx(np.arange(3))}
    mirrors = tuple(f"{server.url}/{name}/{{file}}" for name in ("dead", "wrong", "good"))
    publish(monkeypatch, "mnist", files, mirrors=mirrors)
    monkeypatch.delenv("MNISTLAB_MIRROR")
    server.files = {f"/good/{name}": content for name, content in files.items()} | {
        "/wrong/train-images.gz": b"?"
    }
    dataset = mnistlab.load("mnist")
    assert [path.split("/")[1] for path in server.asked] == ["dead", "wrong", "good", "good"]
    assert dataset.value_range == (0, 255)
    assert any("60,000 train" in note and "hold 3 train" in note for note in dataset.info.notes)


def test_files_put_there_by_hand_are_used_and_damage_is_repaired(server, breast):
    path = cache.downloads() / "breastmnist/breastmnist.npz"
    path.parent.mkdir(parents=True)
    path.write_bytes(breast)
    assert len(mnistlab.load("breastmnist")) == 780 and server.asked == []
    path.write_bytes(breast[:-1] + b"?")
    with pytest.raises(mnistlab.MnistlabError, match="damaged"):
        mnistlab.load("breastmnist")
    server.files[BREAST] = breast
    assert len(mnistlab.load("breastmnist")) == 780 and path.read_bytes() == breast


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals and limits")
def test_killed_or_out_of_space_nothing_is_kept(server, breast):
    halfway, release = threading.Event(), threading.Event()

    def stall(handler):
        handler.send(breast[:300000], len(breast))
        halfway.set()
        release.wait(20)

    server.files[BREAST] = stall
    code = "import mnistlab; mnistlab.load('breastmnist')"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        assert halfway.wait(20)
        os.kill(process.pid, signal.SIGKILL)
    release.set()
    assert not entries()["breastmnist"].is_downloaded()
    server.files[BREAST] = breast
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5)); "
    failed = subprocess.run([sys.executable, "-B", "-c", limit + code], capture_output=True, text=True)
    assert "MnistlabError: Could not save breastmnist.npz" in failed.stderr
    assert kept() == []


def test_a_path_wins_over_a_name_except_in_load_named(server, breast, tmp_path):
    (tmp_path / "breastmnist").mkdir()
    np.save(tmp_path / "breastmnist/images.npy", np.zeros((2, 8, 8), "u1"))
    server.files[BREAST] = breast
    assert len(mnistlab.load("breastmnist")) == 2
    assert len(load_named("breastmnist", Hints())) == 780
    with pytest.raises(mnistlab.MnistlabError, match="does not exist"):
        mnistlab.load(tmp_path / "kmnist")


@pytest.mark.parametrize(
    ("typed", "meant"), [("mnsit", "mnist"), ("fashion", "fashion-mnist"), ("emnist", "emnist-letters")]
)
def test_a_near_miss_is_named(server, typed, meant):
    with pytest.raises(mnistlab.MnistlabError, match=f"Did you mean.* {meant}"):
        mnistlab.load(typed)
    assert server.asked == []


def test_a_mirror_must_be_an_address(monkeypatch):
    monkeypatch.setenv("MNISTLAB_MIRROR", "some/folder")
    with pytest.raises(mnistlab.MnistlabError, match="MNISTLAB_MIRROR must be"):
        mnistlab.load("mnist")


def test_emnist_variants_share_one_archive(server, monkeypatch, sample):
    images, buffer = sample.images[:26], io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for variant, labels in (("letters", np.arange(1, 27)), ("digits", np.arange(26) % 10)):
            for split in ("train", "test"):
                stem = f"gzip/emnist-{variant}-{split}"
                archive.writestr(f"{stem}-images-idx3-ubyte.gz", idx(images.swapaxes(1, 2)))
                archive.writestr(f"{stem}-labels-idx1-ubyte.gz", idx(labels))
        archive.writestr("gzip/emnist-digits-mapping.txt", "".join(f"{n} {48 + n}\r\n" for n in range(10)))
    for name in ("emnist-letters", "emnist-digits"):
        publish(monkeypatch, name, {"gzip.zip": buffer.getvalue()})
    server.files["/emnist/gzip.zip"] = buffer.getvalue()
    letters = mnistlab.load("emnist/letters")
    assert np.array_equal(letters["test"].images, images)
    assert letters.class_names == dict(enumerate("abcdefghijklmnopqrstuvwxyz", 1))
    stored = mnistlab.load("emnist-digits", transpose=False)
    assert np.array_equal(stored["train"].images, images.swapaxes(1, 2)) and len(stored.class_names) == 10
    assert server.asked.count("/emnist/gzip.zip") == 1


def test_binarized_mnist_has_three_splits_and_no_labels(server, monkeypatch, sample):
    pixels = (sample.images[:4] > 127).astype("u1")
    text = "".join(" ".join(map(str, row.ravel())) + "\n" for row in pixels).encode()
    files = {file.name: text for file in entries()["binarized-mnist"].files}
    publish(monkeypatch, "binarized-mnist", files)
    server.files = {f"/binarized-mnist/{name}": content for name, content in files.items()}
    dataset = mnistlab.load("binarized_mnist")
    assert dataset.splits == ("train", "validation", "test") and dataset.labels is None
    assert dataset.value_range == (0, 1) and np.array_equal(dataset["test"].images, pixels)
