"""The dashboard in Chromium, against an empty Streamlit app with the same server settings."""

import shutil
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from browser import Tab, chromium
from harness import FASHION, Result, empty_cache, on_unusual_inputs, saved

from mnistlab.dashboard.launch import free_port, is_listening

ROOT = Path(__file__).parents[1]

EMPTY_APP = """
import streamlit as st
st.button("Again")
st.session_state.runs = st.session_state.get("runs", 0) + 1
st.text(st.session_state.runs)
"""

IS_ON_SCREEN = """first => [document, ...[...document.querySelectorAll("div")].map(div => div.shadowRoot)]
    .some(root => root?.querySelector(first))"""

# From the press to the first frame after the watched element has changed.
CLICK_TO_PAINT = """element => {
    window.timing = new Promise((done, fail) => {
        setTimeout(() => fail(new Error("nothing was painted")), 20000);
        let start;
        const read = () => element.dataset.painted ?? element.textContent, before = read();
        for (const type of ["pointerdown", "pointerup"]) addEventListener(type, event => {
            if (type === "pointerup" || !start) start = event.timeStamp;
        }, { capture: true, once: true });
        const observer = new MutationObserver(() => {
            if (read() === before) return;
            observer.disconnect();
            requestAnimationFrame(() => done((performance.now() - start) / 1000));
        });
        observer.observe(element, { attributes: true, characterData: true, childList: true, subtree: true });
    });
}"""


@contextmanager
def launched(browser, source, scratch, plain=EMPTY_APP):
    """Yields a tab on the first screen, and the seconds from launch to it. Without a source, `plain` runs."""
    port, page = free_port("127.0.0.1", 0), browser.new_page(viewport={"width": 1280, "height": 720})
    if source:
        command, first = (
            ["mnistlab", "explore", source, "--no-browser", "--port", port],
            "canvas[data-painted]",
        )
    else:
        shutil.copytree(ROOT / ".streamlit", scratch / ".streamlit", dirs_exist_ok=True)
        (scratch / "plain.py").write_text(plain)
        command = ["streamlit", "run", "plain.py", "--server.headless=true", f"--server.port={port}"]
        first = "[data-testid=stButton]"
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-m", *map(str, command)], cwd=scratch, **quiet) as server:
        try:
            while not is_listening("127.0.0.1", port) and server.poll() is None:
                time.sleep(0.005)
            page.goto(f"http://127.0.0.1:{port}", wait_until="commit")
            page.wait_for_function(
                IS_ON_SCREEN,
                arg=first,
            )
            tab = Tab(page)
            tab.server = server
            yield tab, time.perf_counter() - start
        finally:
            page.close()
            server.kill()


def click_to_paint(tab, watched, clicks):
    times = []
    for click in clicks:
        tab.page.wait_for_timeout(250)
        watched.evaluate(CLICK_TO_PAINT)
        click()
        times.append(tab.page.evaluate("timing"))
    return statistics.median(times)


def filtering(tab):
    pills = [tab.page.get_by_role("button", name=name, exact=True) for name in ("Coat", "Bag", "Dress")]
    return click_to_paint(tab, tab.part("tiles"), [pill.click for pill in pills] * 5)


def run(scratch):
    with chromium() as browser:
        empty, first, again = launches = [], [], []
        for _ in range(5):
            empty_cache()
            for source, times in zip((None, FASHION, FASHION), launches, strict=True):
                with launched(browser, source, scratch) as (_, seconds):
                    times.append(seconds)
        for job, times in (("Launch to 70,000 images on screen", first), ("Launch again", again)):
            yield Result(job, "empty Streamlit app", *map(statistics.median, (empty, times)), 1 / 1.4)

        with launched(browser, None, scratch) as (tab, _):
            floor = click_to_paint(
                tab, tab.page.get_by_test_id("stText"), [tab.page.get_by_text("Again").click] * 15
            )
        with launched(browser, FASHION, scratch) as (tab, _):
            tiles = tab.settle().part("tiles")
            picks = [
                lambda i=i: tiles.click(position={"x": 16 + 33 * i, "y": 16}, modifiers=["Control"])
                for i in range(15)
            ]
            times = {
                "Turn the page": click_to_paint(tab, tiles, [tab.part("next").click] * 15),
                "Select, back from Python": click_to_paint(tab, tiles, picks),
                "Filter by class": filtering(tab),
            }
            for job, seconds in times.items():
                yield Result(
                    f"{job}, click to paint", "an empty rerun (target: 70 ms)", floor, seconds, floor / 0.070
                )
            yield Result(
                "Lasso on the map of 70,000, release to paint",
                "an empty rerun (target: 500 ms)",
                floor,
                lasso(tab),
                floor / 0.5,
            )

        def browsing(folder, x, y):
            source, times = saved(folder / "source.npz", x, y), []
            for _ in range(3):
                empty_cache()
                with launched(browser, None, folder) as (_, theirs):
                    pass
                with launched(browser, source, folder) as (tab, ours):
                    turns = [tab.settle().part(way).click for way in ("next", "previous")] * 3
                    times.append((theirs, ours, click_to_paint(tab, tab.part("tiles"), turns)))
            theirs, ours, turn = map(statistics.median, zip(*times, strict=True))
            yield Result("Launch to images on screen", "empty Streamlit app", theirs, ours, 1 / 1.4)
            yield Result("Turn the page", "an empty rerun (target: 70 ms)", floor, turn, floor / 0.070)

        yield from on_unusual_inputs(browsing, scratch)


def lasso(tab):
    tab.go("Map")
    box = tab.page.locator(".nsewdrag").bounding_box(timeout=120_000)
    tab.settle()

    def loop(left):
        for index, (across, down) in enumerate(
            [(left, 0.3), (left + 0.2, 0.3), (left + 0.2, 0.7), (left, 0.7)]
        ):
            tab.page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"], steps=3)
            if not index:
                tab.page.mouse.down()
        tab.page.mouse.up()

    return click_to_paint(tab, tab.part("tiles"), [lambda i=i: loop(0.1 + 0.28 * (i % 3)) for i in range(5)])
