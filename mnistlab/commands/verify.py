"""`mnistlab verify`: an export against its manifest."""

from argparse import ArgumentParser, Namespace

import mnistlab
from mnistlab.commands.printing import say
from mnistlab.wording import counted


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("out", help="the export's folder or ZIP")


def run(arguments: Namespace) -> None:
    say(f"{arguments.out} matches its manifest: {counted(mnistlab.verify(arguments.out), 'file')} checked.")
