"""Which of several trainers this process is."""

import sys
from typing import NamedTuple

from shoal._arguments import whole_number
from shoal._errors import Error


class Trainer(NamedTuple):
    rank: int
    world_size: int


ALONE = Trainer(0, 1)


def in_process_group() -> Trainer | None:
    """This process's place in torch.distributed, if the program has set that up."""
    group = sys.modules.get("torch.distributed")
    if group and group.is_available() and group.is_initialized():
        return Trainer(group.get_rank(), group.get_world_size())
    return None


def this_trainer(distributed: bool, rank: int | None, world_size: int | None) -> Trainer:
    """Alone unless one of the arguments says otherwise. The rest comes from torch.distributed."""
    if not distributed and rank is None and world_size is None:
        return ALONE
    known = in_process_group()
    if distributed and known is None and (rank is None or world_size is None):
        raise Error(
            "distributed=True needs a process group. Call torch.distributed.init_process_group "
            "before making the loader, or pass rank and world_size."
        )
    known = known or ALONE
    count = known.world_size if world_size is None else whole_number(world_size, "world_size", 1)
    if rank is None and count not in (1, known.world_size):
        raise Error(f"With world_size={count}, pass this trainer's rank too.")
    if rank is None:
        return Trainer(known.rank if count > 1 else 0, count)
    if whole_number(rank, "rank") >= count:
        raise Error(f"rank is {rank}, but world_size is {count}. Ranks count from 0.")
    return Trainer(int(rank), count)
