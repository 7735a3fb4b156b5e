"""The student's problem: real rows and their neighbours, with the teachers' scores as targets."""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from growboost.models import Member
from growboost.train.core.problem import Problem, Sample, narrowed
from growboost.train.core.run import Run
from growboost.train.ensemble.scoring import score
from growboost.train.teaching.neighbours import make_neighbours

KN = {"n": 40_000, "times": 3}
CHECK_ROWS = 4_000  # Neighbours that the student is measured on, and does not train on.
BLOCK_ROWS = 16_384
MAX_VALUES = 12_000_000


@dataclass(frozen=True, eq=False)
class Lessons:
    """`rows` are neighbours, then the real rows. `base` holds the index in the real sample of the row behind each."""

    problem: Problem
    rows: Sample
    base: np.ndarray


def make_lessons(teachers: tuple[Member, ...], problem: Problem, run: Run) -> Lessons:
    rng, sample, schema = np.random.default_rng([run.seed, 3]), problem.sample, problem.schema
    n_wanted = max(KN["n"], KN["times"] * len(sample))
    n_wanted = max(2 * CHECK_ROWS, min(n_wanted, MAX_VALUES // (len(schema.columns) + len(schema.classes))))
    base = np.resize(rng.permutation(len(sample)), n_wanted)
    frames, scores = [], []
    for block in np.array_split(base, math.ceil(n_wanted / BLOCK_ROWS)):
        frames.append(make_neighbours(problem, block, rng))
        scores.append(score(teachers, schema, frames[-1], exact=False))
        if run.is_late():
            break
    y = np.concatenate([*scores, score(teachers, schema, sample.features, exact=False)])
    base = np.append(base[: len(y) - len(sample)], np.arange(len(sample)))
    features = narrowed(pl.concat([*frames, sample.features], how="vertical_relaxed"))
    rows = Sample(features, y, None if sample.weight is None else sample.weight[base], None, np.arange(len(y)) + 1)
    taught = replace(rows, y=y[:, 1:].clip(0, 1)) if schema.task == "binary" else rows
    targets = tuple(map(str, range(taught.y.shape[1])))
    schema = replace(schema, task="regression", targets=targets, classes=(), quantiles=(), group=None)
    is_check = np.arange(len(y)) < CHECK_ROWS
    return Lessons(replace(problem, schema=schema, train=taught, sample=taught).split(~is_check, is_check), rows, base)
