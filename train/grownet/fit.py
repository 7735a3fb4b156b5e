"""A whole fit: encode, boost, evaluate each stage, and keep the best as members of a model."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace

import numpy as np
import torch

from growboost.models import History, InputError, Member, Network
from growboost.train.core.problem import Problem
from growboost.train.core.run import Run
from growboost.train.core.settings import Fit
from growboost.train.grownet.backend import distributed
from growboost.train.grownet.backend.device import TRAINED_ON, Backend, training_on
from growboost.train.grownet.backend.threads import tuned_threads
from growboost.train.grownet.config.recipe import Recipe
from growboost.train.grownet.config.settings import GrowNetSettings
from growboost.train.grownet.loop.batches import open_source
from growboost.train.grownet.loop.blueprint import Blueprint
from growboost.train.grownet.loop.boost import empty_ensemble, run_stage
from growboost.train.grownet.loop.ladder import choose_backend, recorder_for, require_gpu
from growboost.train.grownet.loop.postprocess import cut_idle_units, fold_batch_norm
from growboost.train.grownet.loop.state import State
from growboost.train.grownet.loop.validation import Candidate, Evaluator, shortlist
from growboost.train.grownet.network.factory import is_sparse

TRAIN_EVALUATION_ROWS = 4096
MAX_EVALUATION_VALUES = 20_000_000
GPU_SECONDS_A_SAVE = 5.0  # A stage there may take less time than writing its checkpoint.
DIVERGED = 10  # A training error this many times the best constant's means that training has blown up.


def fit_grownet(settings: GrowNetSettings, problem: Problem, run: Run) -> Fit:
    if settings.device == "cuda":
        require_gpu()  # Before the wait for encoding.
    with torch.no_grad():
        blueprint = Blueprint(settings, problem)
    backend = choose_backend(settings.device, blueprint, run.listener)
    with training_on(backend, run.listener):
        trainer = _Trainer(problem, blueprint, backend, run)
        with trainer.on_tuned_threads():
            members, recipe = trainer.finish(trainer.boost())
    if backend.rung.on_gpu:
        TRAINED_ON.update({member.body: backend.device for member in members if isinstance(member.body, Network)})
    return Fit(members, replace(settings, **asdict(recipe)))


class _Trainer:
    def __init__(self, problem: Problem, blueprint: Blueprint, backend: Backend, run: Run) -> None:
        setup = blueprint.setup(backend, recorder_for(backend, run.listener))
        schema, table, loss, n_bags = problem.schema, blueprint.table, setup.loss, setup.recipe.n_bags
        self.run, self.link, self.plans = run, blueprint.link, blueprint.plans
        self.setup = replace(setup, is_late=lambda: bool(distributed.total(run.is_late())))
        self.source = open_source(table, setup.batch_size, n_bags, setup.device)
        self.train = Evaluator(setup, table.sample(TRAIN_EVALUATION_ROWS))
        self.valid = None
        if problem.valid:
            valid = blueprint.encode(problem.valid)
            row_values = max(valid.positions.shape[1], loss.n_raw(schema) * n_bags, 100)
            self.valid = Evaluator(setup, valid.sample(MAX_EVALUATION_VALUES // row_values))
        self.constant = blueprint.constant
        self._seconds_a_save = GPU_SECONDS_A_SAVE if backend.rung.on_gpu else 0.0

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
        last_save = time.monotonic()
        while not self._is_over(state):
            plan, advance = self.plans[state.stage], self._progress(state)
            ensemble = run_stage(self.setup, self.source, state, plan, self.run.seed, advance)
            state = self._evaluated(replace(state, ensemble=ensemble, stage=plan.stage), constant_error)
            if self.setup.is_late():
                break  # The stage may have been cut short, so a resumed run takes it again.
            if self._is_over(state) or time.monotonic() - last_save >= self._seconds_a_save:
                self.run.save(state.to_record())
                last_save = time.monotonic()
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
        return members, replace(recipe, last_stage=chosen.stage, d_hidden=weights.shape.d_hidden)

    def _is_over(self, state: State) -> bool:
        return state.stage >= len(self.plans) or bool(state.stopped)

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
        patience, goal, reported = setup.recipe.patience, setup.recipe.goal, setup.loss.report(new.error)
        is_stalled = patience is not None and state.stage - candidates[-1].stage >= patience
        is_enough = distributed.total(is_stalled or (goal is not None and reported <= goal))
        valid = (*state.valid, reported)
        return replace(state, candidates=candidates, valid=valid, stopped="enough" if is_enough else "")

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
