"""Do what infer_all.py does, with the servers and the inference on a running Ray cluster.

Each server takes one of Ray's CPUs, and so does each worker.
"""

from pathlib import Path

import ray
from infer_all import train_and_score
from node_data import fill, make_parser

import shoal


def main() -> None:
    parser = make_parser(__doc__, ("data", "where each machine keeps its share of the graph"))
    parser.add_argument("--servers", type=int, default=3)
    parser.add_argument("--workers", type=int, default=2, help="actors for the inference")
    args = parser.parse_args()
    # The actors import the model's class from this folder.
    ray.init("auto", runtime_env={"working_dir": str(Path(__file__).parent)})
    bundles, replicas = [{"CPU": 1}] * args.servers, min(2, args.servers)
    try:
        with shoal.ray.start(args.data, bundles, replicas=replicas) as cluster:
            graph = cluster.open()
            fill(graph, args.folder)
            train_and_score(graph, args.epochs, shoal.ray.Actors(args.workers))
    except shoal.Error as error:
        raise SystemExit(error) from None


if __name__ == "__main__":
    main()
