"""A graph to propagate over, and SciPy's answer."""

import numpy as np
import scipy.sparse as sparse


def normalised(src, dst, size, norm, weights=None):
    a = sparse.csr_matrix((np.ones(len(src)) if weights is None else weights, (dst, src)), size)
    a = a.astype(np.float64)
    if norm == "gcn" and size[0] == size[1]:
        a = a + sparse.identity(size[0])

    def power(axis, exponent):
        degrees = np.asarray(a.sum(axis)).ravel()
        return sparse.diags(np.where(degrees == 0, 1, degrees) ** exponent)

    if norm == "gcn":
        return power(1, -0.5) @ a @ power(1 if size[0] == size[1] else 0, -0.5)
    return power(1, -1.0) @ a if norm == "mean" else a


def by_scipy(src, dst, x, hops, norm, weights=None, restart=0):
    a = normalised(src, dst, (len(x), len(x)), norm, weights)
    result = x = x.astype(np.float64)
    for _ in range(hops):
        result = (1 - restart) * (a @ result) + restart * x
    return result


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


def fill_weighted(graph, nodes=400, edges=3000, width=9):
    """Its first edges come with no weight, and so weigh 1. Some nodes have several self-loops."""
    rng = np.random.default_rng(1)
    src, dst = rng.integers(nodes - 5, size=(2, edges))
    src[100:130] = dst[100:130] = np.arange(30) // 2
    weights = np.r_[np.ones(50), rng.random(edges - 50) * 3].astype(np.float32)
    weights[dst == 20] *= np.arange(edges)[dst == 20] < 50
    x = rng.normal(size=(nodes, width)).astype(np.float32)
    graph.set_features(range(nodes), {"x": x})
    graph.add_edges(src[:50], dst[:50])
    graph.add_edges(src[50:], dst[50:], weight=weights[50:])
    return src, dst, weights, x


def assert_close(actual, expected):
    """To 1e-5, of the largest value where that is over 1."""
    scale = max(1, np.abs(expected).max())
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5 * scale)
