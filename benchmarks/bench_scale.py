"""8.1 million images as plain IDX (6.4 GB). Needs about 30 GB of free disk."""

import os
import re
import shutil
import sys
from urllib.request import urlopen

import psutil
from bench_dashboard import filtering, launched
from browser import chromium
from harness import Result, empty_cache, process, seconds, shifted_copies

import mnistlab
from mnistlab.quality.statistics import pixel_statistics

LARGE = 8_100_000
SPLIT = {"train": 0.8, "test": 0.2}


def run(scratch):
    yield from growth(scratch)
    large = shifted_copies(scratch / "large", LARGE)
    command = [sys.executable, "-m", "mnistlab"]
    yield Result("`mnistlab info`, 8.1 million", "a limit", 2, process(*command, "info", large).seconds)

    def copy():
        with (
            (large / "train-images-idx3-ubyte").open("rb") as source,
            (scratch / "copy").open("wb") as target,
        ):
            shutil.copyfileobj(source, target, 2**22)

    copies, exports = [], []
    for _ in range(3):
        copies.append(seconds(copy))
        (scratch / "copy").unlink()
        empty_cache()
        os.sync()
        exports.append(
            process(*command, "export", large, "--out", scratch / "out", "--split", "train=0.8,test=0.2")
        )
        shutil.rmtree(scratch / "out")
        os.sync()
    middle = sorted(exports)[1]
    yield Result(
        "Stratified, shuffled export of 8.1 million, with checksums",
        "a plain copy",
        sorted(copies)[1],
        middle.seconds,
        0.25,
    )
    yield Result("Its allocated memory", "a limit", 1000, max(one.allocated_mb for one in exports), unit="MB")

    with chromium() as browser:
        empty_cache()
        with launched(browser, "sample", scratch) as (_, on_sample):
            pass
        with launched(browser, large, scratch) as (tab, on_large):
            yield Result(
                "Launch to 8.1 million on screen", "the sample's time + 2 s", on_sample + 2, on_large
            )
            yield Result("Filter 8.1 million, click to paint", "a limit", 0.3, filtering(tab.settle()))
            yield download(tab)


def download(tab):
    tab.page.route("**/download/*", lambda route: route.abort())
    tab.page.set_default_timeout(600_000)
    tab.go("Export").press(re.compile("Export$"))
    link, server = (
        tab.page.locator("a.download").evaluate("link => link.href"),
        psutil.Process(tab.server.pid),
    )

    def allocated():
        memory = server.memory_info()
        return (memory.rss - memory.shared) / 1e6

    before = peak = allocated()
    with urlopen(link) as answer:
        while answer.read(2**25):
            peak = max(peak, allocated())
    return Result("The server's memory during a 6.4 GB download", "just before it", before, peak, 0.95, "MB")


def growth(scratch):
    """Time per image at 7 million, against the best at 70,000 and 700,000."""
    times = {"load": [], "statistics": [], "export": []}
    for count in (70_000, 700_000, 7_000_000):
        folder = shifted_copies(scratch / "growing", count)
        jobs = {
            "load": lambda folder=folder: mnistlab.load(folder),
            "statistics": lambda folder=folder: pixel_statistics(mnistlab.load(folder), range(10)),
            "export": lambda folder=folder: mnistlab.export(
                mnistlab.Recipe(split=SPLIT).plan(mnistlab.load(folder)), scratch / "out"
            ),
        }
        for name, job in jobs.items():
            rounds = []
            for _ in range(3):
                empty_cache()
                rounds.append(seconds(job) / count * 1e9)
                shutil.rmtree(scratch / "out", ignore_errors=True)
            times[name].append(sorted(rounds)[1])
        shutil.rmtree(folder)
    for name, (small, middle, large) in times.items():
        yield Result(
            f"Time per image at 7 million: {name}",
            "its best at 70,000 or 700,000",
            min(small, middle),
            large,
            0.5,
            "ns",
        )
