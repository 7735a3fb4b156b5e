"""A whole fit of the default model: split, fit teachers, mix them, and teach a student."""

import itertools
import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from growboost.models import Forest
from growboost.train.core.folds import assign_folds, blocks
from growboost.train.core.problem import Problem
from growboost.train.core.run import Run
from growboost.train.core.settings import Fit
from growboost.train.ensemble.parts import fit_part
from growboost.train.teaching.lessons import make_lessons
from growboost.train.teaching.mix import Mix, choose_mix, mixed_members
from growboost.train.teaching.parts import Parts
from growboost.train.teaching.settings import AutoSettings, ChosenSettings
from growboost.train.teaching.student import expected_scores, fit_student, is_clearly_behind
from growboost.train.teaching.teachers import Split, Teachers

LABEL = "Training"
TEACHERS_SHARE = 0.55  # Of the time.
LESSONS_SHARE = 0.4  # Of the time that is left then.
FEWEST_ROWS = 20
N_REFITS = 3  # Teachers of each kind that differ only in their seeds, where there are no folds to tell them apart.


def fit_auto(settings: AutoSettings, problem: Problem, run: Run) -> Fit:
    schema, rows = problem.schema, problem.train
    is_chosen = isinstance(settings, ChosenSettings)
    if not is_chosen and not (settings.cross_validates(len(rows), schema) and _can_fold(problem)):
        return fit_part(settings.grownet(), problem, run)

    kinds, rounds = settings.teacher_kinds(schema), _rounds(settings, problem, run)
    first = next(rounds)
    share = 1.0 if problem.is_trial else TEACHERS_SHARE
    teachers = Teachers(kinds, Parts(run.within(share), LABEL, len(kinds) * len(first), 0.0, share))
    for splits in itertools.chain([first], rounds):
        if not teachers.fit_round(splits):
            break

    out_of_fold = None
    if isinstance(settings, ChosenSettings):
        members = mixed_members(teachers.fitted, settings.weights)
    else:
        mix = choose_mix(teachers.fitted, len(kinds), (problem.is_trial and problem.valid) or rows, schema)
        members, out_of_fold = mixed_members(teachers.fitted, mix.weights), mix.scores
        settings = _chosen(settings, teachers, mix)
    if problem.is_trial:
        return Fit(members, settings)

    forest = sum(member.weight for member in members if isinstance(member.body, Forest))
    run.listener.note(
        f"{len(teachers.fitted)} teachers, {1 - forest:.0%} GrowNet and {forest:.0%} forest, teach one GrowNet."
    )
    lessons = make_lessons(members, problem, run.within(LESSONS_SHARE))
    with Parts(run, LABEL, 1, share, 1.0).part("student", [], quiet=True) as own:
        student = fit_student(settings, lessons, schema, own)
    if settings.preset == "best" and is_clearly_behind(student[0], settings, lessons, schema):
        run.listener.note("The student is clearly behind its teachers, so they are the model.")
        return Fit(members, settings, out_of_fold, out_of_fold)
    expected = None if out_of_fold is None else expected_scores(student, lessons, problem, out_of_fold)
    return Fit(student, settings, out_of_fold, expected)


def _chosen(settings: AutoSettings, teachers: Teachers, mix: Mix) -> ChosenSettings:
    sized = {teacher.kind: teacher.chosen for teacher in teachers.fitted if mix.weights[teacher.kind]}
    weights = tuple(mix.weights[list(sized)].tolist())
    return ChosenSettings(**vars(settings), kinds=tuple(sized.values()), weights=weights, error=mix.error)


def _can_fold(problem: Problem) -> bool:
    if problem.is_trial:
        return problem.valid is not None
    return len(problem.train) >= FEWEST_ROWS and blocks(problem.train).max() >= 2


def _rounds(settings: AutoSettings, problem: Problem, run: Run) -> Iterator[list[Split]]:
    """Yield the splits of each round of teachers. Only `best` with a time limit goes on after the first."""
    if problem.is_trial or isinstance(settings, ChosenSettings):
        yield [partial(lambda: problem) for _ in range(1 if problem.is_trial else N_REFITS)]
        return
    rng, n_folds = np.random.default_rng([run.seed, 4]), settings.count_folds(len(problem.train))
    while True:
        folds = assign_folds(problem.train, n_folds, bool(problem.schema.classes), rng)
        yield [partial(problem.split, folds != fold, folds == fold) for fold in np.unique(folds)]
        if settings.preset != "best" or math.isinf(run.deadline):
            return
