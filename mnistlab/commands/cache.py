"""`mnistlab cache`: its place and size."""

from argparse import ArgumentParser, Namespace

from mnistlab import cache
from mnistlab.commands.printing import say
from mnistlab.errors import disk_errors
from mnistlab.wording import byte_size


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--clear", action="store_true", help="remove decoded files that are not in use")


def run(arguments: Namespace) -> None:
    with disk_errors(f"read the cache in {cache.folder()}"):
        if arguments.clear:
            cache.trim(0)
        used = cache.usage()
    say(
        str(cache.folder()),
        f"Decoded files and results: {byte_size(used['decoded'])} of at most {byte_size(cache.limit())}",
        f"Downloads, which are always kept: {byte_size(used['downloads'])}",
    )
