"""Running a step over batches of rows."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import numpy as np
import torch

from growboost.train.grownet.device import replayed
from growboost.train.grownet.source import RowSource
from growboost.train.grownet.steps import Step

BLOCK_STEPS = 48  # Steps between two visits from the host, which brings new batches, rates and dropout masks.


class Descent:
    """The batches and random draws of one stage, which depend on nothing but `rng`."""

    def __init__(self, source: RowSource, rng: np.random.Generator, share: float) -> None:
        device = source.device
        self._source = source
        self._generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
        self._batches = source.batches(rng, share)
        self._rows = torch.zeros(BLOCK_STEPS, source.n_bags * source.batch_size, dtype=torch.int64, device=device)
        self._waiting = self._rows[:0]
        self._rates = torch.zeros(BLOCK_STEPS, device=device)
        self._cursor = torch.zeros(1, dtype=torch.int64, device=device)

    def run(self, step: Step, rates: np.ndarray, advance: Callable[[int], None]) -> None:
        """Take one step at each of the learning `rates`, telling `advance` how many were taken as it goes."""
        device, take = self._source.device, partial(self._take, step)
        remaining = torch.tensor(rates, dtype=torch.float32, device=device)
        on_host = device.type == "cpu" or step.setup.loss.on_host
        with nullcontext(take) if on_host else replayed(take, device) as take_step:
            while len(remaining):
                if not len(self._waiting):
                    self._waiting = next(self._batches)
                n_steps = min(BLOCK_STEPS, len(remaining), len(self._waiting))
                self._rows[:n_steps], self._waiting = self._waiting[:n_steps], self._waiting[n_steps:]
                self._rates[:n_steps], remaining = remaining[:n_steps], remaining[n_steps:]
                self._cursor.zero_()
                step.redraw(self._generator)
                for _ in range(n_steps):
                    take_step()
                advance(n_steps)

    def _take(self, step: Step) -> None:
        source = self._source
        rows = self._rows.index_select(0, self._cursor)[0]
        positions = source.positions.index_select(0, rows).unflatten(0, (source.n_bags, -1))
        labels = source.labels.index_select(0, rows)
        step.differentiate(positions, labels[:, :1], labels[:, 1:])
        step.optimiser.step(self._rates.index_select(0, self._cursor))
        self._cursor.add_(1)
