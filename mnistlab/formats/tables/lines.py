"""The lines of a text file that may be larger than memory."""

from collections.abc import Iterator

from mnistlab.errors import SourceError
from mnistlab.formats.file import File

_USUAL_LINE = 2**12
_LONGEST_LINE = 2**25


class Lines:
    def __init__(self, file: File) -> None:
        if file.head.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise file.error("is UTF-16 text. Save it as UTF-8 (in a spreadsheet, as CSV UTF-8).")
        self.file = file
        self.data = file.content().data
        self.start = 3 if file.head.startswith(b"\xef\xbb\xbf") else 0
        self.end = len(self.data)

    def __getitem__(self, span: slice) -> bytes:
        return self.data[span].tobytes()

    def after(self, position: int) -> int:
        """Where the next line begins."""
        for start in range(position, min(position + _LONGEST_LINE, self.end), _USUAL_LINE):
            near = self[start : start + _USUAL_LINE]  # `find` is many times quicker than a pattern.
            if ends := [start + at for at in (near.find(b"\r"), near.find(b"\n")) if at >= 0]:
                end = min(ends)
                return end + (2 if self[end : end + 2] == b"\r\n" else 1)
        if self.end - position > _LONGEST_LINE:
            raise self.file.error(f"has a line of over {_LONGEST_LINE:,} bytes. Save one image a line.")
        return self.end

    def each(self, position: int) -> Iterator[tuple[int, bytes]]:
        """Every line from `position` on, with where it begins."""
        while position < self.end:
            start, position = position, self.after(position)
            yield start, self[start:position].rstrip(b"\r\n")

    def spread(self, start: int, count: int) -> list[bytes]:
        """Up to `count` lines that are not blank, from all over the file: data may be sorted by class."""
        found, step, position = [], (self.end - start) // count, start
        for index in range(count):
            if (target := start + index * step) > position:
                position = self.after(target)
            if filled := next((pair for pair in self.each(position) if pair[1].strip(b" \t,;|")), None):
                found.append(filled[1])
                position = self.after(filled[0])
            else:
                break
        return found

    def blocks(self, start: int, stop: int | None = None, size: int = 2**20) -> list[slice]:
        """Runs of whole lines, each of about `size` bytes."""
        found, stop = [], self.end if stop is None else stop
        while start < stop:
            found.append(slice(start, start := min(self.after(min(start + size, stop)), stop)))
        return found

    def error(self, block: slice, index: int, problem: str) -> SourceError:
        """An error that names line `index` of a block by its number in the file."""
        above = (self[span].splitlines() for span in self.blocks(0, block.start))
        number = index + 1 + (sum(map(len, above)) if block.start > self.start else 0)
        return SourceError(f"{self.file.shown}, line {number:,}: {problem}")


def as_text(content: bytes) -> str:
    """Bytes that are not UTF-8 stay visible and distinct, so that two class names never merge."""
    return content.decode("utf-8-sig", "backslashreplace")
