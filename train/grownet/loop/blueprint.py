"""What a fit is on any device: its encoded rows, its batches and its stages."""

import math
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from types import ModuleType

import torch

from growboost.train.core.problem import Problem, Rows
from growboost.train.grownet.backend import distributed
from growboost.train.grownet.backend.device import HOST, Backend
from growboost.train.grownet.backend.replay import Recorder
from growboost.train.grownet.config.recipe import Recipe
from growboost.train.grownet.config.schedule import plan_stages
from growboost.train.grownet.config.settings import GrowNetSettings
from growboost.train.grownet.encoding.encoded import Encoded, cut_long_queries, encode, encode_labels
from growboost.train.grownet.kernels import plain
from growboost.train.grownet.loop.steps import Setup
from growboost.train.grownet.network.embedding import Embedding
from growboost.train.losses.choice import check_targets, choose_loss

LONG_QUERY = 1024  # Every batch has room for the longest query, whose pairs grow with the square of its rows.


class Blueprint:
    """Made once, on the host, before a device is chosen. `constant` holds the best constant raw scores."""

    def __init__(self, settings: GrowNetSettings, problem: Problem) -> None:
        schema, sample, n_rows = problem.schema, problem.sample, distributed.total(len(problem.train))
        self.recipe = recipe = settings.recipe(n_rows, schema, sample.features)
        self._schema, self._targets = schema, sample.y
        self._may_narrow = settings.d_hidden == "auto" and settings.preset != "paper"
        self._new_loss = partial(choose_loss, settings.loss, schema, recipe.huber_delta)
        self.loss = loss = self._new_loss(HOST)
        for rows in filter(None, (problem.train, problem.valid)):
            check_targets(loss, schema, rows)
        self.link = loss.adapt(sample.y)
        self._embedding = Embedding(problem, recipe, plain, HOST)
        self._mean_weight = 1.0 if sample.weight is None else float(sample.weight.mean())
        self.table = table = self.encode(cut_long_queries(problem.train, max(LONG_QUERY, recipe.batch_size)))
        loss.longest_query = table.longest_unit

        # This process's share of a batch, with room for its longest query.
        share = math.ceil(min(recipe.batch_size / distributed.n_processes(), len(table)))
        self._batch_size, self._table_share = max(share, table.longest_unit), len(table) / n_rows
        self._step_rows = distributed.total(self._batch_size)
        self._epoch_steps = max(recipe.min_epoch_steps, n_rows / self._step_rows)
        self.plans = plan_stages(recipe, self._epoch_steps)[: recipe.last_stage]
        labels = torch.from_numpy(encode_labels(sample, loss, self._mean_weight)[0][:-1])
        self.constant = loss.start(labels[:, 1:], labels[:, 0], loss.n_raw(schema))

    def encode(self, rows: Rows) -> Encoded:
        return encode(rows, self._embedding.blank, self._schema, self.loss, self._mean_weight)

    def work(self) -> int:
        """The multiply-adds of all forward passes, in all processes."""
        recipe = self.recipe
        learner_steps = sum(plan.n_learners * (len(plan.growth) + len(plan.correction)) for plan in self.plans)
        fan_in = self._embedding.n_channels + recipe.n_layers * recipe.d_hidden + len(self.constant)
        return learner_steps * self._step_rows * recipe.n_bags * recipe.d_hidden * fan_in

    def shapes_on(self, backend: Backend) -> Hashable:
        """What decides which kernels a step launches there, and at what sizes."""
        recipe, loss = self.recipe_on(backend), self.loss
        return (
            (backend, type(loss), loss.longest_query, self._batch_size, self.plans[-1].n_learners),
            (recipe.n_bags, recipe.n_layers, recipe.d_hidden, recipe.stacking, recipe.batch_norm, recipe.d_embedding),
            (self.table.positions.shape[1], self._embedding.n_channels, len(self.constant)),
        )

    def recipe_on(self, backend: Backend) -> Recipe:
        """A width that the user left to us is no more than the fused chain serves."""
        if backend.rung.is_fused and self._may_narrow and not self.recipe.batch_norm:
            return replace(self.recipe, d_hidden=min(self.recipe.d_hidden, backend.max_width))
        return self.recipe

    def setup(self, backend: Backend, recorder: Recorder | None = None) -> Setup:
        recipe, loss, device, kernels = self.recipe_on(backend), self.loss, backend.device, backend.kernels
        if backend.rung.on_gpu and not loss.on_host:
            loss = self._new_loss(device)
            loss.adapt(self._targets)
            loss.longest_query = self.loss.longest_query
        sizes = (self._batch_size, self._epoch_steps, self._table_share)
        return Setup(recipe, loss, self.embedding_on(device, kernels), kernels, device, *sizes, recorder=recorder)

    def embedding_on(self, device: torch.device, kernels: ModuleType) -> Embedding:
        return self._embedding.on(device, kernels)
