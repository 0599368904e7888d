"""Starts the real dashboard on loopback and drives it in Chromium."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)

CHROMIUM = (
    os.environ.get("MNISTLAB_TEST_CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def dashboard(*words, cwd=None, command=(sys.executable, "-m", "mnistlab")):
    """Yields the server's process, with its address as `url`."""
    arguments = [*command, "explore", *map(str, words), "--no-browser", "--port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, cwd=cwd) as server:
        try:
            server.url = re.search(r"http\S+", server.stdout.readline())[0]
            yield server
        finally:
            server.kill()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=[*QUIET, "--enable-unsafe-swiftshader"]
        )
        yield browser
        browser.close()


class Tab:
    """A page of the dashboard, used as a person would: by what is written on it."""

    def __init__(self, page, root=None):
        self.page, self.root = page, root or page

    @classmethod
    def open(cls, browser, url, width=1280, height=720, **look):
        page = browser.new_context(viewport={"width": width, "height": height}, **look).new_page()
        tab = cls(page)
        tab.requests, tab.script_errors = [], []
        page.on("request", lambda request: tab.requests.append(request.url))
        page.on("pageerror", lambda error: tab.script_errors.append(str(error)))
        page.goto(url)
        return tab.settle()

    def settle(self):
        """Wait until the app has been idle for a moment."""
        self.root.locator(".heading, [data-testid=stAlert]").first.wait_for(timeout=60_000)
        self.root.locator("[data-testid=stApp]").evaluate(
            """app => new Promise(done => {
                let calm = 0;
                const timer = setInterval(() => {
                    const busy = app.dataset.testScriptState !== 'notRunning'
                        || app.querySelector('[data-testid=stSkeleton]');
                    calm = busy ? 0 : calm + 1;
                    if (calm > 8) { clearInterval(timer); done(); }
                }, 30);
            })"""
        )
        return self

    def go(self, name):
        self.root.get_by_test_id("stTopNavLink").filter(has_text=name).click()
        self.page.wait_for_timeout(100)
        return self.settle()

    def press(self, name, exact=True):
        roles = (self.root.get_by_role(role, name=name, exact=exact) for role in ("radio", "tab", "checkbox"))
        target = self.root.get_by_role("button", name=name, exact=exact)
        for other in roles:
            target = target.or_(other)
        target.first.click()
        return self.settle()

    def enter(self, label, value):
        field = self.root.locator(f'input[aria-label="{label}"]')
        field.fill(str(value))
        field.press("Enter")
        return self.settle()

    def pick(self, label, option):
        self.root.get_by_role("combobox", name=label).first.click()
        self.page.keyboard.type(option)
        self.root.get_by_role("option", name=option).first.click()
        self.page.keyboard.press("Escape")
        return self.settle()

    def toggle(self, label):
        self.root.get_by_test_id("stCheckbox").filter(has_text=label).locator("label").first.click()
        return self.settle()

    def upload(self, *paths):
        self.root.locator("input[type=file]").first.set_input_files(paths)
        self.page.wait_for_timeout(500)
        return self.settle()

    def download(self, button, path, exact=True):
        with self.page.expect_download(timeout=120_000) as started:
            self.root.get_by_role("button", name=button, exact=exact).click()
        started.value.save_as(path)
        self.settle()
        return path

    def export(self, path):
        return self.download(re.compile("Export$"), path)

    def part(self, name):
        """A part of the image grid."""
        return self.root.locator(f"[data-part={name}]")

    def click_tile(self, index, **options):
        """In the first line of tiles, at the default zoom."""
        self.part("tiles").click(position={"x": 16 + 32.5 * index, "y": 16}, **options)
        return self.settle()

    @property
    def text(self):
        return self.root.get_by_test_id("stMain").inner_text().replace("\u2060", "")
