"""The audit against cleanlab and the map against UMAP, on Fashion-MNIST with an empty cache.

For a quick trial on fewer images: python benchmarks/bench_audit.py 5000
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import FASHION, Result, empty_cache, in_peer_environment

import mnistlab

PEER_INPUT = """
import sys, time
import numpy as np
data = np.load(sys.argv[1])
x, y = data["x"], data.get("y")
x = x.reshape(len(x), -1) / np.float32(x.max())
"""

CLEANLAB = f"""{PEER_INPUT}
from cleanlab import Datalab
start = time.perf_counter()
lab = Datalab({{"y": y}}, label_name="y", verbosity=0)
lab.find_issues(features=x, issue_types={{"label": {{}}}})
np.save(sys.argv[2], 1 - lab.get_issues("label")["label_score"].to_numpy())
print(time.perf_counter() - start)
"""

UMAP = f"""{PEER_INPUT}
from umap import UMAP
start = time.perf_counter()
np.save(sys.argv[2], UMAP().fit_transform(x))
print(time.perf_counter() - start)
"""

OURS = """
import sys, time
import mnistlab, pandas, scipy.optimize  # As for the peers, imports are not counted.
from mnistlab.quality.layout import layout
ds = mnistlab.load(sys.argv[1])
start = time.perf_counter()
mnistlab.audit(ds).table if sys.argv[2] == "audit" else layout(ds)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(time.perf_counter() - start, int(peak) * 1024 / 1e6)
"""


def ours(job: str, path: Path) -> tuple[float, float]:
    """Seconds, and the peak resident megabytes, of a fresh process."""
    empty_cache()
    output = subprocess.check_output([sys.executable, "-c", OURS, path, job], text=True)
    seconds, megabytes = map(float, output.split())
    return seconds, megabytes


def run(scratch: Path, count: int = 70_000) -> Iterator[Result]:
    ds = mnistlab.load(FASHION)[:count]
    x, y = np.asarray(ds.images), ds.labels
    path, larger, answer = scratch / "audit.npz", scratch / "audit-larger.npz", scratch / "answer.npy"
    np.savez(path, x=x, y=y)

    seconds, megabytes = ours("audit", path)
    cleanlab = in_peer_environment(CLEANLAB, path, answer)
    yield Result(f"Whole audit of {count:,}", "cleanlab, labels alone", cleanlab, seconds, 5)
    yield Result(f"Peak memory of an audit of {count:,}", "the budget", 1500, megabytes, unit="MB")

    moves = [(down, across) for down in (-1, 0, 1) for across in (-1, 0, 1)] + [(0, 2)]
    np.savez(larger, x=np.concatenate([np.roll(x, move, (1, 2)) for move in moves]), y=np.tile(y, len(moves)))
    job = f"Whole audit of {len(moves) * count:,} shifted copies"
    yield Result(job, f"ten audits of {count:,}", len(moves) * seconds, ours("audit", larger)[0], 0.67)
    larger.unlink()

    umap = in_peer_environment(UMAP, path, answer)
    yield Result(f"Map of {count:,}", "umap-learn", umap, ours("map", path)[0], 3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MNISTLAB_CACHE"] = str(Path(folder, "cache"))
        for result in run(Path(folder), *map(int, sys.argv[1:])):
            print(result, flush=True)
