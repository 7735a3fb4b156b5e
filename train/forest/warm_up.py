"""Compiling the forest's loops in a second process, while this one compiles or trains GrowNet."""

import threading
from dataclasses import replace

from growboost.models.container import usable_cores
from growboost.train.core.example import tiny_problem
from growboost.train.core.run import Listener, Run
from growboost.train.forest.fit import fit_forest
from growboost.train.forest.kernels.growth import grow
from growboost.train.forest.predict import raw_scores
from growboost.train.forest.settings import RGFSettings
from growboost.train.runtime.compiling import COMPILING, awaits_cache, compile_elsewhere

_ONE_AT_A_TIME = threading.Lock()


def warm_up(listener: Listener) -> None:
    """Return once the loops are on disk, or at once if a second process would gain nothing."""
    with _ONE_AT_A_TIME:
        if awaits_cache(grow) and usable_cores() > 1:
            listener.warn(COMPILING)
            compile_elsewhere(__name__)


def call_every_loop() -> None:
    problem = tiny_problem()
    (member,) = fit_forest(RGFSettings(max_leaf=20, n_jobs=1), replace(problem, valid=problem.train), Run()).members
    raw_scores(member, problem.schema, problem.sample.features, 1)


if __name__ == "__main__":
    call_every_loop()
