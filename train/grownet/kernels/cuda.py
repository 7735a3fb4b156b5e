"""The kernels in Triton. Each gives the same bits on every run."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from growboost.models import LEAKY_SLOPE
from growboost.train.grownet.kernels import BETA1, BETA2, BLOCK, EPSILON, FIXED_POINT
from growboost.train.grownet.kernels.limits import MAX_LAYERS, max_width

HAS_CHAIN, HAS_PASSES = True, False
TILE = 16  # Rows that one program takes through the chain. Larger tiles compile to other instructions, never yet timed.
_OPTIONS = {"enable_fp_fusion": True}  # Triton is changing this default, and warns unless it is given.


def serves(d_hidden: int, n_layers: int) -> bool:
    return n_layers <= MAX_LAYERS and d_hidden <= max_width()


def look_up(table: Tensor, positions: Tensor, source: Tensor, base: Tensor, x: Tensor) -> None:
    _launch_look_up(table, positions, source, base, x, backward=False)


def look_up_backward(d_table: Tensor, positions: Tensor, source: Tensor, base: Tensor, d_x: Tensor) -> None:
    sums = torch.zeros_like(d_table, dtype=torch.int64)
    _launch_look_up(sums, positions, source, base, d_x, backward=True)
    torch.mul(sums, 1 / FIXED_POINT, out=d_table)


def update(
    values: Tensor,
    gradient: Tensor,
    mean: Tensor,
    square: Tensor,
    average: Tensor,
    blocks: Tensor,
    rate: Tensor,
    averaging: float,
) -> None:
    _update[(len(blocks),)](
        *(values, gradient, mean, square, average, blocks, rate, averaging, BETA1, BETA2, EPSILON, BLOCK),
        num_warps=2,
        **_OPTIONS,
    )


def chain_forward(
    shares: Tensor,
    previous: Tensor,
    weights: Tensor,
    biases: Tensor,
    mask: Tensor,
    inputs: Tensor,
    hidden: Tensor,
    dropped: Tensor,
    carry: float,
) -> None:
    _launch_chain(_chain_forward, inputs, shares, previous, weights, biases, mask, hidden, dropped, carry)


def chain_backward(
    d_dropped: Tensor, weights: Tensor, mask: Tensor, inputs: Tensor, hidden: Tensor, deltas: Tensor, d_shares: Tensor
) -> None:
    _launch_chain(_chain_backward, inputs, d_dropped, weights, mask, hidden, deltas, d_shares)


def _launch_look_up(table: Tensor, positions: Tensor, source: Tensor, base: Tensor, x: Tensor, backward: bool) -> None:
    n_bags, n_rows, n_channels = x.shape
    sizes = (len(table), n_rows, positions.shape[2], n_channels)
    grid = (triton.cdiv(n_rows * n_channels, BLOCK), n_bags)
    _look_up[grid](table, positions, source, base, x, *sizes, backward, FIXED_POINT, BLOCK, **_OPTIONS)


def _launch_chain(kernel: Any, inputs: Tensor, *arguments: Any) -> None:
    n_layers, n_bags, n_learners, n_rows, width = inputs.shape
    padded = max(16, triton.next_power_of_2(width))
    use_tf32 = torch.backends.cuda.matmul.fp32_precision == "tf32" and not torch.version.hip
    kernel[(triton.cdiv(n_rows, TILE), n_bags)](
        inputs,
        *arguments,
        n_bags,
        n_learners,
        n_rows,
        LAYERS=n_layers,
        WIDTH=width,
        PADDED=padded,
        TILE=TILE,
        SLOPE=LEAKY_SLOPE,
        PRECISION="tf32" if use_tf32 else "ieee",
        num_warps=padded // 16,
        # Each stage keeps the weights of one more learner in shared memory.
        num_stages=3 if padded * n_layers <= 64 else 1,
        **_OPTIONS,
    )


@triton.jit(do_not_specialize=["n_slots", "n_rows", "n_features", "n_channels"])
def _look_up(  # type: ignore[no-untyped-def]
    table_ptr,
    positions_ptr,
    source_ptr,
    base_ptr,
    x_ptr,
    n_slots,
    n_rows,
    n_features,
    n_channels,
    BACKWARD: tl.constexpr,
    FIXED_POINT: tl.constexpr,
    BLOCK: tl.constexpr,
):
    bag = tl.program_id(1).to(tl.int64)
    cell = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    row, channel = bag * n_rows + cell // n_channels, cell % n_channels
    inside = cell // n_channels < n_rows
    base = tl.load(base_ptr + bag * n_channels + channel)
    position = tl.load(positions_ptr + row * n_features + tl.load(source_ptr + channel), inside, 0.0)
    slot = position.to(tl.int32)
    fraction = position - slot.to(tl.float32)
    lower_ptr = table_ptr + base + slot
    x_ptr += row * n_channels + channel
    if BACKWARD:
        learned = inside & (base < n_slots)
        d_x = tl.load(x_ptr, learned, 0.0) * FIXED_POINT
        tl.atomic_add(lower_ptr, (d_x - d_x * fraction).to(tl.int64), learned, sem="relaxed")
        tl.atomic_add(lower_ptr + 1, (d_x * fraction).to(tl.int64), learned & (fraction > 0), sem="relaxed")
    else:
        lower = tl.load(lower_ptr)
        tl.store(x_ptr, lower + fraction * (tl.load(lower_ptr + 1, fraction > 0, 0.0) - lower), inside)


@triton.jit
def _update(  # type: ignore[no-untyped-def]
    values_ptr,
    gradient_ptr,
    mean_ptr,
    square_ptr,
    average_ptr,
    blocks_ptr,
    rate_ptr,
    averaging,
    BETA1: tl.constexpr,
    BETA2: tl.constexpr,
    EPSILON: tl.constexpr,
    BLOCK: tl.constexpr,
):
    block = tl.program_id(0).to(tl.int64)
    i = block * BLOCK + tl.arange(0, BLOCK)
    rate = tl.load(rate_ptr)
    step, kept = rate * tl.load(blocks_ptr + 2 * block), 1 - rate * tl.load(blocks_ptr + 2 * block + 1)
    gradient = tl.load(gradient_ptr + i)
    mean = BETA1 * tl.load(mean_ptr + i) + (1 - BETA1) * gradient
    square = BETA2 * tl.load(square_ptr + i) + (1 - BETA2) * gradient * gradient
    values = tl.load(values_ptr + i) * kept - step * mean / (tl.sqrt(square) + EPSILON)
    average = tl.load(average_ptr + i)
    tl.store(mean_ptr + i, mean)
    tl.store(square_ptr + i, square)
    tl.store(values_ptr + i, values)
    tl.store(average_ptr + i, average + averaging * (values - average))


@triton.jit(do_not_specialize=["n_bags", "n_learners", "n_rows"])
def _chain_forward(  # type: ignore[no-untyped-def]
    inputs_ptr,
    shares_ptr,
    previous_ptr,
    weights_ptr,
    biases_ptr,
    mask_ptr,
    hidden_ptr,
    dropped_ptr,
    carry,
    n_bags,
    n_learners,
    n_rows,
    LAYERS: tl.constexpr,
    WIDTH: tl.constexpr,
    PADDED: tl.constexpr,
    TILE: tl.constexpr,
    SLOPE: tl.constexpr,
    PRECISION: tl.constexpr,
):
    bag = tl.program_id(1).to(tl.int64)
    rows = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    units, sources = tl.arange(0, PADDED)[None, :], tl.arange(0, PADDED)[:, None]
    in_tile, in_matrix = (rows < n_rows) & (units < WIDTH), (sources < WIDTH) & (units < WIDTH)
    h = tl.load(previous_ptr + (bag * n_rows + rows) * WIDTH + units, in_tile, 0.0)
    for k in range(n_learners):
        h *= carry
        for layer in tl.static_range(LAYERS):
            matrix = (layer * n_bags + bag) * n_learners + k
            tl.store(inputs_ptr + (matrix * n_rows + rows) * WIDTH + units, h, in_tile)
            weights = tl.load(weights_ptr + (matrix * WIDTH + sources) * WIDTH + units, in_matrix, 0.0)
            z = tl.dot(h, weights, input_precision=PRECISION)
            z += tl.load(biases_ptr + matrix * WIDTH + units, units < WIDTH, 0.0)
            if layer == 0:
                z += tl.load(shares_ptr + ((bag * n_rows + rows) * n_learners + k) * WIDTH + units, in_tile, 0.0)
            h = tl.where(z > 0, z, z * (0.0 if layer == LAYERS - 1 else SLOPE))
        cells = ((bag * n_learners + k) * n_rows + rows) * WIDTH + units
        tl.store(hidden_ptr + cells, h, in_tile)
        tl.store(dropped_ptr + cells, h * tl.load(mask_ptr + cells, in_tile, 0).to(tl.float32), in_tile)


@triton.jit(do_not_specialize=["n_bags", "n_learners", "n_rows"])
def _chain_backward(  # type: ignore[no-untyped-def]
    inputs_ptr,
    d_dropped_ptr,
    weights_ptr,
    mask_ptr,
    hidden_ptr,
    deltas_ptr,
    d_shares_ptr,
    n_bags,
    n_learners,
    n_rows,
    LAYERS: tl.constexpr,
    WIDTH: tl.constexpr,
    PADDED: tl.constexpr,
    TILE: tl.constexpr,
    SLOPE: tl.constexpr,
    PRECISION: tl.constexpr,
):
    bag = tl.program_id(1).to(tl.int64)
    rows = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    units, targets = tl.arange(0, PADDED)[None, :], tl.arange(0, PADDED)[:, None]
    in_tile, in_matrix = (rows < n_rows) & (units < WIDTH), (targets < WIDTH) & (units < WIDTH)
    delta = tl.zeros((TILE, PADDED), tl.float32)
    for later in range(n_learners):
        k = n_learners - 1 - later
        cells = ((bag * n_learners + k) * n_rows + rows) * WIDTH + units
        delta += tl.load(d_dropped_ptr + cells, in_tile, 0.0) * tl.load(mask_ptr + cells, in_tile, 0).to(tl.float32)
        delta = tl.where(tl.load(hidden_ptr + cells, in_tile, 0.0) > 0, delta, 0.0)
        for layer in tl.static_range(LAYERS - 1, -1, -1):
            matrix = (layer * n_bags + bag) * n_learners + k
            layer_cells = (matrix * n_rows + rows) * WIDTH + units
            tl.store(deltas_ptr + layer_cells, delta, in_tile)
            if layer == 0:
                tl.store(d_shares_ptr + ((bag * n_rows + rows) * n_learners + k) * WIDTH + units, delta, in_tile)
            transposed = tl.load(weights_ptr + (matrix * WIDTH + units) * WIDTH + targets, in_matrix, 0.0)
            delta = tl.dot(delta, transposed, input_precision=PRECISION)
            if layer > 0:
                delta = tl.where(tl.load(inputs_ptr + layer_cells, in_tile, 0.0) > 0, delta, delta * SLOPE)
