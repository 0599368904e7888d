"""`explore`: the whole dashboard inside a notebook's cell, or in the browser."""

import atexit
import subprocess
import sys
import time
import webbrowser
from contextlib import ExitStack, suppress
from functools import cache as once
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import mnistlab
from mnistlab import cache
from mnistlab.dashboard import launch
from mnistlab.dashboard.handoff import Handoff
from mnistlab.dataset import Dataset
from mnistlab.errors import MnistlabError, disk_errors
from mnistlab.prepare.recipe import Recipe
from mnistlab.scratch import scratch_folder

_DATASETS_ON_OFFER = 8
_START_SECONDS = 120
# The notebook may have found mnistlab through a path of its own.
_SERVE = "import sys; sys.path.append(sys.argv[1]); import mnistlab.dashboard.launch as l; l.serve_notebook()"


class _Server:
    """A process on loopback, behind a token. It ends when its input closes, so with this process."""

    def __init__(self) -> None:
        self._stack = ExitStack()
        with disk_errors(f"write to {cache.folder()}"):
            self._folder = self._stack.enter_context(scratch_folder(cache.folder() / "dashboard"))
            self._folder.chmod(0o700)
        self._offers: list[tuple[Dataset, Handoff]] = []
        self.port, self.token = launch.free_port("127.0.0.1", 0), launch.new_token()
        log = self._stack.enter_context(TemporaryFile())  # noqa: SIM115
        # A session of its own, so that interrupting a cell does not stop it.
        # -P keeps the user's files from shadowing modules.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", _SERVE, Path(mnistlab.__file__).parents[1]],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        atexit.register(self.stop)
        if self.process.stdin:
            self.process.stdin.write(f"{self.port}\n{self.token}\n{self._folder}\n".encode())
            self.process.stdin.flush()
        deadline = time.monotonic() + _START_SECONDS
        while not launch.is_listening("127.0.0.1", self.port):
            if self.process.poll() is not None or time.monotonic() > deadline:
                log.seek(0)
                said = log.read().decode(errors="replace")[-2000:]
                self.stop()
                raise MnistlabError(f"The dashboard did not start. It said:\n{said}")
            time.sleep(0.02)

    def offer(self, dataset: Dataset) -> Handoff:
        for offered, handoff in self._offers:
            if offered is dataset:
                return handoff
        self._offers.append((dataset, Handoff.offer(self._folder, dataset)))
        if len(self._offers) > _DATASETS_ON_OFFER:
            self._offers.pop(0)[1].withdraw()
        return self._offers[-1][1]

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.communicate(timeout=3)
        except (subprocess.TimeoutExpired, ValueError):
            self.process.kill()
            self.process.wait()
        self._offers.clear()
        self._stack.close()


_servers: list[_Server] = []


class Explorer:
    """The handle of a running dashboard."""

    def __init__(self, server: _Server, dataset: Dataset, height: int) -> None:
        self._server, self._handoff, self._height = server, server.offer(dataset), height
        self._recipe = Recipe()
        self._path = f"{server.token}/?dataset={self._handoff.key}"

    @property
    def url(self) -> str:
        """The address on this machine, token included."""
        return f"http://127.0.0.1:{self._server.port}/{self._path}"

    @property
    def recipe(self) -> Recipe:
        """The recipe as it now stands on the page."""
        self._recipe = self._handoff.recipe() or self._recipe
        return self._recipe

    def close(self) -> None:
        """Stop the server. `recipe` keeps its last value."""
        _ = self.recipe
        self._server.stop()

    def wait(self) -> None:
        """Keep a script alive until Ctrl+C."""
        with suppress(KeyboardInterrupt):
            self._server.process.wait()

    def __repr__(self) -> str:
        state = "running" if self._server.process.poll() is None else "closed"
        return f"<mnistlab dashboard, {state}>"  # No token: this text is saved with the notebook.

    def show(self) -> None:
        """Show the dashboard in the current cell."""
        from IPython.display import display

        display(_frame_type()(port=self._server.port, path=self._path, height=self._height))


def explore(dataset: Any = "sample", *, height: int = 720) -> Explorer:
    """Open the dashboard on a Dataset, or on anything that `load` takes. One server serves every call."""
    dataset = dataset if isinstance(dataset, Dataset) else mnistlab.load(dataset)
    if not _servers or _servers[0].process.poll() is not None:
        _servers[:] = [_Server()]
    explorer = Explorer(_servers[0], dataset, height)
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        explorer.show()
    else:
        print(f"mnistlab is at {explorer.url}")
        webbrowser.open(explorer.url)
        if shell is None and not hasattr(sys, "ps1") and sys.stdin and sys.stdin.isatty():
            atexit.register(explorer.wait)  # Or a script would take the dashboard with it at once.
    return explorer


@once
def _frame_type() -> Any:
    import anywidget
    import traitlets

    class Frame(anywidget.AnyWidget):
        _esm = Path(launch.__file__).with_name("embed.js").read_text("utf-8")
        port = traitlets.Int().tag(sync=True)
        path = traitlets.Unicode().tag(sync=True)
        height = traitlets.Int().tag(sync=True)

        def __repr__(self) -> str:
            return "<mnistlab dashboard: run this cell to see it>"

    return Frame
