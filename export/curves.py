"""Piecewise-linear curves as graph nodes: find each value's segment, then `value + slope * (x - left end)`.

Measuring from the segment's own end keeps float32 accurate however skewed a column is. The segment is found by a
grid, which leaves only the few knots of one cell to a binary search. All curves go through the same nodes at once.
"""

from collections.abc import Sequence

import numpy as np

from growboost.export.builder import Builder, Value
from growboost.models import Curve

LIMIT = np.float32(2.0**120)  # Numbers are clipped to this size, so that an infinity times a slope of zero is zero.
GAP = -2 * LIMIT  # A gap becomes this number, which has the first segment to itself.
GRID_SIZES = (64, 256, 1024)
CELL_MARGIN = 0.01  # Far more than float32 rounding can move a value on the grid.


def add_curves(graph: Builder, numbers: Value, curves: Sequence[Curve]) -> Value:
    """Map (n_curves, n_rows) doubles to (n_channels, n_rows) float32."""
    centred = graph.op("Sub", numbers, graph.constant([[curve.centre] for curve in curves], np.float64))
    scaled = graph.op("Mul", centred, graph.constant([[curve.scale] for curve in curves], np.float64))
    x = graph.cast(scaled, np.float32)
    x = graph.op("Where", graph.op("IsNaN", x), GAP, graph.op("Clip", x, -LIMIT, LIMIT))

    # Segments: the gap, everything below the first knot, and then one from each knot on.
    segment = _add_search(graph, x, [np.append(-LIMIT, curve.knots) for curve in curves])
    left_ends = _stack([np.append([GAP, 0], curve.knots)[None] for curve in curves], 0)
    offset = graph.op("Sub", x, graph.op("GatherElements", left_ends, segment, axis=1))

    owners = np.repeat(np.arange(len(curves)), [len(curve.gap) for curve in curves])
    segment, offset = graph.take(segment, owners, len(curves)), graph.take(offset, owners, len(curves))
    values = _stack([np.vstack([curve.gap, curve.values[0], curve.values]).T for curve in curves], 0)
    slopes = _stack([_slopes(curve).T for curve in curves], 0)
    rise = graph.op("Mul", graph.op("GatherElements", slopes, segment, axis=1), offset)
    return graph.op("Add", graph.op("GatherElements", values, segment, axis=1), rise)


def _slopes(curve: Curve) -> np.ndarray:
    """Return the (n_segments, width) slopes."""
    slopes = np.zeros((len(curve.knots) + 2, len(curve.gap)))
    slopes[2:-1] = np.diff(curve.values.astype(np.float64), axis=0) / np.diff(curve.knots.astype(np.float64))[:, None]
    return slopes


def _add_search(graph: Builder, x: Value, edges: list[np.ndarray]) -> Value:
    """Return how many of its line's ascending `edges` each value of `x` has reached, as int32."""
    grids = [_grid(edges, size) for size in GRID_SIZES]
    passed, n_steps = min(grids, key=lambda grid: grid[1])
    half = np.float32((passed.shape[1] - 1) / 2)
    position = graph.op("Add", graph.op("Mul", graph.op("Softsign", x), half), half)
    count = graph.op("GatherElements", passed, graph.cast(position, np.int32), axis=1)
    table = _stack([line[None] for line in edges], np.inf)
    for step in (1 << power for power in reversed(range(n_steps))):
        ahead = np.pad(table, ((0, 0), (0, step)), constant_values=np.inf)[:, step - 1 :]
        edge = graph.op("GatherElements", ahead, count, axis=1)
        reached = graph.cast(graph.op("GreaterOrEqual", x, edge), np.int32)
        count = graph.op("Add", count, reached if step == 1 else graph.op("Mul", reached, np.int32(step)))
    return count


def _grid(edges: list[np.ndarray], size: int) -> tuple[np.ndarray, int]:
    """Cut x / (1 + |x|) into equal cells.

    Return the (n_lines, size + 1) counts of edges that lie before each cell, and the steps of binary search that the
    fullest cell needs.
    """
    cells = np.arange(size + 1)
    passed = np.empty((len(edges), size + 1), np.int32)
    fullest = 0
    for line, knots in enumerate(edges):
        position = (knots / (1 + np.abs(knots, dtype=np.float64)) + 1) * size / 2
        passed[line] = np.searchsorted(position, cells - CELL_MARGIN)
        fullest = max(fullest, int((np.searchsorted(position, cells + 1 + CELL_MARGIN) - passed[line]).max()))
    return passed, fullest.bit_length()


def _stack(blocks: list[np.ndarray], fill: float) -> np.ndarray:
    """Stack (n_lines, length) blocks of unequal length into one float32 table."""
    table = np.full((sum(map(len, blocks)), max(block.shape[1] for block in blocks)), fill, np.float32)
    start = 0
    for block in blocks:
        table[start : start + len(block), : block.shape[1]] = block
        start += len(block)
    return table
