"""PNG and JPEG files of 8-bit grey or RGB, with nothing that changes how they are shown.

They go straight to Pillow's decoders: for a small picture, `Image.open` takes longer than the decoding.
"""

import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from isal import isal_zlib
from PIL import Image

from mnistlab.formats.reading import MAX_IMAGE_VALUES
from mnistlab.images import Array

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"

_PNG_HEADER = struct.Struct(">16sII5s4x")
_PNG_START = PNG_SIGNATURE + b"\0\0\0\rIHDR"
_PNG_MODES = {b"\x08\0\0\0\0": "L", b"\x08\x02\0\0\0": "RGB"}
_INERT_CHUNKS = {b"pHYs", b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"tIME", b"bKGD", b"sBIT"}

_JPEG_FRAME = struct.Struct(">4xBHHB")
_JPEG_MODES = {(8, 1): "L", (8, 3): "RGB"}
_FRAMES, _SCAN = {b"\xff\xc0", b"\xff\xc1", b"\xff\xc2"}, b"\xff\xda"
# Tables, restart interval, comment, JFIF, ICC and Adobe. Not APP1, whose Exif or XMP may turn the picture.
_INERT_SEGMENTS = {bytes([0xFF, code]) for code in b"\xc4\xdb\xdd\xfe\xe0\xe2\xee"}


class Plain(NamedTuple):
    mode: str
    width: int
    height: int
    decoder: str
    packed: bytes

    def decoded(self) -> Image.Image:
        modes = (self.mode, "") if self.decoder == "jpeg" else (self.mode,)
        return Image.frombytes(self.mode, (self.width, self.height), self.packed, self.decoder, *modes)


def decode_alike(contents: Sequence[bytes]) -> Array | None:
    """Sound, plain PNGs of one size as one array, far quicker than one by one. None for any others.

    They are decoded as one tall picture. The black line above each is what PNG's filters assume there.
    """
    try:
        first = plain_png(contents[0])
        if first is None:
            return None
        line = bytes(1 + first.width * len(first.mode))
        size = len(line) * first.height
        lines: list[bytes] = []
        for plain in map(plain_png, contents):
            if plain is None or plain[:3] != first[:3]:
                return None
            lines += line, isal_zlib.decompressobj().decompress(plain.packed, size + 1)
            if len(lines[-1]) != size:
                return None
        tall = first._replace(
            height=len(contents) * (first.height + 1), packed=zlib.compress(b"".join(lines), 0)
        )
        pixels = np.asarray(tall.decoded())
    except (ValueError, isal_zlib.error):  # type: ignore[misc]
        return None
    return pixels.reshape(len(contents), first.height + 1, *pixels.shape[1:])[:, 1:]


def _is_small(width: int, height: int) -> bool:
    return 0 < 3 * width * height <= MAX_IMAGE_VALUES


def plain_png(content: bytes) -> Plain | None:
    """None for any other file. ValueError if it fails its checksum."""
    if len(content) < _PNG_HEADER.size or not content.startswith(_PNG_START):
        return None
    _, width, height, kind = _PNG_HEADER.unpack_from(content)
    if kind not in _PNG_MODES or not _is_small(width, height):
        return None
    packed, start = [], len(PNG_SIGNATURE)
    while (name := content[start + 4 : start + 8]) != b"IEND":
        end = start + 8 + int.from_bytes(content[start : start + 4])
        if zlib.crc32(content[start + 4 : end]).to_bytes(4) != content[end : end + 4]:
            raise ValueError("cut short or damaged")
        if name == b"IDAT":
            packed.append(content[start + 8 : end])
        elif name not in _INERT_CHUNKS and start > len(PNG_SIGNATURE):
            return None
        start = end + 4
    return Plain(_PNG_MODES[kind], width, height, "zip", b"".join(packed))


def plain_jpeg(content: bytes) -> Plain | None:
    """Pillow's decoder trusts the size that it is given, so the segments must chain up with exactly one frame."""
    if not content.startswith(b"\xff\xd8"):
        return None
    frames, start = [], 2
    while (marker := content[start : start + 2]) != _SCAN:
        if marker in _FRAMES:
            frames.append(start)
        elif marker not in _INERT_SEGMENTS:
            return None
        start += 2 + int.from_bytes(content[start + 2 : start + 4])
    if len(frames) != 1 or frames[0] + _JPEG_FRAME.size > start or not content.endswith(b"\xff\xd9"):
        return None
    bits, height, width, channels = _JPEG_FRAME.unpack_from(content, frames[0])
    mode = _JPEG_MODES.get((bits, channels))
    return Plain(mode, width, height, "jpeg", content) if mode and _is_small(width, height) else None
