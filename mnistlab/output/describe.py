"""What an export says about itself: its manifest and its README."""

from collections.abc import Mapping
from typing import Any

import mnistlab
from mnistlab.formats import manifest, registry
from mnistlab.formats.writing import Job, Written
from mnistlab.prepare.plan import Plan
from mnistlab.wording import dimensions, markdown_text

_CLASSES_LISTED = 100


def snippet(job: Job) -> str:
    return registry.writer(job.format).load().snippet(job).strip()


def manifest_of(plan: Plan, job: Job, fingerprint: str, files: Mapping[str, Written]) -> dict[str, Any]:
    """It holds no time and no path, so the same export has the same manifest anywhere."""
    info, module = plan.dataset.info, registry.writer(job.format).load()
    return {
        manifest.MARKER: manifest.VERSION,
        "written_by": f"mnistlab {mnistlab.__version__}",
        "format": job.format,
        "options": job.options,
        "recipe": plan.recipe.to_dict(),
        "source": {
            "name": info.name,
            "fingerprint": fingerprint,
            "count": len(plan.dataset),
            "value_range": plan.dataset.value_range,
            "hints": info.hints,
            "notes": info.notes,
            "homepage": info.homepage,
            "licence": info.licence,
            "citation": info.citation,
        },
        "output": {
            "sample_shape": plan.shape,
            "image_shape": job.image_shape,
            "layout": job.layout,
            "dtype": plan.dtype.name,
            "value_range": plan.value_range,
            "one_hot": plan.recipe.one_hot,
        },
        "statistics": plan.statistics,
        "class_names": _text_keys(plan.class_names),
        "label_map": _text_keys(plan.label_map) if plan.recipe.renumber else None,
        "notes": plan.notes,
        "splits": {
            name: {
                "count": len(samples),
                "labelled": samples.labels is not None,
                "class_counts": _text_keys(plan.class_counts.get(name, {})),
                "paths": list(module.locate(job, name)),
            }
            for name, samples in job.splits.items()
        },
        "files": {name: {"bytes": file.size, "sha256": file.sha256} for name, file in sorted(files.items())},
    }


def readme(plan: Plan, job: Job) -> str:
    info = plan.dataset.info
    low, high = plan.value_range
    labels = "one-hot labels" if plan.recipe.one_hot else "labels"
    facts = {
        "Homepage": info.homepage,
        "Licence": info.licence or "not known to mnistlab",
        "Cite": info.citation,
    }
    sections = [
        f"# {markdown_text(info.name)}",
        f"Exported by mnistlab as `{job.format}`. Each sample is {dimensions(plan.shape)} {plan.dtype}, "
        f"with values from {low:.6g} to {high:.6g}.",
        "\n".join(
            f"- {markdown_text(name)}: {len(samples):,} images, "
            f"with {'no labels' if samples.labels is None else labels}"
            for name, samples in job.splits.items()
        ),
        *(markdown_text(note) for note in plan.notes),
        f"## Load it\n\nRun this in the export's folder:\n\n```python\n{snippet(job)}\n```",
        _classes(plan.class_names),
        "## Source\n\n"
        + "\n".join(f"- {title}: {markdown_text(fact)}" for title, fact in facts.items() if fact),
        "## Check or rebuild it\n\n`index.csv` gives each sample's row in the source. `manifest.json` has the recipe "
        "and the checksums.\n\n```sh\nmnistlab verify .\n"
        "mnistlab export SOURCE --recipe manifest.json --out ../again\n```",
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _classes(names: Mapping[int, str]) -> str:
    if all(name == str(label) for label, name in names.items()):
        return ""
    if len(names) > _CLASSES_LISTED:
        return "## Classes\n\n`manifest.json` names them."
    lines = (f"| {label} | {markdown_text(name)} |" for label, name in names.items())
    return "\n".join(["## Classes\n", "| Label | Name |", "|---|---|", *lines])


def _text_keys(mapping: Mapping[int, Any]) -> dict[str, Any]:
    return {str(key): value for key, value in mapping.items()}
