"""Running a fit's jobs: on threads, with progress, and with checkpoints from which the same forests follow."""

import threading
import time
from collections.abc import Sequence

from growboost.train.forest.course import Course, follow_course
from growboost.train.forest.encoding import Encoded
from growboost.train.forest.plan import Job, Plan
from growboost.train.forest.threads import count_threads, loop_threads, map_threads
from growboost.train.problem import Rows
from growboost.train.run import Run

_LABEL = "Growing the forest"
_WORK_PER_SAVE = 40  # Work at least this many times as long as the last checkpoint took to write.


class Crew:
    """`n_expected` is about how many jobs there will be, for the progress bar."""

    def __init__(self, plan: Plan, encoded: Encoded, valid: Rows | None, run: Run, n_expected: int) -> None:
        self.plan, self.encoded, self.valid, self.run, self.n_expected = plan, encoded, valid, run, n_expected
        self.courses = {name: Course.unpack(packed) for name, packed in (run.load() or {}).items()}
        self.n_done = {name: float(course.finished) for name, course in self.courses.items()}
        self.lock, self.stop = threading.Lock(), threading.Event()
        self.next_save, self.status = 0.0, ""

    def grow(self, jobs: Sequence[Job]) -> list[Course]:
        """Finish these jobs. One that is finished already is not grown again."""
        pending = [job for job in jobs if not self.courses.get(repr(job), Course()).finished]
        n_threads = count_threads(self.plan.settings.n_jobs)
        at_once = 2 * len(pending) > n_threads and len(pending) > 1
        with loop_threads(1 if at_once else n_threads) as threaded:
            map_threads(lambda job: self._follow(job, threaded), pending, n_threads if at_once else 1, self.stop)
        return [self.courses[repr(job)] for job in jobs]

    def finish(self) -> None:
        self._save()
        self.run.listener.progress(_LABEL, 1.0, self.status)

    def _follow(self, job: Job, threaded: bool) -> None:
        start = self.courses.get(repr(job), Course())
        for course in follow_course(job, start, self.plan, self.encoded, self.valid, threaded):
            with self.lock:
                if self.stop.is_set():
                    return
                self.courses[repr(job)] = course
                if time.perf_counter() >= self.next_save:
                    self._save()
                self._report(job, course)

    def _save(self) -> None:
        start = time.perf_counter()
        self.run.save({name: course.pack() for name, course in self.courses.items()})
        self.next_save = start + (1 + _WORK_PER_SAVE) * (time.perf_counter() - start)

    def _report(self, job: Job, course: Course) -> None:
        n_leaves = course.steps[-1]
        expected = max(1, self.plan.leaf_limit(job))
        self.n_done[repr(job)] = 1.0 if course.finished else min(1.0, n_leaves / expected)
        kind, errors = ("valid", course.valid) if course.valid else ("train", course.train)
        self.status = f"{n_leaves:,} leaves, {kind} {self.plan.objective.metric} {errors[-1]:.5g}"
        self.run.listener.progress(_LABEL, min(1.0, sum(self.n_done.values()) / self.n_expected), self.status)
