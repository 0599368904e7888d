"""The split and label of each picture file, from its folders or from a table of file names."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from mnistlab.formats import names
from mnistlab.formats.file import File
from mnistlab.formats.hints import Hints
from mnistlab.formats.tables.column_names import is_bookkeeping, label_columns, label_question
from mnistlab.formats.tables.label_lists import rows_of
from mnistlab.wording import counted, listing


@dataclass
class Placed:
    file: File
    split: str | None
    label: str | None


def placed(pictures: list[File], tables: list[File], hints: Hints, notes: list[str]) -> list[Placed]:
    """The pictures that belong to the dataset, each with its split and label if it has them."""
    folders = [file.folder for file in pictures]
    places = _folder_places(set(folders))
    found = [Placed(file, *places[folder]) for file, folder in zip(pictures, folders, strict=True)]
    has_classes = any(label is not None for _, label in places.values())
    if hints.label_column == "none":
        return [Placed(one.file, one.split, None) for one in found]
    if (hints.label_column or not has_classes) and [
        table for table in tables if _apply(table, found, hints, notes)
    ]:
        return _with_unlisted_apart(found, notes)
    labelled = {one.split for one in found if one.label is not None}
    stray = [
        one.file.name for one in found if labelled and one.label is None and one.split in (None, *labelled)
    ]
    if stray:
        notes.append(
            f"Left out {counted(len(stray), 'picture')} outside the class folders: {listing(stray)}."
        )
        return [one for one in found if one.label is not None or one.split not in (None, *labelled)]
    return found


def _folder_places(folders: Iterable[str]) -> dict[str, tuple[str | None, str | None]]:
    paths = {folder: posixpath.split(names.class_folder(folder)) for folder in folders}
    siblings = defaultdict(set)
    for parent, name in paths.values():
        siblings[parent].add(name)
    # CIFAR-100 has a class called 'train', so a folder is a split only if most folders beside it are.
    classes = {
        name
        for group in siblings.values()
        if 2 * sum(names.split_in(name) is not None for name in group) <= len(group)
        for name in group
    }
    classes -= {"", *(name for parent, name in paths.values() if posixpath.join(parent, name) in siblings)}
    if len(classes) == 1 and not min(classes).isdecimal():
        classes = set()
    return {
        folder: (names.split_in(parent), name) if name in classes else (names.split_in(folder), None)
        for folder, (parent, name) in paths.items()
    }


def _apply(table: File, pictures: list[Placed], hints: Hints, notes: list[str]) -> bool:
    """Label the pictures that a table names. False if it names none."""
    rows, split = rows_of(table), names.split_in(table.basename)
    by_name = defaultdict(list)
    for one in pictures:
        if None in (split, one.split) or one.split == split:
            for spelling in (one.file.basename, one.file.basename.rpartition(".")[0]):
                by_name[spelling].append(one)

    def meant(cell: str) -> list[Placed]:
        path = re.sub(r"^(\.?/)+", "", cell.replace("\\", "/"))
        found = by_name.get(posixpath.basename(path), [])
        return [one for one in found if f"/{path}" in f"/{one.file.name}"] if len(found) > 1 else found

    # File names such as 3.png could match a column of labels too, but only their own column in every row.
    matches = [len({cell for cell in column if meant(cell)}) for column in zip(*rows, strict=True)]
    if not any(matches):
        notes.append(f"{table.name} names none of the pictures, so it is not used.")
        return False
    key = matches.index(max(matches))
    header = (
        []
        if meant(rows[0][key]) or rows[0][key].lower().endswith(pictures[0].file.name[-4:])
        else rows.pop(0)
    )
    column = _label_column(table, header, key, rows, hints)
    split_column = next(
        (index for index, name in enumerate(header) if name.lower() in ("split", "usage", "set")), None
    )
    missing, given = [], dict[File, str]()
    for row in rows:
        if len(found := meant(row[key])) > 1:
            options = listing(one.file.name for one in found)
            raise table.error(f"names {row[key]!r}, which could be any of {options}. Give its folder too.")
        if not found:
            missing.append(row[key])
            continue
        one = found[0]
        one.split = (
            one.split or split or (None if split_column is None else names.split_in(row[split_column]))
        )
        if column is not None:
            if given.setdefault(one.file, row[column]) != row[column]:
                raise table.error(f"gives {row[key]} several labels. Multi-label data is not supported.")
            one.label = row[column] or None
    if column is not None:
        notes.append(f"Labels are read from {table.name}.")
    if missing:
        notes.append(f"{table.name} names {counted(len(missing), 'missing picture')}: {listing(missing)}.")
    return True


def _label_column(
    table: File, header: list[str], key: int, rows: list[list[str]], hints: Hints
) -> int | None:
    others = [c for c in range(len(rows[0])) if c != key and not (header and is_bookkeeping(header[c]))]
    wanted = hints.label_column
    if not others:
        return None
    if wanted in header:
        return header.index(str(wanted))
    if wanted in ("first", "last"):
        return others[0 if wanted == "first" else -1]
    named = [header.index(name) for name in label_columns(header)]
    if not wanted and len(likely := named or others) == 1:
        return likely[0]
    if not wanted and all(row[c] in ("0", "1", "-1") for row in rows for c in others):
        if any(sum(row[c] == "1" for c in others) > 1 for row in rows):
            problem = f"{table.shown} gives a picture several labels, and multi-label data is not supported"
            raise label_question(problem, [header[c] for c in others] if header else ["first", "last"])
        for row in rows:  # One-hot: the label is the name of the column that is set.
            row.append(
                next((header[c] if header else str(i) for i, c in enumerate(others) if row[c] == "1"), "")
            )
        return -1
    choices = [header[column] for column in others] if header else ["first", "last"]
    raise label_question(f"It is not clear which column of {table.shown} is the label", choices)


def _with_unlisted_apart(pictures: list[Placed], notes: list[str]) -> list[Placed]:
    labelled = {one.split for one in pictures if one.label is not None}
    unlisted = [one for one in pictures if labelled and one.label is None and one.split in (None, *labelled)]
    for one in unlisted:
        one.split = "unlabelled"
    if unlisted:
        named = listing(one.file.name for one in unlisted)
        notes.append(
            f"The split 'unlabelled' holds {counted(len(unlisted), 'picture')} given no label: {named}."
        )
    return pictures
