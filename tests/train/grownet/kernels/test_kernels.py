"""Each fused kernel against its plain twin. With no GPU, Triton's interpreter runs the GPU kernels."""

import numba
import numpy as np
import pytest
import torch
from grownet_cases import kernels_and_device
from hypothesis import given, settings
from hypothesis.strategies import integers, sampled_from
from torch.testing import assert_close

from growboost.train.grownet.kernels import BETA1, BETA2, BLOCK, EPSILON, LANES, plain
from growboost.train.grownet.kernels.products import add_product, add_transposed_product
from growboost.train.grownet.network.chain import FusedChain
from growboost.train.grownet.network.factory import make_learners
from growboost.train.grownet.network.sparse import SparseLearners
from growboost.train.grownet.network.weights import Shape, Weights


@pytest.fixture(params=["cpu", "cuda"])
def backend(request):
    torch.manual_seed(0)
    return kernels_and_device(request.param)


@pytest.mark.parametrize(
    ("n_bags", "n_learners", "n_layers", "width", "n_rows", "n_channels", "n_raw", "stacking"),
    [
        (1, 1, 1, 16, 1, 16, 1, True),
        (1, 3, 2, 16, 65, 80, 7, True),  # Just past a tile, and past a word of channels.
        (2, 3, 2, 48, 28, 112, 1, True),
        (1, 2, 4, 32, 64, 32, 70, True),
        (3, 2, 2, 16, 12, 16, 16, False),
        (1, 2, 1, 128, 9, 48, 2, True),
        (1, 3, 2, 2, 1, 16, 1, True),
        (2, 2, 3, 23, 17, 16, 3, True),
    ],
)
def test_learners_match_the_plain_twin(
    backend, n_bags, n_learners, n_layers, width, n_rows, n_channels, n_raw, stacking
):
    kernels, device = backend
    weights = Weights.zeros(Shape(n_bags, n_learners, n_layers, width, n_channels, n_raw), device)
    weights.flat.normal_(std=width**-0.5)
    weights.weights[0] *= stacking
    x = torch.randn(n_bags, n_rows, n_channels, device=device).relu()
    previous = torch.randn(n_bags, n_rows, width, device=device).relu()
    mask = torch.rand(n_bags, n_learners, n_rows, width, device=device) < 0.7
    upstream = torch.randn(n_bags, n_rows, n_raw, device=device)

    def run(module):
        learners, gradient, d_x = make_learners(weights, stacking, n_rows, module), weights.zeros_like(), x + torch.nan
        learners.mask.copy_(mask)
        for _ in range(2):  # The second pass finds what the first left behind.
            raw = learners.forward(x, previous, training=True).clone()
            hidden = [learners.hidden(layer).clone() for layer in range(n_layers)]
            learners.backward(upstream, gradient, d_x)
        return raw, hidden, d_x, gradient.flat

    actual, expected = run(kernels), run(plain)
    assert expected[3].abs().max() > 0.1
    assert_close(actual, expected, rtol=1e-4, atol=1e-4)


def test_each_device_has_kernels_for_the_default_shape(backend):
    kernels, device = backend
    learners = make_learners(Weights.zeros(Shape(1, 2, 1, 64, 16, 1), device), True, 8, kernels)
    assert isinstance(learners, SparseLearners) or isinstance(learners._chain, FusedChain)


@numba.njit
def both_products(out, transposed_out, a, b, c):
    add_product(out, a, b)
    add_transposed_product(transposed_out, a, c)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(integers(1, 140), integers(1, 140), integers(1, 9), sampled_from([0, 0.05, 0.5, 1]))
def test_products_skip_zeros_and_padding(n_rows, n_inner, n_pieces, density):
    rng = np.random.default_rng([n_rows, n_inner])
    a = np.full((n_rows, n_inner + -n_inner % LANES), np.nan, np.float32)
    real = a[:, :n_inner]
    real[:] = rng.integers(-3, 4, real.shape) * (rng.random(real.shape) < density)
    b, c = (rng.integers(-3, 4, (size, n_pieces * LANES)).astype(np.float32) for size in (n_inner, n_rows))
    out, transposed_out = c.copy(), b.copy()
    both_products(out, transposed_out, a, b, c)
    assert np.array_equal(out, c + real @ b)
    assert np.array_equal(transposed_out, b + real.T @ c)


@pytest.mark.parametrize(("n_bags", "n_rows", "n_channels"), [(1, 1, 1), (1, 37, 7), (3, 19, 33)])
def test_look_up_matches_the_plain_twin(backend, n_bags, n_rows, n_channels):
    kernels, device = backend
    n_slots, n_features = 5, 3
    table = torch.randn(n_bags * n_channels * n_slots, device=device)
    positions = torch.rand(n_bags, n_rows, n_features, device=device) * (n_slots - 1)
    positions[:, ::2] = positions[:, ::2].round()  # On a slot, the last one included.
    source = torch.randint(n_features, (n_channels,), device=device, dtype=torch.int32)
    base = n_slots * torch.randperm(n_bags * n_channels, device=device, dtype=torch.int32).view(n_bags, -1)
    d_x = torch.randn(n_bags, n_rows, n_channels, device=device)
    n_learned = n_slots * (1 + n_bags * n_channels // 2)

    def run(module):
        x, d_table = torch.full_like(d_x, torch.nan), torch.full((n_learned,), torch.nan, device=device)
        module.look_up(table, positions, source, base, x)
        module.look_up_backward(d_table, positions, source, base, d_x)
        return x, d_table

    assert_close(run(kernels), run(plain), rtol=1e-5, atol=1e-5)


def test_plain_look_up_interpolates():
    x = torch.empty(1, 3, 2)
    table, positions = torch.tensor([0.0, 10, 30, 1, 2, 3]), torch.tensor([[[0.5], [1.25], [2.0]]])
    plain.look_up(table, positions, torch.tensor([0, 0]), torch.tensor([[0, 3]]), x)
    assert x[0].tolist() == [[5, 1.5], [15, 2.25], [30, 3]]


def test_update_matches_the_plain_twin(backend):
    kernels, device = backend
    start = torch.rand(5, 3 * BLOCK, device=device)
    blocks = torch.tensor([[1.0, 0.5], [0.0, 0.0], [3.0, 0.0]], device=device)
    actual, expected = start.clone(), start.clone()
    for module, state in ((kernels, actual), (plain, expected)):
        module.update(*state, blocks, torch.tensor([0.01], device=device), 0.3)
    assert_close(actual, expected)
    assert torch.equal(actual[0, BLOCK : 2 * BLOCK], start[0, BLOCK : 2 * BLOCK])


def test_plain_update_is_adamw_once_warm():
    torch.manual_seed(0)
    values, mean, square, average = torch.randn(BLOCK), *torch.zeros(3, BLOCK)
    reference = values.clone().requires_grad_()
    optimiser = torch.optim.AdamW([reference], 0.01, (BETA1, BETA2), EPSILON, weight_decay=0.2)
    for step in range(300):
        if step == 250:  # By now Adam's bias correction, which ours lacks, has worn off.
            values.copy_(reference.detach())
        reference.grad = torch.randn(BLOCK)
        plain.update(values, reference.grad, mean, square, average, torch.tensor([[1, 0.2]]), torch.tensor([0.01]), 1.0)
        optimiser.step()
    assert_close(values, reference.detach(), rtol=1e-4, atol=1e-5)
