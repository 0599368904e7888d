"""A real Dask scheduler with worker processes, on loopback."""

import os
import signal
import threading
import time

import numpy as np
import pytest

import mnistlab
from mnistlab import Recipe, parallel
from mnistlab.cli import main
from mnistlab.quality.statistics import pixel_statistics

distributed = pytest.importorskip("distributed")

RECIPE = Recipe(split={"train": 0.8, "test": 0.2}, pad=1)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **options
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def source(sample, tmp_path):
    """Forty thousand digits that no earlier test has hashed."""
    shifts = [(down, across) for down in (0, 1) for across in (-1, 0, 1, 2)]
    np.save(
        tmp_path / "x.npy", np.concatenate([np.roll(sample.images[:], shift, (1, 2)) for shift in shifts])
    )
    np.save(tmp_path / "y.npy", np.tile(sample.labels, len(shifts)))
    return [tmp_path / "x.npy", tmp_path / "y.npy"]


def executed(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize("format", ["parquet", "tfds", "minibatches"])
def test_a_cluster_writes_the_same_bytes_and_the_client_reads_no_pixels(
    client, source, tmp_path, monkeypatch, format
):
    read, original = [], mnistlab.images.Images._read
    with monkeypatch.context() as patch:
        patch.setenv("MNISTLAB_CACHE", str(tmp_path / "other cache"))
        patch.setattr(
            mnistlab.images.Images,
            "_read",
            lambda self, rows, *out: (read.append(len(rows)), original(self, rows, *out))[1],
        )
        words = [
            "export",
            *source,
            "--out",
            tmp_path / "remote",
            "--format",
            format,
            "--split",
            "train=0.8,test=0.2",
            "--pad",
            1,
        ]
        assert main([*map(str, words), "--scheduler", client.scheduler.address]) == 0
    assert sum(read) < 1000
    mnistlab.export(RECIPE.plan(mnistlab.load(source)), tmp_path / "local", format)
    assert (tmp_path / "remote/manifest.json").read_text() == (tmp_path / "local/manifest.json").read_text()
    assert mnistlab.verify(tmp_path / "remote")


def test_statistics_on_a_cluster(client, source):
    ds, pixels, before = mnistlab.load(source), np.load(source[0]), executed(client)
    assert Recipe(standardize=True).plan(ds, client=client).statistics["mean"] == [
        pytest.approx(pixels.mean())
    ]
    assert executed(client) > before
    with parallel.on_cluster(client):
        np.testing.assert_allclose(pixel_statistics(ds, [4]).means[0], pixels[ds.labels == 4].mean(0))


def test_pixels_in_memory_are_not_sent(client, tmp_path):
    plan = Recipe().plan(mnistlab.from_arrays(np.ones((4, 2, 2))))
    with pytest.raises(mnistlab.MnistlabError, match="only in memory"):
        mnistlab.export(plan, tmp_path / "out", client=client)


def test_an_export_survives_a_killed_worker(client, source, tmp_path):
    plan, victim = Recipe(size=40).plan(mnistlab.load(source)), min(client.run(os.getpid).values())
    seen = []

    def kill_in_mid_export():
        while not (written := list(tmp_path.glob(".*/work/export/train/*"))):
            time.sleep(0.005)
        os.kill(victim, signal.SIGKILL)
        seen.append(len(written))

    threading.Thread(target=kill_in_mid_export, daemon=True).start()
    done = mnistlab.export(plan, tmp_path / "remote", "minibatches", client=client)
    assert 0 < seen[0] < mnistlab.verify(done) - 2
    assert done.manifest == mnistlab.export(plan, tmp_path / "local", "minibatches").manifest
