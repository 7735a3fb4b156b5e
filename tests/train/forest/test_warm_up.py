"""The second process must leave nothing for a teacher to compile."""

import subprocess
import sys
from pathlib import Path

CHECK = """
import numpy as np
from numba.core.dispatcher import Dispatcher
from problems import make_problem
from growboost.train.forest import warm_up as own
from growboost.train.forest.kernels import growth, leaves, refit, routing

def loaded():
    found = (value for module in (growth, leaves, refit, routing) for value in vars(module).values())
    return {(f, s) for f in found if isinstance(f, Dispatcher) and f.stats.cache_path for s in f.signatures}

own.call_every_loop()
before, x = loaded(), np.random.default_rng(0).random((400, 6))
problem = make_problem(x, (3 * x[:, 0]).astype(int), n_classes=3, n_valid=100)
(member,) = own.fit_forest(own.RGFSettings(max_leaf=100, n_jobs=1), problem, own.Run()).members
own.raw_scores(member, problem.schema, problem.sample.features, 1)
assert before and loaded() == before, loaded() - before
"""


def test_it_calls_every_loop_that_another_fit_calls():
    subprocess.run([sys.executable, "-c", CHECK], cwd=Path(__file__).parents[2], check=True)
