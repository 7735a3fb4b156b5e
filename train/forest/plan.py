"""What the settings mean for one problem: the rules of growth, the schedule of refits, and the limits."""

import math
from dataclasses import dataclass

import numpy as np

from growboost.models import InputError
from growboost.train.core.problem import Problem
from growboost.train.forest.kernels.layout import ALGORITHMS, LOSSES, Rules
from growboost.train.forest.objective import Objective
from growboost.train.forest.settings import RGFSettings


@dataclass(frozen=True)
class Preset:
    """How hard a preset tries. `rate` is the anchored search's first on a small table; `size` scales the limits."""

    rate: float
    size: float
    n_penalties: int
    n_forests: int


PRESETS = {
    "fast": Preset(rate=0.1, size=0.25, n_penalties=1, n_forests=1),
    "default": Preset(rate=0.03, size=1.0, n_penalties=2, n_forests=1),
    "best": Preset(rate=0.02, size=2.0, n_penalties=3, n_forests=3),
}
_SMALL_TABLE = (
    50_000  # Rows times raw scores. Beyond it, trees are costly: steps lengthen and fewer forests are averaged.
)
_MAX_RATE = 0.2
_RATE_TREES = 300  # The rate rises by its first value every so many trees: a long fit is one with little noise.
_SEARCH_ROWS = 10.0  # The anchored search's penalty equals the hessians of this many average rows,
_LEAST_CURVATURE = 0.02  # or of rows with this one, if that is more.
_PENALTY_ROWS = 20_000  # The first l2 tried holds an anchored leaf back as would this many rows, or all if fewer.
_REFIT_GROWTH = 1.4
_FEATURE_SHARE = 0.5
_LEAST_TREE_RATIO = 0.7  # Where trees are costly, a new one must gain more than a further leaf would.


@dataclass(frozen=True)
class ForestSpec:
    """One forest to grow: number `forest` of those averaged into raw score `output`. With no `max_leaf`, it chooses."""

    l2: float
    max_leaf: int | None
    forest: int
    output: int


class Plan:
    """`max_leaves` holds each raw score's `max_leaf`, or None where validation is to choose it."""

    def __init__(self, settings: RGFSettings, problem: Problem, seed: int) -> None:
        self.settings, self.seed, self.n_rows = settings, seed, len(problem.train)
        self.objective = Objective(problem, settings.loss)
        self.anchored, self.preset = settings.is_anchored(), PRESETS[settings.preset]
        n_outputs = self.objective.n_outputs
        self.cost_factor = math.sqrt(max(1.0, self.n_rows * n_outputs / _SMALL_TABLE))
        self.n_penalties = self.preset.n_penalties + (0 if self.anchored else 2)
        automatic = math.ceil(self.preset.n_forests / max(1.0, self.cost_factor / 2)) if self.anchored else 1
        self.n_forests = automatic if settings.n_forests == "auto" else int(settings.n_forests)

        unchosen = None if problem.valid else min(10 * self.n_rows, 5_000)
        given = unchosen if settings.max_leaf == "auto" else settings.max_leaf
        self.max_leaves: tuple[int | None, ...] = given if isinstance(given, tuple) else (given,) * n_outputs
        if len(self.max_leaves) != n_outputs:
            raise InputError(f"max_leaf holds {len(self.max_leaves)} counts; give one number, or {n_outputs}.")

    def base(self, output: int) -> float:
        """The constant that a raw score starts from."""
        objective, normalize = self.objective, self.settings.normalize
        if normalize == "auto":
            normalize = self.anchored or not objective.schema.classes
        if not normalize:
            return 0.0
        if self.anchored or objective.power:
            return objective.best_constant(output)
        # The reference takes the plain mean, whatever the loss and the weights.
        return objective.labels(objective.train, output).mean()

    def first_l2(self, output: int) -> float:
        objective = self.objective
        y = objective.labels(objective.train, output)
        error = objective.error(y, np.full(len(y), objective.best_constant(output)), objective.train.weight)
        rows = min(self.n_rows, _PENALTY_ROWS) / (1 if self.anchored else 10)
        return float(f"{objective.curvature(error) * rows / self.n_rows:.1g}")

    def leaf_limit(self, spec: ForestSpec) -> int:
        return (
            int(self.preset.size * min(max(20_000, self.n_rows // 3), 150_000))
            if spec.max_leaf is None
            else spec.max_leaf
        )

    def next_refit(self, n_leaves: int) -> int:
        interval = self.settings.opt_interval
        if interval == "auto":
            return max(n_leaves + 50 + self.n_rows // 1_000, int(n_leaves * _REFIT_GROWTH))
        return int((n_leaves // interval + 1) * interval)

    def tree_limit(self, spec: ForestSpec) -> int:
        if spec.max_leaf is None:
            return max(100, int(math.sqrt(self.preset.size) * 1_500 / self.cost_factor))
        return int(max(1, spec.max_leaf if self.anchored else spec.max_leaf // 2))

    def n_tree_search(self, spec: ForestSpec) -> int:
        return min(int(self.settings.n_tree_search), self.tree_limit(spec))

    def rules(self, spec: ForestSpec, n_trees: int, error: float, threaded: bool) -> Rules:
        """The rules until the next refit, for a forest of `n_trees` with this training error."""
        settings, objective, anchored = self.settings, self.objective, self.anchored
        sl2 = spec.l2 if settings.sl2 is None else settings.sl2
        if anchored and settings.sl2 is None:
            sl2 = _SEARCH_ROWS * max(objective.curvature(error), _LEAST_CURVATURE) / self.n_rows
        rate = min(self.preset.rate * self.cost_factor * (1 + n_trees / _RATE_TREES), _MAX_RATE)
        mass = float(objective.weight.sum())
        return Rules(
            loss=LOSSES[objective.loss],
            power=objective.power or 0.0,
            monotone=bool(objective.schema.monotone),
            algorithm=ALGORITHMS[settings.algorithm],
            refit_penalty=mass * float(spec.l2),
            search_penalty=mass * float(sl2),
            reg_depth=float(settings.reg_depth),
            min_samples_leaf=settings.leaf_rows(self.n_rows),
            n_iter=settings.n_passes(objective.loss),
            n_tree_search=self.n_tree_search(spec),
            learning_rate=float(settings.learning_rate),
            max_trees=self.tree_limit(spec),
            anchored=anchored,
            search_rate=rate if anchored else 1.0,
            new_tree_ratio=max(self.cost_factor**-0.25, _LEAST_TREE_RATIO) if anchored else 1.0,
            feature_share=_FEATURE_SHARE if anchored else 1.0,
            seed=int(np.random.default_rng([self.seed, spec.forest, spec.output]).integers(2**61)),
            threaded=threaded,
        )
