"""Fitting a forest member: choose what is automatic, grow the forests, and join them into one body."""

from dataclasses import replace

import numpy as np

from growboost.models import Forest, History, Member
from growboost.train.core.problem import Problem
from growboost.train.core.run import Run
from growboost.train.core.settings import Fit
from growboost.train.forest.boost import ForestState
from growboost.train.forest.encoding.encode import encode
from growboost.train.forest.plan import ForestSpec, Plan
from growboost.train.forest.scheduler import Scheduler
from growboost.train.forest.settings import RGFSettings
from growboost.train.forest.trees import Trees
from growboost.train.forest.unseen import average_unseen
from growboost.train.runtime.compiling import COMPILING, on_first_compile

_PENALTY_STEP = 10
_CLASSES_A_TRIAL = 8  # One class in so many, the commonest first, tries out the values of l2,
_MAX_TRIAL_CLASSES = 3  # up to this many.


def fit_forest(settings: RGFSettings, problem: Problem, run: Run) -> Fit:
    plan = Plan(settings, problem, run.seed)
    objective, outputs = plan.objective, range(plan.objective.n_outputs)
    trial_outputs = _trial_outputs(plan) if settings.l2 == "auto" and problem.valid else []
    n_jobs = len(outputs) * plan.n_forests + len(trial_outputs) * (plan.n_penalties - 1)
    run.listener.note("Training a forest on the CPU.")
    with on_first_compile(lambda: run.listener.warn(COMPILING)):
        encoded = encode(problem, run.seed, coarse=plan.anchored)
        scheduler = Scheduler(plan, encoded, problem.valid, run, n_jobs)
        l2 = _choose_l2(plan, scheduler, trial_outputs) if settings.l2 == "auto" else settings.l2
        firsts = scheduler.grow([ForestSpec(l2, plan.max_leaves[output], 0, output) for output in outputs])
        counts = [size or state.best.n_leaves for size, state in zip(plan.max_leaves, firsts, strict=True)]
        forests = [state.best for state in firsts + _grow_others(plan, scheduler, l2, counts)]
        link, constant = objective.link(settings.calc_prob), np.array([plan.base(output) for output in outputs])
        encoder, body = encoded.encoder, _join(forests, constant)
        if encoded.unseen:
            encoder, body = average_unseen(encoded, body, link, _node_rows(forests), problem)
    scheduler.finish()

    run.listener.note(
        f"The forest has {(body.feature < 0).sum():,} leaves in {len(body.output):,} trees; l2 is {l2:g}."
    )
    chosen = replace(
        settings,
        l2=l2,
        max_leaf=counts[0] if len(set(counts)) == 1 else tuple(counts),
        search="anchored" if plan.anchored else "greedy",
        n_forests=len(forests) // len(outputs),
    )
    history = _history(firsts, objective.metric)
    return Fit((Member(encoder, body, link, history),), chosen)


def _trial_outputs(plan: Plan) -> list[int]:
    objective = plan.objective
    if objective.n_outputs == 1:
        return [0]
    sizes = np.bincount(objective.train.y[:, 0].astype(np.int64), objective.weight)
    n_classes = min(1 + objective.n_outputs // _CLASSES_A_TRIAL, _MAX_TRIAL_CLASSES)
    return np.argsort(-sizes, kind="stable")[:n_classes].tolist()


def _choose_l2(plan: Plan, scheduler: Scheduler, outputs: list[int]) -> float:
    """Try the first guess and the next below it, then walk on while the best value is at an end."""
    best = plan.first_l2(outputs[0] if outputs else 0)
    if not outputs or plan.n_penalties == 1 or scheduler.run.is_late():
        return best
    tried = [best / _PENALTY_STEP, best]
    while True:
        tried = [float(f"{l2:.1g}") for l2 in tried]
        states = scheduler.grow(
            [ForestSpec(l2, plan.max_leaves[output], 0, output) for l2 in tried for output in outputs]
        )
        errors = np.reshape([state.error for state in states], (len(tried), -1)).sum(axis=1)
        best = max(l2 for l2, error in zip(tried, errors, strict=True) if error == errors.min())
        if len(tried) == plan.n_penalties or tried[0] < best < tried[-1] or scheduler.run.is_late():
            return best
        tried = [best / _PENALTY_STEP, *tried] if best == tried[0] else [*tried, best * _PENALTY_STEP]


def _grow_others(plan: Plan, scheduler: Scheduler, l2: float, counts: list[int]) -> list[ForestState]:
    """The further forests to average. One that time cut short would only dilute the rest, so its round is left out."""
    numbers = () if scheduler.run.is_late() else range(1, plan.n_forests)
    states = scheduler.grow([ForestSpec(l2, count, number, k) for number in numbers for k, count in enumerate(counts)])
    rounds = (states[first : first + len(counts)] for first in range(0, len(states), len(counts)))
    return [state for own in rounds if not any(state.cut_short for state in own) for state in own]


def _node_rows(forests: list[Trees]) -> np.ndarray:
    return np.concatenate([trees.nodes["stop"] - trees.nodes["start"] for trees in forests])


def _join(forests: list[Trees], constant: np.ndarray) -> Forest:
    """Average the forests of each raw score. They come round the raw scores in turn."""
    nodes = np.concatenate([trees.nodes for trees in forests])
    sizes = np.concatenate([np.diff(trees.starts) for trees in forests])
    is_split = nodes["left"] > 0
    return Forest(
        starts=np.append(0, np.cumsum(sizes)).astype(np.int32),
        output=np.repeat(np.arange(len(forests)) % len(constant), [len(trees) for trees in forests]).astype(np.int32),
        feature=np.where(is_split, nodes["feature"], np.int32(-1)),
        threshold=np.where(is_split, nodes["threshold"], 0.0),
        gap_left=is_split & nodes["gap_left"],
        left=nodes["left"].copy(),
        value=np.where(is_split, 0.0, nodes["weight"] / (len(forests) // len(constant))),
        gain=np.where(is_split, nodes["gain"], 0.0),
        constant=constant,
    )


def _history(states: list[ForestState], metric: str) -> History:
    """The mean error of the raw scores' forests, in step with the largest. The others stay at their chosen size."""
    largest = max(states, key=lambda state: state.best.n_leaves)

    def mean(part: str) -> tuple[float, ...]:
        curves = [
            np.interp(np.minimum(largest.steps, np.inf if own is largest else own.best.n_leaves), own.steps, errors)
            for own in states
            if (errors := getattr(own, part))
        ]
        return tuple(np.mean(curves, axis=0).tolist()) if curves else ()

    return History("leaves", metric, largest.steps, mean("train"), mean("valid"), largest.best.n_leaves)
