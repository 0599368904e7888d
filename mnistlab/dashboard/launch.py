"""Starts the dashboard's server in this process."""

import gc
import os
import secrets
import signal
import socket
import sys
import threading
import time
import webbrowser
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import mnistlab
from mnistlab.dashboard import settings
from mnistlab.dashboard.guard import LOCAL_NAMES
from mnistlab.errors import SettingError

_FIRST_PORT = 8501


def serve(
    source: Sequence[str],
    hints: Mapping[str, Any],
    allow: Sequence[str],
    host: str,
    port: int | None,
    browse: bool,
) -> None:
    """Run until interrupted. A source that does not open is an error before anything listens."""
    if missing := [folder for folder in allow if not os.path.exists(os.path.expanduser(folder))]:
        raise SettingError(f"--allow {missing[0]}: there is no such folder.")
    importing = threading.Thread(target=_import_streamlit)
    importing.start()  # Unpacking leaves the interpreter free for this.
    try:
        dataset = settings.current.dataset = mnistlab.load(list(source) or "sample", **hints)
    finally:
        importing.join()
    settings.current.allowed += [
        *dataset.info.paths,
        *(Path(folder).expanduser().resolve() for folder in allow),
    ]
    token = settings.current.token = "" if host in LOCAL_NAMES else new_token()
    port = free_port(host, port)
    shown = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    address = f"http://{shown}:{port}/{token}{'/' if token else ''}"

    def announce() -> None:
        while not is_listening(host, port):
            time.sleep(0.02)
        print(f"mnistlab is at {address}\nPress Ctrl+C to stop it.", flush=True)
        if browse:
            webbrowser.open(address)

    threading.Thread(target=announce, daemon=True).start()
    _run(host, port)


def serve_notebook() -> None:
    """The server behind `explore`. Its input gives the port, token and handoff folder, and ends with the kernel."""
    port, settings.current.token, folder = (sys.stdin.readline().strip() for _ in range(3))
    settings.current.handoff = Path(folder)

    def stop_with_kernel() -> None:
        os.read(sys.stdin.fileno(), 1)
        signal.raise_signal(signal.SIGTERM)
        time.sleep(5)
        os._exit(0)

    threading.Thread(target=stop_with_kernel, daemon=True).start()
    _run("127.0.0.1", int(port))


def new_token() -> str:
    return secrets.token_hex(16)


def free_port(host: str, wanted: int | None) -> int:
    """`wanted` if it is free (0 for any), or else the first free one from 8501."""
    for port in range(_FIRST_PORT, _FIRST_PORT + 100) if wanted is None else [wanted]:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            with socket.create_server((host, port), family=family) as probe:
                return int(probe.getsockname()[1])
        except (OSError, OverflowError) as error:
            failure = error
    raise SettingError(
        f"Cannot listen on {host}, port {port}: {failure}. Choose another with --port or --host."
    )


def is_listening(host: str, port: int) -> bool:
    try:
        socket.create_connection(({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port), 1).close()
    except OSError:
        return False
    return True


def _import_streamlit() -> None:
    """Importing makes many objects that last and no garbage, so the collector need never look at them."""
    gc.disable()
    try:
        import_module("streamlit.web.cli")
    finally:
        gc.freeze()
        gc.enable()


def _run(host: str, port: int) -> None:
    from streamlit.web import cli

    # Streamlit would read every installed package's metadata in search of components. Ours is given inline.
    with suppress(ImportError):
        from streamlit.components.v2.component_manager import BidiComponentManager

        BidiComponentManager.discover_and_register_components = lambda *_, **__: None  # type: ignore[method-assign]

    package = Path(mnistlab.__file__).parent
    app = package / "_app" / "app.py" if (package / "_app").is_dir() else package.parent / "app.py"
    # As options, these outrank the user's environment. Headless, Streamlit offers to install nothing.
    options = {"server.address": host, "server.port": port, "server.headless": True, "server.baseUrlPath": ""}
    options |= {
        "browser.gatherUsageStats": False,
        "logger.hideWelcomeMessage": True,
        "logger.level": "warning",
    }
    if settings.current.token:
        options["server.allowedHosts"] = "*"  # The token stands in for the list: the name may be a proxy's.
    words = ["run", str(app), *(f"--{name}={value}" for name, value in options.items())]
    with suppress(KeyboardInterrupt), cli.main.make_context("streamlit", words) as context:
        cli.main.invoke(context)
