"""Runs the command as a process of its own, which may be tuned as a library's host may not."""

import gc
import os
import sys

_SHORT = ("info", "verify", "catalogue", "cache")


def run() -> int:
    if sys.argv[1:] and sys.argv[1] in _SHORT:
        # Imports make many objects and little garbage, so searching them for cycles is time lost.
        gc.set_threshold(100_000)
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Or importing NumPy starts a thread a core.
    from mnistlab.cli import main

    status = main()
    gc.freeze()  # Spares a search for cycles at exit.
    return status


if __name__ == "__main__":
    sys.exit(run())
