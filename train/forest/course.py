"""One forest's course from no leaves to its last, judged after each refit."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from growboost.models import InputError
from growboost.train.forest.encoding import Encoded
from growboost.train.forest.grower import Grower, Placement, Trees
from growboost.train.forest.kernels.layout import NODE
from growboost.train.forest.plan import Plan
from growboost.train.problem import Rows

_PATIENCE = 1.9  # Give up when the forest has grown by this factor since its best,
_PATIENT_LEAVES = 200  # and by this many leaves.


@dataclass(frozen=True)
class Job:
    """One forest to grow: number `forest` of those averaged into raw score `output`. With no `max_leaf`, it chooses."""

    l2: float
    max_leaf: int | None
    forest: int
    output: int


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

    def pack(self) -> dict[str, Any]:
        """Plain arrays and values, for a checkpoint."""
        trees = {"latest": self.latest, "best": self.best}
        return vars(self) | {name: (own.nodes.view(np.uint8), own.starts) for name, own in trees.items()}

    @staticmethod
    def unpack(packed: dict[str, Any]) -> "Course":
        trees = {name: Trees(packed[name][0].view(NODE), packed[name][1]) for name in ("latest", "best")}
        return Course(**packed | trees)


def follow_course(
    job: Job, course: Course, plan: Plan, encoded: Encoded, valid: Rows | None, threaded: bool
) -> Iterator[Course]:
    """Carry on from `course`, yielding after each refit. The last one yielded is finished."""
    limit = plan.leaf_limit() if job.max_leaf is None else job.max_leaf
    rules = plan.rules(job.l2, limit, job.forest, job.output, threaded)
    y, base = plan.labels(plan.train, job.output), plan.base(job.output)
    grower = Grower(encoded.train, y, plan.weight, base, rules, course.latest)
    placement = None if encoded.valid is None else Placement(encoded.valid, rules.n_tree_search)

    def judge(course: Course) -> Course:
        trees, error = grower.trees, plan.error(y, grower.scores, plan.train.weight)
        if not np.isfinite(error):
            raise InputError("The forest's weights diverged; lower learning_rate or raise l2.")
        course = replace(course, latest=trees, steps=(*course.steps, trees.n_leaves), train=(*course.train, error))
        if valid and placement:
            placement.follow(trees)
            error = plan.error(plan.labels(valid, job.output), placement.scores(trees, base), valid.weight)
            course = replace(course, valid=(*course.valid, error))
        return replace(course, best=trees) if job.max_leaf is not None or course.valid[-1] < course.error else course

    course = course if course.steps else judge(course)
    while (n_leaves := course.latest.n_leaves) < limit:
        if n_leaves >= max(_PATIENCE * course.best.n_leaves, course.best.n_leaves + _PATIENT_LEAVES):
            break
        until = min(plan.next_refit(n_leaves), limit)
        if not grower.advance(until):
            break
        course = judge(course)
        if course.latest.n_leaves < until:  # No split was left that gained.
            break
        yield course
    yield replace(course, latest=Trees.empty(), finished=True)
