"""The options that several commands share, and values as people type them."""

import argparse
import re
from contextlib import suppress
from dataclasses import fields
from typing import Any

from mnistlab.formats.hints import Hints, hint_flag


def add_source(parser: argparse.ArgumentParser, count: str = "+", has_rivals: bool = False) -> None:
    """The source, and an option for each hint. Rivals are other options that have a hint's name."""
    parser.add_argument(
        "source", nargs=count, help="sample, a catalogue name, or files, a folder or an archive"
    )
    group = parser.add_argument_group("hints, for what the files do not say")
    for hint in fields(Hints):
        flags = dict.fromkeys(
            map(flag, [hint_flag(hint.name)] if has_rivals else [hint.name, hint_flag(hint.name)])
        )
        example = "|".join(hint.metadata["choices"]) or hint.metadata["example"]
        how: dict[str, Any] = {
            "metavar": example.replace("%d", "N"),
            "type": str if "str" in str(hint.type) else parse_value,
        }
        how = how if example else {"action": argparse.BooleanOptionalAction}
        group.add_argument(*flags, dest=f"hint.{hint.name}", help=hint.metadata["meaning"], **how)


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="do the work on this Dask cluster")


def chosen(arguments: argparse.Namespace, kind: str) -> dict[str, Any]:
    """The hints, settings or options that were given."""
    given = ((name.partition("."), value) for name, value in vars(arguments).items())
    return {name: value for (prefix, _, name), value in given if prefix == kind and value is not None}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def parse_value(text: str) -> Any:
    """A number, a list such as -1,1 or 28x28, shares such as train=0.8,test=0.2, or else the text."""
    parts = [part.strip() for part in re.split(r",|(?<=\d)[x×](?=\d)", text)]
    if all("=" in part for part in parts):
        shares = {
            name.strip(): parse_value(share) for name, _, share in (part.partition("=") for part in parts)
        }
        return shares if len(shares) == len(parts) else text
    if len(parts) > 1:
        return tuple(map(parse_value, parts))
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text
