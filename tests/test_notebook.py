import os
import re
import secrets
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from browser import CHROMIUM, Tab, chromium
from playwright.sync_api import expect

import mnistlab
from mnistlab.dashboard.launch import free_port, is_listening

ROOT = Path(__file__).parents[1]
CELLS = [
    "import mnistlab\nds = mnistlab.load('sample')\nbrowser = ds.browse()\nbrowser",
    "print('chosen', browser.rows.tolist(), browser.selection.labels.tolist())",
    "lab = mnistlab.explore(mnistlab.from_arrays(ds.images[::10], ds.labels[::10]))",
    "print('recipe', lab.recipe.pad)",
]


@pytest.mark.parametrize("name", ["tour", "train-a-classifier"])
def test_the_examples_run(name, tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(ROOT / f"examples/{name}.ipynb", 4)
    nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("<img" in output.get("data", {}).get("text/html", "") for output in shown)
    if name == "train-a-classifier":
        assert float(re.search(r"accuracy: ([\d.]+)", str(shown))[1]) > 0.9


def test_outside_a_notebook_one_server_is_reused_and_ends_with_its_parent():
    code = (
        "import mnistlab, webbrowser; webbrowser.open = lambda url: print('opened', url)\n"
        "ds = mnistlab.load(); mnistlab.explore(ds); mnistlab.explore(ds[:9]); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-u", "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as script:
        first, second = [script.stdout.readline().split()[-1] for _ in range(4)][1::2]
        assert first != second and first.split("?")[0] == second.split("?")[0]
        [server] = psutil.Process(script.pid).children()
        port = server.net_connections()[0].laddr.port
        script.kill()
    deadline = time.monotonic() + 20
    while is_listening("127.0.0.1", port):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_handle_closes(sample, monkeypatch):
    monkeypatch.setattr("webbrowser.open", lambda url: None)
    lab = mnistlab.explore(sample)
    port = int(re.search(r":(\d+)/", lab.url)[1])
    assert is_listening("127.0.0.1", port)
    lab.close()
    assert not is_listening("127.0.0.1", port) and lab.recipe == mnistlab.Recipe()


@contextmanager
def jupyterlab(folder, with_proxy):
    port, token = free_port("127.0.0.1", 0), secrets.token_hex(8)
    options = [
        f"--port={port}", "--ip=127.0.0.1", f"--IdentityProvider.token={token}", "--no-browser", "--allow-root",
        "--LabApp.news_url=None", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly", "--ServerApp.log_level=ERROR",
    ]  # fmt: skip
    (folder / "jupyter_server_config.py").write_text(
        f"c.ServerApp.jpserver_extensions = {{'jupyter_server_proxy': {with_proxy}}}"
    )
    private = {"JUPYTER_CONFIG_DIR": str(folder), "JUPYTER_RUNTIME_DIR": str(folder / "run")}
    with subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options], cwd=folder, env=os.environ | private
    ) as server:
        try:
            while not is_listening("127.0.0.1", port):
                assert server.poll() is None
                time.sleep(0.1)
            yield f"http://localhost:{port}/lab/tree/a.ipynb?token={token}"
        finally:
            server.terminate()


@pytest.mark.skipif(not CHROMIUM, reason="install Chromium, or set MNISTLAB_TEST_CHROMIUM")
@pytest.mark.parametrize("with_proxy", [False, True])
def test_in_real_jupyterlab(tmp_path, with_proxy):
    pytest.importorskip("jupyterlab"), pytest.importorskip("jupyter_server_proxy")
    from nbformat import v4, write

    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    write(v4.new_notebook(cells=list(map(v4.new_code_cell, CELLS)), metadata=kernel), tmp_path / "a.ipynb")
    with jupyterlab(tmp_path, with_proxy) as url, chromium() as browser:
        page = browser.new_page(viewport={"width": 1600, "height": 1900})
        page.goto(url)
        page.get_by_text("| Idle").wait_for(timeout=90_000)

        def run(cell):
            page.locator(".jp-Cell .cm-content").nth(cell).click()
            page.keyboard.press("Control+Enter")

        run(0)
        grid = Tab(page)
        grid.part("filters").get_by_role("button", name="3").click()
        expect(grid.part("counts")).to_contain_text("500 filtered")
        grid.part("tiles").click(position={"x": 16, "y": 16})
        page.keyboard.press("Shift+ArrowRight")
        expect(grid.part("counts")).to_contain_text("2 selected")
        run(1)
        expect(page.get_by_text("chosen [1500, 1501] [3, 3]")).to_be_visible()

        run(2)
        tab = Tab(page, page.frame_locator("iframe[title=mnistlab]")).settle()
        assert ("/proxy/" in page.locator("iframe[title=mnistlab]").get_attribute("src")) == with_proxy
        tab.go("Preprocess").enter("Padding", 3)
        done = tab.go("Export").export(tmp_path / "export.zip")
        assert mnistlab.load(done).images.shape == (500, 34, 34)
        run(3)
        expect(page.get_by_text("recipe (3, 3)")).to_be_visible()
        zipfile.ZipFile(done).extract("dataset.npz", tmp_path)
        assert "Opened" in tab.go("Open").upload(tmp_path / "dataset.npz").text
