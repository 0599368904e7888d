"""Sorts a source's files into datasets, and picks the one to open."""

import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from mnistlab.errors import HintNeeded, SourceError
from mnistlab.formats import names
from mnistlab.formats.file import File
from mnistlab.formats.registry import PICTURE_NAMES, READERS, Reader
from mnistlab.loading.diagnosis import fault_of, nothing_found
from mnistlab.loading.unpack import MAX_DEPTH, Budget, unpacked
from mnistlab.wording import counted, listing

EXPORT = Reader(
    "export", "", file_name=r"^manifest\.json$", magic=rb'.{0,200}"mnistlab_manifest"', scope="tree"
)

_TREE_READERS = (EXPORT, *(reader for reader in READERS if reader.scope == "tree"))
_TREE_MARKER = re.compile("|".join(reader.file_name for reader in _TREE_READERS), re.IGNORECASE)
_PICTURE = re.compile(PICTURE_NAMES, re.IGNORECASE)
_FEW_PICTURES = 20


@dataclass(eq=False)
class Group:
    """The files of one dataset."""

    key: str
    reader: Reader
    files: list[File]


@dataclass
class Survey:
    """What a list of files turned out to hold."""

    groups: dict[tuple[str, str], Group] = field(default_factory=dict)
    others: list[File] = field(default_factory=list)
    """Files that no reader takes, such as a README or a list of class names."""
    faults: list[tuple[File, SourceError]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, files: list[File], budget: Budget | None = None, depth: int = 0) -> None:
        """Unpack and sort files. A tree's files go to its reader as they are."""
        for file in self._without_trees(files):
            try:
                self._add_one(file, budget, depth)
            except SourceError as error:
                self.faults.append((file, error))

    def choose(self, wanted: str | None, given: list[File]) -> Group:
        """The dataset that is meant. Files that were `given` one by one belong together."""
        groups = self._candidates(given)
        if not groups:
            raise self.faults[0][1] if self.faults else nothing_found(self.others, given)
        keys = [group.key for group in groups]
        titles = {
            group.key
            if group.key and keys.count(group.key) == 1
            else f"{group.key}:{group.reader.name}".lstrip(":"): group
            for group in groups
        }
        if wanted not in titles and (wanted or len(groups) > 1):
            problem = f"There is no dataset {wanted!r} here" if wanted else "There are several datasets here"
            advice = f"Choose with the hint dataset (--dataset): {listing(titles, 30)}."
            raise HintNeeded(f"{problem}. {advice}", "dataset", list(titles))
        chosen = titles[wanted] if wanted else groups[0]
        for file, error in self.faults:
            if file in given or _file_key(file.name) in (chosen.key, posixpath.dirname(chosen.key)):
                raise error
            self.notes.append(f"Left out: {error}")
        return chosen

    def _add_one(self, file: File, budget: Budget | None, depth: int) -> None:
        if not _PICTURE.search(file.name):
            budget = budget or Budget(file)
            if (inner := unpacked(file, budget)) is not None:
                if depth >= MAX_DEPTH:
                    raise file.error(f"is packed more than {MAX_DEPTH} times over. Unpack it yourself.")
                return self.add(inner, budget, depth + 1)
            if fault := fault_of(file):
                raise fault
        reader = next((one for one in READERS if one.scope != "tree" and one.accepts(file)), None)
        if reader is None:
            return self.others.append(file)
        folder = posixpath.dirname(file.name)
        key = (
            _file_key(file.name) if reader.scope == "file" else _folder_key(folder, reader.scope == "classes")
        )
        return self._group(key, reader).files.append(file)

    def _without_trees(self, files: list[File]) -> list[File]:
        markers = [file for file in files if _TREE_MARKER.search(file.basename)]
        for marker in sorted(markers, key=lambda file: file.name.count("/")):
            reader = next((one for one in _TREE_READERS if one.accepts(marker)), None)
            if reader and marker in files:
                root = marker.name.removesuffix(marker.basename)
                self._group(_folder_key(root.rstrip("/")), reader).files += [
                    f for f in files if f.name.startswith(root)
                ]
                files = [file for file in files if not file.name.startswith(root)]
        return files

    def _group(self, key: str, reader: Reader) -> Group:
        return self.groups.setdefault((key, reader.name), Group(key, reader, []))

    def _candidates(self, given: list[File]) -> list[Group]:
        groups = list(self.groups.values())
        stray = [
            group for group in groups if group.reader.scope == "classes" and len(group.files) < _FEW_PICTURES
        ]
        if any(group.reader.scope != "classes" for group in groups):
            groups = [group for group in groups if group not in stray]
        loose = [group for group in groups if group.reader.scope == "file"]
        for group in loose:
            group.files = _without_repeats(group.files)
        if len(given) > 1 and len(given) >= len(loose) == len(groups) and len({g.reader for g in loose}) == 1:
            return [Group(loose[0].key, loose[0].reader, [file for group in loose for file in group.files])]
        for labels in [group for group in loose if _roles(group) == {"labels"}]:
            lacking = [one for one in loose if "labels" not in _roles(one) and _are_neighbours(one, labels)]
            if len(lacking) == 1:
                lacking[0].files += labels.files
            elif len(groups) > 1:
                self.notes.append(
                    f"{counted(len(labels.files), 'labels file')} without images left out: {_names(labels)}."
                )
            else:
                continue
            groups.remove(labels)
        return [piece for group in groups for piece in _separated(group)]


def _names(group: Group) -> str:
    return listing(file.name for file in group.files)


def _roles(group: Group) -> set[str | None]:
    return {names.role_in(file.name) for file in group.files}


def _are_neighbours(one: Group, other: Group) -> bool:
    return (
        one.reader is other.reader and _container(one.files[0].name)[0] == _container(other.files[0].name)[0]
    )


def _container(name: str) -> tuple[str, str]:
    """The folder and the stem of the file that holds `name`: an NPZ's arrays count as one file."""
    folder, base = posixpath.split(re.sub(r"(?i)(\.npz)/[^/]*$", r"\1", name))
    if names.words(posixpath.basename(folder))[: len(names.words(base))] == names.words(base):
        folder = posixpath.dirname(folder)  # Unpackers put a file in a folder of its own name.
    stem, suffix = posixpath.splitext(base)
    return folder, base if names.split_in(suffix) or "idx" in suffix else stem


def _file_key(name: str) -> str:
    """Equal for files that differ only in split, role or shard number."""
    folder, stem = _container(name)
    own = names.own_words(stem)
    if names.split_in(stem) or names.SHARD_WORDS.intersection(own):
        own = [word for word in own if not word.isdigit() and word not in names.SHARD_WORDS]
    return posixpath.join(_folder_key(folder), "-".join(own)).strip("/")


@lru_cache(maxsize=4096)
def _folder_key(folder: str, holds_classes: bool = False) -> str:
    """A folder's path without the parts that name a split, a role or a class."""
    parts = [re.sub(r"(?i)\.(zip|tar|tgz)$", "", part) for part in folder.split("/")]
    if holds_classes and not (names.split_in(parts[-1]) and not names.split_in(posixpath.dirname(folder))):
        parts.pop()
    kept = (
        "-".join(names.own_words(part)) if names.split_in(part) or names.role_in(part) else part
        for part in parts
    )
    return "/".join(part for part in kept if part)


def _without_repeats(files: list[File]) -> list[File]:
    """torchvision and Kaggle keep each file twice: plain and gzipped, or in a folder of its own name."""
    seen: dict[object, File] = {}
    for file in sorted(files, key=lambda file: len(file.identity)):
        seen.setdefault((names.split_in(file.name), *names.words(file.basename), file.head), file)
    return sorted(seen.values(), key=lambda file: names.natural_order(file.name))


def _separated(group: Group) -> list[Group]:
    """Several files for one split are its shards only if their names say so; otherwise each is a dataset."""
    if group.reader.scope != "file":
        return [group]
    stems: defaultdict[tuple[str | None, str | None], set[str]] = defaultdict(set)
    for file in group.files:
        holder = posixpath.join(*_container(file.name))
        stems[names.split_in(holder), names.role_in(holder)].add(holder)
    if all(len(holders) == 1 or _are_shards(holders) for holders in stems.values()):
        return [group]
    pieces: dict[str, Group] = {}
    for file in group.files:
        folder, stem = _container(file.name)
        key = posixpath.join(folder, "-".join(word for word in names.words(stem) if not names.role_in(word)))
        pieces.setdefault(key, Group(key, group.reader, [])).files.append(file)
    return list(pieces.values())


def _are_shards(holders: set[str]) -> bool:
    spelled = [names.words(posixpath.basename(holder)) for holder in holders]
    numbers = sorted(next((int(word) for word in reversed(one) if word.isdigit()), -9) for one in spelled)
    return all(map(names.SHARD_WORDS.intersection, spelled)) or numbers == [
        numbers[0] + i for i in range(len(numbers))
    ]
