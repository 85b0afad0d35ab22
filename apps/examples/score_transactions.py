"""Scores a stream of card payments against a sliding window, as a fraud service would.

The payments are generated. A stolen card is used at a few shops that fraudsters favour, and banks
report a fraud some hours later. Each payment is scored by the reported frauds near it in the last
two days, before it is added to the graph.
"""

import argparse
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import shoal

CARDS, SHOPS = 20_000, 2_000
PAYMENTS_PER_HOUR = 500
WINDOW_HOURS, REPORT_HOURS = 48, 3
PAYS, PAID_BY = ("card", "pays", "shop"), ("shop", "rev_pays", "card")


class Hour(NamedTuple):
    cards: Any
    shops: Any
    is_fraud: Any


def payments(hours: int, rng: np.random.Generator) -> Iterator[Hour]:
    """The fraudsters move on to other shops every four days."""
    for hour in range(hours):
        if hour % 96 == 0:
            favoured = rng.integers(SHOPS, size=15)
        is_fraud = rng.random(PAYMENTS_PER_HOUR) < 0.02
        shops = rng.integers(SHOPS, size=PAYMENTS_PER_HOUR)
        lured = is_fraud & (rng.random(PAYMENTS_PER_HOUR) < 0.9)
        shops[lured] = rng.choice(favoured, lured.sum())
        yield Hour(rng.integers(CARDS, size=PAYMENTS_PER_HOUR), shops, is_fraud)


def score(g: shoal.Graph, shop: int) -> float:
    """The share of the shop's recent cards that have been reported. A model would go here."""
    batch = g.sample([shop], {PAYS: [25], PAID_BY: [0]}, type="shop", features="reported", fill=0)
    reported = batch.features["card"]["reported"]
    return float(reported.sum() / (len(reported) + 2))


def area_under_curve(scores: Any, is_fraud: Any) -> float:
    honest = np.sort(scores[~is_fraud])
    below, up_to = (np.searchsorted(honest, scores[is_fraud], side) for side in ("left", "right"))
    return float((below + up_to).mean() / 2 / len(honest))


def serve(g: shoal.Graph, hours: int) -> None:
    g.add_nodes(range(SHOPS), type="shop")
    g.declare_feature("reported", "uint8", type="card")
    # Loaded undirected, so each later payment gets its reverse, and expires with it.
    g.load_edges({"src": [0], "dst": [0], "time": [0]}, type=PAYS, undirected=True)

    unreported: deque[Hour] = deque()
    scores, labels, waits = [], [], []
    for now, hour in enumerate(payments(hours, np.random.default_rng(0))):
        for shop in hour.shops:
            start = time.perf_counter()
            scores.append(score(g, shop))
            waits.append(time.perf_counter() - start)
        labels.append(hour.is_fraud)
        g.add_edges(hour.cards, hour.shops, time=[now] * len(hour.cards), type=PAYS)
        unreported.append(hour)
        if len(unreported) > REPORT_HOURS:
            stolen = (earlier := unreported.popleft()).cards[earlier.is_fraud]
            g.set_features(stolen, {"reported": [1] * len(stolen)}, type="card")
        g.expire(now + 1 - WINDOW_HOURS)

    p50, p99 = 1e3 * np.percentile(waits, [50, 99])
    print(f"Scored {len(scores):,} payments, in {p50:.2f} ms at the median and {p99:.2f} at p99.")
    print(f"The window holds {g.info()['edges'] // 2:,} of them.")
    print(f"Area under the ROC curve: {area_under_curve(np.array(scores), np.hstack(labels)):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", nargs="?", help="a new directory or cluster; else a temporary one")
    parser.add_argument("--hours", type=int, default=240)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, shoal.open(args.graph or folder) as g:
        serve(g, args.hours)


if __name__ == "__main__":
    main()
