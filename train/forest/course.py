"""One forest's course from no leaves to its last, judged after each refit."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from growboost.models import InputError
from growboost.train.forest.encoding import Encoded
from growboost.train.forest.grower import Grower
from growboost.train.forest.kernels.layout import NODE
from growboost.train.forest.plan import Job, Plan
from growboost.train.forest.trees import Placement, Trees
from growboost.train.problem import Rows

_PATIENCE = 1.9  # Give up when the forest has grown by this factor,
_PATIENT_LEAVES = 200  # and by this many leaves,
_NEGLIGIBLE = 1e-4  # for no more than this share of the error that it started with.


@dataclass(frozen=True, eq=False)
class Course:
    """Where a job stands: its errors after each of `steps` leaves, its `latest` trees, and the `best` to keep."""

    latest: Trees = field(default_factory=Trees.empty)
    best: Trees = field(default_factory=Trees.empty)
    steps: tuple[int, ...] = ()
    train: tuple[float, ...] = ()
    valid: tuple[float, ...] = ()
    finished: bool = False

    @property
    def error(self) -> float:
        """The validation error of the best trees."""
        return self.valid[self.steps.index(self.best.n_leaves)]

    def has_stalled(self) -> bool:
        """Whether the latest growth has brought next to nothing on the validation rows."""
        since = min(self.steps[-1] / _PATIENCE, self.steps[-1] - _PATIENT_LEAVES)
        earlier = [error for step, error in zip(self.steps, self.valid, strict=True) if step <= since]
        return bool(earlier) and min(earlier) - self.error <= _NEGLIGIBLE * self.valid[0]

    def pack(self) -> dict[str, Any]:
        """Plain arrays and values, for a checkpoint."""
        trees = {"latest": self.latest, "best": self.best}
        return vars(self) | {name: (own.nodes.view(np.uint8), own.starts) for name, own in trees.items()}

    @staticmethod
    def unpack(packed: dict[str, Any]) -> "Course":
        trees: dict[str, Any] = {
            name: Trees(packed[name][0].view(NODE), packed[name][1]) for name in ("latest", "best")
        }
        return Course(**packed | trees)


def follow_course(
    job: Job, course: Course, plan: Plan, encoded: Encoded, valid: Rows | None, threaded: bool
) -> Iterator[Course]:
    """Carry on from `course`, yielding after each refit. The last one yielded is finished."""
    objective, limit = plan.objective, plan.leaf_limit(job)
    y, base = objective.labels(objective.train, job.output), plan.base(job.output)
    grower = Grower(encoded.train, y, objective.weight, base, plan.n_tree_search(job), course.latest)
    placement = None if encoded.valid is None else Placement(encoded.valid, plan.n_tree_search(job))

    def judge(course: Course) -> Course:
        trees, error = grower.trees, objective.error(y, grower.scores, objective.train.weight)
        if not np.isfinite(error):
            raise InputError("The forest's weights diverged; lower learning_rate or raise l2.")
        course = replace(course, latest=trees, steps=(*course.steps, trees.n_leaves), train=(*course.train, error))
        if valid and placement:
            placement.follow(trees)
            error = objective.error(objective.labels(valid, job.output), placement.scores(trees, base), valid.weight)
            course = replace(course, valid=(*course.valid, error))
        return replace(course, best=trees) if job.max_leaf is not None or course.valid[-1] < course.error else course

    course = course if course.steps else judge(course)
    while course.latest.n_leaves < limit and not (job.max_leaf is None and course.has_stalled()):
        until = min(plan.next_refit(course.latest.n_leaves), limit)
        if not grower.advance(until, plan.rules(job, len(course.latest), course.train[-1], threaded)):
            break
        course = judge(course)
        if course.latest.n_leaves < until:  # No split gained, or there is no room for another tree.
            break
        yield course
    yield replace(course, latest=Trees.empty(), finished=True)
