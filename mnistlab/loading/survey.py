"""Sorts a source's files into datasets, and picks the one to open."""

import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass, field

from mnistlab.errors import HintNeeded, SourceError
from mnistlab.formats.file import File, members_of
from mnistlab.formats.registry import META_NAMES, READERS, TABLE_NAMES, TEXT_TABLE, Reader, is_picture
from mnistlab.loading import grouping
from mnistlab.loading.diagnosis import fault_of, nothing_found
from mnistlab.loading.grouping import Group as Group
from mnistlab.loading.unpack import MAX_DEPTH, Budget, unpacked
from mnistlab.wording import listing

EXPORT = Reader(
    "export", "", file_name=r"^manifest\.json$", magic=rb'.{0,200}"mnistlab_manifest"', scope="tree"
)

_TREE_READERS = (EXPORT, *(reader for reader in READERS if reader.scope == "tree"))
_TREE_MARKER = re.compile("|".join(reader.file_name for reader in _TREE_READERS), re.IGNORECASE)
_PICTURES = next(reader for reader in READERS if reader.scope == "classes")
# Some of these are ZIP archives or pickles inside, but none is a dataset.
_NEVER_DATA = re.compile(META_NAMES + r"|\.(pth?|ckpt|keras|whl|jar|docx|xlsx|pptx|od[st])$", re.IGNORECASE)
_TWO_NUMBERS = rb"(?m)\A[^\0]*?^[-+.\d]++[,;\t ]++[-+.\d]"
_TABLE = re.compile(r"\.(csv|tsv)$", re.IGNORECASE)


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
        pictures: defaultdict[str, list[File]] = defaultdict(list)
        rest: list[File] = []
        for file in files:
            (pictures[file.folder] if is_picture(file.name) else rest).append(file)
        roots = self._add_trees(rest, files)
        for folder, members in pictures.items():
            if not f"{folder}/".startswith(roots):
                self._group(grouping.pictures_key(folder), _PICTURES).files += members
        for file in rest:
            try:
                if not file.name.startswith(roots):
                    self._add_one(file, budget or Budget(file), depth)
            except SourceError as error:
                self.faults.append((file, error))

    def choose(self, wanted: str | None, given: list[File]) -> Group:
        """The dataset that is meant. Files that were `given` one by one belong together."""
        groups = grouping.datasets(list(self.groups.values()), len(given), self.notes) or [
            self._last_resort(given)
        ]
        exports = [group for group in groups if group.reader is EXPORT]
        if not wanted and not given and exports and len(groups) == len(exports) + 1:
            # Exporting into a dataset's folder must not stop that folder from opening.
            groups = [group for group in groups if group not in exports]
            self.notes.append(f"Left out, as exports: {listing(group.key for group in exports)}.")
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
            if _is_among(file, given) or grouping.file_key(file.name) in (
                chosen.key,
                posixpath.dirname(chosen.key),
            ):
                raise error
            self.notes.append(f"Left out: {error}")
        self._add_companions(chosen, groups, given)
        return chosen

    def _add_one(self, file: File, budget: Budget, depth: int) -> None:
        reader = None
        if not _NEVER_DATA.search(file.basename):
            if (inner := unpacked(file, budget)) is not None:
                if depth >= MAX_DEPTH:
                    raise file.error(f"is packed more than {MAX_DEPTH} times over. Unpack it yourself.")
                self.add(inner, budget, depth + 1)
                return
            if fault := fault_of(file):
                raise fault
            reader = next((one for one in READERS if one.scope != "tree" and one.accepts(file)), None)
        if reader is None:
            self.others.append(file)
        elif reader.scope == "file":
            self._group(grouping.file_key(file.name), reader).files.append(file)
        else:
            self._group(grouping.folder_key(file.folder), reader).files.append(file)

    def _add_trees(self, candidates: list[File], files: list[File]) -> tuple[str, ...]:
        """Group the files below each marker, and return those folders."""
        roots: tuple[str, ...] = ()
        markers = [file for file in candidates if _TREE_MARKER.search(file.basename)]
        # An export in TFDS's format has the markers of both in one folder.
        for marker in sorted(markers, key=lambda file: (file.name.count("/"), not EXPORT.accepts(file))):
            reader = next((one for one in _TREE_READERS if one.accepts(marker)), None)
            if reader and not marker.name.startswith(roots):
                root = marker.name.removesuffix(marker.basename)
                # Two exports are two datasets, even if their folders are called train and test.
                key = root.rstrip("/") if reader is EXPORT else grouping.folder_key(root.rstrip("/"))
                self._group(key, reader).files += members_of(
                    [file for file in files if file.name.startswith(root)]
                )
                roots = (*roots, root)
        return roots

    def _group(self, key: str, reader: Reader) -> Group:
        return self.groups.setdefault((key, reader.name), Group(key, reader, []))

    def _last_resort(self, given: list[File]) -> Group:
        """Text that did not look like images: its reader can say what it lacks, or read it with hints."""
        if self.faults:
            raise self.faults[0][1]
        texts = (
            file for file in self.others if _is_among(file, given) or re.search(TABLE_NAMES, file.basename)
        )
        tables = [file for file in self.others if _TABLE.search(file.name)]
        tables = tables or [file for file in texts if re.search(_TWO_NUMBERS, file.head)]
        if not tables:
            raise nothing_found(self.others, given)
        self.others = [file for file in self.others if file not in tables]
        return Group(grouping.file_key(tables[0].name), TEXT_TABLE, tables)

    def _add_companions(self, chosen: Group, groups: list[Group], given: list[File]) -> None:
        """Lists of labels or class names go with the dataset beside them."""
        pattern, unused = chosen.reader.companions, []
        for file in self.others:
            is_given = _is_among(file, given)
            is_near = grouping.lies_with(file, chosen, groups)
            is_companion = (is_near and re.search(pattern, file.basename, re.IGNORECASE)) or (
                is_given and re.search(r"(?i)\.(csv|tsv|txt)$", file.name)
            )
            if pattern and is_companion and "submission" not in file.basename.lower():
                chosen.files.append(file)
            elif is_given or (is_near and _TABLE.search(file.name)):
                unused.append(file.name)
        if unused:
            self.notes.append(f"Left out, as no table of images: {listing(unused)}.")


def _is_among(file: File, given: list[File]) -> bool:
    """Whether it is a given file, or that file decompressed."""
    return any(file.shown == one.shown for one in given)
