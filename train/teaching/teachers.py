"""Fitting the teachers: each kind on each split, GrowNets on this thread and forests beside it."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from growboost.models import Member
from growboost.models.container import usable_cores
from growboost.train.core.problem import Problem
from growboost.train.core.settings import Settings
from growboost.train.ensemble.parts import fit_part
from growboost.train.ensemble.scoring import score_rows
from growboost.train.forest.settings import RGFSettings
from growboost.train.teaching.parts import Parts

Split = Callable[[], Problem]  # Made when it is needed, so that the folds' rows are not all in memory at once.


@dataclass(frozen=True, eq=False)
class Teacher:
    """One fit of the kind numbered `kind`, with its `scores` for the held-out rows at `position`."""

    kind: int
    members: tuple[Member, ...]
    chosen: Settings
    position: np.ndarray
    scores: np.ndarray


class Teachers:
    """Fits teachers a round at a time. The same seed gives the same ones on any number of threads.

    Under a deadline, the first of the first two kinds is always fitted, and no other is begun that would not end.
    """

    def __init__(self, kinds: Sequence[Settings], parts: Parts) -> None:
        self.kinds, self.fitted = list(kinds), list[Teacher]()
        self._parts, self._n_splits = parts, 0
        self._seconds: dict[int, float] = {}
        self._has_first = [threading.Event() for _ in kinds]

    def fit_round(self, splits: Sequence[Split]) -> bool:
        """Fit every kind on every split, and return whether there was time for all."""
        numbered = list(enumerate(splits, self._n_splits))
        self._n_splits += len(splits)
        jobs = [(kind, number, split) for kind in range(len(self.kinds)) for number, split in numbered]
        spare_cores = threading.Semaphore(max(1, usable_cores() - 1))

        def fit_beside(*job: Any) -> Teacher | None:
            kind, number, _ = job
            if number:
                self._has_first[kind].wait()
            try:
                with spare_cores:
                    return self._fit(*job)
            finally:
                self._has_first[kind].set()

        with ThreadPoolExecutor(max(2, usable_cores())) as pool, self._parts.stopping_together():
            forests = {job: pool.submit(fit_beside, *job) for job in jobs if self._is_forest(job[0])}
            networks = {job: self._fit(*job) for job in jobs if job not in forests}
            spare_cores.release()
            teachers = [networks[job] if job in networks else forests[job].result() for job in jobs]
        self.fitted += filter(None, teachers)
        return all(teachers)

    def _is_forest(self, kind: int) -> bool:
        return isinstance(self.kinds[kind], RGFSettings)

    def _fit(self, kind: int, number: int, split: Split) -> Teacher | None:
        settings = self.kinds[kind]
        with self._parts.part(f"teacher-{kind}-{number}", [kind, number], quiet=bool(kind or number)) as run:
            if saved := run.part("done").load():
                teacher = Teacher(**saved | {"chosen": replace(settings, **saved["chosen"])})
            elif (number or kind > 1) and run.seconds_left() < self._seconds.get(kind, self._seconds.get(0, 0.0)):
                return None
            else:
                start, problem = time.monotonic(), split()
                fit = fit_part(settings, problem, run)
                valid = problem.valid
                position = np.empty(0, np.int64) if valid is None else valid.position
                scores = np.empty((0, 0)) if valid is None else score_rows(fit.members, problem.schema, valid, 1)
                teacher = Teacher(kind, fit.members, fit.chosen, position, scores)
                self._seconds[kind] = time.monotonic() - start
                run.part("done").save(vars(teacher) | {"chosen": _changes(settings, fit.chosen)})
        if not number and isinstance(settings, RGFSettings) and isinstance(teacher.chosen, RGFSettings):
            # One fold's choice of the penalty serves the rest, which halves their work.
            self.kinds[kind] = replace(settings, l2=teacher.chosen.l2, search=teacher.chosen.search)
        return teacher


def _changes(settings: Settings, chosen: Settings) -> dict[str, Any]:
    return {name: value for name, value in vars(chosen).items() if value is not getattr(settings, name)}
