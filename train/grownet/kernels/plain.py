"""The kernels in plain torch, on any device."""

import torch
from torch import Tensor

from growboost.train.grownet.kernels import BETA1, BETA2, BLOCK, EPSILON, FIXED_POINT

HAS_CHAIN, HAS_PASSES = False, False


def look_up(table: Tensor, positions: Tensor, source: Tensor, base: Tensor, x: Tensor) -> None:
    """Set each channel of `x` to `table` at its base plus its feature's position, interpolated between slots.

    table:     (n_slots,)
    positions: (n_bags, n_rows, n_features), none negative
    source:    (n_channels,) int32, the feature that each channel reads
    base:      (n_bags, n_channels) int32, each channel's first slot
    x:         (n_bags, n_rows, n_channels)
    """
    lower, upper, fraction = _neighbours(positions, source, base)
    torch.lerp(table.take(lower), table.take(upper), fraction, out=x)


def look_up_backward(d_table: Tensor, positions: Tensor, source: Tensor, base: Tensor, d_x: Tensor) -> None:
    """Set `d_table` to the table's gradient. Channels whose base lies beyond its end are not learned."""
    lower, upper, fraction = _neighbours(positions, source, base)
    d_x = d_x * (base < len(d_table))[:, None] * FIXED_POINT
    sums = torch.zeros_like(d_table, dtype=torch.int64)
    for slots, share in ((lower, 1 - fraction), (upper, fraction)):
        sums.index_add_(0, slots.clamp(max=len(d_table) - 1).flatten(), (d_x * share).long().flatten())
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
    """Take one AdamW step on flat `values`, and move their `average` a share `averaging` of the way to them.

    There is no bias correction: with these betas its absence is a short warm-up, which suits a new learner.

    blocks: (len(values) / BLOCK, 2), each block's multiple of the learning rate, and its weight decay
    rate:   (1,), the learning rate
    """
    rates, decays = (blocks * rate).repeat_interleave(BLOCK, 0).unbind(1)
    mean.lerp_(gradient, 1 - BETA1)
    square.lerp_(gradient.square(), 1 - BETA2)
    values.mul_(1 - decays).sub_(rates * mean / (square.sqrt() + EPSILON))
    average.lerp_(values, averaging)


def _neighbours(positions: Tensor, source: Tensor, base: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    slot = positions.long()
    fraction = (positions - slot).float().index_select(2, source)
    lower = slot.index_select(2, source) + base[:, None]
    return lower, lower + (fraction > 0), fraction
