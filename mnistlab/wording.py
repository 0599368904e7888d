"""Numbers and lists as messages and pages show them."""

import re
from collections.abc import Iterable


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join items for a message, cutting a long list short."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: int, noun: str, plural: str = "") -> str:
    """'1 image', '2,000 images'."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def class_title(label: int, name: str) -> str:
    """'8 Bag', or only '8' where that is the name."""
    return name if name == str(label) else f"{label} {name}"


def byte_size(count: float) -> str:
    """'54.9 MB'."""
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.0f} {unit}" if unit == "bytes" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def dimensions(shape: Iterable[int]) -> str:
    """'28×28'."""
    return "×".join(map(str, shape))


def markdown_text(text: object) -> str:
    """Text that Markdown shows as it is, on one line: no image, link, HTML or emphasis."""
    escaped = re.sub(r"[\\`*_{}\[\]()<>#+!|~$&:@-]", r"\\\g<0>", " ".join(str(text).split()))
    # Renderers make links of addresses, and dashes of '--', after unescaping; an invisible joiner stops them.
    return re.sub(r"(\\:(?=\S)|\\@|www(?=\.)|\\-(?=\\[->]))", "\\1\u2060", escaped)
