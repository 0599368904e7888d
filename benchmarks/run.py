"""Runs the benchmarks and prints the table of docs/performance.md. Name some, such as `core`, to run only those."""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Result


def amount(value: float, unit: str) -> str:
    if unit == "s":
        return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s"
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def line(result: Result) -> str:
    ratio = result.ratio
    verdict = f"{result.target:.2g}×" if result.target < 10 else f"{result.target:.0f}×"
    shown = f"{ratio:.2f}×" if ratio < 9.995 else f"{ratio:.0f}×"
    times = (amount(value, result.unit) for value in (result.theirs, result.ours))
    cells = [
        result.job,
        result.peer,
        *times,
        shown,
        verdict + ("" if ratio >= result.target else " **missed**"),
    ]
    return f"| {' | '.join(cells)} |"


def run_one(name: str) -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))  # For the browser's driver.
    with TemporaryDirectory(prefix="mnistlab-bench-") as scratch:
        os.environ.update(MNISTLAB_CACHE=f"{scratch}/cache", MNISTLAB_DATA=f"{scratch}/decisions")
        for result in import_module(f"bench_{name}").run(Path(scratch)):
            print(line(result), flush=True)


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1")
    if sys.argv[1:2] == ["--one"]:
        run_one(sys.argv[2])
    else:
        print(
            "| Job | Peer or baseline | Theirs | Ours | Ratio | Target |\n|---|---|--:|--:|--:|--:|",
            flush=True,
        )
        every = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
        for name in sys.argv[1:] or every:
            # A process each, so that one's imports and memory do not colour the next.
            subprocess.run([sys.executable, __file__, "--one", name], check=True)
