"""Train GraphSAGE in several processes that share one cluster.

    shoal up --data cluster --servers 3 &
    torchrun --nproc-per-node 2 train_distributed.py shoal://127.0.0.1:7600 [DIR]

The first trainer fills the cluster.
"""

import statistics

import torch
from node_data import fill, make_parser
from sage import BATCH_SIZE, fit
from torch import distributed
from torch.nn.parallel import DistributedDataParallel
from train_sage import prepare

import shoal


def train(graph: shoal.Graph, seed: int, epochs: int) -> float:
    torch.manual_seed(seed)
    # The trainers share out the training seeds, and all take as many steps.
    model, loaders = prepare(graph, BATCH_SIZE // distributed.get_world_size(), distributed=True)
    loaders["train"].set_epoch(seed * epochs)  # Each run gets its own shuffles and draws.
    score = fit(DistributedDataParallel(model), loaders, epochs)
    if distributed.get_rank() == 0:
        print(f"Seed {seed}: test accuracy {score:.1%}. The training loader's report:")
        print(loaders["train"].stats(), end="\n\n")
    return score


def main() -> None:
    parser = make_parser(__doc__, ("graph", "a cluster's shoal:// address"))
    parser.add_argument("--runs", type=int, default=1, help="one run for each seed from 0")
    args = parser.parse_args()
    distributed.init_process_group("gloo")
    is_first = distributed.get_rank() == 0
    try:
        with shoal.open(args.graph) as graph:
            if is_first:
                fill(graph, args.folder)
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
