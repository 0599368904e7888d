"""The audit and the map on unusual inputs, through Python, the command and the browser."""

import sys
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

    peer = "cleanlab, copies and outliers" if y is None else "cleanlab, labels alone"
    cleanlab = in_peer_environment(CLEANLAB_UNLABELLED if y is None else CLEANLAB, source, answer)
    yield Result("Whole audit", peer, cleanlab, ours("audit", source)[0])
    empty_cache()
    yield Result(
        "`mnistlab audit`", peer, cleanlab, process(sys.executable, "-m", "mnistlab", "audit", source)[0]
    )
    yield Result("Open Audit", peer, cleanlab, page("Audit"))
    umap = in_peer_environment(UMAP, source, answer)
    yield Result("Map", "umap-learn", umap, ours("map", source)[0])
    yield Result("Open Map", "umap-learn", umap, page("Map"))
