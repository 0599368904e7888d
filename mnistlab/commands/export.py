"""`mnistlab export`: prepared splits, from options, a preset or an earlier recipe."""

import json
import os
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

import mnistlab
from mnistlab.arguments import add_scheduler, add_source, chosen, flag, parse_value
from mnistlab.commands.printing import as_notes, say
from mnistlab.dataset import Dataset
from mnistlab.errors import HintNeeded, SettingError, disk_errors
from mnistlab.formats.manifest import Manifest
from mnistlab.formats.registry import WRITERS, writer
from mnistlab.output.rebuild import difference, read_stored
from mnistlab.output.verify import opened
from mnistlab.prepare.recipe import PHOTO_WORKING_SIZE, PRESETS, Recipe

_FORMAT_OPTIONS = {
    "compression": "idx: gzip. tfdata: gzip, zlib or snappy",
    "batch_size": "tfdata and minibatches: samples in a batch",
    "pattern": "minibatches: file names, such as dataset-%%d.bin",
}


def add_options(parser: ArgumentParser) -> None:
    add_source(parser, has_rivals=True)
    parser.add_argument("--out", required=True, help="a folder, or a file ending in .zip")
    parser.add_argument("--format", metavar="|".join(one.name for one in WRITERS), help="default: npz")
    parser.add_argument("--force", action="store_true", help="replace an earlier export")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--preset", metavar="|".join(PRESETS), help="start from these settings")
    start.add_argument(
        "--recipe", metavar="FILE", help="start from a recipe, a manifest or an export; - reads input"
    )
    parser.add_argument(
        "--other-source", action="store_true", help="apply a manifest to data it was not made from"
    )
    for name, meaning in _FORMAT_OPTIONS.items():
        kind = int if name == "batch_size" else str
        parser.add_argument(flag(name), dest=f"option.{name}", type=kind, metavar="VALUE", help=meaning)
    _add_settings(parser)
    add_scheduler(parser)


def run(arguments: Namespace) -> None:
    recipe, manifest = _starting_point(arguments)
    recipe = recipe.replace(**chosen(arguments, "setting"))
    format = writer(arguments.format or (manifest.format if manifest else "npz"))
    options = (manifest.options if manifest and manifest.format == format.name else {}) | chosen(
        arguments, "option"
    )
    hints = (manifest.hints if manifest else {}) | chosen(arguments, "hint")
    if "pattern" in options and "pattern" not in format.options:
        hints["pattern"] = options.pop("pattern")
    dataset = _load_to_fit(arguments.source, hints, recipe)
    if manifest and not arguments.other_source and (reason := difference(manifest, dataset)):
        raise SettingError(
            f"{arguments.recipe} {reason}, so the result would differ. Give that source, or add --other-source."
        )
    plan = recipe.plan(dataset)
    done = mnistlab.export(plan, arguments.out, format.name, force=arguments.force, **options)
    say(*as_notes([*dataset.info.notes, *plan.notes]), f"Wrote {done.path} as {format.name}: {plan.summary}")


def _add_settings(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("recipe")
    for setting in fields(Recipe):
        example = setting.metadata["example"]
        how: dict[str, Any] = {
            "metavar": example.strip("[]"),
            "type": str if setting.name == "group_by" else parse_value,
        }
        if example.startswith("["):
            how |= {"nargs": "?", "const": True}
        elif setting.name == "classes":
            how["type"] = lambda text: [parse_value(part) for part in text.split(",")]
        elif not example:
            how = {"action": BooleanOptionalAction}
        if setting.name != "decisions":
            group.add_argument(
                flag(setting.name), dest=f"setting.{setting.name}", help=setting.metadata["meaning"], **how
            )


def _starting_point(arguments: Namespace) -> tuple[Recipe, Manifest | None]:
    if not arguments.recipe:
        return Recipe.preset(arguments.preset) if arguments.preset else Recipe(), None
    path = Path(arguments.recipe)
    if os.path.isdir(path) or path.suffix.lower() == ".zip":
        with opened(path) as earlier:
            return Recipe.from_json(json.dumps(earlier.manifest.recipe), str(path)), earlier.manifest
    with disk_errors(f"read {path}", "Check the path."):
        content = sys.stdin.buffer.read() if arguments.recipe == "-" else path.read_bytes()
    return read_stored(content, str(path))


def _load_to_fit(source: list[str], hints: dict[str, Any], recipe: Recipe) -> Dataset:
    """Pictures of mixed sizes need a size to open. A recipe that resizes has already given one."""
    try:
        return mnistlab.load(source, **hints)
    except HintNeeded as question:
        if question.hint != "size" or not recipe.size or "size" in hints:
            raise
    return mnistlab.load(source, **hints, size=PHOTO_WORKING_SIZE if recipe.fit == "mnist" else recipe.size)
