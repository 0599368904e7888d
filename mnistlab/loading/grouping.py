"""Which files make one dataset, going by their names and places."""

import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

from mnistlab.formats import names
from mnistlab.formats.file import File, members_of
from mnistlab.formats.registry import Reader
from mnistlab.wording import counted, listing

_FEW_PICTURES = 20
_ENDINGS = re.compile(
    r"(\.(csv|tsv|txt|data?|amat|np[yz]|mat|h5|hdf5?|pkl|pickle|p|bin|parquet|snappy|(lib)?svm|zip|tar|tgz|gz))+$",
    re.I,
)


@dataclass(eq=False)
class Group:
    """The files of one dataset."""

    key: str
    reader: Reader
    files: list[File]


def file_key(name: str) -> str:
    """Equal for files that differ only in split, role or shard number."""
    folder, stem = _container(name)
    own = [] if names.SHARD.fullmatch(posixpath.basename(name)) else names.own_words(stem)
    if (
        names.split_in(stem)
        or names.split_in(posixpath.basename(folder))
        or names.SHARD_WORDS.intersection(own)
    ):
        own = [word for word in own if not word.isdigit() and word not in names.SHARD_WORDS]
    return posixpath.join(folder_key(folder), "-".join(own)).strip("/")


@lru_cache(2**12)
def folder_key(folder: str) -> str:
    """A folder's path without the words that name a split or a role."""
    kept = (
        "-".join(names.own_words(part)) if names.split_in(part) or names.role_in(part) else part
        for part in names.without_archive_endings(folder).split("/")
    )
    return "/".join(filter(None, kept))


def pictures_key(folder: str) -> str:
    """The innermost folder is a class or a split, so the dataset is what lies above it."""
    return folder_key(posixpath.dirname(names.class_folder(folder)))


def datasets(groups: list[Group], given: int, notes: list[str]) -> list[Group]:
    """The datasets among files grouped by key, of which the user named `given` one by one."""
    groups = _without_stray_pictures(groups, notes)
    loose = [group for group in groups if group.reader.scope == "file"]
    for group in loose:
        group.files = _without_repeats(group.files)
    if given > 1 and given >= len(loose) == len(groups) and len({group.reader.name for group in loose}) == 1:
        return [Group(loose[0].key, loose[0].reader, [file for group in loose for file in group.files])]
    for labels in [group for group in loose if _roles(group) == {"labels"}]:
        lacking = [one for one in loose if "labels" not in _roles(one) and _are_neighbours(one, labels)]
        if len(lacking) == 1 and "images" in _roles(lacking[0]):
            lacking[0].files += labels.files
            groups.remove(labels)
        elif len(groups) > 1 and labels.reader.name in ("idx", "numpy"):
            named = listing(file.name for file in labels.files)
            notes.append(f"{counted(len(labels.files), 'labels file')} without images left out: {named}.")
            groups.remove(labels)
    return [piece for group in groups for piece in _separated(group)]


def lies_with(file: File, chosen: Group, groups: list[Group]) -> bool:
    """Whether a file that is no dataset itself is beside the chosen one, and not named for another."""
    folder = folder_key(file.folder)
    if chosen.reader.scope != "file":
        return chosen.key in (folder, posixpath.dirname(folder)) or posixpath.dirname(chosen.key) == folder
    key = file_key(file.name)
    is_beside = folder in {folder_key(_container(member.name)[0]) for member in chosen.files}
    return key == chosen.key or (is_beside and not any(key == group.key for group in groups))


def _without_stray_pictures(groups: list[Group], notes: list[str]) -> list[Group]:
    """A few pictures beside a dataset are illustrations."""

    def weight(group: Group) -> float:
        return sum(file.count for file in group.files) if group.reader.scope == "classes" else float("inf")

    largest = max(map(weight, groups), default=0)
    stray = [group for group in groups if weight(group) < min(_FEW_PICTURES, largest / 10)]
    if named := [file.name for group in stray for file in members_of(group.files)]:
        notes.append(f"Left out {counted(len(named), 'picture')} beside the dataset: {listing(named)}.")
    return [group for group in groups if group not in stray]


def _roles(group: Group) -> set[str | None]:
    return {names.role_in(file.name) for file in group.files}


def _are_neighbours(one: Group, other: Group) -> bool:
    return (
        one.reader is other.reader and _container(one.files[0].name)[0] == _container(other.files[0].name)[0]
    )


def _container(name: str) -> tuple[str, str]:
    """The folder and the stem of the file that holds `name`: an NPZ's arrays count as one file."""
    folder, base = posixpath.split(re.sub(r"(?i)(\.npz)/[^/]*$", r"\1", name))
    stem, holder = (
        _ENDINGS.sub("", base),
        names.words(names.without_archive_endings(posixpath.basename(folder))),
    )
    if holder == names.words(base) or (holder == names.words(stem) and names.split_in(stem)):
        folder = posixpath.dirname(folder)  # Unpackers put a file in a folder of its own name.
    return folder, stem


def _without_repeats(files: list[File]) -> list[File]:
    """torchvision and Kaggle keep each file twice: plain and gzipped, or in a folder of its own name."""
    seen: dict[object, File] = {}
    for file in sorted(files, key=lambda file: len(file.identity)):
        spelled = names.words(f"{_container(file.name)[1]} {file.basename}")
        seen.setdefault((names.split_in(file.name), *spelled, file.head), file)
    return sorted(seen.values(), key=lambda file: names.natural_order(file.name))


def _separated(group: Group) -> list[Group]:
    """Several files of images for one split are its shards only if their names say so."""
    if group.reader.scope != "file":
        return [group]
    holders: defaultdict[str | None, set[str]] = defaultdict(set)
    for file in group.files:
        holder = posixpath.join(*_container(file.name))
        if names.role_in(holder) != "labels" and not names.SHARD.fullmatch(file.basename):
            holders[names.split_in(holder)].add(holder)
    if all(len(found) == 1 or _are_shards(found) for found in holders.values()):
        return [group]
    pieces: dict[str, Group] = {}
    for file in group.files:
        folder, stem = _container(file.name)
        own = [word for word in names.words(stem) if names.split_in(word) or names.own_words(word)]
        key = posixpath.join(folder, "-".join(own))
        pieces.setdefault(key, Group(key, group.reader, [])).files.append(file)
    return list(pieces.values())


def _are_shards(holders: set[str]) -> bool:
    spelled = [names.words(posixpath.basename(holder)) for holder in holders]
    numbers = sorted(next((int(word) for word in reversed(one) if word.isdecimal()), -9) for one in spelled)
    is_run = numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return is_run or all(map(names.SHARD_WORDS.intersection, spelled))
