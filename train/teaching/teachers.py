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
        self._kept = list(range(len(kinds)))

    def keep(self, kinds: list[int]) -> None:
        """Forget the other kinds. A forest keeps the penalty that it has chosen, which halves its further work."""
        self._kept, self.fitted = kinds, [teacher for teacher in self.fitted if teacher.kind in kinds]
        for teacher in self.fitted:
            settings, chosen = self.kinds[teacher.kind], teacher.chosen
            if isinstance(settings, RGFSettings) and isinstance(chosen, RGFSettings):
                self.kinds[teacher.kind] = replace(settings, l2=chosen.l2, search=chosen.search)

    def fit_round(self, splits: Sequence[Split]) -> None:
        """Fit each kind on every split, as far as there is time."""
        jobs = [(kind, *numbered) for kind in self._kept for numbered in enumerate(splits, self._n_splits)]
        self._n_splits += len(splits)
        spare_cores = threading.Semaphore(max(1, usable_cores() - 1))

        def fit_beside(*job: Any) -> Teacher | None:
            with spare_cores:
                return self._fit(*job)

        with ThreadPoolExecutor(usable_cores()) as pool, self._parts.stopping_together():
            forests = {job: pool.submit(fit_beside, *job) for job in jobs if self._is_forest(job[0])}
            networks = {job: self._fit(*job) for job in jobs if job not in forests}
            spare_cores.release()
            self.fitted += filter(None, (networks[job] if job in networks else forests[job].result() for job in jobs))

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
                if self._is_forest(kind):
                    from growboost.train.forest.warm_up import warm_up  # numba is slow to load.

                    warm_up(run.listener)
                start, problem = time.monotonic(), split()
                fit = fit_part(settings, problem, run)
                valid = problem.valid
                position = np.empty(0, np.int64) if valid is None else valid.position
                scores = np.empty((0, 0)) if valid is None else score_rows(fit.members, problem.schema, valid, 1)
                teacher = Teacher(kind, fit.members, fit.chosen, position, scores)
                self._seconds[kind] = time.monotonic() - start
                run.part("done").save(vars(teacher) | {"chosen": _changes(settings, fit.chosen)})
        return teacher


def _changes(settings: Settings, chosen: Settings) -> dict[str, Any]:
    return {name: value for name, value in vars(chosen).items() if value is not getattr(settings, name)}
