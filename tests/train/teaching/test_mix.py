"""Weighing teachers, against mixes whose best weights are known."""

import numpy as np
import pytest
from problems import make_problem

from growboost.train.teaching.mix import choose_mix, promising_kinds
from growboost.train.teaching.teachers import Teacher

N_ROWS = 20_000
Y = np.random.default_rng(0).normal(size=N_ROWS)
PROBLEM = make_problem(np.zeros((N_ROWS, 1)), Y)


def teacher(kind, noise, rows=slice(None)):
    scores = Y + noise * np.random.default_rng(kind + 1).normal(size=N_ROWS)
    return Teacher(kind, (), None, PROBLEM.train.position[rows], scores[rows, None])


def test_independent_errors_are_weighed_by_their_inverse_variances():
    mix = choose_mix([teacher(0, 1), teacher(1, 2)], 2, PROBLEM.train, PROBLEM.schema)
    assert mix.weights == pytest.approx([0.8, 0.2], abs=0.03)
    assert mix.error == pytest.approx(0.8**0.5, rel=0.02)


def test_a_row_gets_the_teachers_that_held_it_out():
    teachers = [teacher(0, 1, slice(2000)), teacher(1, 1, slice(1000)), teacher(2, 0, slice(10))]
    mix = choose_mix(teachers, 3, PROBLEM.train, PROBLEM.schema)
    assert mix.weights[2] == 0 and np.isnan(mix.scores[2000:]).all()
    np.testing.assert_allclose(mix.scores[1000:2000], teachers[0].scores[1000:])


@pytest.mark.parametrize(("noises", "kept"), [((1, 3, 1), [0, 2]), ((1, 20, 20), [0]), ((1,), [0])])
def test_one_fold_keeps_the_best_partner_if_it_helps(noises, kept):
    teachers = [teacher(kind, noise) for kind, noise in enumerate(noises)]
    assert promising_kinds(teachers, len(noises), PROBLEM.train, PROBLEM.schema) == kept
