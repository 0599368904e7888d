"""Uploads and built exports. Each lives on disk for as long as some tab refers to it."""

import secrets
import weakref
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from mnistlab import cache
from mnistlab.errors import SourceError, disk_errors
from mnistlab.scratch import scratch_folder

if TYPE_CHECKING:
    from streamlit.runtime.uploaded_file_manager import UploadedFile


class Folder:
    """Removed when this object is no longer in use or, if the server is killed, by the next one."""

    def __init__(self) -> None:
        stack = ExitStack()
        with disk_errors(f"write to {cache.folder()}"):
            self.path = stack.enter_context(scratch_folder(cache.folder() / "dashboard"))
        weakref.finalize(self, stack.close)


class Upload(Folder):
    def __init__(self, files: Iterable["UploadedFile"]) -> None:
        super().__init__()
        self.paths: list[Path] = []
        for file in files:
            path = self.path / PureWindowsPath(file.name.replace("\0", "")).name
            if path in self.paths:
                raise SourceError(
                    f"Two of the files are called {path.name}. Upload their folders as one ZIP."
                )
            with disk_errors(f"store {path.name}"):
                path.write_bytes(file.getbuffer())
            self.paths.append(path)

    def without_folder(self, text: str) -> str:
        """A message with the names that the user knows."""
        return text.replace(f"{self.path}/", "").replace(f"{self.path}\\", "")


class Download(Folder):
    """A file that is served by a random token, never by its path."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name, self.file = name, self.path / "export.zip"
        token = secrets.token_hex(16)
        self.link = f"download/{token}"
        _downloads[token] = self


_downloads: weakref.WeakValueDictionary[str, Download] = weakref.WeakValueDictionary()


def _serve(request: Request) -> Response:
    download = _downloads.get(request.path_params["token"])
    if download is None or not download.file.exists():
        return PlainTextResponse("This export is no longer here. Export it again.", 404)
    # Any other media type would be gzipped on the way out, ten times slower.
    return FileResponse(download.file, filename=download.name, media_type="application/zip")


def routes_for(path: str, serve: Callable[[Request], Any], **options: Any) -> list[Route]:
    """Routes ignore server.baseUrlPath, so the second stands for any."""
    return [Route(base + path, serve, **options) for base in ("", "/{base:path}")]


ROUTES = routes_for("/download/{token}", _serve)
