"""Agreeing with the other processes of a torchrun job. In a lone process these do nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from growboost.train.runtime.processes import JOINED, Processes

T = TypeVar("T")


def n_processes() -> int:
    return JOINED.get().size


def rank() -> int:
    return JOINED.get().rank


@contextmanager
def alone() -> Iterator[None]:
    """Work as a lone process, so that failing within the block leaves no other process waiting."""
    before = JOINED.set(Processes())
    try:
        yield
    finally:
        JOINED.reset(before)


def all_gather(value: T) -> list[T]:
    """Return every process's `value`, by rank. They travel between the CPUs, so a broken GPU cannot hold them up."""
    values: list[Any] = [value] * n_processes()
    if n_processes() > 1:
        distributed.all_gather_object(values, value)
    return values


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
