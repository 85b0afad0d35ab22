"""Train GraphSAGE in several processes that share one cluster.

    shoal up --data cluster --servers 3 &
    torchrun --nproc-per-node 2 train_distributed.py shoal://127.0.0.1:7600 [DIR]

If the cluster is empty, the first trainer fills it as train_sage.py does.
"""

import argparse
import statistics
from pathlib import Path

import torch
from sage import BATCH_SIZE, fit
from torch import distributed
from torch.nn.parallel import DistributedDataParallel
from train_sage import generate, load_folder, prepare

import shoal


def train(graph: shoal.Graph, seed: int, epochs: int) -> float:
    torch.manual_seed(seed)
    # The loaders learn their rank from torch.distributed, and all take as many steps.
    model, loaders = prepare(graph, BATCH_SIZE // distributed.get_world_size())
    loaders["train"].set_epoch(seed * epochs)  # Each run gets its own shuffles and draws.
    score = fit(DistributedDataParallel(model), loaders, epochs)
    if distributed.get_rank() == 0:
        print(f"Seed {seed}: test accuracy {score:.1%}. The training loader's report:")
        print(loaders["train"].stats(), end="\n\n")
    return score


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("graph", metavar="GRAPH", help="a cluster's shoal:// address")
    parser.add_argument("folder", metavar="DIR", type=Path, nargs="?")
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--runs", type=int, default=1, help="one run for each seed from 0")
    args = parser.parse_args()
    distributed.init_process_group("gloo")
    is_first = distributed.get_rank() == 0
    try:
        with shoal.open(args.graph) as graph:
            if is_first and not graph.info()["nodes"]:
                load_folder(graph, args.folder) if args.folder else generate(graph)
            distributed.barrier()
            scores = [train(graph, seed, args.epochs) for seed in range(args.runs)]
    except shoal.Error as error:
        raise SystemExit(error) from None
    finally:
        distributed.destroy_process_group()
    if is_first:
        print(f"Mean test accuracy over {args.runs} seeds: {statistics.mean(scores):.1%}")


if __name__ == "__main__":
    main()
