"""Where batches come from. Rows on the device, streamed rows and one process's share all look alike to the trainer."""

import itertools
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from growboost.train.grownet.encoding.encoded import Encoded, spans
from growboost.train.runtime.memory import free_bytes

MAX_WINDOW_BYTES = 1 << 28
SLAB_BYTES = 1 << 14  # Streamed rows are read in runs of about this size, which a disk serves well.


class RowSource:
    """A table that stays on the device. `positions` and `labels` are as in `Encoded`, and never move."""

    def __init__(self, table: Encoded, batch_size: int, n_bags: int, device: torch.device) -> None:
        self.table, self.batch_size, self.n_bags, self.device = table, batch_size, n_bags, device
        self.positions, self.labels = self._place()

    def batches(self, rng: np.random.Generator, share: float) -> Iterator[Tensor]:
        """Yield for ever (n_steps, n_bags * batch_size) row numbers, drawn from a random `share` of the table.

        They point into `positions` and `labels`, which hold those rows until the next ones are asked for.
        """
        units = None if share == 1 else _choose(self.table.n_units, share, rng)
        while True:
            yield self._shuffle(self.table, units, rng)

    def _place(self) -> tuple[Tensor, Tensor]:
        return torch.from_numpy(self.table.positions).to(self.device), torch.from_numpy(self.table.labels).to(
            self.device
        )

    def _shuffle(self, window: Encoded, units: np.ndarray | None, rng: np.random.Generator) -> Tensor:
        """Return one epoch over some `units` of `window`, or all of them. Each bag has its own order."""
        if window.queries is not None:
            pool = window.n_units if units is None else units
            packed = [self._pack(window, rng.permutation(pool)) for _ in range(self.n_bags)]
            n_steps = min(map(len, packed))
            return torch.from_numpy(np.hstack([bag[:n_steps] for bag in packed])).to(self.device)
        n_rows = len(window) if units is None else len(units)
        generator = torch.Generator(self.device).manual_seed(int(rng.integers(2**63)))
        epochs = []
        for _ in range(self.n_bags):
            order = torch.randperm(n_rows, generator=generator, device=self.device, dtype=torch.int32)
            filler = order[torch.arange(-n_rows % self.batch_size, device=self.device) % n_rows]
            epochs.append(torch.cat([order, filler]).view(-1, self.batch_size))
        rows = torch.hstack(epochs)
        return rows if units is None else torch.from_numpy(units).to(self.device)[rows]

    def _pack(self, window: Encoded, queries: np.ndarray) -> np.ndarray:
        """Fill each batch with as many of `queries` as fit whole, and the rest of it with the padding row."""
        rows, ends = window.rows_of(queries), window.sizes(queries).cumsum()
        cuts = [0]
        while cuts[-1] < len(rows):
            cuts.append(ends[np.searchsorted(ends, cuts[-1] + self.batch_size, "right") - 1])
        sizes = np.diff(cuts)
        batches = np.full((len(sizes), self.batch_size), len(window))
        batches[np.arange(self.batch_size) < sizes[:, None]] = rows
        return batches


class StreamedRows(RowSource):
    """A table that does not fit. A window of random runs of rows is on the device while the next is gathered."""

    def __init__(self, table: Encoded, batch_size: int, n_bags: int, device: torch.device, window_bytes: int) -> None:
        row_bytes = table.positions[0].nbytes + table.labels[0].nbytes
        slab_units = max(1, SLAB_BYTES * table.n_units // (row_bytes * len(table)))
        self._slabs = np.append(np.arange(0, table.n_units, slab_units), table.n_units)
        self._slab_rows = np.diff(self._slabs if table.queries is None else table.queries[self._slabs])
        self._window_rows = max(window_bytes // row_bytes, int(self._slab_rows.max()))
        super().__init__(table, batch_size, n_bags, device)

    def batches(self, rng: np.random.Generator, share: float) -> Iterator[Tensor]:
        windows = self._windows(_choose(len(self._slab_rows), share, rng), rng)
        with ThreadPoolExecutor(1) as thread:
            pending = thread.submit(self._gather, next(windows))
            while True:
                window, staged = pending.result()
                pending = thread.submit(self._gather, next(windows))
                for target, values in zip((self.positions, self.labels), staged, strict=True):
                    target[: len(values)].copy_(values, non_blocking=True)
                yield self._shuffle(window, None, rng)

    def _place(self) -> tuple[Tensor, Tensor]:
        n_rows = self._window_rows + int(self._slab_rows.max()) + 1
        positions, labels = (
            torch.zeros(n_rows, values.shape[1], device=self.device)
            for values in (self.table.positions, self.table.labels)
        )
        return positions, labels

    def _windows(self, slabs: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield for ever the slabs of one window, each slab once an epoch, in windows of about equal size."""
        total = int(self._slab_rows[slabs].sum())
        n_windows = math.ceil(total / self._window_rows)
        while True:
            order = rng.permutation(slabs)
            cuts = np.searchsorted(
                self._slab_rows[order].cumsum(), np.arange(1, n_windows) * total / n_windows, "right"
            )
            yield from (np.sort(order[a:b]) for a, b in itertools.pairwise([0, *cuts, len(order)]) if b > a)

    def _gather(self, slabs: np.ndarray) -> tuple[Encoded, list[Tensor]]:
        window = self.table.take(spans(self._slabs[slabs], self._slabs[slabs + 1] - self._slabs[slabs]))
        staged = [torch.from_numpy(values) for values in (window.positions, window.labels)]
        return window, [values.pin_memory() for values in staged] if self.device.type == "cuda" else staged


def open_source(table: Encoded, batch_size: int, n_bags: int, device: torch.device) -> RowSource:
    """Keep the table on the device if it takes at most half of the free memory there, and otherwise stream it."""
    room = free_bytes() // 12  # The window, the one before it and the next are all in host memory at once.
    fits = not isinstance(table.positions, np.memmap)
    if device.type == "cuda":
        free = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        fits, room = table.positions.nbytes + table.labels.nbytes <= free // 2, min(room, free // 4)
    if fits:
        return RowSource(table, batch_size, n_bags, device)
    return StreamedRows(table, batch_size, n_bags, device, min(room, MAX_WINDOW_BYTES))


def _choose(count: int, share: float, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(count, math.ceil(count * share), replace=False)
