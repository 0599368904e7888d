"""The command's arguments. Options for hints, settings and formats are made from their definitions."""

import argparse
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from typing import Any, NoReturn

import mnistlab
from mnistlab.errors import SettingError
from mnistlab.formats.hints import Hints
from mnistlab.formats.registry import WRITERS
from mnistlab.output.code import hint_flag
from mnistlab.prepare.recipe import PRESETS, Recipe

COMMANDS = ("explore", "info", "export", "verify", "audit", "catalogue", "cache")
FORMAT_OPTIONS = {
    "compression": "idx: gzip. tfdata: gzip, zlib or snappy",
    "batch_size": "tfdata and minibatches: samples in a batch",
    "pattern": "minibatches: file names, such as dataset-%%d.bin",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SettingError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def parse(words: Sequence[str]) -> argparse.Namespace:
    """With no command, the words are those of `explore`."""
    joined: list[str] = []
    for word in words:
        # argparse would take the value in `--scale -1,1` for an option.
        if joined and re.fullmatch(r"--[\w-]+", joined[-1]) and re.match(r"-\.?\d", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    if not joined or joined[0] not in (*COMMANDS, "-h", "--help", "--version"):
        joined.insert(0, "explore")
    return _parser().parse_args(joined)


def chosen(arguments: argparse.Namespace, kind: str) -> dict[str, Any]:
    """The hints, settings or options that were given."""
    given = ((name.partition("."), value) for name, value in vars(arguments).items())
    return {name: value for (prefix, _, name), value in given if prefix == kind and value is not None}


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="mnistlab", description=mnistlab.__doc__, epilog="With no command, opens the dashboard."
    )
    parser.add_argument("--version", action="version", version=f"mnistlab {mnistlab.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str, sources: str = "") -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary.capitalize(), allow_abbrev=False)
        if sources:
            added.add_argument(
                "source", nargs=sources, help="sample, a catalogue name, or files, a folder or an archive"
            )
            _add_hints(added, has_rivals=name == "export")
        return added

    explore = command("explore", "open the dashboard", "*")
    explore.add_argument("--port", type=int, help="default: the first free one from 8501")
    explore.add_argument("--no-browser", action="store_true", help="only print the address")
    explore.add_argument(
        "--allow", action="append", default=[], metavar="DIR", help="another folder it may read"
    )
    explore.add_argument("--host", default="127.0.0.1", help="beyond loopback, the address includes a token")

    info = command("info", "describe a dataset", "+")
    info.add_argument("--json", action="store_true", help="print JSON")

    export = command("export", "write prepared splits", "+")
    export.add_argument("--out", required=True, help="a folder, or a file ending in .zip")
    export.add_argument("--format", metavar="|".join(writer.name for writer in WRITERS), help="default: npz")
    export.add_argument("--force", action="store_true", help="replace an earlier export")
    start = export.add_mutually_exclusive_group()
    start.add_argument("--preset", metavar="|".join(PRESETS), help="start from these settings")
    start.add_argument(
        "--recipe", metavar="FILE", help="start from a recipe, a manifest or an export; - reads input"
    )
    export.add_argument(
        "--other-source", action="store_true", help="apply a manifest to data it was not made from"
    )
    for name, meaning in FORMAT_OPTIONS.items():
        kind = int if name == "batch_size" else str
        export.add_argument(_flag(name), dest=f"option.{name}", type=kind, metavar="VALUE", help=meaning)
    _add_settings(export)

    verify = command("verify", "check an export against its manifest")
    verify.add_argument("out", help="the export's folder or ZIP")

    audit = command("audit", "find copies, leaks and wrong labels", "+")
    audit.add_argument("--out", help="findings.csv for a line a row, or report.html")
    audit.add_argument("--closeness", type=float, help="how alike near-duplicates are, up to 1")
    audit.add_argument("--probabilities", metavar="FILE.npy", help="your model's, to use in place of ours")
    audit.add_argument("--seed", type=int, default=0)
    audit.add_argument(
        "--fail-on", default="", metavar="FINDING,...", help="exit with 3 if found, such as leaks"
    )
    audit.add_argument(
        "--fix", default="", metavar="FINDING,...", help="write their usual fixes to --recipe-out"
    )
    audit.add_argument(
        "--keep-together", action="store_true", help="have new splits keep near-duplicates together"
    )
    audit.add_argument("--recipe-out", metavar="FILE.json", help="a recipe for `mnistlab export --recipe`")

    audit.add_argument("--force", action="store_true", help="replace a file that is not earlier findings")

    for remote in (info, export, audit):
        remote.add_argument("--scheduler", metavar="ADDRESS", help="do the work on this Dask cluster")

    command("catalogue", "list the datasets that open by name")
    cache = command("cache", "show the cache's place and size")
    cache.add_argument("--clear", action="store_true", help="remove decoded files that are not in use")
    return parser


def _add_hints(parser: argparse.ArgumentParser, has_rivals: bool) -> None:
    group = parser.add_argument_group("hints, for what the files do not say")
    for hint in fields(Hints):
        flags = dict.fromkeys(
            map(_flag, [hint_flag(hint.name)] if has_rivals else [hint.name, hint_flag(hint.name)])
        )
        example = "|".join(hint.metadata["choices"]) or hint.metadata["example"]
        how: dict[str, Any] = {
            "metavar": example.replace("%d", "N"),
            "type": str if "str" in str(hint.type) else parse_value,
        }
        how = how if example else {"action": argparse.BooleanOptionalAction}
        group.add_argument(*flags, dest=f"hint.{hint.name}", help=hint.metadata["meaning"], **how)


def _add_settings(parser: argparse.ArgumentParser) -> None:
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
            how = {"action": argparse.BooleanOptionalAction}
        if setting.name != "decisions":
            group.add_argument(
                _flag(setting.name), dest=f"setting.{setting.name}", help=setting.metadata["meaning"], **how
            )


def _flag(name: str) -> str:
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
