"""The audit and the map on unusual inputs, through Python, the command and the browser."""

import sys
import time
from functools import partial

from bench_audit import CLEANLAB, PEER_INPUT, UMAP, ours
from bench_dashboard import launched
from browser import chromium
from harness import Result, empty_cache, in_peer_environment, on_unusual_inputs, process, saved, seconds

CLEANLAB_UNLABELLED = f"""{PEER_INPUT}
from cleanlab import Datalab
start = time.perf_counter()
lab = Datalab({{"row": np.arange(len(x))}}, verbosity=0)
lab.find_issues(features=x, issue_types={{"near_duplicate": {{}}, "outlier": {{}}}})
print(time.perf_counter() - start)
"""


def run(scratch):
    with chromium() as browser:
        yield from on_unusual_inputs(partial(compare, browser), scratch)


def compare(browser, folder, x, y):
    source, answer = saved(folder / "source.npz", x, y), folder / "answer.npy"

    def page(name):
        empty_cache()
        with launched(browser, source, folder) as (tab, _):
            return seconds(partial(tab.settle().go, name))

    def with_imports(code):
        start = time.perf_counter()
        return in_peer_environment(code, source, answer), time.perf_counter() - start

    peer = "cleanlab, copies and outliers" if y is None else "cleanlab, labels alone"
    cleanlab, whole = with_imports(CLEANLAB_UNLABELLED if y is None else CLEANLAB)
    yield Result("Whole audit", peer, cleanlab, ours("audit", source)[0])
    empty_cache()
    command = process(sys.executable, "-m", "mnistlab", "audit", source)
    yield Result("`mnistlab audit`", f"{peer}; whole process", whole, command.seconds)
    yield Result("Open Audit", f"{peer}; whole process", whole, page("Audit"))
    umap, whole = with_imports(UMAP)
    yield Result("Map", "umap-learn", umap, ours("map", source)[0])
    yield Result("Open Map", "umap-learn; whole process", whole, page("Map"))
