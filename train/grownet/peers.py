"""Agreeing with the other processes of a torchrun job. In a lone process these do nothing."""

import torch
from torch import Tensor, distributed

from growboost.train.processes import JOINED


def n_processes() -> int:
    return JOINED.get().size


def rank() -> int:
    return JOINED.get().rank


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
