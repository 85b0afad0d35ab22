"""A graph to propagate over, and SciPy's answer."""

import numpy as np
import scipy.sparse as sparse


def by_scipy(src, dst, x, hops, norm):
    size = len(x)
    a = sparse.csr_matrix((np.ones(len(src)), (dst, src)), (size, size))
    if norm == "gcn":
        a = a + sparse.identity(size)
    degrees = np.maximum(np.asarray(a.sum(1)).ravel(), 1)
    if norm == "gcn":
        a = sparse.diags(degrees**-0.5) @ a @ sparse.diags(degrees**-0.5)
    elif norm == "mean":
        a = sparse.diags(1 / degrees) @ a
    x = x.astype(np.float64)
    for _ in range(hops):
        x = a @ x
    return x


def fill(graph, nodes=3000, edges=30_000, width=13, seed=0):
    """With a hub, parallel edges, self-loops, isolated nodes and overlays."""
    rng = np.random.default_rng(seed)
    src = rng.integers(nodes - 10, size=edges)
    dst = (rng.random(edges) ** 4 * (nodes - 10)).astype(int)
    dst[:20] = src[:20]
    x = rng.normal(size=(nodes, width)).astype(np.float32)
    graph.set_features(range(nodes), {"x": x})
    graph.add_edges(src[:-50], dst[:-50])
    graph.compact()
    graph.add_edges(src[-50:], dst[-50:])
    x[:5] += 1
    graph.set_features(range(5), {"x": x[:5]})
    return src, dst, x


def assert_close(actual, expected):
    """To 1e-5, of the largest value where that is over 1."""
    scale = max(1, np.abs(expected).max())
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5 * scale)
