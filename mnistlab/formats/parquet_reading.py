"""Decodes a Parquet file into the cache: a wide table of pixels, or a column of images."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from mnistlab import cache, progress
from mnistlab.errors import HintNeeded
from mnistlab.formats.arrow_columns import (
    is_encoded,
    is_list,
    is_number,
    is_scalar,
    lacking,
    opened,
    values_of,
)
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.imaging.picture_stack import skipped_note, store_pictures
from mnistlab.formats.parquet_wide import store_wide
from mnistlab.formats.reading import NARROWEST_ROW
from mnistlab.formats.shelving import NUMBER_FORMS, shelve
from mnistlab.formats.tables.column_names import is_bookkeeping, label_columns, label_question
from mnistlab.formats.tables.columns import Layout
from mnistlab.images import Array
from mnistlab.wording import listing

_BATCH_IMAGES = 1024
_FORMS = (NUMBER_FORMS[0], np.asarray)


def store(file: File, hints: Hints, usual: str, shelf: cache.Shelf) -> dict[str, Any]:
    """Store the arrays that `columns.add_table` takes. Returns the layout, and the class names if any."""
    try:
        return _Parquet(file, hints, shelf).store(usual)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, OSError) and error.errno:  # The cache's disk failed, not the file.
            raise
        is_cut = file.content()[-4:].tobytes() != b"PAR1"
        fault = "is cut short" if is_cut else f"is damaged ({error})"
        raise file.error(f"{fault}. Download or copy it again.") from None


class _Parquet:
    def __init__(self, file: File, hints: Hints, shelf: cache.Shelf) -> None:
        self._file, self._hints, self._shelf = file, hints, shelf
        self._source = opened(file)
        self._schema = self._source.schema_arrow
        self._names: list[str] = self._schema.names
        self._classes = _class_names(self._schema)

    def store(self, usual: str) -> dict[str, Any]:
        count = self._source.metadata.num_rows
        if not count:
            return {}
        self._file.check_expansion(count * len(self._names))
        if len(set(self._names)) < len(self._names):
            raise self._file.error("has several columns of one name. Give each its own.")
        with progress.step(f"Reading {self._file.basename}", count):
            images = self._image_column()
            kept: Array | slice = slice(None)
            if images is None:
                layout = store_wide(self._file, self._source, self._hints, usual, self._shelf)
            else:
                layout, kept = self._of_images(images)
        others = self._source.read([self._names[c] for c in (*layout.labels, *layout.extras)])
        for column in layout.extras:
            self._shelf.append(str(column), values_of(others[self._names[column]].combine_chunks())[kept])
        if layout.labels:
            labels = [self._checked(others[self._names[c]].combine_chunks(), "label") for c in layout.labels]
            self._shelf.append("labels", np.column_stack(labels)[kept])
        classes = self._classes.get(self._names[layout.labels[0]]) if layout.labels else None
        are_pictures = images is not None and is_encoded(self._schema.field(images).type)
        return {"layout": vars(layout), "classes": classes, "are_pictures": are_pictures}

    def _image_column(self) -> str | None:
        kinds = zip(self._names, self._schema.types, strict=True)
        found = [name for name, kind in kinds if not is_number(kind) and (is_encoded(kind) or is_list(kind))]
        wanted = self._hints.images
        if wanted in found:
            return wanted
        likely = [name for name in found if is_encoded(self._schema.field(name).type)]
        likely = likely or [
            name for name in found if not label_columns([name]) and len(self._names) < NARROWEST_ROW
        ]
        if len(likely) > 1 or (wanted and found):
            advice = f"Choose with the hint images (--images): {listing(found)}."
            raise HintNeeded(
                f"It is not clear which column of {self._file.shown} holds the images. {advice}",
                "images",
                found,
            )
        return likely[0] if likely else None

    def _of_images(self, name: str) -> tuple[Layout, Array]:
        label = self._label_beside(name)
        extras = {
            c: field.name
            for c, field in enumerate(self._schema)
            if is_scalar(field.type) and field.name != label
        }
        layout = Layout(
            [], [self._names.index(label)] if label else [], extras, {"label_column": label or "none"}
        )
        kept = np.ones(self._source.metadata.num_rows, bool)

        def columns() -> Iterator[Any]:
            return (batch.column(0) for batch in self._source.iter_batches(_BATCH_IMAGES, columns=[name]))

        if is_list(self._schema.field(name).type):
            shelve(
                self._shelf, "pixels", lambda: ((self._checked(c, "image"), None) for c in columns()), _FORMS
            )
            return layout, kept
        faults = store_pictures(
            self._shelf,
            lambda: (
                (
                    c.flatten()[c.type.get_field_index("bytes")] if pa.types.is_struct(c.type) else c
                ).to_pylist()
                for c in columns()
            ),
            lambda content: content or b"",
            lambda row: f"row {row:,} of {self._file.shown}",
            self._hints,
        )
        if len(faults) == len(kept):
            raise self._file.error(
                f"has no readable picture in its column {name!r}. If it only names files, open their folder."
            )
        kept[[row for row, _ in faults]] = False
        layout.notes = skipped_note(
            [(f"row {row:,} of {self._file.basename}", fault) for row, fault in faults]
        )
        return layout, kept

    def _label_beside(self, images: str) -> str | None:
        others = [
            field.name
            for field in self._schema
            if field.name != images and (is_scalar(field.type) or is_list(field.type))
        ]
        wanted = self._hints.label_column or self._hints.labels
        if wanted == "none" or not others:
            return None
        if wanted in others or (wanted in ("first", "last") and others):
            return wanted if wanted in others else others[0 if wanted == "first" else -1]
        classes = [name for name in others if name in self._classes]
        likely = label_columns(classes) or classes or label_columns(others)
        if not wanted and len(likely) == 1:
            return likely[0]
        if not wanted and all(map(is_bookkeeping, others)):
            return None
        raise label_question(
            f"It is not clear which column of {self._file.shown} is the label", [*others, "none"]
        )

    def _checked(self, column: Any, what: str) -> Array:
        """A column's values, with an axis for each level of lists. Nothing may be missing."""
        shape = [len(column)]
        while True:
            if column.null_count:
                raise lacking(self._file, what)
            if not is_list(column.type):
                return values_of(column).reshape(shape)
            column = getattr(column, "storage", column)
            lengths = column.value_lengths().unique().to_pylist()
            if len(lengths) > 1:
                advice = "Multi-label data is not supported." if what == "label" else "Make them one size."
                raise self._file.error(f"has {what}s of different lengths. {advice}")
            shape, column = [*shape, *lengths], column.flatten()


def _class_names(schema: Any) -> dict[str, list[str]]:
    """The names of each ClassLabel column, from the metadata that Hugging Face writes."""
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {name: list(map(str, about["names"])) for name, about in features.items() if "names" in about}
    return {}
