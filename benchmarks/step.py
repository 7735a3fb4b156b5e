"""One corrective step: ours beside one eager module a learner, as the paper's code has it, and beside its own products.

python benchmarks/step.py [--device cuda]
"""

import argparse
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, replace

import numpy as np
import polars as pl
import torch
from suite import median_seconds, print_table
from torch import Tensor, nn

from growboost.models import Column, Schema
from growboost.train.core.problem import Problem, Rows
from growboost.train.core.run import Listener
from growboost.train.grownet.backend.device import Backend, training_on
from growboost.train.grownet.backend.threads import Threads, tuned_threads
from growboost.train.grownet.config.recipe import Recipe
from growboost.train.grownet.config.settings import GrowNetSettings
from growboost.train.grownet.loop.batches import RowSource
from growboost.train.grownet.loop.blueprint import Blueprint
from growboost.train.grownet.loop.boost import empty_ensemble
from growboost.train.grownet.loop.descent import BLOCK_STEPS, Descent
from growboost.train.grownet.loop.ladder import choose_backend, recorder_for
from growboost.train.grownet.loop.steps import Correction
from growboost.train.grownet.network.weights import new_learner

N_FEATURES, N_ROWS = 28, 16_384


class EagerGrowNet(nn.Module):
    """One module a learner, with batch norm."""

    def __init__(self, n_learners: int, width: int) -> None:
        super().__init__()
        self.bodies = nn.ModuleList(
            nn.Sequential(
                *(nn.BatchNorm1d(d_in), nn.Linear(d_in, width), nn.LeakyReLU(0.1)),
                *(nn.BatchNorm1d(width), nn.Linear(width, width)),
            )
            for d_in in [N_FEATURES] + [N_FEATURES + width] * (n_learners - 1)
        )
        self.heads = nn.ModuleList(nn.Linear(width, 1) for _ in range(n_learners))
        self.boost_rate = nn.Parameter(torch.ones(()))

    def forward(self, x: Tensor) -> Tensor:
        hidden, total = None, 0
        for body, head in zip(self.bodies, self.heads, strict=True):
            hidden = body(x if hidden is None else torch.cat([x, hidden], 1))
            total = total + head(hidden.relu())
        return self.boost_rate * total


def seconds(job: Callable[[], object], device: torch.device) -> float:
    return median_seconds(lambda: (job(), device.type == "cuda" and torch.cuda.synchronize()), budget=1.0)


def eager_step(recipe: Recipe, device: torch.device) -> float:
    model = EagerGrowNet(recipe.max_learners, recipe.d_hidden).to(device)
    optimiser = torch.optim.Adam(model.parameters(), 1e-4)
    x = torch.randn(recipe.batch_size, N_FEATURES, device=device)
    y = (x[:, :1] > 0).float()

    def step() -> None:
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(model(x), y).backward()
        optimiser.step()

    return seconds(step, device)


def our_step(recipe: Recipe, device: str) -> tuple[float, Backend]:
    """All that training does for a step: drawing the batch and the dropout masks, both passes, and the update."""
    rng = np.random.default_rng(0)
    x = pl.DataFrame(rng.normal(size=(N_ROWS, N_FEATURES)))
    y = (x.to_numpy()[:, :2].prod(1, keepdims=True) + rng.normal(size=(N_ROWS, 1)) > 0).astype(float)
    schema = Schema("binary", ("y",), tuple(Column(name, "number") for name in x.columns), classes=(0, 1))
    rows, settings = Rows(x, y, None, None, np.arange(N_ROWS)), asdict(replace(recipe, n_stages=recipe.max_learners))
    blueprint, listener = Blueprint(GrowNetSettings(**settings), Problem(schema, rows, None, rows)), Listener()
    backend = choose_backend(device, blueprint, listener)
    with training_on(backend, listener), nullcontext(Threads()) if backend.rung.on_gpu else tuned_threads() as threads:
        setup = replace(blueprint.setup(backend, recorder_for(backend, listener)), threads=threads)
        ensemble = empty_ensemble(setup, torch.zeros(1), seed=0)
        for _ in range(recipe.max_learners):
            learner = new_learner(ensemble.values.shape, True, 1.0, torch.default_generator)
            ensemble = ensemble.followed_by(learner.copy(setup.device))
        source = RowSource(blueprint.table, recipe.batch_size, 1, setup.device)
        descent, step = Descent(source, rng, 1.0), Correction(setup, ensemble, 0.3)
        descent.run(step, np.full(500, recipe.learning_rate), lambda _: None)  # Trained units fire less often.
        rates = np.full(BLOCK_STEPS * (40 if backend.rung.on_gpu else 2), 1e-4)
        return seconds(lambda: descent.run(step, rates, lambda _: None), setup.device) / len(rates), backend


def products_alone(recipe: Recipe, backend: Backend) -> float:
    """The step's matrix products, forward and back, each as the largest batched call that does the same arithmetic."""
    n_rows, width, n_learners = recipe.batch_size, recipe.d_hidden, recipe.max_learners
    pairs = [
        ((1, n_rows, N_FEATURES * max(1, recipe.d_embedding)), n_learners * width),
        ((n_learners * recipe.n_layers, n_rows, width), width),
    ]
    device, products = backend.device, []
    for shape, n_columns in pairs:
        left, right = torch.randn(shape, device=device), torch.randn(shape[0], shape[2], n_columns, device=device)
        out = left @ right
        products += [(left, right, out), (out, right.mT, left.clone()), (left.mT, out, right.clone())]
    with training_on(backend, Listener()):
        return seconds(lambda: [torch.bmm(a, b, out=out) for _ in range(20) for a, b, out in products], device) / 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    device = parser.parse_args().device
    n_rows = 2048 if device == "cuda" else 256
    paper_shape = {"max_learners": 40, "d_hidden": 16, "n_layers": 2, "batch_size": n_rows}
    cases = {
        "40 learners of 16, no embedding": Recipe(**paper_shape, d_embedding=0),
        "40 learners of 16": Recipe(**paper_shape),
        "The default shape": Recipe(batch_size=n_rows),
    }

    def row(name: str, recipe: Recipe) -> list:
        ours, backend = our_step(recipe, device)
        eager, products = eager_step(recipe, backend.device), products_alone(recipe, backend)
        return [name, backend.describe(), 1e3 * ours, 1e3 * eager, eager / ours, ours / products]

    print(f"{N_FEATURES} features, {n_rows} rows a step")
    header = ["Shape", "On", "Ours, ms", "Eager modules, ms", "Times as fast", "Over its products alone"]
    print_table(header, (row(*case) for case in cases.items()))


if __name__ == "__main__":
    main()
