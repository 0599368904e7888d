"""One picture to bytes and back, for every format that stores encoded images."""

import io
import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from isal import isal_zlib
from PIL import Image, ImageOps, UnidentifiedImageError

from mnistlab.errors import ExportError
from mnistlab.formats.reading import MAX_IMAGE_VALUES
from mnistlab.formats.writing import Job
from mnistlab.images import Array
from mnistlab.wording import dimensions

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_PNG = b"\x89PNG\r\n\x1a\n"
_PNG_HEADER = struct.Struct(">16sII5s4x")
_PNG_START = _PNG + b"\0\0\0\rIHDR"
_PLAIN_MODES = {b"\x08\0\0\0\0": "L", b"\x08\x02\0\0\0": "RGB"}
_INERT_CHUNKS = {b"pHYs", b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"tIME", b"bKGD", b"sBIT"}
_GREY_MODES = {"1", "L", "LA", "La"}


class TooLarge(ValueError):
    """A sound picture with more pixels than a dataset's images may have."""


class _PlainPng(NamedTuple):
    """8-bit grey or RGB, with nothing that changes how it is shown. `Image.open` would take far longer."""

    mode: str
    width: int
    height: int
    packed: bytes

    def decoded(self) -> Image.Image:
        return Image.frombytes(self.mode, (self.width, self.height), self.packed, "zip", self.mode)


def require_pictures(job: Job) -> None:
    """Refuse output that an 8-bit picture cannot hold exactly."""
    if job.layout not in ("stored", "channels_last"):
        raise ExportError(
            f"The {job.format} format holds pictures, which have no {job.layout} layout. "
            "Set layout to stored, or export as npz."
        )
    for samples in job.splits.values():
        if samples.dtype != np.uint8:
            raise ExportError(
                f"The {job.format} format holds 8-bit pictures, not {samples.dtype} pixels. Leave out scale "
                "and standardize, or scale to 0,255 with dtype uint8, or export as npz."
            )


def encode_png(image: Array) -> bytes:
    """A uint8 (H, W), (H, W, 1) or (H, W, 3) image as a PNG file.

    Framed here because, for so small an image, Pillow's setting up takes several times the compression.
    """
    height, width = image.shape[:2]
    rows = image.reshape(height, -1)
    is_colour = rows.shape[1] > width
    lines = np.zeros((height, 1 + rows.shape[1]), np.uint8)
    lines[:, 1:] = rows
    if is_colour:  # Filter 2 stores the difference from the row above, which suits photographs.
        lines[:, 0] = 2
        lines[1:, 1:] -= rows[:-1]
    header = struct.pack(">IIBB3x", width, height, 8, 2 * is_colour)
    return _PNG + _chunk(b"IHDR", header) + _chunk(b"IDAT", isal_zlib.compress(lines.data)) + _chunk(b"IEND")


def decode_picture(content: bytes, size: tuple[int, int] | None = None) -> Array:
    """A picture as a viewer shows it: upright, on white, (H, W) or (H, W, 3). ValueError if unreadable.

    It is uint8, unless it is grey with more than 8 bits. With `size` (height, width) it is always uint8,
    fitted inside that size in its own proportions and filled out with the colour of its edge.
    """
    try:
        plain = _plain_png(content)
        picture = plain.decoded() if plain else _as_viewed(content, size)
        if size:
            return _fitted(picture, size)
    except TooLarge:
        raise
    except UnidentifiedImageError:
        raise ValueError("not a picture in a known format" if content else "empty file") from None
    except Exception as error:  # Pillow's many decoders share no family of errors.
        raise ValueError(str(error) or type(error).__name__) from error
    if picture.mode in ("L", "RGB"):
        shape = (picture.height, picture.width, 3)[: 2 if picture.mode == "L" else 3]
        return np.ndarray(shape, np.uint8, picture.tobytes())
    pixels = np.asarray(picture)
    return pixels.astype(np.uint16) if picture.mode.startswith("I;16") else pixels


def decode_alike(contents: Sequence[bytes]) -> Array | None:
    """Sound, plain PNGs of one size as one array, far quicker than one by one. None for any others.

    They are decoded as one tall picture. The black line above each is what PNG's filters assume there.
    """
    try:
        first = _plain_png(contents[0])
        if first is None:
            return None
        line = bytes(1 + first.width * len(first.mode))
        size = len(line) * first.height
        lines: list[bytes] = []
        for plain in map(_plain_png, contents):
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


def _chunk(kind: bytes, body: bytes = b"") -> bytes:
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


def _plain_png(content: bytes) -> _PlainPng | None:
    if len(content) < _PNG_HEADER.size or not content.startswith(_PNG_START):
        return None
    _, width, height, kind = _PNG_HEADER.unpack_from(content)
    if kind not in _PLAIN_MODES or not 0 < 3 * width * height <= MAX_IMAGE_VALUES:
        return None
    packed, start = [], len(_PNG)
    while (name := content[start + 4 : start + 8]) != b"IEND":
        end = start + 8 + int.from_bytes(content[start : start + 4])
        if zlib.crc32(content[start + 4 : end]).to_bytes(4) != content[end : end + 4]:
            raise ValueError("cut short or damaged")
        if name == b"IDAT":
            packed.append(content[start + 8 : end])
        elif name not in _INERT_CHUNKS and start > len(_PNG):
            return None
        start = end + 4
    return _PlainPng(_PLAIN_MODES[kind], width, height, b"".join(packed))


def _as_viewed(content: bytes, size: tuple[int, int] | None) -> Image.Image:
    picture: Image.Image = Image.open(io.BytesIO(content), formats=_FORMATS)
    is_deep = picture.mode[0] in "IF"
    mode = "L" if picture.mode in _GREY_MODES else "RGB"
    if size:
        # JPEG can decode at a half to an eighth of its size. Which side is the height is not known yet.
        picture.draft(None, (2 * max(size),) * 2)
    elif picture.width * picture.height * (1 if is_deep else len(mode)) > MAX_IMAGE_VALUES:
        raise TooLarge(f"{dimensions(picture.size[::-1])} is too large for a dataset's images")
    ImageOps.exif_transpose(picture, in_place=True)
    if is_deep:
        return picture
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert(mode)


def _fitted(picture: Image.Image, size: tuple[int, int]) -> Array:
    if picture.mode not in ("L", "RGB"):
        deep = np.nan_to_num(np.asarray(picture, np.float32))
        white = 65535 if picture.mode != "F" else max(deep.max(), 1)
        picture = Image.fromarray((deep * (255 / white)).clip(0, 255).round().astype(np.uint8))
    scale = min(size[0] / picture.height, size[1] / picture.width)
    height, width = max(1, round(picture.height * scale)), max(1, round(picture.width * scale))
    inner = np.asarray(picture.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=3))
    if (height, width) == size:
        return inner
    edge = np.concatenate([inner[0], inner[-1], inner[:, 0], inner[:, -1]])
    fitted = np.full((*size, *inner.shape[2:]), np.median(edge, axis=0), np.uint8)
    top, left = (size[0] - height) // 2, (size[1] - width) // 2
    fitted[top : top + height, left : left + width] = inner
    return fitted
