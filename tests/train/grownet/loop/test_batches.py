"""Batches cover the table, hold whole queries, and are the same kind of thing whether or not rows are streamed."""

import numpy as np
import pytest
import torch
from grownet_cases import DEVICES
from hypothesis import given, settings
from hypothesis import strategies as st

from growboost.train.grownet.encoding.encoded import Encoded
from growboost.train.grownet.loop.batches import RowSource, StreamedRows

N_FEATURES = 1024  # Wide rows make slabs short, so that a small table has many.


def numbered(n_rows, sizes=None):
    """Row r holds r + 1 everywhere, and the padding row 0."""
    numbers = np.append(np.arange(1, n_rows + 1), 0).astype(np.float32)[:, None]
    queries = None if sizes is None else np.cumsum([0, *sizes])
    return Encoded(np.tile(numbers, N_FEATURES), np.tile(numbers, 2), queries)


def open_rows(table, streamed, device, n_bags=1):
    arguments = (table, 8, n_bags, torch.device(device))
    return StreamedRows(*arguments, window_bytes=20 * 4 * N_FEATURES) if streamed else RowSource(*arguments)


def draw(source, n_draws, share=1.0):
    """Return the row numbers of each batch of the first bag."""
    batches, seen = source.batches(np.random.default_rng(0), share), []
    for _ in range(n_draws):
        rows = next(batches)[:, : source.batch_size].long()
        assert torch.equal(source.positions[rows, -1], source.labels[rows, 0])
        seen += source.labels[rows, 0].long().tolist()
    return seen


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("streamed", "n_draws"), [(False, 1), (True, 6)])
def test_an_epoch_holds_every_row(streamed, n_draws, device):
    batches = draw(open_rows(numbered(101), streamed, device), n_draws)
    assert set(np.ravel(batches)) == set(range(1, 102))
    assert np.size(batches) < 101 + 8 * n_draws


@pytest.mark.parametrize("streamed", [False, True])
def test_a_row_sample_stays_the_same_through_a_stage(streamed):
    batches = draw(open_rows(numbered(300), streamed, "cpu"), n_draws=30, share=0.2)
    assert len(set(np.ravel(batches))) == 60


def test_each_bag_has_its_own_order():
    rows = next(open_rows(numbered(64), False, "cpu", n_bags=2).batches(np.random.default_rng(0), 1.0))
    assert not torch.equal(rows[:, :8], rows[:, 8:])
    assert torch.equal(rows[:, :8].flatten().sort().values, rows[:, 8:].flatten().sort().values)


@settings(max_examples=30)
@given(sizes=st.lists(st.integers(1, 8), min_size=1, max_size=25), streamed=st.booleans())
def test_batches_hold_whole_queries_in_order(sizes, streamed):
    query_of = np.repeat(np.arange(len(sizes)), sizes)
    seen = set()
    for batch in draw(open_rows(numbered(sum(sizes), sizes), streamed, "cpu"), n_draws=12):
        rows = [number - 1 for number in batch if number]
        queries = dict.fromkeys(query_of[rows])
        assert rows == [row for query in queries for row in np.flatnonzero(query_of == query)]
        seen.update(queries)
    assert len(seen) == len(sizes)
