"""Training in several processes that torchrun started. A lone process never imports torch here."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from growboost.models import InputError
from growboost.train.core.problem import Rows
from growboost.train.core.run import Checkpoints

T = TypeVar("T")


@dataclass(frozen=True)
class Processes:
    """This process's place among those that train one model. The first one speaks and writes."""

    rank: int = 0
    size: int = 1

    @classmethod
    def from_environment(cls) -> "Processes":
        if "RANK" not in os.environ or "MASTER_ADDR" not in os.environ:
            return cls()
        return cls(int(os.environ["RANK"]), int(os.environ.get("WORLD_SIZE", "1")))

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def share(self, rows: Rows) -> Rows:
        """Deal out the rows, or whole queries, in turn; return this process's."""
        if self.size == 1:
            return rows
        units = np.arange(len(rows)) if rows.group is None else np.unique(rows.group, return_inverse=True)[1]
        if units.max() + 1 < self.size:
            kind = "rows" if rows.group is None else "queries"
            raise InputError(f"There are fewer training {kind} than the {self.size} processes; start fewer processes.")
        # Shuffled, since a table may repeat a pattern whose length is a multiple of the number of processes.
        owners = np.random.default_rng(0).permutation(units.max() + 1) % self.size
        return rows.take(np.flatnonzero(owners[units] == self.rank))

    def from_first(self, job: Callable[[], T]) -> T:
        """Run `job` in the first process only, and give every process its result or its refusal."""
        if self.size == 1:
            return job()
        from torch import distributed

        outcome: list[Any] = [None]
        if self.is_first:
            try:
                outcome = [job()]
            except InputError as error:
                outcome = [error]
        distributed.broadcast_object_list(outcome)
        if isinstance(outcome[0], InputError):
            raise outcome[0]
        result: T = outcome[0]
        return result

    @contextmanager
    def joined(self, device: str) -> Iterator[None]:
        """Join the group for the length of the block, in which the loss of a peer becomes one sentence."""
        if self.size == 1:
            yield
            return
        import torch
        from torch import distributed

        on_gpu = device != "cpu" and torch.cuda.is_available()
        before = JOINED.set(self)
        try:
            distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo")
            # Refused after joining, or the other machines would wait for this one.
            if on_gpu and int(os.environ.get("LOCAL_WORLD_SIZE", "1")) > torch.cuda.device_count():
                raise InputError(
                    f"This machine has {torch.cuda.device_count()} GPU(s), fewer than its processes; "
                    "lower --nproc-per-node, or use --device cpu."
                )
            yield
        except RuntimeError as error:
            # Gloo reports a closed connection as a plain RuntimeError that names its own source file.
            if isinstance(error, distributed.DistError) or "gloo" in str(error):
                raise InputError(
                    "Another training process stopped or cannot be reached; run the same command with --resume."
                ) from error
            raise
        finally:
            JOINED.reset(before)
            if distributed.is_initialized():
                distributed.destroy_process_group()


# The job that this process trains in. A process group that a caller made for its own purposes is not one.
JOINED = ContextVar("joined", default=Processes())  # noqa: B039


@dataclass(frozen=True)
class SharedCheckpoints(Checkpoints):
    """The first process keeps the checkpoints for all, so the machines need no common disk."""

    store: Checkpoints
    processes: Processes

    def load(self, name: str) -> Any | None:
        return self.processes.from_first(lambda: self.store.load(name))

    def save(self, name: str, state: Any) -> None:
        if self.processes.is_first:
            self.store.save(name, state)
