"""Groups of linked images that do not chain: however long the trail, a group stays near its centre."""

import numpy as np

from mnistlab.images import Array, Rows

_REACH = 1.5
"""How far a member may be from its centre, in lengths of the longest allowed link."""


def gather(count: int, links: Rows, similarity: Array, closeness: float) -> Rows:
    """A group number for each of `count` images. `links` come most alike first.

    The best-linked image of each cluster takes all that are within reach, and the rest are dealt with
    likewise. An image left alone joins its most alike partner.
    """
    if not len(links):
        return np.arange(count)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components, dijkstra

    graph = coo_array((np.arccos(similarity), links.T.astype(np.int32)), (count, count)).tocsr()
    degrees = np.bincount(links.ravel(), minlength=count)
    centres, free, at_once = np.arange(count), np.arange(count), 1.0
    while len(free):
        clusters = connected_components(graph, directed=False)[1]
        # The fraction breaks ties and scatters them along a trail.
        order = np.lexsort((free * 0.618034 % 1 - degrees[free], clusters))
        place = np.arange(len(free)) - clusters[order].searchsorted(clusters[order])
        limit = _REACH * np.arccos(closeness)
        owners = dijkstra(graph, False, order[place < int(at_once)], True, limit=limit, min_only=True)[2]
        taken = owners >= 0
        centres[free[taken]] = free[owners[taken]]
        free, graph = free[~taken], graph[~taken][:, ~taken]
        at_once *= 1.3  # Or a very long trail would take as many rounds as it has groups.

    linked, first = np.unique(links, return_index=True)
    alone = np.bincount(centres, minlength=count)[centres[linked]] == 1
    centres[linked[alone]] = links[:, ::-1].ravel()[first[alone]]
    ties = coo_array((np.ones(count), (np.arange(count), centres)), (count, count))
    return connected_components(ties, directed=False)[1]
