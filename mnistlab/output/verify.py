"""`verify`: checks an export, as a folder or a ZIP, against its manifest."""

import hashlib
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import IO

from mnistlab import parallel, progress
from mnistlab.errors import ExportError, disk_errors
from mnistlab.formats.manifest import FILE_NAME, Manifest
from mnistlab.wording import listing

_BLOCK = 2**22
_SMALL_FILE = 2**16
_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")


@dataclass
class Opened:
    """An export's manifest, and the files that are really there."""

    manifest: Manifest
    names: set[str]
    open: Callable[[str], IO[bytes]]

    def strangers(self) -> list[str]:
        """Files that the manifest does not list."""
        unlisted = self.names - self.manifest.files.keys() - {FILE_NAME}
        return sorted(name for name in unlisted if name.rpartition("/")[2] not in _LITTER)


@contextmanager
def opened(path: Path) -> Iterator[Opened]:
    def checked(names: set[str], open_file: Callable[[str], IO[bytes]]) -> Opened:
        if FILE_NAME not in names:
            raise ExportError(f"{path} is not an export: it has no {FILE_NAME}.")
        with open_file(FILE_NAME) as file:
            return Opened(Manifest.parse(file.read(), f"{path}/{FILE_NAME}"), names, open_file)

    with disk_errors(f"read {path}", "Check the path."):
        if path.is_dir():
            names = set(_files_below(str(path))) if (path / FILE_NAME).exists() else set()
            yield checked(names, lambda name: open(f"{path}/{name}", "rb", buffering=0))  # noqa: SIM115
            return
        try:
            with zipfile.ZipFile(path) as archive:
                yield checked({name for name in archive.namelist() if not name.endswith("/")}, archive.open)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
            raise ExportError(f"{path} is not a whole export ({error}). Copy or export it again.") from None


def _files_below(folder: str, prefix: str = "") -> Iterator[str]:
    """A link counts as a file."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _files_below(entry.path, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name


def verify(out: str | os.PathLike[str]) -> int:
    """Check every file's SHA-256 and return how many there are. Raises if any is missing, changed or added."""
    path = Path(out).expanduser()
    with opened(path.parent if path.name == FILE_NAME else path) as export:
        listed = export.manifest.files

        def is_changed(name: str) -> bool:
            digest, size = hashlib.sha256(), 0
            with export.open(name) as file:
                while block := file.read(min(_BLOCK, max(listed[name].size, 0) + 1)):
                    digest.update(block)
                    size += len(block)
                    progress.advance(len(block))
            return (size, digest.hexdigest()) != listed[name]

        present = [name for name in listed if name in export.names]
        # Small files spend their time in Python, where threads only get in each other's way.
        small = [name for name in present if listed[name].size < _SMALL_FILE]
        large = [name for name in present if listed[name].size >= _SMALL_FILE]
        with progress.step("Verifying", sum(file.size for file in listed.values())):
            changed = [*filter(is_changed, small), *compress(large, parallel.threaded(is_changed, large))]
        faults = {
            "Missing": sorted(listed.keys() - export.names),
            "Changed": changed,
            "Added": export.strangers(),
        }
    if any(faults.values()):
        found = " ".join(f"{kind}: {listing(names)}." for kind, names in faults.items() if names)
        raise ExportError(f"{out} does not match its manifest. {found} Copy or export it again.")
    return len(listed)
