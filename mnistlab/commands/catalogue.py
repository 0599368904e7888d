"""`mnistlab catalogue`: the datasets that open by name."""

from argparse import ArgumentParser, Namespace

from mnistlab.commands.printing import say
from mnistlab.loading.catalogue import entries
from mnistlab.wording import byte_size


def add_options(parser: ArgumentParser) -> None:
    """It has none."""


def run(_: Namespace) -> None:
    for name, entry in entries().items():
        size = byte_size(entry.download_bytes) if entry.download_bytes else ""
        size = "downloaded" if entry.is_downloaded() else size
        say(f"{name:<17}{size:>10}  {entry.description}")
