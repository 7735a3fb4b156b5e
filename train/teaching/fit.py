"""A whole fit of the default model: split, fit teachers, mix them, and teach a student."""

from functools import partial

import numpy as np

from growboost.models import Forest
from growboost.train.core.folds import assign_folds, can_split
from growboost.train.core.problem import Problem
from growboost.train.core.run import Run
from growboost.train.core.settings import Fit
from growboost.train.ensemble.parts import fit_part
from growboost.train.teaching.estimate import expected_scores
from growboost.train.teaching.lessons import Lessons
from growboost.train.teaching.mix import Mix, choose_mix, mixed_members, promising_kinds
from growboost.train.teaching.parts import Parts
from growboost.train.teaching.settings import AutoSettings, ChosenSettings
from growboost.train.teaching.student import teach
from growboost.train.teaching.teachers import Split, Teachers

LABEL = "Training"
TEACHERS_SHARE = {"default": 0.5, "best": 0.8}  # Of the time.
MAX_DEALS = 3
N_REFITS = 3  # Teachers of each kind that differ only in their seeds, where there are no folds to tell them apart.


def fit_auto(settings: AutoSettings, problem: Problem, run: Run) -> Fit:
    schema, rows = problem.schema, problem.train
    is_chosen = isinstance(settings, ChosenSettings)
    if not is_chosen and not _is_taught(settings, problem):
        return fit_part(settings.grownet(), problem, run)

    kinds, splits = settings.teacher_kinds(schema, rows), _splits(settings, problem, run)
    share = 1.0 if problem.is_trial else TEACHERS_SHARE[settings.preset]
    teachers = Teachers(kinds, Parts(run.within(share), LABEL, len(kinds) * len(splits), 0.0, share))
    held_out = (problem.is_trial and problem.valid) or rows
    teachers.fit_round(splits[:1])
    if not is_chosen and len(splits) > 1:
        is_best, every = settings.preset == "best", list(range(len(kinds)))
        teachers.keep(every if is_best else promising_kinds(teachers.fitted, len(kinds), held_out, schema))
    n_folds = settings.count_folds(len(rows))
    for start in range(0, len(splits), n_folds):
        teachers.fit_round(splits[max(start, 1) : start + n_folds])

    if isinstance(settings, ChosenSettings):
        weights, out_of_fold = np.array(settings.weights), None
    else:
        mix = choose_mix(teachers.fitted, len(kinds), held_out, schema)
        weights, out_of_fold, settings = mix.weights, mix.scores, _chosen(settings, teachers, mix)
    members = mixed_members(teachers.fitted, weights)
    if problem.is_trial:
        return Fit(members, settings)

    forest = sum(member.weight for member in members if isinstance(member.body, Forest))
    run.listener.note(
        f"{len(teachers.fitted)} teachers, {1 - forest:.0%} GrowNet and {forest:.0%} forest, teach one GrowNet."
    )
    lessons = Lessons(members, problem, run.seed)
    student = teach(settings, lessons, Parts(run, LABEL, 4, share, 1.0))
    if settings.preset == "best" and student.gap > settings.student_gap:
        run.listener.note(f"The student is {student.gap:.1%} behind its teachers, so they are the model.")
        return Fit(members, settings, out_of_fold, out_of_fold)
    firsts = {teacher.kind: teacher for teacher in reversed(teachers.fitted)}
    one_fold = mixed_members(list(firsts.values()), weights)
    expected = None if out_of_fold is None else expected_scores(student.member, one_fold, lessons, out_of_fold)
    return Fit((student.member,), settings, out_of_fold, expected)


def _chosen(settings: AutoSettings, teachers: Teachers, mix: Mix) -> ChosenSettings:
    sized = {teacher.kind: teacher.chosen for teacher in teachers.fitted if mix.weights[teacher.kind]}
    weights = tuple(mix.weights[list(sized)].tolist())
    return ChosenSettings(**vars(settings), kinds=tuple(sized.values()), weights=weights, error=mix.error)


def _is_taught(settings: AutoSettings, problem: Problem) -> bool:
    """A table with no validation rows was left whole for the folds, before derived numbers made it any larger."""
    if not settings.cross_validates(0 if problem.valid is None else len(problem.train), problem.schema):
        return False
    if problem.is_trial:
        return problem.valid is not None
    return can_split(problem.train)


def _splits(settings: AutoSettings, problem: Problem, run: Run) -> list[Split]:
    """With a time limit, `best` deals the rows into folds several times over."""
    if problem.is_trial or isinstance(settings, ChosenSettings):
        return [lambda: problem] * (1 if problem.is_trial else N_REFITS)
    rng, n_folds = np.random.default_rng([run.seed, 4]), settings.count_folds(len(problem.train))
    n_deals = MAX_DEALS if settings.preset == "best" and settings.time_limit else 1
    deals = [assign_folds(problem.train, n_folds, bool(problem.schema.classes), rng) for _ in range(n_deals)]
    return [partial(_fold, problem, folds, fold) for folds in deals for fold in np.unique(folds)]


def _fold(problem: Problem, folds: np.ndarray, fold: int) -> Problem:
    return problem.split(folds != fold, folds == fold)
