"""Agreeing with the other processes of a torchrun job. In a lone process these do nothing."""

import torch
from torch import Tensor, distributed


def n_processes() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if n_processes() > 1 else 0


def add_up_(values: Tensor) -> None:
    if n_processes() > 1:
        distributed.all_reduce(values)


def keep_highest_(values: Tensor) -> None:
    if n_processes() > 1:
        distributed.all_reduce(values, distributed.ReduceOp.MAX)


def follow_first_(values: Tensor) -> None:
    if n_processes() > 1:
        distributed.broadcast(values, 0)


def total(count: int) -> int:
    values = torch.tensor(count)
    add_up_(values)
    return int(values)


def mean(value: float) -> float:
    values = torch.tensor(value, dtype=torch.float64)
    add_up_(values)
    return float(values) / n_processes()
