"""Agreeing with the other processes of a torchrun job. In a lone process these do nothing."""

import torch
from torch import Tensor, distributed

from growboost.train.runtime.processes import JOINED


def n_processes() -> int:
    return JOINED.get().size


def rank() -> int:
    return JOINED.get().rank


def all_reduce_sum_(values: Tensor) -> None:
    if n_processes() > 1:
        distributed.all_reduce(values)


def all_reduce_max_(values: Tensor) -> None:
    if n_processes() > 1:
        distributed.all_reduce(values, distributed.ReduceOp.MAX)


def broadcast_(values: Tensor) -> None:
    if n_processes() > 1:
        distributed.broadcast(values, 0)


def total(count: int) -> int:
    values = torch.tensor(count)
    all_reduce_sum_(values)
    return int(values)


def mean(value: float) -> float:
    values = torch.tensor(value, dtype=torch.float64)
    all_reduce_sum_(values)
    return float(values) / n_processes()
