"""Side-by-side timing. Each `bench_*.py` has `run(scratch)`, which yields a Result for each job."""

import json
import os
import re
import shutil
import statistics
import struct
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import mnistlab

FASHION = Path(os.environ.get("MNISTLAB_BENCH_FASHION", "/usr/share/datasets/fashion-mnist"))


class Result(NamedTuple):
    job: str
    peer: str
    theirs: float
    ours: float
    target: float = 1.0
    """The least acceptable theirs / ours."""
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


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


def in_peer_environment(code: str, *arguments: object) -> Any:
    """Run code with the Python that has TensorFlow, cleanlab and UMAP. Its last line is its answer, as JSON."""
    command = [os.environ["MNISTLAB_BENCH_PEERS"], "-c", code, *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout.splitlines()[-1])


class Run(NamedTuple):
    seconds: float
    peak_mb: float
    """Resident memory, mapped file pages included."""
    allocated_mb: float
    """Resident memory without mapped file pages."""


def process(*command: object) -> Run:
    """Run a whole process and watch its memory, on Linux."""
    peaks = {"VmHWM": 0.0, "RssAnon": 0.0}
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            status = Path(f"/proc/{child.pid}/status").read_text()
            for name, kilobytes in re.findall(r"(VmHWM|RssAnon):\s+(\d+)", status):
                peaks[name] = max(peaks[name], int(kilobytes) * 1024 / 1e6)
            time.sleep(0.005)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    return Run(time.perf_counter() - start, *peaks.values())


def colour_photos(fashion: mnistlab.Dataset) -> np.ndarray:
    """10,000 colour images of 64×64."""
    grey = mnistlab.Recipe(size=64).plan(fashion[:10_000]).arrays()[0]
    return np.stack([grey, grey[::-1], grey[:, ::-1]], -1)


def titled(results: Iterable[Result], title: str) -> Iterator[Result]:
    return (result._replace(job=f"{result.job}, {title}") for result in results)


def saved(path: Path, x: np.ndarray, y: np.ndarray | None) -> Path:
    np.savez(path, **({"x": x} if y is None else {"x": x, "y": y}))
    return path


def on_unusual_inputs(
    compare: Callable[[Path, np.ndarray, np.ndarray | None], Iterable[Result]], scratch: Path
) -> Iterator[Result]:
    """Each job's result on the small input where it does worst, then on a large one. BENCH_ALL=1 shows all."""
    fashion, random = mnistlab.load(FASHION), np.random.default_rng(0)
    x, y, colour = fashion.images[:10_000], np.array(fashion.labels[:10_000]), colour_photos(fashion)
    inputs = {
        "1,000 colour 64×64": (colour[:1000], y[:1000]),
        "10,000 noisy float": ((x / 255 + random.normal(0, 0.01, x.shape)).astype(np.float32), y),
        "10,000 in 1,000 classes": (x, np.arange(len(x)) % 1000),
        "10,000 unlabelled": (x, None),
        "30,000 of 8×8": (fashion.images[:30_000, 2:26:3, 2:26:3], np.array(fashion.labels[:30_000])),
        "10,000 colour 64×64": (colour, y),
    }
    worst: dict[str, Result] = {}
    for title, (images, labels) in inputs.items():
        (folder := scratch / "unusual").mkdir()
        if images is colour:
            yield from worst.values()
        for result in compare(folder, np.ascontiguousarray(images), labels):
            if result.job.endswith("again"):
                continue
            named = result._replace(job=f"{result.job}, {title}")
            if images is colour or os.environ.get("BENCH_ALL"):
                yield named
            else:
                worst[result.job] = min(worst.get(result.job, named), named, key=lambda one: one.ratio)
        shutil.rmtree(folder)


def shifted_copies(folder: Path, count: int) -> Path:
    """Plain IDX files of `count` different images: Fashion-MNIST, moved by a few pixels again and again."""
    fashion = mnistlab.load(FASHION)
    images, labels = fashion.images[:], fashion.labels.astype(np.uint8)
    folder.mkdir()
    with (folder / "train-images-idx3-ubyte").open("wb") as file:
        file.write(struct.pack(">4I", 0x803, count, 28, 28))
        for turn, start in enumerate(range(0, count, len(images))):
            shift = [(place + 1) // 2 * (-1) ** place for place in divmod(turn, 11)]
            file.write(np.roll(images[: count - start], shift, (1, 2)).data)
    (folder / "train-labels-idx1-ubyte").write_bytes(
        struct.pack(">2I", 0x801, count) + np.resize(labels, count).tobytes()
    )
    os.sync()
    return folder
