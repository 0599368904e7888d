"""The `mnistlab` command: finds the one that is meant, imports only that, and reports how it ends."""

import argparse
import io
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any, NoReturn

import mnistlab
from mnistlab import progress
from mnistlab.commands.printing import say
from mnistlab.errors import MnistlabError, SettingError

COMMANDS = {
    "explore": "open the dashboard",
    "info": "describe a dataset",
    "export": "write prepared splits",
    "verify": "check an export against its manifest",
    "audit": "find copies, leaks and wrong labels",
    "catalogue": "list the datasets that open by name",
    "cache": "show the cache's place and size",
}
FAILED, INTERRUPTED = 1, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SettingError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def main(words: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A class name may be outside the console's code page.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        name, rest = _named(list(sys.argv[1:] if words is None else words))
        command = import_module(f"mnistlab.commands.{name}")
        parser = _Parser(f"mnistlab {name}", description=COMMANDS[name].capitalize(), allow_abbrev=False)
        command.add_options(parser)
        arguments = parser.parse_args(_with_negatives_joined(rest))
        with _progress_bar(), _cluster(getattr(arguments, "scheduler", None)):
            return command.run(arguments) or 0
    except MnistlabError as error:
        say(f"mnistlab: {error}", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # Or flushing at exit would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED


def _named(words: list[str]) -> tuple[str, list[str]]:
    """The command and its words. With no command, they are those of `explore`."""
    if words and words[0] in ("-h", "--help", "--version"):
        overview = _Parser(
            "mnistlab", description=mnistlab.__doc__, epilog="With no command, opens the dashboard."
        )
        overview.add_argument("--version", action="version", version=f"mnistlab {mnistlab.__version__}")
        commands = overview.add_subparsers(metavar="COMMAND")
        for name, summary in COMMANDS.items():
            commands.add_parser(name, help=summary)
        overview.parse_args(words[:1])  # Prints, and exits.
    return (words[0], words[1:]) if words and words[0] in COMMANDS else ("explore", words)


def _with_negatives_joined(words: list[str]) -> list[str]:
    """argparse would take the value in `--scale -1,1` for an option."""
    joined: list[str] = []
    for word in words:
        if joined and re.match(r"-\.?\d", word) and re.fullmatch(r"--[\w-]+", joined[-1]):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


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
            from mnistlab import parallel

            try:
                from dask.distributed import Client

                client = stack.enter_context(Client(address, timeout=10, set_as_default=False))
            except ImportError:
                raise SettingError("--scheduler needs Dask. Install mnistlab with its dask extra.") from None
            except (OSError, ValueError) as error:
                raise SettingError(f"No Dask scheduler answers at {address}: {error}") from None
            stack.enter_context(parallel.on_cluster(client))
        yield
