"""The hand-written backward pass of a whole step, against autograd through a plain statement of the model."""

import pytest
import torch
from grownet_cases import kernels_and_device, make_problem, make_setup
from torch.nn import functional
from torch.testing import assert_close

from growboost.models import LEAKY_SLOPE
from growboost.train.grownet.config.recipe import Recipe
from growboost.train.grownet.loop.optimiser import OptimiserState
from growboost.train.grownet.loop.steps import MIN_HESSIAN, Correction, Growth
from growboost.train.grownet.network.chain import NORM_EPSILON
from growboost.train.grownet.network.weights import Weights, new_learner

N_ROWS = 20

pytestmark = pytest.mark.parametrize(
    ("name", "task", "parameters"),
    [
        ("cpu", "binary", {}),
        ("cpu", "multiclass", {"n_bags": 2, "n_layers": 2}),
        ("cpu", "regression", {"n_layers": 2, "batch_norm": True}),
        ("cpu", "binary", {"stacking": False, "second_order": False, "d_embedding": 0}),
        ("cuda", "multiclass", {"n_bags": 2, "n_layers": 2}),
    ],
)


@pytest.fixture
def case(name, task, parameters):
    """Return the setup, two random learners with their embedding, and a batch."""
    kernels, device = kernels_and_device(name)
    torch.manual_seed(0)
    recipe = Recipe(d_hidden=16, n_bins=4, batch_size=N_ROWS, gap_dropout=0.3, **parameters)
    setup, table, ensemble = make_setup(make_problem(task, n_rows=200), recipe, kernels, device)
    ensemble.values.flat.normal_(std=0.3)
    for _ in range(2):
        ensemble = ensemble.followed_by(random_learner(setup, ensemble.values))
    positions, labels = (
        torch.tensor(part[: recipe.n_bags * N_ROWS], device=device) for part in (table.positions, table.labels)
    )
    return setup, ensemble, (positions.unflatten(0, (-1, N_ROWS)), torch.rand_like(labels[:, :1]), labels[:, 1:])


def random_learner(setup, ensemble):
    learner = new_learner(ensemble.shape, True, 1.0, torch.default_generator).copy(setup.device)
    learner.flat.normal_(std=0.3)
    learner.weights[0] *= setup.recipe.stacking
    return learner


def embed(embedding, weights, positions):
    curves = weights.curves.view(embedding._curve_shape) @ embedding._basis
    learned = torch.cat([curves.flatten(), weights.levels * embedding._heights])
    table = torch.cat([learned, embedding._table[len(learned) :]])
    at = positions[..., embedding._source.long()]
    below, above = (table[slot.long() + embedding._base[:, None]] for slot in (at.floor(), at.ceil()))
    return below + at.frac() * (above - below)


def outputs_of(recipe, weights, x, h=None, mask=None):
    """Return each learner's output, (n_bags, n_learners, n_rows, n_raw), and the last hidden layer."""
    h, outputs = x.new_zeros(*x.shape[:2], recipe.d_hidden) if h is None else h, []
    for k in range(weights.shape.n_learners):
        for layer in range(recipe.n_layers):
            z = h @ weights.weights[layer, :, k]
            if layer == 0:
                z = z * recipe.stacking + x @ weights.input_weights[:, k].mT
            if recipe.batch_norm:
                z = functional.instance_norm(z.mT, eps=NORM_EPSILON).mT * weights.gains[layer, :, k, None]
            slope = LEAKY_SLOPE if layer + 1 < recipe.n_layers else 0.0
            h = functional.leaky_relu(z + weights.biases[layer, :, k, None], slope)
        outputs.append((h if mask is None else h * mask[:, k]) @ weights.heads[:, k].mT)
    return torch.stack(outputs, 1), h


def boosted(weights, outputs):
    return (weights.constant + (outputs * weights.boost_rates).sum(1)).flatten(0, 1)


def check(step, batch, row_losses):
    with torch.no_grad():
        step.differentiate(*batch)
    flat = step.weights.flat.clone().requires_grad_()
    total = (row_losses(Weights(step.weights.shape, flat)) * batch[1]).sum() / N_ROWS
    (expected,) = torch.autograd.grad(total, flat)
    assert expected.abs().max() > 0.01
    assert_close(step.optimiser.gradient.flat, expected, rtol=1e-3, atol=1e-5)


def test_correction_takes_the_gradient_of_the_loss(case):
    setup, ensemble, (positions, _, y) = case
    step = Correction(setup, ensemble, unexplained=1.0)
    step.redraw(torch.Generator(setup.device).manual_seed(0))

    def row_losses(weights):
        x = embed(setup.embedding, weights, positions * step.known)
        mask = step.learners.mask / (1 - setup.recipe.dropout)
        return setup.loss(boosted(weights, outputs_of(setup.recipe, weights, x, mask=mask)[0]), y)

    check(step, case[2], row_losses)


def test_growth_takes_the_gradient_of_the_newton_fit(case):
    setup, ensemble, (positions, _, y) = case
    x = embed(setup.embedding, ensemble.values, positions)
    outputs, hidden = outputs_of(setup.recipe, ensemble.values, x)
    raw = boosted(ensemble.values, outputs)
    hessian = setup.loss.hessian(raw, y).clamp(min=MIN_HESSIAN) if setup.recipe.second_order else 1

    def row_losses(weights):
        output = outputs_of(setup.recipe, weights, x, hidden)[0].flatten(0, 2)
        return hessian * (output + setup.loss.gradient(raw, y) / hessian).square() / 2

    learner = OptimiserState.starting_at(random_learner(setup, ensemble.values))
    check(Growth(setup, ensemble.values, learner), case[2], row_losses)
