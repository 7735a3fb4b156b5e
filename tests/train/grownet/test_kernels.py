"""Each fused kernel against its plain twin. With no GPU, Triton's interpreter runs the GPU kernels."""

import pytest
import torch
from grownet_cases import kernels_and_device
from torch.testing import assert_close

from growboost.train.grownet.chain import FusedChain, PlainChain
from growboost.train.grownet.kernels import BETA1, BETA2, BLOCK, EPSILON, plain
from growboost.train.grownet.weights import Shape, Weights


@pytest.fixture(params=["cpu", "cuda"])
def backend(request):
    torch.manual_seed(0)
    return kernels_and_device(request.param)


@pytest.mark.parametrize(
    ("n_bags", "n_learners", "n_layers", "width", "n_rows", "stacking"),
    [
        (1, 1, 1, 16, 4, True),
        (1, 3, 2, 16, 36, True),  # Just past a tile.
        (2, 3, 2, 48, 28, True),
        (1, 2, 4, 32, 32, True),
        (3, 2, 2, 16, 12, False),
        (1, 2, 2, 128, 8, True),
        (1, 3, 2, 2, 1, True),
        (2, 2, 3, 23, 17, True),
    ],
)
def test_chain_matches_the_plain_twin(backend, n_bags, n_learners, n_layers, width, n_rows, stacking):
    kernels, device = backend
    if not kernels.serves(width, n_layers, n_rows):
        pytest.skip("The plain twin serves this size.")
    weights = Weights.zeros(Shape(n_bags, n_learners, n_layers, width, n_channels=1, n_raw=1), device)
    weights.flat.normal_(std=width**-0.5)
    weights.weights[0] *= stacking
    shares = torch.randn(n_bags, n_rows, n_learners * width, device=device)
    previous = torch.rand(n_bags, n_rows, width, device=device)
    mask, upstream = torch.randn(2, n_bags, n_learners, n_rows, width, device=device)

    def run(chain):
        gradient = weights.zeros_like()
        dropped = chain.forward(shares.clone(), previous, mask, training=True).clone()
        return dropped, chain.hidden, chain.backward(upstream.clone(), gradient), gradient.flat

    actual, expected = run(FusedChain(weights, stacking, n_rows, kernels)), run(PlainChain(weights, stacking))
    assert expected[3].abs().max() > 0.1
    assert_close(actual, expected, rtol=1e-4, atol=1e-4)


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
