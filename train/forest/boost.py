"""One forest's growth from no leaves to its last, evaluated after each refit."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from growboost.models import InputError
from growboost.train.core.problem import Rows
from growboost.train.forest.encoding.encode import Encoded
from growboost.train.forest.grower import Grower
from growboost.train.forest.kernels.layout import NODE
from growboost.train.forest.plan import ForestSpec, Plan
from growboost.train.forest.trees import LeafIndex, Trees

_PATIENCE = 1.9  # Give up when the forest has grown by this factor,
_PATIENT_LEAVES = 200  # and by this many leaves,
_NEGLIGIBLE = 1e-4  # for no more than this share of the error that it started with.


@dataclass(frozen=True, eq=False)
class ForestState:
    """Where a forest stands: its errors after each of `steps` leaves, its `latest` trees, and the `best` to keep.

    `cut_short` says that it was time, and not the forest's own course, that finished it.
    """

    latest: Trees = field(default_factory=Trees.empty)
    best: Trees = field(default_factory=Trees.empty)
    steps: tuple[int, ...] = ()
    train: tuple[float, ...] = ()
    valid: tuple[float, ...] = ()
    finished: bool = False
    cut_short: bool = False

    @property
    def error(self) -> float:
        """The validation error of the best trees."""
        return self.valid[self.steps.index(self.best.n_leaves)]

    def has_stalled(self) -> bool:
        """Whether the latest growth has brought next to nothing on the validation rows."""
        since = min(self.steps[-1] / _PATIENCE, self.steps[-1] - _PATIENT_LEAVES)
        earlier = [error for step, error in zip(self.steps, self.valid, strict=True) if step <= since]
        return bool(earlier) and min(earlier) - self.error <= _NEGLIGIBLE * self.valid[0]

    def ended(self, cut_short: bool = False) -> "ForestState":
        return replace(self, latest=Trees.empty(), finished=True, cut_short=cut_short)

    def pack(self) -> dict[str, Any]:
        """Plain arrays and values, for a checkpoint."""
        trees = {"latest": self.latest, "best": self.best}
        return vars(self) | {name: (own.nodes.view(np.uint8), own.starts) for name, own in trees.items()}

    @staticmethod
    def unpack(packed: dict[str, Any]) -> "ForestState":
        trees: dict[str, Any] = {
            name: Trees(packed[name][0].view(NODE), packed[name][1]) for name in ("latest", "best")
        }
        return ForestState(**packed | trees)


def grow_forest(
    spec: ForestSpec, state: ForestState, plan: Plan, encoded: Encoded, valid: Rows | None, threaded: bool
) -> Iterator[ForestState]:
    """Carry on from `state`, yielding after each refit. The last one yielded is finished."""
    objective, limit = plan.objective, plan.leaf_limit(spec)
    y, base = objective.labels(objective.train, spec.output), plan.base(spec.output)
    grower = Grower(encoded.train, y, objective.weight, base, plan.n_tree_search(spec), state.latest)
    leaf_index = None if encoded.valid is None else LeafIndex(encoded.valid, plan.n_tree_search(spec))

    def evaluate(state: ForestState) -> ForestState:
        trees, error = grower.trees, objective.error(y, grower.scores, objective.train.weight)
        if not np.isfinite(error):
            raise InputError("The forest's weights diverged; lower learning_rate or raise l2.")
        state = replace(state, latest=trees, steps=(*state.steps, trees.n_leaves), train=(*state.train, error))
        if valid and leaf_index:
            leaf_index.follow(trees)
            error = objective.error(objective.labels(valid, spec.output), leaf_index.scores(trees, base), valid.weight)
            state = replace(state, valid=(*state.valid, error))
        return replace(state, best=trees) if spec.max_leaf is not None or state.valid[-1] < state.error else state

    state = state if state.steps else evaluate(state)
    while state.latest.n_leaves < limit and not (spec.max_leaf is None and state.has_stalled()):
        until = min(plan.next_refit(state.latest.n_leaves), limit)
        if not grower.advance(until, plan.rules(spec, len(state.latest), state.train[-1], threaded)):
            break
        state = evaluate(state)
        if state.latest.n_leaves < until:  # No split gained, or there is no room for another tree.
            break
        yield state
    yield state.ended()
