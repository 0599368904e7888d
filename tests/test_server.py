"""Who the dashboard's server answers. Every request goes to our own server on loopback."""

import re
import signal
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from browser import CHROMIUM, Tab, chromium, dashboard

from mnistlab.dashboard.launch import free_port, is_listening

WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "A" * 22 + "==",
}


def status(url, path, body=None, **headers):
    connection = HTTPConnection(urlsplit(url).netloc, timeout=30)
    connection.request("POST" if body else "GET", path, body, headers=headers)
    try:
        return connection.getresponse().status
    finally:
        connection.close()


def test_by_default_only_this_machine_under_a_local_name():
    with dashboard() as server:
        url = server.url
        assert [c.laddr.ip for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"] == [
            "127.0.0.1"
        ]
        assert status(url, "/") == 200
        assert status(url, "/_stcore/stream", Origin=url.rstrip("/"), **WEBSOCKET) == 101
        for foreign in (
            {"Host": "other.test"},
            {"Origin": "http://other.test"},
            {"Origin": "http://localhost:1"},
            {"Origin": "null"},
        ):
            assert status(url, "/", **foreign) == status(url, "/download/a", **foreign) == 403
            assert status(url, "/_stcore/stream", **foreign, **WEBSOCKET) == 403
        assert status(url, "/download/" + "0" * 32) == 404
        assert status(url, "/grid/" + "0" * 32, "{}") == 400
        assert status(url, "/grid/a", "{}", Origin="http://other.test") == 403
        server.send_signal(signal.SIGINT)
        assert server.wait(30) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address")
def test_any_other_host_demands_the_token():
    with dashboard("--host", "127.0.0.2") as server:
        token = re.fullmatch(r"http://127.0.0.2:\d+(/\w{32}/)", server.url)[1]
        assert status(server.url, token) == 200
        for path in ("/", "/_stcore/health", "/download/a", token[:-2] + "/", token[:-1] + "x/"):
            assert status(server.url, path) == 403
        assert status(server.url, "/_stcore/stream", **WEBSOCKET) == 403
        assert status(server.url, f"{token}_stcore/stream", **WEBSOCKET) == 101


@pytest.mark.skipif(not CHROMIUM, reason="install Chromium, or set MNISTLAB_TEST_CHROMIUM")
def test_streamlit_run_serves_a_deep_link_and_its_download(tmp_path):
    port = free_port("127.0.0.1", 0)
    command = [
        sys.executable,
        "-m",
        "streamlit",
        "run",
        "app.py",
        f"--server.port={port}",
        "--server.headless=true",
    ]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1]) as server, chromium() as browser:
        try:
            while not is_listening("127.0.0.1", port):
                assert server.poll() is None
                time.sleep(0.1)
            tab = Tab.open(browser, f"http://127.0.0.1:{port}/export")
            assert tab.export(tmp_path / "a.zip").stat().st_size > 5000 * 784
        finally:
            server.kill()
