"""Every format, as data. A format's module is imported only when it is used."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Literal, NamedTuple

from mnistlab.errors import SettingError
from mnistlab.formats.file import File
from mnistlab.wording import listing

# On first use, as few readers are ever asked; and without `re`'s own look-up, as they may be asked of many files.
_compiled: Callable[[Any, int], re.Pattern[Any]] = cache(re.compile)


class Reader(NamedTuple):
    """A file is this reader's if its name and its first bytes match the patterns given."""

    name: str
    module: str
    file_name: str = ""
    magic: bytes = b""
    scope: Literal["file", "folder", "tree", "classes"] = "file"
    """What makes one dataset. file: files named alike. folder: matching files in one folder, or in its
    split folders. tree: a matching file and everything below its folder. classes: folders of classes."""
    companions: str = ""
    """The names of files that are no dataset alone, but which the reader is given if they lie nearby."""

    def accepts(self, file: File) -> bool:
        if self.file_name and not _compiled(self.file_name, re.IGNORECASE).search(file.basename):
            return False
        return not self.magic or bool(_compiled(self.magic, re.DOTALL).match(file.head))

    def load(self) -> ModuleType:
        return import_module(f"mnistlab.formats.{self.module}")


class Writer(NamedTuple):
    name: str
    module: str
    summary: str
    options: Mapping[str, Any] = {}
    """Each option's default. A tuple lists the choices, the default first."""
    samples_last: bool = False
    """Whether it can hold that layout."""
    value_bytes: float | None = None
    """The least that a pixel's value takes up, where that is not simply its type's size."""

    def load(self) -> ModuleType:
        return import_module(f"mnistlab.formats.{self.module}")


# HEIC cannot be decoded. It is listed so that such photos are named as skipped rather than passed over.
PICTURE_NAMES = r"\.(png|jpe?g|jfif|bmp|gif|tiff?|webp|avif|p[bgpn]m|hei[cf])$"
is_picture = re.compile(PICTURE_NAMES, re.IGNORECASE).search
TABLE_NAMES = r"\.(csv|tsv|txt|data?|tra|tes|train|test)$|^[^.]*$"
META_NAMES = r"^(batches\.)?meta(\.txt)?$|_label_names\.txt$"
_LABEL_LISTS = (
    r"^(?!.*(map|name|dict|count).*\.[ct]sv$)"
    r".*(label|target|class|(?<![a-z])y(?![a-su-z])|(train|test)y).*\.(csv|tsv|txt)$"
)
_PIXEL_ROW = rb'(label(_\d+)?,)*pixel0\b|[^\0]*?([\w.+"-]{1,40}+(?<=[\d".])[,;|\t ]{1,30}+){15}'
_SPARSE_ROW = rb"(\xef\xbb\xbf)?(\s|#[^\n]*+|[-+.\d]++\s*?\n)*+[-+.,\d]++([ \t]++\d++:[-+.\deE]++){2}"
_ND4J_BUFFER = rb"\0[\x04-\x10](JAVACPP|HEAP|DIRECT|LONG_SHAPE|MIXED_DATA_TYPES)"

TEXT_TABLE = Reader("csv", "text_table", TABLE_NAMES, _PIXEL_ROW, companions=_LABEL_LISTS)

# The first that accepts a file reads it.
READERS = (
    Reader("tfdata", "tfdata", file_name=r"^snapshot\.metadata$", scope="tree"),
    Reader("tfds", "tfds", file_name=r"^features\.json$", magic=rb".*tensorflow_datasets", scope="tree"),
    Reader(
        "pictures",
        "pictures",
        file_name=PICTURE_NAMES,
        scope="classes",
        companions=r"\.(csv|tsv)$|(label|annotation|train|test|val).*\.txt$",
    ),
    Reader("idx", "idx", magic=rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x04]"),
    Reader("numpy", "npy", magic=rb"\x93NUMPY", companions=_LABEL_LISTS),
    Reader("minibatches", "minibatches", magic=rb"(|[\x01-\x7f]|\0\0.{14})" + _ND4J_BUFFER, scope="folder"),
    Reader("parquet", "parquet", magic=rb"PAR1"),
    Reader("matlab", "matlab", magic=rb"MATLAB \d|.{124}(\0\x01IM|\x01\0MI)"),
    Reader("hdf5", "hdf5", magic=rb"(|.{512}|.{1024}|.{2048})\x89HDF\r\n"),
    Reader("cifar", "cifar", r"^(.*_batch(_\d+)?|train|test|.*cifar.*)\.bin$", companions=META_NAMES),
    Reader("pickle", "pickles", magic=rb"\x80([\x02\x03][](}c)]|[\x04\x05]\x95)", companions=META_NAMES),
    Reader("pickle", "pickles", r"\.(pkl|pickle|p)$", rb"[\x80(}\]c]", companions=META_NAMES),
    Reader("amat", "amat", r"\.amat$"),
    Reader("libsvm", "libsvm", magic=_SPARSE_ROW),
    TEXT_TABLE,
)

_BATCHES = {"batch_size": 64, "pattern": "dataset-%d.bin"}

WRITERS = (
    Writer("npz", "npz", "One NumPy archive, as Keras ships MNIST", samples_last=True),
    Writer("npy", "npy", "A NumPy file for each array, ready to memory-map", samples_last=True),
    Writer("idx", "idx", "MNIST's own format and file names", {"compression": ("none", "gzip")}),
    Writer("csv", "text_table", "Kaggle's layout: a label, then a column for each pixel", value_bytes=2),
    Writer("amat", "amat", "Space-separated rows, as binarized MNIST is published", value_bytes=2),
    Writer(
        "parquet", "parquet", "Hugging Face datasets, with Image and ClassLabel features", value_bytes=0.1
    ),
    Writer("png", "pictures", "A folder for each class, for torchvision's ImageFolder", value_bytes=0.1),
    Writer(
        "tfdata",
        "tfdata",
        "For tf.data.Dataset.load",
        {"batch_size": 0, "compression": ("none", "gzip", "zlib", "snappy")},
    ),
    Writer("tfds", "tfds", "For TensorFlow Datasets' builder_from_directory", value_bytes=0.1),
    Writer("minibatches", "minibatches", "DL4J DataSet files, one for each batch", _BATCHES, value_bytes=4),
    Writer(
        "multi-minibatches",
        "minibatches",
        "DL4J MultiDataSet files, one for each batch",
        _BATCHES,
        value_bytes=4,
    ),
)


def writer(name: str) -> Writer:
    for candidate in WRITERS:
        if candidate.name == name:
            return candidate
    raise SettingError(f"Unknown format {name!r}. The formats are: {listing((w.name for w in WRITERS), 20)}.")
