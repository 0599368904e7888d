"""`mnistlab explore`: the dashboard."""

from argparse import ArgumentParser, Namespace

from mnistlab.arguments import add_source, chosen


def add_options(parser: ArgumentParser) -> None:
    add_source(parser, "*")
    parser.add_argument("--port", type=int, help="default: the first free one from 8501")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.add_argument(
        "--allow", action="append", default=[], metavar="DIR", help="another folder it may read"
    )
    parser.add_argument("--host", default="127.0.0.1", help="beyond loopback, the address includes a token")


def run(arguments: Namespace) -> None:
    from mnistlab.dashboard.launch import serve

    hints = chosen(arguments, "hint")
    serve(arguments.source, hints, arguments.allow, arguments.host, arguments.port, not arguments.no_browser)
