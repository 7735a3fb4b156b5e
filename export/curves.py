"""Piecewise-linear curves as graph nodes: find a knot beside each value, then `value + slope * (x - knot)`.

Measuring from an end of the value's own segment keeps float32 accurate however skewed a column is. The knot is found
by a grid, which leaves only the few knots of one cell to a binary search. All curves go through the same nodes at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from growboost.export.builder import Builder, Value
from growboost.models import Curve

LIMIT = np.float32(2.0**120)  # Numbers are clipped to this size, so that an infinity times a slope of zero is zero.
GRID_SIZES = (64, 256, 1024, 4096)
MAX_CELLS = 2**18  # Of all curves together, unless each has only the fewest.
STRETCHES = (1.0, 0.5, 2.0, 0.25, 4.0, 0.125, 8.0)  # Powers of two, which change no rounding.
CELL_MARGIN = 0.01  # Far more than float32 rounding can move a value on the grid.


@dataclass(frozen=True, eq=False)
class Grid:
    """Equal cells of x / (1 + |x|), where x is a curve's number times `stretch`.

    first:   for a gap and then for each cell, the place of its first knot; if it has none, of the last before it
    n_steps: of binary search, to leave one knot of the fullest cell
    """

    stretch: float
    first: np.ndarray
    n_steps: int


def add_curves(graph: Builder, numbers: Value, curves: Sequence[Curve]) -> Value:
    """Map (n_curves, n_rows) doubles to (n_channels, n_rows) float32.

    In every table, place 0 is a gap's and the knots follow.
    """
    grids = _choose_grids(curves)
    pairs = list(zip(curves, grids, strict=True))
    centred = graph.op("Sub", numbers, graph.constant([[curve.centre] for curve in curves], np.float64))
    scales = graph.constant([[curve.scale * grid.stretch] for curve, grid in pairs], np.float64)
    x = graph.op("Clip", graph.cast(graph.op("Mul", centred, scales), np.float32), -LIMIT, LIMIT)

    knots = _stack([np.append(0, curve.knots * grid.stretch)[None] for curve, grid in pairs], np.inf)
    place = _add_search(graph, x, knots, grids)
    knot = _look_up(graph, knots, place)
    offset = _without_gaps(graph, graph.op("Sub", x, knot))
    segment = graph.op("Add", place, graph.cast(graph.op("GreaterOrEqual", x, knot), np.int32))

    owners = np.repeat(np.arange(len(curves)), [len(curve.gap) for curve in curves])
    place, segment, offset = (graph.take(value, owners, len(curves)) for value in (place, segment, offset))
    values = _stack([np.vstack([curve.gap, curve.values]).T for curve in curves], 0)
    slopes = _stack([_slopes(curve).T / grid.stretch for curve, grid in pairs], 0)
    return graph.op("Add", _look_up(graph, values, place), graph.op("Mul", _look_up(graph, slopes, segment), offset))


def _slopes(curve: Curve) -> np.ndarray:
    """Return the (n_knots + 2, width) slopes: a gap's, that before each knot, and that after the last."""
    slopes = np.zeros((len(curve.knots) + 2, len(curve.gap)))
    slopes[2:-1] = np.diff(curve.values.astype(np.float64), axis=0) / np.diff(curve.knots.astype(np.float64))[:, None]
    return slopes


def _add_search(graph: Builder, x: Value, knots: np.ndarray, grids: list[Grid]) -> Value:
    """Return the int32 place of a knot with no other between it and the value, or 0 for a gap."""
    first = np.array([grid.first for grid in grids])
    half = np.float32((first.shape[1] - 2) / 2)
    position = graph.op("Add", graph.op("Mul", graph.op("Softsign", x), half), half + np.float32(1))
    cell = graph.cast(_without_gaps(graph, position), np.int32)
    if knots.shape[1] <= 256:  # Bytes keep a fine grid in the cache.
        place = graph.cast(_look_up(graph, first.astype(np.uint8), cell), np.int32)
    else:
        place = _look_up(graph, first.astype(np.int32), cell)
    for step in (1 << power for power in reversed(range(max(grid.n_steps for grid in grids)))):
        ahead = np.pad(knots, ((0, 0), (0, step)), constant_values=np.inf)[:, step:]
        reached = graph.cast(graph.op("GreaterOrEqual", x, _look_up(graph, ahead, place)), np.int32)
        place = graph.op("Add", place, reached if step == 1 else graph.op("Mul", reached, np.int32(step)))
    return place


def _look_up(graph: Builder, table: np.ndarray, places: Value) -> Value:
    return graph.op("GatherElements", table, places, axis=1)


def _without_gaps(graph: Builder, value: Value) -> Value:
    """Turn NaN into 0, in a fifth of the time that IsNaN and Where take: NaN is above no threshold."""
    return graph.op("ThresholdedRelu", value, alpha=float(-4 * LIMIT))


def _choose_grids(curves: Sequence[Curve]) -> list[Grid]:
    """Return grids of the least size that needs the fewest steps."""
    sizes = [size for size in GRID_SIZES if size * len(curves) <= MAX_CELLS] or [GRID_SIZES[0]]
    choices = ([_best_grid(curve, size) for curve in curves] for size in sizes)
    return min(choices, key=lambda grids: max(grid.n_steps for grid in grids))


def _best_grid(curve: Curve, size: int) -> Grid:
    knots = curve.knots.astype(np.float64)
    stretched = np.multiply.outer(STRETCHES, knots)
    positions = (stretched / (1 + np.abs(stretched)) + 1) * size / 2
    # Each knot counts in every cell that rounding may put it in.
    lowest, highest = np.floor(positions - CELL_MARGIN), np.floor(positions + CELL_MARGIN)
    crowds = [
        np.searchsorted(low, high, "right") - np.arange(len(knots)) for low, high in zip(lowest, highest, strict=True)
    ]
    n_steps = [int(crowd.max() - 1).bit_length() for crowd in crowds]
    best = int(np.argmin(n_steps))
    cells = np.arange(size + 1)
    first = np.minimum(np.searchsorted(highest[best], cells) + 1, np.searchsorted(lowest[best], cells, "right"))
    return Grid(STRETCHES[best], np.append(0, first.clip(min=1)), n_steps[best])


def _stack(blocks: list[np.ndarray], fill: float) -> np.ndarray:
    """Stack (n_lines, length) blocks of unequal length into one float32 table."""
    table = np.full((sum(map(len, blocks)), max(block.shape[1] for block in blocks)), fill, np.float32)
    start = 0
    for block in blocks:
        table[start : start + len(block), : block.shape[1]] = block
        start += len(block)
    return table
