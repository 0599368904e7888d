"""The `mnistlab` command."""

import io
import json
import os
import re
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import mnistlab
from mnistlab import cache, parallel, progress
from mnistlab.arguments import chosen, parse
from mnistlab.dataset import Dataset
from mnistlab.errors import HintNeeded, MnistlabError, SettingError, disk_errors
from mnistlab.formats.manifest import Manifest
from mnistlab.formats.registry import writer
from mnistlab.output.rebuild import difference, read_stored
from mnistlab.output.verify import opened
from mnistlab.prepare.recipe import PHOTO_WORKING_SIZE, Recipe
from mnistlab.wording import byte_size, class_title, counted, listing

FAILED, FOUND, INTERRUPTED = 1, 3, 130
_CLASSES_SHOWN = 50
_FINDINGS_START = re.compile(rb"row,split,label,duplicate_group,|<!doctype html>.*<title>Audit of ")


def main(words: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            errors="backslashreplace"
        )  # A class name may be outside the console's code page.
    try:
        arguments = parse(sys.argv[1:] if words is None else words)
        run = {
            "explore": _explore,
            "info": _info,
            "export": _export,
            "verify": _verify,
            "audit": _audit,
            "catalogue": _catalogue,
            "cache": _cache,
        }[arguments.command]
        with _progress_bar(), _cluster(getattr(arguments, "scheduler", None)):
            return run(arguments) or 0
    except MnistlabError as error:
        _say(f"mnistlab: {error}", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(
            os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno()
        )  # Or flushing at exit would fail again.
        return FAILED


def _explore(arguments: Namespace) -> None:
    from mnistlab.dashboard.launch import serve

    hints = chosen(arguments, "hint")
    serve(arguments.source, hints, arguments.allow, arguments.host, arguments.port, not arguments.no_browser)


def _info(arguments: Namespace) -> None:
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
    _say(f"{info.name}: {dataset.summary}, values {low:g} to {high:g}", "")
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
        _say(f"and {len(names) - _CLASSES_SHOWN:,} more classes; --json lists all")
    _say("", *(f"{title.capitalize()}: {fact}" for title, fact in about.items() if fact), *_notes(info.notes))


def _export(arguments: Namespace) -> None:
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
    _say(*_notes([*dataset.info.notes, *plan.notes]), f"Wrote {done.path} as {format.name}: {plan.summary}")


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


def _verify(arguments: Namespace) -> None:
    _say(f"{arguments.out} matches its manifest: {counted(mnistlab.verify(arguments.out), 'file')} checked.")


def _audit(arguments: Namespace) -> int:
    from mnistlab.quality.audit import FINDINGS

    fatal, fixed = (
        [name.strip().replace("-", "_") for name in text.split(",") if name]
        for text in (arguments.fail_on, arguments.fix)
    )
    if unknown := {*fatal, *fixed} - FINDINGS.keys():
        raise SettingError(f"Unknown finding {listing(unknown)}. The findings are: {listing(FINDINGS)}.")
    if bool(fixed or arguments.keep_together) != bool(arguments.recipe_out):
        raise SettingError("--fix and --keep-together make a recipe, and --recipe-out says where: give both.")
    dataset = mnistlab.load(arguments.source, **chosen(arguments, "hint"))
    _check_audit_outputs(arguments, dataset)
    settings = {"closeness": arguments.closeness, "probabilities": _read_array(arguments.probabilities)}
    report = mnistlab.audit(
        dataset, seed=arguments.seed, **{k: v for k, v in settings.items() if v is not None}
    )
    _say(f"{dataset.info.name}: {dataset.summary}", report.verdict, "")
    _say(
        *(f"- {sentence}" for sentence in report.sentences.values()),
        *_notes([*dataset.info.notes, *report.notes]),
    )
    if arguments.out:
        (report.save if arguments.out.lower().endswith(".html") else report.to_csv)(arguments.out)
        _say(f"Wrote {arguments.out}")
    if arguments.recipe_out:
        decisions = mnistlab.Decisions.on(
            dataset, together=report.groups() if arguments.keep_together else ()
        )
        for finding in fixed:
            if fix := next((fix for fix in report.fixes if fix.finding == finding), None):
                decisions |= mnistlab.Decisions.on(dataset, drop=fix.drop, relabel=fix.relabel)
        Recipe(decisions=decisions).save(arguments.recipe_out)
        _say(f"Wrote {arguments.recipe_out}: {decisions.summary}")
    if found := [finding for finding in fatal if report.counts[finding]]:
        _say(f"mnistlab: the audit found {listing(found)}.", file=sys.stderr)
    return FOUND if found else 0


def _check_audit_outputs(arguments: Namespace, dataset: Dataset) -> None:
    """Earlier findings are replaced, as they can be made again. Other files are a person's work."""
    if arguments.out and not arguments.out.lower().endswith((".csv", ".html")):
        raise SettingError(f"--out must end in .csv or .html, not {arguments.out}.")
    for out in filter(os.path.isfile, filter(None, (arguments.out, arguments.recipe_out))):
        with disk_errors(f"read {out}"), open(out, "rb") as file:
            is_findings = out == arguments.out and _FINDINGS_START.match(file.read(200))
        if not is_findings and any(map(Path(out).resolve().is_relative_to, dataset.info.paths)):
            raise SettingError(f"{out} is part of the source, which is only ever read. Choose another name.")
        if not is_findings and not arguments.force:
            raise SettingError(f"{out} exists. Choose another name, or replace it with --force.")


def _read_array(path: str | None) -> Any:
    import numpy as np

    try:
        return path and np.load(path)
    except (OSError, ValueError, EOFError) as error:
        raise SettingError(f"{path} is not a readable .npy file: {error}") from None


def _catalogue(_: Namespace) -> None:
    from mnistlab.loading.catalogue import entries

    for name, entry in entries().items():
        size = byte_size(entry.download_bytes) if entry.download_bytes else ""
        size = "downloaded" if entry.is_downloaded() else size
        _say(f"{name:<17}{size:>10}  {entry.description}")


def _cache(arguments: Namespace) -> None:
    with disk_errors(f"read the cache in {cache.folder()}"):
        if arguments.clear:
            cache.trim(0)
        used = cache.usage()
    _say(
        str(cache.folder()),
        f"Decoded files and results: {byte_size(used['decoded'])} of at most {byte_size(cache.limit())}",
        f"Downloads, which are always kept: {byte_size(used['downloads'])}",
    )


def _notes(notes: Sequence[str]) -> list[str]:
    return [f"Note: {note}" for note in notes]


def _table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        _say("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]))


def _say(*lines: str, file: Any = None) -> None:
    """Names from files could hold control codes, which a terminal would obey."""
    for line in lines:
        print("".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in line), file=file)


@contextmanager
def _progress_bar() -> Iterator[None]:
    bars: list[Any] = []

    def show(label: str, share: float | None) -> None:
        if bars and (share is None or bars[0].desc != label):
            bars.pop().close()
        if share is not None and sys.stderr.isatty():
            from tqdm import tqdm

            layout = "{desc} {percentage:3.0f}% {bar:30} {remaining} left"
            bars[:] = bars or [tqdm(desc=label, total=1, initial=share, leave=False, bar_format=layout)]
            bars[0].update(share - bars[0].n)

    with progress.reporting(show):
        yield


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    with ExitStack() as stack:
        if address:
            try:
                from dask.distributed import Client

                client = stack.enter_context(Client(address, timeout=10, set_as_default=False))
            except ImportError:
                raise SettingError("--scheduler needs Dask. Install mnistlab with its dask extra.") from None
            except (OSError, ValueError) as error:
                raise SettingError(f"No Dask scheduler answers at {address}: {error}") from None
            stack.enter_context(parallel.on_cluster(client))
        yield
