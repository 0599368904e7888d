"""One picture to bytes and back, for every format that stores encoded images."""

import io
import struct
import zlib

import numpy as np
from isal import isal_zlib
from PIL import Image, ImageOps, UnidentifiedImageError

from mnistlab.errors import ExportError
from mnistlab.formats.imaging.plain import PNG_SIGNATURE, plain_jpeg, plain_png
from mnistlab.formats.reading import MAX_IMAGE_VALUES
from mnistlab.formats.writing import Job
from mnistlab.images import Array
from mnistlab.wording import dimensions

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_GREY_MODES = {"1", "L", "LA", "La"}


class TooLarge(ValueError):
    """A sound picture with more pixels than a dataset's images may have."""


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
    packed = isal_zlib.compress(lines.data)
    return PNG_SIGNATURE + _chunk(b"IHDR", header) + _chunk(b"IDAT", packed) + _chunk(b"IEND")


def decode_picture(content: bytes, size: tuple[int, int] | None = None) -> Array:
    """A picture as a viewer shows it: upright, on white, (H, W) or (H, W, 3). ValueError if unreadable.

    It is uint8, unless it is grey with more than 8 bits. With `size` (height, width) it is always uint8,
    fitted inside that size in its own proportions and filled out with the colour of its edge.
    """
    try:
        # A JPEG that is to be fitted is decoded at a fraction of its size, which takes `Image.open`.
        plain = plain_png(content) or (None if size else plain_jpeg(content))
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


def _chunk(kind: bytes, body: bytes = b"") -> bytes:
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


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
