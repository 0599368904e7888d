"""`mnistlab info`: what a dataset holds."""

import json
from argparse import ArgumentParser, Namespace

import mnistlab
from mnistlab.arguments import add_scheduler, add_source, chosen
from mnistlab.commands.printing import as_notes, say
from mnistlab.wording import class_title

_CLASSES_SHOWN = 50


def add_options(parser: ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_scheduler(parser)


def run(arguments: Namespace) -> None:
    dataset = mnistlab.load(arguments.source, **chosen(arguments, "hint"))
    info, names = dataset.info, dataset.class_names
    counts = {split: dataset[split].class_counts for split in dataset.splits}
    about = {"format": info.format, "licence": info.licence, "citation": info.citation}
    if arguments.json:
        pixels = {
            "shape": dataset.image_shape,
            "dtype": dataset.images.dtype.name,
            "value_range": dataset.value_range,
        }
        classes = {"class_names": names, "class_counts": counts, "columns": list(dataset.columns)}
        whole = {"name": info.name, "count": len(dataset), **pixels, "splits": dataset.split_sizes, **classes}
        print(json.dumps(whole | about | {"notes": info.notes}, indent=2))
        return
    low, high = dataset.value_range
    say(f"{info.name}: {dataset.summary}, values {low:g} to {high:g}", "")
    rows = [["", *counts], ["all", *(f"{size:,}" for size in dataset.split_sizes.values())]]
    for label, name in list(names.items())[:_CLASSES_SHOWN]:
        rows.append(
            [
                class_title(label, name),
                *(f"{split.get(label, 0):,}" if split else "-" for split in counts.values()),
            ]
        )
    _table(rows)
    if len(names) > _CLASSES_SHOWN:
        say(f"and {len(names) - _CLASSES_SHOWN:,} more classes; --json lists all")
    say(
        "", *(f"{title.capitalize()}: {fact}" for title, fact in about.items() if fact), *as_notes(info.notes)
    )


def _table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        say("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]))
