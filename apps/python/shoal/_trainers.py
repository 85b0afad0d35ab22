"""Which of several trainers this process is."""

import sys
from typing import NamedTuple

from shoal._arguments import whole_number
from shoal._errors import Error


class Trainer(NamedTuple):
    rank: int
    world_size: int


def this_trainer(rank: int | None, world_size: int | None) -> Trainer:
    """What is not given comes from torch.distributed, if the program has set that up."""
    group = sys.modules.get("torch.distributed")
    known = Trainer(0, 1)
    if group and group.is_available() and group.is_initialized():
        known = Trainer(group.get_rank(), group.get_world_size())
    count = known.world_size if world_size is None else whole_number(world_size, "world_size", 1)
    if rank is None and count not in (1, known.world_size):
        raise Error(f"With world_size={count}, pass this trainer's rank too.")
    if rank is None:
        return Trainer(known.rank if count > 1 else 0, count)
    if whole_number(rank, "rank") >= count:
        raise Error(f"rank is {rank}, but world_size is {count}. Ranks count from 0.")
    return Trainer(int(rank), count)
