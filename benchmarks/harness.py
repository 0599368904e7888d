"""Side-by-side timing. Each `bench_*.py` has `run(scratch)`, which yields a Result for each job."""

import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

FASHION = Path(os.environ.get("MNISTLAB_BENCH_FASHION", "/usr/share/datasets/fashion-mnist"))


class Result(NamedTuple):
    job: str
    peer: str
    theirs: float
    ours: float
    target: float = 1.0
    """The least acceptable theirs / ours."""
    unit: str = "s"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(
    theirs: Callable[[], object],
    ours: Callable[[], object],
    rounds: int = 5,
    before: Callable[[], object] = list,
) -> tuple[float, float]:
    """Median seconds of each, taking turns. `before` runs untimed ahead of every turn."""
    times: tuple[list[float], list[float]] = ([], [])
    for _ in range(rounds):
        for work, taken in zip((theirs, ours), times, strict=True):
            before()
            taken.append(seconds(work))
    return statistics.median(times[0]), statistics.median(times[1])


def empty_cache() -> None:
    """`run.py` points MNISTLAB_CACHE into the scratch folder."""
    shutil.rmtree(os.environ["MNISTLAB_CACHE"], ignore_errors=True)


def in_peer_environment(code: str, *arguments: object) -> float:
    """Run code with the Python that has TensorFlow, cleanlab and UMAP. Its last line of output is its seconds."""
    command = [os.environ["MNISTLAB_BENCH_PEERS"], "-c", code, *map(str, arguments)]
    return float(subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()[-1])
