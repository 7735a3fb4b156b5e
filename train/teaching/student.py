"""One GrowNet that learns its teachers' scores, and grows until it has caught up with them."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from growboost.models import LINKS, Member, Schema
from growboost.train.core.problem import Problem
from growboost.train.core.run import Run
from growboost.train.ensemble.parts import fit_part
from growboost.train.ensemble.scoring import score
from growboost.train.teaching.lessons import Lessons
from growboost.train.teaching.settings import ChosenSettings

CFG: dict = {}
SIGNAL_SHARE = 5  # Where the teachers explain little, the gap is at most this many `student_gap`s of what they do.
CLEAR_GAP = 0.002
_TINY = 1e-12


def fit_student(settings: ChosenSettings, lessons: Lessons, schema: Schema, run: Run) -> tuple[Member, ...]:
    """`schema` is that of the real rows."""
    loss, goal = _loss_and_goal(settings, lessons.rows.y, schema)
    student = replace(
        settings.grownet(),
        preset="default",
        loss=loss,
        quantiles=None,
        goal=goal,
        dropout=0.0,
        gap_dropout=0.0,
        patience=None,
        n_stages=12,
        correct_epochs=2.0,
        learning_rate=0.008,
        weight_decay=0.01,
    )
    members = fit_part(replace(student, **CFG), lessons.problem, run).members
    if not schema.quantiles:
        return members
    return tuple(replace(member, link=replace(member.link, name="sort")) for member in members)


def is_clearly_behind(student: Member, settings: ChosenSettings, lessons: Lessons, schema: Schema) -> bool:
    history = student.history
    _, allowed = _loss_and_goal(replace(settings, student_gap=CLEAR_GAP), lessons.rows.y, schema)
    return history.valid[history.steps.index(history.chosen)] > allowed


def expected_scores(
    student: tuple[Member, ...], lessons: Lessons, problem: Problem, out_of_fold: np.ndarray
) -> np.ndarray:
    """Return the teachers' out-of-fold scores, each moved by as much as the student departs from them nearby.

    No row is new to the student, since its teachers saw them all. So its departure is taken at a neighbour of each row,
    and given a random sign, or it would carry some of that row's target.
    """
    sampled, first = np.unique(lessons.base, return_index=True)
    theirs, own = lessons.rows.y[first], score(student, problem.schema, lessons.rows.features[first], exact=False)
    rows = np.searchsorted(problem.train.position, problem.sample.position[sampled])
    sign = np.random.default_rng(0).choice([-1, 1], (len(rows), 1))
    expected = np.full_like(out_of_fold, np.nan)
    if problem.schema.classes or problem.schema.tweedie_power:
        raw = np.log(out_of_fold[rows] + _TINY) + sign * np.log((own + _TINY) / (theirs + _TINY))
        expected[rows] = LINKS["softmax" if problem.schema.classes else "exp"](raw)
    else:
        expected[rows] = out_of_fold[rows] + sign * (own - theirs)
    return np.sort(expected, axis=1) if problem.schema.quantiles else expected


def _loss_and_goal(settings: ChosenSettings, y: np.ndarray, schema: Schema) -> tuple[str | Callable, float]:
    """Return the student's loss against the scores `y`, and the value of it that adds `student_gap` to the error."""
    gap, error = settings.student_gap, settings.error
    if schema.classes:
        from growboost.train.losses.imitation import BinaryDivergence, SoftmaxDivergence  # These import torch.

        signal = float((y * np.log((y + _TINY) / (y.mean(0) + _TINY))).sum(1).mean())
        loss = BinaryDivergence() if schema.task == "binary" else SoftmaxDivergence()
        return loss, gap * min(error, SIGNAL_SHARE * max(signal, 0.0))
    squared = 2 * gap * min(error**2, SIGNAL_SHARE * float(y.var(0).mean()))
    if schema.tweedie_power:  # Near its least, this deviance is the squared distance over the mean to that power.
        return "auto", squared / float(y.mean()) ** schema.tweedie_power
    return "squared_error", math.sqrt(squared)
