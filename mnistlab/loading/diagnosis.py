"""Says why a file that should have been data is not."""

import re

from mnistlab.errors import SourceError
from mnistlab.formats.file import File
from mnistlab.formats.registry import READERS
from mnistlab.wording import listing

_BINARY_NAME = re.compile(
    r"ubyte$|idx\d-\w+$|\.(gz|bz2|xz|zip|tar|tgz|np[yz]|mat|h5|hdf5|parquet|pkl)$", re.I
)
_TEXT_NAME = re.compile(r"\.(csv|tsv|amat)$", re.IGNORECASE)
_OTHER_ARCHIVES = (b"7z\xbc\xaf", b"Rar!", b"\x28\xb5\x2f\xfd")


def fault_of(file: File) -> SourceError | None:
    """The fault of a file whose name promises data that it does not hold."""
    is_binary = _BINARY_NAME.search(file.name)
    if not (is_binary or _TEXT_NAME.search(file.name) or _BINARY_NAME.search(file.shown)):
        return None
    if fault := _failed_download(file):
        return fault
    if is_binary and not any(reader.accepts(file) for reader in READERS):
        return file.error(
            f"is not what its name says: it begins with {file.head[:8]!r}. Download or copy it again."
        )
    return None


def nothing_found(unread: list[File], given: list[File]) -> SourceError:
    """The error for a source in which no reader found anything."""
    for file in unread:
        if file.head.startswith(_OTHER_ARCHIVES):
            return file.error("is a 7z, RAR or Zstandard archive. Unpack it and open the result.")
        if any(file.shown == one.shown for one in given) and (fault := _failed_download(file)):
            return fault
    found = (
        f"No images found in {listing((file.shown for file in unread), 4)}."
        if unread
        else "There are no files to read."
    )
    return SourceError(f"{found} mnistlab reads {listing(dict.fromkeys(one.name for one in READERS), 20)}.")


def _failed_download(file: File) -> SourceError | None:
    if not file.head:
        return file.error("is empty. Download or copy it again.")
    if file.head.startswith(b"version https://git-lfs"):
        return file.error(
            "is a Git LFS pointer, not the data. Run `git lfs pull`, or download the file itself."
        )
    if re.match(rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)", file.head):
        return file.error("is a web page, not data: the download failed. Download the file itself again.")
    return None
