"""Fitting a forest member: choose what is automatic, grow the forests, and join them into one body."""

from dataclasses import replace

import numpy as np

from growboost.models import Forest, History, Member
from growboost.train.forest.course import Course, Job
from growboost.train.forest.crew import Crew
from growboost.train.forest.encoding import encode
from growboost.train.forest.grower import Trees
from growboost.train.forest.plan import METRICS, Plan
from growboost.train.forest.settings import RGFSettings
from growboost.train.problem import Problem
from growboost.train.run import Run
from growboost.train.settings import Fit


def fit_forest(settings: RGFSettings, problem: Problem, run: Run) -> Fit:
    plan = Plan(settings, problem, run.seed)
    encoded = encode(problem, run.seed)
    outputs = range(plan.n_outputs)
    crew = Crew(plan, encoded, problem.valid, run, plan.n_outputs * plan.n_forests)
    l2 = plan.first_l2() if settings.l2 == "auto" else settings.l2
    sizes = [plan.max_leaf(output) for output in outputs]
    sizes = [500 if size is None and not problem.valid else size for size in sizes]
    firsts = crew.grow([Job(l2, sizes[output], 0, output) for output in outputs])
    counts = [course.best.n_leaves if size is None else size for size, course in zip(sizes, firsts, strict=True)]
    others = crew.grow(
        [Job(l2, counts[output], forest, output) for forest in range(1, plan.n_forests) for output in outputs]
    )
    crew.finish()

    body = _join([course.best for course in firsts + others], np.array([plan.base(output) for output in outputs]))
    member = Member(encoded.encoder, body, plan.link(), _history(firsts, METRICS[plan.loss]))
    chosen = replace(
        settings,
        l2=l2,
        max_leaf=counts[0] if len(set(counts)) == 1 else tuple(counts),
        search="random" if plan.is_random else "greedy",
    )
    return Fit((member,), chosen)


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


def _history(courses: list[Course], metric: str) -> History:
    """The mean error of the raw scores' forests, in step with the largest. The others stay at their chosen size."""
    largest = max(courses, key=lambda course: course.best.n_leaves)

    def mean(part: str) -> tuple[float, ...]:
        curves = [
            np.interp(np.minimum(largest.steps, np.inf if own is largest else own.best.n_leaves), own.steps, errors)
            for own in courses
            if (errors := getattr(own, part))
        ]
        return tuple(np.mean(curves, axis=0).tolist()) if curves else ()

    return History("leaves", metric, largest.steps, mean("train"), mean("valid"), largest.best.n_leaves)
