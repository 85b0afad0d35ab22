"""Embeds a text column once, and stores the vectors with its rows. Needs sentence-transformers.

Run it again after another load, and it embeds only the rows whose text is new.
"""

import argparse
from hashlib import blake2b

import numpy as np
from sentence_transformers import SentenceTransformer

import shoal

ROWS_AT_ONCE = 4096


def embed(g: shoal.Graph, table: str, column: str, model: SentenceTransformer) -> int:
    """Returns how many rows it embedded. A hash beside each vector says which text it is of."""
    vectors, hashes = f"{column}_vector", f"{column}_hash"
    g.declare_feature(vectors, "float16", model.encode([""]).shape[1:], type=table)
    g.declare_feature(hashes, "string", type=table)
    ids, count = g.nodes(type=table), 0
    for some in np.array_split(ids, len(ids) // ROWS_AT_ONCE + 1):
        stored = g.get_features(some, [column, hashes], type=table, fill="")
        now = np.array(
            [blake2b(text.encode(), digest_size=8).hexdigest() for text in stored[column]]
        )
        stale = now != stored[hashes]
        if stale.any():
            values = {vectors: model.encode(stored[column][stale].tolist()), hashes: now[stale]}
            g.set_features(some[stale], values, type=table)
            count += int(stale.sum())
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("graph", "table", "column"):
        parser.add_argument(name)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    args = parser.parse_args()
    with shoal.open(args.graph) as g:
        count = embed(g, args.table, args.column, SentenceTransformer(args.model))
    print(f"Embedded {count:,} rows into {args.column}_vector.")


if __name__ == "__main__":
    main()
