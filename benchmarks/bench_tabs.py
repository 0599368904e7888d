"""Ten tabs with an upload each, then 1,000 interactions: nothing mixes, and memory and files level off."""

import os
from pathlib import Path

import numpy as np
import psutil
from browser import Tab, chromium, dashboard
from harness import FASHION, Result

import mnistlab

TABS, ROUNDS = 10, 10


def run(scratch):
    fashion = mnistlab.load(FASHION)
    own = [fashion[index * 2000 : (index + 1) * 2000] for index in range(TABS)]
    with dashboard(cwd=scratch) as server, chromium() as browser:
        tabs = [Tab.open(browser, server.url) for _ in own]
        for tab, ds in zip(tabs, own, strict=True):
            np.savez(scratch / "mine.npz", x=ds.images, y=ds.labels)
            tab.go("Open").upload(scratch / "mine.npz").go("Browse")
        readings = []
        for turn in range(ROUNDS):
            for tab, ds in zip(tabs, own, strict=True):
                ten_interactions(tab, ds, turn, scratch)
            memory = psutil.Process(server.pid).memory_info()
            files = Path(os.environ["MNISTLAB_CACHE"], "dashboard").rglob("*")
            readings.append(
                ((memory.rss - memory.shared) / 1e6, sum(file.stat().st_size for file in files) / 1e6)
            )
    for index, what in enumerate(("memory", "temporary files")):
        half, whole = readings[ROUNDS // 2 - 1][index], readings[-1][index]
        yield Result(
            f"The server's {what} after 1,000 interactions in ten tabs", "after 500", half, whole, 0.9, "MB"
        )


def ten_interactions(tab, ds, turn, scratch):
    tab.press("Shuffle").press("Next page").click_tile(turn).press("Clear")
    tab.go("Preprocess").enter("Padding", 1 + turn % 2)
    exported = mnistlab.load(tab.go("Export").enter("Seed", turn).export(scratch / "export.zip"))
    tab.go("Browse")
    if not np.array_equal(np.sort(exported.images[:].sum((1, 2))), np.sort(ds.images[:].sum((1, 2)))):
        raise AssertionError("A tab was given another tab's images.")
