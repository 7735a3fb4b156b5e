"""A whole fit: encode, boost, evaluate each stage, and keep the best as members of a model."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace

import numpy as np
import torch

from growboost.models import History, InputError, Member
from growboost.train.core.problem import Problem
from growboost.train.core.run import Run
from growboost.train.core.settings import Fit
from growboost.train.grownet.backend import distributed
from growboost.train.grownet.backend.device import describe, kernels_for, pick_device, training_on
from growboost.train.grownet.backend.threads import tuned_threads
from growboost.train.grownet.config.recipe import Recipe
from growboost.train.grownet.config.schedule import plan_stages
from growboost.train.grownet.config.settings import GrowNetSettings
from growboost.train.grownet.encoding.encoded import Encoded, cut_long_queries, encode, encode_labels
from growboost.train.grownet.loop.batches import open_source
from growboost.train.grownet.loop.boost import empty_ensemble, run_stage
from growboost.train.grownet.loop.postprocess import cut_idle_units, fold_batch_norm
from growboost.train.grownet.loop.state import State
from growboost.train.grownet.loop.steps import Setup
from growboost.train.grownet.loop.validation import Candidate, Evaluator, shortlist
from growboost.train.grownet.network.embedding import Embedding
from growboost.train.grownet.network.factory import is_sparse
from growboost.train.losses.choice import check_targets, choose_loss

TRAIN_EVALUATION_ROWS = 4096
MAX_EVALUATION_VALUES = 20_000_000
LONG_QUERY = 1024  # Every batch has room for the longest query, whose pairs grow with the square of its rows.
DIVERGED = 10  # A training error this many times the best constant's means that training has blown up.


def fit_grownet(settings: GrowNetSettings, problem: Problem, run: Run) -> Fit:
    device = pick_device(settings.device)
    run.listener.note(f"Training GrowNet on {describe(device)}{_in_processes()}.")
    n_rows = distributed.total(len(problem.train))
    recipe = settings.recipe(n_rows, problem.schema, problem.sample.features)
    with training_on(device, run.listener):
        trainer = _Trainer(problem, recipe, n_rows, settings.loss, device, run)
        with trainer.on_tuned_threads():
            members, recipe = trainer.finish(trainer.boost())
    return Fit(members, replace(settings, **asdict(recipe)))


class _Trainer:
    def __init__(
        self, problem: Problem, recipe: Recipe, n_rows: int, loss_name: str | Callable, device: torch.device, run: Run
    ) -> None:
        schema, sample = problem.schema, problem.sample
        loss = choose_loss(loss_name, schema, recipe.huber_delta, device)
        for rows in filter(None, (problem.train, problem.valid)):
            check_targets(loss, schema, rows)
        self.run, self.link = run, loss.adapt(sample.y)
        kernels = kernels_for(device, run.listener)
        embedding = Embedding(problem, recipe, n_rows, kernels, device)
        mean_weight = 1.0 if sample.weight is None else float(sample.weight.mean())
        rows = cut_long_queries(problem.train, max(LONG_QUERY, recipe.batch_size))
        table = encode(rows, embedding.blank, schema, loss, mean_weight)
        loss.longest_query = table.longest_unit

        batch_size = _batch_size(recipe, table)
        epoch_steps = max(recipe.min_epoch_steps, n_rows / distributed.total(batch_size))
        self.setup = Setup(recipe, loss, embedding, kernels, device, batch_size, epoch_steps, len(table) / n_rows)
        self.source = open_source(table, batch_size, recipe.n_bags, device)
        self.plans = plan_stages(recipe, epoch_steps)[: recipe.last_stage]
        self.train = Evaluator(self.setup, table.sample(TRAIN_EVALUATION_ROWS))
        self.valid = None
        if problem.valid:
            valid = encode(problem.valid, embedding.blank, schema, loss, mean_weight)
            row_values = max(valid.positions.shape[1], loss.n_raw(schema) * recipe.n_bags, 100)
            self.valid = Evaluator(self.setup, valid.sample(MAX_EVALUATION_VALUES // row_values))
        labels = torch.from_numpy(encode_labels(sample, loss, mean_weight)[0][:-1])
        self.constant = loss.start(labels[:, 1:], labels[:, 0], loss.n_raw(schema))

    @contextmanager
    def on_tuned_threads(self) -> Iterator[None]:
        """Dense learners and heavy losses work in torch, and leave the threads to it."""
        setup, recipe = self.setup, self.setup.recipe
        is_tunable = is_sparse(recipe.d_hidden, recipe.batch_norm, setup.kernels) and setup.loss.is_light
        with tuned_threads() if is_tunable else nullcontext(setup.threads) as threads:
            self.setup = replace(setup, threads=threads)
            yield

    def boost(self) -> State:
        state = State(empty_ensemble(self.setup, self.constant, self.run.seed))
        constant_error = distributed.mean(self.train.errors(state.ensemble.values).mean())
        if record := self.run.load():
            state = State.from_record(record, self.setup.device)
        while state.stage < len(self.plans) and not state.stopped:
            plan, advance = self.plans[state.stage], self._progress(state)
            ensemble = run_stage(self.setup, self.source, state, plan, self.run.seed, advance)
            state = self._evaluated(replace(state, ensemble=ensemble, stage=plan.stage), constant_error)
            self.run.save(state.to_record())
        self.run.listener.progress("GrowNet", 1.0, self._status(state, state.stage))
        return state

    def finish(self, state: State) -> tuple[tuple[Member, ...], Recipe]:
        setup, recipe = self.setup, self.setup.recipe
        if not state.candidates:
            raise InputError(
                f"Training diverged in its first stage; lower learning_rate from {recipe.learning_rate:g}."
            )
        if state.stopped == "diverged":
            self.run.listener.note(
                f"Stage {state.stage} diverged, so an earlier one is kept; try a lower learning_rate."
            )
        chosen = state.candidates[0]
        weights = cut_idle_units(setup, chosen.weights, self.train.positions, self.source.table.positions[:-1])
        stages = tuple(range(1, len(state.train) + 1))
        history = History("stage", setup.loss.metric, stages, state.train, state.valid, chosen.stage)
        setup.embedding.load(weights)
        members = tuple(
            Member(setup.embedding.encoder(bag), weights.network(bag), self.link, history, 1 / recipe.n_bags)
            for bag in range(recipe.n_bags)
        )
        return members, replace(recipe, last_stage=chosen.stage)

    def _evaluated(self, state: State, constant_error: float) -> State:
        """Return `state` with its newest stage recorded, and stopped if it should be. Every process decides alike."""
        setup = self.setup
        weights = fold_batch_norm(setup, state.ensemble.average, self.train.positions)
        error = distributed.mean(self.train.errors(weights).mean())
        sound = bool(weights.flat.isfinite().all()) and error - constant_error <= DIVERGED * (abs(constant_error) + 0.1)
        if not sound:
            return replace(state, stopped="diverged")
        unexplained = float(np.clip(error / (constant_error or 1), 0.02, 1))
        state = replace(state, train=(*state.train, setup.loss.report(error)), unexplained=unexplained)
        if self.valid is None:
            return replace(state, candidates=[Candidate(state.stage, weights, np.array([error]))])
        new = Candidate(state.stage, weights, self.valid.errors(weights))
        candidates = shortlist(state.candidates, new)
        patience = setup.recipe.patience
        stalled = distributed.total(patience is not None and state.stage - candidates[-1].stage >= patience)
        valid = (*state.valid, setup.loss.report(new.error))
        return replace(state, candidates=candidates, valid=valid, stopped="stalled" if stalled else "")

    def _progress(self, state: State) -> Callable[[int], None]:
        """Return what the next stage reports its steps to. A step's work grows with the number of learners."""
        work = [plan.n_learners * (len(plan.growth) + len(plan.correction)) for plan in self.plans]
        done, status = sum(work[: state.stage]), self._status(state, state.stage + 1)

        def advance(n_steps: int) -> None:
            nonlocal done
            done += n_steps * self.plans[state.stage].n_learners
            self.run.listener.progress("GrowNet", min(done / sum(work), 0.999), status)

        return advance

    def _status(self, state: State, stage: int) -> str:
        name, errors = ("validation", state.valid) if self.valid else ("training", state.train)
        latest = f", {name} {self.setup.loss.metric} {errors[-1]:.5g}" if errors else ""
        return f"stage {stage}/{len(self.plans)}{latest}"


def _in_processes() -> str:
    return f", in each of {distributed.n_processes()} processes" if distributed.n_processes() > 1 else ""


def _batch_size(recipe: Recipe, table: Encoded) -> int:
    """This process's share of a batch, with room for its longest query."""
    return max(math.ceil(min(recipe.batch_size / distributed.n_processes(), len(table))), table.longest_unit)
