"""Fetches a catalogue entry's files: mirrors in turn, checked, and whole or absent."""

import hashlib
import io
import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from mnistlab import cache, parallel, progress
from mnistlab.errors import SettingError, SourceError, disk_errors
from mnistlab.formats.file import File
from mnistlab.loading.catalogue import Download, Entry
from mnistlab.loading.walk import files_in
from mnistlab.scratch import scratch_folder
from mnistlab.wording import byte_size

TIMEOUT = (10, 30)
"""Seconds to wait for a connection, and then for each piece of the answer."""

LARGEST_FILE = 2 * 10**9
"""Where to stop a download whose size is not published."""

_HASHED_AT_ONCE = 2**24


class _MirrorFailed(Exception):
    """Says in a few words why an address did not give the file."""


def fetch(entry: Entry) -> list[Path]:
    """The entry's files, downloaded unless they are already there and intact."""
    missing = [wanted for wanted in entry.files if not _is_intact(entry.folder / wanted.name, wanted)]
    mirrors = _mirrors(entry) if missing else []
    for index, wanted in enumerate(missing):
        failures = []
        for mirror in mirrors:
            try:
                _retrieve(mirror.replace("{file}", wanted.name), wanted, entry.folder)
            except _MirrorFailed as failure:
                failures.append(f"{urlsplit(mirror).hostname} {failure}")
            else:
                mirrors = list(dict.fromkeys([mirror, *mirrors]))  # Wait for a dead mirror only once.
                break
        else:
            raise _not_fetched(entry, missing[index:], failures)
    return [entry.folder / wanted.name for wanted in entry.files]


def is_copy_of(file: File, published: Download) -> bool:
    """Whether a file has the published checksum. It is hashed again only if it has changed."""
    algorithm, _, wanted = published.checksum.partition(":")

    def hashed(_: cache.Shelf) -> str:
        digest, content = hashlib.new(algorithm, usedforsecurity=False), file.content()
        with progress.step(f"Checking {file.basename}", len(content)):
            for span in parallel.spans(len(content), _HASHED_AT_ONCE):
                digest.update(content[span].data)
                progress.advance(span.stop - span.start)
        return digest.hexdigest()

    if published.size not in (None, file.identity[0]):
        return False
    return cache.entry(["checksum", algorithm, file.identity], hashed).facts == wanted


def _is_intact(path: Path, wanted: Download) -> bool:
    return os.path.isfile(path) and is_copy_of(files_in([path])[0], wanted)


def _mirrors(entry: Entry) -> list[str]:
    chosen = os.environ.get("MNISTLAB_MIRROR", "").strip().rstrip("/")
    if not chosen:
        return list(entry.mirrors)
    try:
        address = urlsplit(chosen)
    except ValueError:
        address = urlsplit("")
    if address.scheme not in ("http", "https") or not address.hostname:
        raise SettingError(f"MNISTLAB_MIRROR must be an http:// or https:// address, not {chosen!r}.")
    return [f"{chosen}/{name}/{{file}}" for name in (entry.name, entry.archive) if name]


def _retrieve(url: str, wanted: Download, folder: Path) -> None:
    import pooch
    import requests

    def silent(_: object) -> bool:
        return False

    remedy = "Free some space, or move the cache with MNISTLAB_CACHE."
    with disk_errors(f"save {wanted.name} in {folder}", remedy), scratch_folder(cache.downloads()) as work:
        pooch.get_logger().addFilter(silent)
        try:
            pooch.retrieve(url, wanted.checksum, wanted.name, work, downloader=partial(_transfer, wanted))
        except requests.Timeout as error:
            raise _MirrorFailed("did not answer in time") from error
        except requests.RequestException as error:
            raise _MirrorFailed("could not be reached, or broke off") from error
        except ValueError as error:
            raise _MirrorFailed("sent something with the wrong checksum") from error
        finally:
            pooch.get_logger().removeFilter(silent)
        folder.mkdir(exist_ok=True)
        (work / wanted.name).replace(folder / wanted.name)


def _transfer(wanted: Download, url: str, path: str, _: object) -> None:
    """A downloader for pooch: its own, with our progress and a limit on size."""
    import pooch

    most = wanted.size or LARGEST_FILE
    with ExitStack() as stack:

        def on_answer(response: Any, **_: object) -> None:
            stack.enter_context(response)
            if not response.ok:
                raise _MirrorFailed(f"answered {response.status_code}")
            announced = response.headers.get("content-length", "")
            total = int(announced) if announced.isdecimal() else most
            stack.enter_context(progress.step(f"Downloading {wanted.name}", total))

        transport = pooch.HTTPDownloader(
            chunk_size=2**16,
            timeout=TIMEOUT,
            hooks={"response": on_answer},
            # Asked to compress, some servers label a .gz file as an encoding, and it would arrive unpacked.
            headers={"Accept-Encoding": "identity"},
        )
        transport(url, stack.enter_context(_Receiver(io.FileIO(path, "w"), most)), None)


class _Receiver(io.BufferedWriter):
    """A file that counts progress, and stops a server that sends too much."""

    def __init__(self, file: io.FileIO, most: int) -> None:
        super().__init__(file)
        self._most = most

    def write(self, content: Any) -> int:
        if self.tell() + len(content) > self._most:
            raise _MirrorFailed(f"sent more than {byte_size(self._most)}")
        progress.advance(len(content))
        return super().write(content)


def _not_fetched(entry: Entry, missing: list[Download], failures: list[str]) -> SourceError:
    reasons = "; ".join(dict.fromkeys(failures))
    damaged = " The copy that is there is damaged." if os.path.isfile(entry.folder / missing[0].name) else ""
    lines = [f"  {file.name} from {entry.mirrors[0].replace('{file}', file.name)}" for file in missing]
    return SourceError(
        f"Could not download {missing[0].name} for {entry.title}: {reasons}.{damaged} "
        f"Try again, name a mirror with MNISTLAB_MIRROR, or put these files in {entry.folder}:\n"
        + "\n".join(lines)
    )
