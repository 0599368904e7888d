"""A killed process or a full disk loses nothing, leaves nothing that passes for whole, and is cleaned up after."""

import gzip
import signal
import subprocess
import sys

import numpy as np
import pytest

import mnistlab
from mnistlab import Decisions, Recipe, cache
from mnistlab.prepare.journal import Journal
from mnistlab.scratch import PREFIX, scratch_folder, sweep

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX resource limits")

# Past the limit on a file's size a write fails, as on a full disk, or the system kills the process in mid-write.
CUT_SHORT = """
import resource, signal, sys
import mnistlab
from mnistlab.prepare.journal import Journal
{prepare}
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
signal.signal(signal.SIGXFSZ, signal.{handler})
try:
    {work}
except mnistlab.MnistlabError as error:
    sys.exit(f"refused: {{error}}")
"""


@pytest.fixture(params=["killed", "disk full"])
def cut_short(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MNISTLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("MNISTLAB_DATA", str(tmp_path / "data"))

    def run(prepare, work):
        is_killed = request.param == "killed"
        code = CUT_SHORT.format(prepare=prepare, work=work, handler="SIG_DFL" if is_killed else "SIG_IGN")
        ended = subprocess.run([sys.executable, "-B", "-c", code], capture_output=True, text=True)
        assert ended.returncode == (-signal.SIGXFSZ if is_killed else 1), ended.stderr
        assert is_killed or (ended.stderr.startswith("refused: Could not") and "space" in ended.stderr), (
            ended.stderr
        )

    return run


def leftovers(folder):
    return list(folder.rglob(f"{PREFIX}*"))


@pytest.mark.parametrize(
    ("out", "format"), [("out", "npz"), ("out.zip", "png"), ("out", "parquet"), ("out", "tfdata")]
)
def test_during_an_export(cut_short, tmp_path, out, format):
    ds = mnistlab.load("sample")
    mnistlab.export(Recipe().plan(ds[:10]), out)
    cut_short(
        "plan = mnistlab.Recipe().plan(mnistlab.load()[:1000])",
        f"mnistlab.export(plan, {out!r}, {format!r}, force=True)",
    )
    assert mnistlab.verify(out) and len(mnistlab.load(out)) == 10
    mnistlab.export(Recipe().plan(ds), out, force=True)
    assert len(mnistlab.load(out)) == 5000 and not leftovers(tmp_path)


def test_during_a_cache_write(cut_short, tmp_path, sample):
    np.save("x.npy", sample.images)
    (tmp_path / "x.npy.gz").write_bytes(gzip.compress((tmp_path / "x.npy").read_bytes(), 1))
    cut_short("", "mnistlab.load('x.npy.gz')")
    np.testing.assert_array_equal(mnistlab.load("x.npy.gz").images, sample.images)
    assert not leftovers(tmp_path)


def test_during_a_saved_decision(cut_short):
    ds = mnistlab.from_arrays(np.zeros((100_000, 1, 1), np.uint8))
    Journal(ds).record("first", Decisions.on(ds, drop=[1]))
    prepare = "import numpy as np; ds = mnistlab.from_arrays(np.zeros((100_000, 1, 1), np.uint8))"
    cut_short(prepare, "Journal(ds).record('large', mnistlab.Decisions.on(ds, drop=range(90_000)))")
    Journal(ds).record("second", Decisions.on(ds, drop=[2]))
    assert mnistlab.saved_decisions(ds).drop == (1, 2)


def test_sweeping_spares_work_in_progress(tmp_path):
    with scratch_folder(tmp_path) as work:
        sweep(tmp_path)
        assert work.is_dir()
    assert not leftovers(tmp_path)


def test_the_cache_is_bounded_but_spares_what_is_in_use(tmp_path, monkeypatch):
    monkeypatch.setenv("MNISTLAB_CACHE", str(tmp_path))
    monkeypatch.setenv("MNISTLAB_CACHE_GB", "0.0035")
    built = []

    def entry(key):
        return cache.entry(
            key, lambda shelf: (built.append(key), shelf.append("a", np.full(10**6, key, np.uint8)))[1]
        )

    in_use = entry(0)
    for key in (1, 2, 3, 4, 5, 0, 5, 1):
        assert entry(key).arrays["a"][-1] == key
    assert (
        built == [0, 1, 2, 3, 4, 5, 1] and cache.usage()["decoded"] < 3.5e6 and not in_use.arrays["a"].any()
    )


def test_a_damaged_cache_entry_is_built_again(tmp_path, monkeypatch, sample):
    monkeypatch.setenv("MNISTLAB_CACHE", str(tmp_path))
    assert len(mnistlab.load("sample")) == 5000
    for file in tmp_path.rglob("*.bin"):
        file.write_bytes(b"cut")
    np.testing.assert_array_equal(mnistlab.load("sample").images, sample.images)
