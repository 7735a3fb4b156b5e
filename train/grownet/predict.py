"""A fitted network's raw scores, by the trainer's plain twin."""

from functools import cache

import numpy as np
import polars as pl
import torch

from growboost.models import Encoder, Member, Network, Schema
from growboost.train.grownet.backend.device import HOST, TRAINED_ON, Backend
from growboost.train.grownet.encoding.knots import find_positions
from growboost.train.grownet.kernels import plain
from growboost.train.grownet.loop.validation import batch_rows
from growboost.train.grownet.network.factory import make_learners
from growboost.train.grownet.network.weights import Weights

CHUNK_ROWS = 16_384


def raw_scores(member: Member, schema: Schema, features: pl.DataFrame, exact: bool = True) -> np.ndarray:
    """Return (n_rows, n_raw) float32, which if `exact` is the same for a row alone and in any batch.

    BLAS sums in an order that depends on the batch's shape. So the products are in double, and rounding hides that.
    Otherwise they are in float32, on the GPU that has just trained the network, or else with the CPU's compiled lookup.
    """
    assert isinstance(member.body, Network)
    gpu = None if exact else TRAINED_ON.get(member.body)
    device, weights = gpu or HOST, Weights.of(member.body)
    weights = Weights(weights.shape, weights.flat.to(device, torch.float64 if exact else torch.float32))
    kernels = plain if exact or gpu else Backend().kernels
    table, source, base = (part.to(device) for part in _table(member.encoder))
    learners_for = cache(lambda n_rows: make_learners(weights, True, n_rows, plain))
    raw = [torch.empty(0, weights.shape.n_raw, device=device)]
    with torch.no_grad():
        for chunk in features.iter_slices(CHUNK_ROWS):
            # In float32, a position near the last slot would lose the last digits of its fraction.
            positions = find_positions(member.encoder, schema, chunk, np.float64 if exact else np.float32)
            for batch in torch.from_numpy(positions).to(device).split(batch_rows(weights.shape, device)):
                x = torch.empty(1, len(batch), len(source), device=device)
                kernels.look_up(table, batch.contiguous()[None], source, base, x)
                raw.append(learners_for(len(batch)).raw_scores(x.to(weights.flat.dtype))[0].float())
    return torch.cat(raw).cpu().numpy()


def _table(encoder: Encoder) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Return the table, source and base that `look_up` takes."""
    slots = [np.vstack([number.curve.gap, number.curve.values]) for number in encoder.numbers if number.curve]
    slots += [category.values for category in encoder.categories]
    source = np.repeat(np.arange(len(slots)), [values.shape[1] for values in slots])
    lengths = np.array([len(values) for values in slots])[source]
    table = np.concatenate([values.T.ravel() for values in slots])
    base = torch.from_numpy(lengths.cumsum() - lengths).int()
    return torch.from_numpy(table), torch.from_numpy(source).int(), base[None]
