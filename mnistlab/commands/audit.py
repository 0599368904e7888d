"""`mnistlab audit`: findings, and a recipe that fixes them."""

import os
import re
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np

import mnistlab
from mnistlab.arguments import add_scheduler, add_source, chosen
from mnistlab.commands.printing import as_notes, say
from mnistlab.dataset import Dataset
from mnistlab.errors import SettingError, disk_errors
from mnistlab.prepare.recipe import Recipe
from mnistlab.wording import listing

FOUND = 3
_FINDINGS_START = re.compile(rb"row,split,label,duplicate_group,|<!doctype html>.*<title>Audit of ")


def add_options(parser: ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("--out", help="findings.csv for a line a row, or report.html")
    parser.add_argument("--closeness", type=float, help="how alike near-duplicates are, up to 1")
    parser.add_argument("--probabilities", metavar="FILE.npy", help="your model's, to use in place of ours")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--fail-on", default="", metavar="FINDING,...", help="exit with 3 if found, such as leaks"
    )
    parser.add_argument(
        "--fix", default="", metavar="FINDING,...", help="write their usual fixes to --recipe-out"
    )
    parser.add_argument(
        "--keep-together", action="store_true", help="have new splits keep near-duplicates together"
    )
    parser.add_argument("--recipe-out", metavar="FILE.json", help="a recipe for `mnistlab export --recipe`")
    parser.add_argument("--force", action="store_true", help="replace a file that is not earlier findings")
    add_scheduler(parser)


def run(arguments: Namespace) -> int:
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
    _check_outputs(arguments, dataset)
    settings = {"closeness": arguments.closeness, "probabilities": _read_array(arguments.probabilities)}
    report = mnistlab.audit(
        dataset, seed=arguments.seed, **{k: v for k, v in settings.items() if v is not None}
    )
    say(f"{dataset.info.name}: {dataset.summary}", report.verdict, "")
    say(
        *(f"- {sentence}" for sentence in report.sentences.values()),
        *as_notes([*dataset.info.notes, *report.notes]),
    )
    if arguments.out:
        (report.save if arguments.out.lower().endswith(".html") else report.to_csv)(arguments.out)
        say(f"Wrote {arguments.out}")
    if arguments.recipe_out:
        decisions = mnistlab.Decisions.on(
            dataset, together=report.groups() if arguments.keep_together else ()
        )
        for finding in fixed:
            if fix := next((fix for fix in report.fixes if fix.finding == finding), None):
                decisions |= mnistlab.Decisions.on(dataset, drop=fix.drop, relabel=fix.relabel)
        Recipe(decisions=decisions).save(arguments.recipe_out)
        say(f"Wrote {arguments.recipe_out}: {decisions.summary}")
    if found := [finding for finding in fatal if report.counts[finding]]:
        say(f"mnistlab: the audit found {listing(found)}.", file=sys.stderr)
    return FOUND if found else 0


def _check_outputs(arguments: Namespace, dataset: Dataset) -> None:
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
    try:
        return path and np.load(path)
    except (OSError, ValueError, EOFError) as error:
        raise SettingError(f"{path} is not a readable .npy file: {error}") from None
