"""Running a fit's jobs: on threads, with progress, and with checkpoints from which the same forests follow."""

import threading
import time
from collections.abc import Sequence

from growboost.train.core.problem import Rows
from growboost.train.core.run import Run
from growboost.train.forest.boost import ForestState, grow_forest
from growboost.train.forest.encoding.encode import Encoded
from growboost.train.forest.plan import ForestSpec, Plan
from growboost.train.forest.threads import count_threads, loop_threads, map_threads

_LABEL = "Growing the forest"
_WORK_PER_SAVE = 40  # Work at least this many times as long as the last checkpoint took to write.


class Scheduler:
    """`n_expected` is about how many jobs there will be, for the progress bar."""

    def __init__(self, plan: Plan, encoded: Encoded, valid: Rows | None, run: Run, n_expected: int) -> None:
        self.plan, self.encoded, self.valid, self.run, self.n_expected = plan, encoded, valid, run, n_expected
        self.states = {name: ForestState.unpack(packed) for name, packed in (run.load() or {}).items()}
        self.n_done = {name: float(state.finished) for name, state in self.states.items()}
        self.lock, self.stop = threading.Lock(), threading.Event()
        self.next_save, self.status = 0.0, ""

    def grow(self, specs: Sequence[ForestSpec]) -> list[ForestState]:
        """Finish these jobs. One that is finished already is not grown again. A late run ends each at a refit."""
        pending = [spec for spec in specs if not self.states.get(repr(spec), ForestState()).finished]
        n_threads = count_threads(self.plan.settings.n_jobs)
        at_once = 2 * len(pending) > n_threads and len(pending) > 1
        with loop_threads(1 if at_once else n_threads) as threaded:
            map_threads(lambda spec: self._follow(spec, threaded), pending, n_threads if at_once else 1, self.stop)
        return [self.states[repr(spec)] for spec in specs]

    def finish(self) -> None:
        self._save()
        self.run.listener.progress(_LABEL, 1.0, self.status)

    def _follow(self, spec: ForestSpec, threaded: bool) -> None:
        start = self.states.get(repr(spec), ForestState())
        for state in grow_forest(spec, start, self.plan, self.encoded, self.valid, threaded):
            if not state.finished and self.run.is_late():
                state = state.ended(cut_short=True)
            with self.lock:
                if self.stop.is_set():
                    return
                self.states[repr(spec)] = state
                if time.perf_counter() >= self.next_save:
                    self._save()
                self._report(spec, state)
            if state.finished:
                return

    def _save(self) -> None:
        start = time.perf_counter()
        self.run.save({name: state.pack() for name, state in self.states.items()})
        self.next_save = start + (1 + _WORK_PER_SAVE) * (time.perf_counter() - start)

    def _report(self, spec: ForestSpec, state: ForestState) -> None:
        n_leaves = state.steps[-1]
        expected = max(1, self.plan.leaf_limit(spec))
        self.n_done[repr(spec)] = 1.0 if state.finished else min(1.0, n_leaves / expected)
        kind, errors = ("valid", state.valid) if state.valid else ("train", state.train)
        self.status = f"{n_leaves:,} leaves, {kind} {self.plan.objective.metric} {errors[-1]:.5g}"
        self.run.listener.progress(_LABEL, min(1.0, sum(self.n_done.values()) / self.n_expected), self.status)
