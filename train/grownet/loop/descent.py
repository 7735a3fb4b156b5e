"""Running a step over batches of rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from growboost.train.grownet.backend import distributed
from growboost.train.grownet.backend.replay import Recorder
from growboost.train.grownet.loop.batches import RowSource
from growboost.train.grownet.loop.steps import Step

BLOCK_STEPS = 48  # Steps between two visits from the host, which brings new batches, rates and dropout masks.

Block = Callable[[Tensor, Tensor], None]  # Takes steps, given their (n_steps, n_rows) rows and (n_steps, 1) rates.


class Descent:
    """The batches and random draws of one stage, which depend on nothing but `rng`."""

    def __init__(self, source: RowSource, rng: np.random.Generator, share: float) -> None:
        self._source = source
        self._generator = torch.Generator(source.device).manual_seed(int(rng.integers(2**63)))
        self._batches = source.batches(rng, share)
        self._waiting = torch.empty(0)

    def run(self, step: Step, rates: np.ndarray, advance: Callable[[int], None]) -> None:
        """Take one step at each of the learning `rates`, telling `advance` how many were taken as it goes."""
        remaining = torch.tensor(rates[:, None], dtype=torch.float32, device=self._source.device)
        recorder, is_alone = step.setup.recorder, distributed.n_processes() == 1
        with self._replaying(step, recorder) if recorder else self._one_by_one(step) as take_block:
            while len(remaining):
                if not len(self._waiting):
                    self._waiting = next(self._batches)
                # Processes end their epochs apart, but must all ask the time after the same step.
                until_asking = BLOCK_STEPS - (0 if is_alone else (len(rates) - len(remaining)) % BLOCK_STEPS)
                n_steps = min(until_asking, len(remaining), len(self._waiting))
                step.redraw(self._generator)
                take_block(self._waiting[:n_steps], remaining[:n_steps])
                self._waiting, remaining = self._waiting[n_steps:], remaining[n_steps:]
                advance(n_steps)
                if (is_alone or n_steps == until_asking) and step.setup.is_late():
                    break

    @contextmanager
    def _one_by_one(self, step: Step) -> Iterator[Block]:
        def take_block(rows: Tensor, rates: Tensor) -> None:
            with step.setup.threads.block(len(rows)):
                for own_rows, rate in zip(rows, rates, strict=True):
                    self._differentiate(step, own_rows)
                    step.optimiser.step(rate)

        step.setup.threads.forget_pace()
        yield take_block

    @contextmanager
    def _replaying(self, step: Step, recorder: Recorder) -> Iterator[Block]:
        """A CUDA graph reads fixed places, so each step finds its rows and its rate by a cursor on the device.

        Among several processes the graph ends at the gradient: a recorded all-reduce can hang past all interruption.
        """
        source, device, is_alone = self._source, self._source.device, distributed.n_processes() == 1
        all_rows = torch.zeros(BLOCK_STEPS, source.n_bags * source.batch_size, dtype=torch.int64, device=device)
        all_rates, cursor = torch.zeros(BLOCK_STEPS, 1, device=device), torch.zeros(1, dtype=torch.int64, device=device)

        def take_next() -> None:
            self._differentiate(step, all_rows.index_select(0, cursor)[0])
            if is_alone:
                step.optimiser.step(all_rates.index_select(0, cursor)[0])
            cursor.add_(1)

        def take_block(rows: Tensor, rates: Tensor) -> None:
            all_rows[: len(rows)], all_rates[: len(rows)] = rows, rates
            cursor.zero_()
            for index in range(len(rows)):
                replay()
                if not is_alone:
                    step.optimiser.step(rates[index])

        with recorder.replayed(take_next) as replay:
            yield take_block

    def _differentiate(self, step: Step, rows: Tensor) -> None:
        source = self._source
        positions = source.positions.index_select(0, rows).view(source.n_bags, source.batch_size, -1)
        labels = source.labels.index_select(0, rows)
        step.differentiate(positions, labels[:, :1], labels[:, 1:])
