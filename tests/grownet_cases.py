"""Small problems for GrowNet's trainer, and the devices to run it on."""

import importlib
import os

import numpy as np
import polars as pl
import pytest
import torch

from growboost.models import Column, Schema
from growboost.train.core.problem import Problem, Rows
from growboost.train.grownet.encoding.encoded import encode
from growboost.train.grownet.loop.boost import empty_ensemble
from growboost.train.grownet.loop.steps import Setup
from growboost.train.grownet.network.embedding import Embedding
from growboost.train.losses.choice import choose_loss

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="No GPU."))]

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Read when Triton is first imported.


def kernels_and_device(name):
    """With no GPU, Triton's interpreter runs the GPU's kernels on CPU tensors."""
    if name == "cuda":
        pytest.importorskip("triton")
    device = torch.device("cuda" if name == "cuda" and torch.cuda.is_available() else "cpu")
    return importlib.import_module(f"growboost.train.grownet.kernels.{name}"), device


def make_setup(problem, recipe, kernels, device, loss="auto"):
    """Return what a fit has before its first stage: the setup, the encoded table and an ensemble with no learner."""
    loss = choose_loss(loss, problem.schema, recipe.huber_delta, device)
    loss.adapt(problem.train.y)
    embedding = Embedding(problem, recipe, kernels, device)
    table = encode(problem.train, embedding.blank, problem.schema, loss, 1.0)
    loss.longest_query = table.longest_unit
    setup = Setup(recipe, loss, embedding, kernels, device, recipe.batch_size, len(table) / recipe.batch_size)
    return setup, table, empty_ensemble(setup, torch.zeros(loss.n_raw(problem.schema)), seed=0)


def make_features(n_rows, seed):
    """Return features of every kind that the embedding tells apart, and a smooth function of them."""
    rng = np.random.default_rng(seed)
    a, b, flag = rng.normal(size=n_rows), rng.normal(size=n_rows), rng.integers(0, 2, n_rows)
    few, many = rng.integers(0, 3, n_rows), rng.integers(0, 30, n_rows)
    features = pl.DataFrame(
        {
            "a": a,
            "b": np.where(rng.random(n_rows) < 0.1, np.nan, b),
            "flag": flag.astype(float),
            "few": [f"f{code}" for code in few],
            "many": [f"m{code}" for code in many],
        }
    )
    return features, np.sin(2 * a) + a * (2 * flag - 1) / 2 + b / 4 + (few == 1) + many % 2 - 0.8


def make_problem(task="regression", n_rows=600, validate=True):
    def rows(seed):
        features, signal = make_features(n_rows, seed)
        noisy = signal + np.random.default_rng(seed).normal(size=n_rows)[::-1] / 4
        cuts = {"binary": [0], "multiclass": [-0.5, 0.5], "ranking": [0, 1]}
        y = np.digitize(noisy, cuts[task]).astype(float) if task in cuts else noisy
        group = np.random.default_rng(seed).integers(0, n_rows // 12, n_rows) if task == "ranking" else None
        return Rows(features, y[:, None], None, group, np.arange(1, n_rows + 1))

    schema = Schema(
        task,
        ("y",),
        tuple(Column(name, "number") for name in ("a", "b", "flag")),
        tuple(
            Column(name, "category", levels=tuple(f"{name[0]}{code}" for code in range(size)))
            for name, size in (("few", 3), ("many", 30))
        ),
        classes={"binary": (0, 1), "multiclass": (0, 1, 2)}.get(task, ()),
    )
    train = rows(0)
    return Problem(schema, train, rows(1) if validate else None, train)
