"""Starting an export from a stored recipe, or from the manifest of an earlier one."""

from mnistlab.dataset import Dataset
from mnistlab.formats.manifest import MARKER, Manifest
from mnistlab.prepare.recipe import Recipe


def read_stored(content: bytes, shown: str) -> tuple[Recipe, Manifest | None]:
    is_manifest = f'"{MARKER}"'.encode() in content
    return Recipe.from_json(content, shown), Manifest.parse(content, shown) if is_manifest else None


def difference(manifest: Manifest, dataset: Dataset) -> str:
    """Why a rebuild from this dataset would give other bytes; empty if it would not."""
    if manifest.fingerprint != dataset.fingerprint:
        fingerprints = f"fingerprint {manifest.fingerprint[:12]}, not {dataset.fingerprint[:12]}"
        return f"was made from other data ({manifest.about['name']}, {fingerprints})"
    if manifest.source_range != dataset.value_range:
        return "was made with the value range {:g} to {:g}".format(*manifest.source_range)
    return ""
