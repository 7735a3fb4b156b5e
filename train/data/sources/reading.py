"""The first pass over a table, which keeps a random sample of its rows and every row's labels."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from growboost.models import InputError
from growboost.tables import Chunk, Table, as_table
from growboost.tables.core.table import BadValue, stack
from growboost.train.core.run import Listener

SAMPLE_VALUES = 4_000_000
FEWEST_SAMPLE_ROWS = 4_000


class Source:
    """A table of features. Its targets, weights and groups are among its columns, unless `labels` holds them."""

    def __init__(self, table: Table, labels: pl.DataFrame | None = None) -> None:
        self.table, self.labels = table, labels
        self._first_stamps = self._stamps()

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Refuse what a block has read, or the error that it met, if the files are not those that were opened."""
        self._check_stamps()
        try:
            yield
        except Exception:
            self._check_stamps()
            raise
        self._check_stamps()

    def _check_stamps(self) -> None:
        if self._stamps() != self._first_stamps:
            raise InputError(f"{self.table.name} changed while training read it; train on a copy that stays put.")

    def _stamps(self) -> list[tuple[int, int, int] | None]:
        stats = (path.stat() if path.is_file() else None for path in self.table.files)
        return [None if stat is None else (stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in stats]


@dataclass(frozen=True, eq=False)
class SampledChunk(Chunk):
    """Rows from all over a table, at these ascending positions."""

    position: np.ndarray = field(kw_only=True)

    def refusal(self, values: pl.Series, fault: BadValue) -> InputError:
        first_row = int(self.position[fault.index]) - fault.index
        return Chunk(self.table, self.frame, first_row).refusal(values, fault)


def sample_size(n_columns: int) -> int:
    """The most rows that are held in memory whatever the table's size."""
    return max(FEWEST_SAMPLE_ROWS, SAMPLE_VALUES // max(n_columns, 8))


def scan(source: Source, label_names: Sequence[str], seed: int, listener: Listener) -> tuple[SampledChunk, Chunk]:
    """Return a random sample of the rows, which for a small table is all of them, and the labels of every row."""
    table = source.table
    names = table.match(label_names) if source.labels is None else []
    frames, position, label_frames, n_rows = _scan(table, names, seed, listener)
    if table.is_text and frames[0].schema != frames[-1].schema:  # What began as plain numbers is text after all.
        frames, position, label_frames, n_rows = _scan(table, names, seed, listener)

    def reread(wanted: list[str]) -> pl.DataFrame:
        return stack([pl.DataFrame(chunk.verbatim(wanted))[rows] for chunk, rows in locate(table, position)])

    sample = SampledChunk(table, stack(frames), reread=reread if table.is_text and n_rows else None, position=position)
    if source.labels is None:
        return sample, Chunk(table, stack(label_frames))
    if len(source.labels) != n_rows:
        raise InputError(f"X has {n_rows:,} rows and y has {len(source.labels):,}; give one target for each row.")
    return sample, as_table(source.labels).read()


def _scan(
    table: Table, names: list[str], seed: int, listener: Listener
) -> tuple[list[pl.DataFrame], np.ndarray, list[pl.DataFrame], int]:
    """Each row draws a lot, and stays in the sample while its lot is under a bar that drops as the sample fills."""
    rng, limit, bar, n_rows = np.random.default_rng([seed, 1]), sample_size(len(table.columns)), 1.0, 0
    frames: list[pl.DataFrame] = []
    label_frames = []
    lots, position = np.empty(0), np.empty(0, np.int64)
    for chunk in table.chunks():
        label_frames.append(pl.DataFrame(chunk.verbatim(names)))
        drawn = rng.random(len(chunk))
        kept = drawn < bar
        frames.append(chunk.frame.filter(kept))
        lots = np.concatenate([lots, drawn[kept]])
        position = np.concatenate([position, chunk.first_row + np.flatnonzero(kept)])
        while len(lots) > limit:
            bar *= 0.75
            kept = lots < bar
            ends = np.cumsum([len(frame) for frame in frames])
            frames = [frame.filter(part) for frame, part in zip(frames, np.split(kept, ends[:-1]), strict=True)]
            lots, position = lots[kept], position[kept]
        n_rows += len(chunk)
        listener.progress("Reading", chunk.done, f"{n_rows:,} rows")
    return frames, position, label_frames, n_rows


def locate(table: Table, position: np.ndarray) -> Iterator[tuple[Chunk, np.ndarray]]:
    """Yield each chunk that holds some of these ascending positions, with their indices in it."""
    for chunk in table.chunks():
        start, stop = np.searchsorted(position, [chunk.first_row, chunk.first_row + len(chunk)])
        if start < stop:
            yield chunk, position[start:stop] - chunk.first_row
        if stop == len(position):
            return
