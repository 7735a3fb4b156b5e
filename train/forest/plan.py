"""What the settings mean for one problem: each forest's labels, rules and schedule."""

import math
from dataclasses import dataclass

import numpy as np

from growboost import metrics
from growboost.models import Link
from growboost.train.forest.kernels.layout import ALGORITHMS, LOSSES, Rules
from growboost.train.forest.kernels.losses import MAX_EXPONENT
from growboost.train.forest.settings import RGFSettings
from growboost.train.problem import Problem, Rows

METRICS = {"LS": "rmse", "Abs": "mae", "Log": "log_loss", "Expo": "exponential_loss"}


@dataclass(frozen=True)
class Effort:
    """How hard a preset tries."""

    search_rate: float = 0.1
    new_tree_ratio: float = 1.0
    feature_share: float = 0.5
    cut_share: float = 1.0
    row_share: float = 1.0
    sl2: float = 0.01
    growth: float = 1.25
    n_iter: int = 5
    n_forests: int = 1
    n_penalties: int = 3


_GREEDY = Effort(search_rate=1.0, feature_share=1.0, sl2=1.0)
_EFFORTS = {"fast": Effort(n_penalties=1), "default": Effort(), "best": Effort(n_forests=4)}


class Plan:
    def __init__(self, settings: RGFSettings, problem: Problem, seed: int) -> None:
        self.settings, self.schema, self.train, self.seed = settings, problem.schema, problem.train, seed
        self.is_random = settings.search == "random" or (settings.search == "auto" and settings.needs_validation())
        self.effort = _EFFORTS[settings.preset] if self.is_random else _GREEDY
        self.loss = settings.loss if settings.loss != "auto" else "Log" if self.schema.classes else "LS"
        self.n_outputs = len(self.schema.classes) if len(self.schema.classes) > 2 else 1
        self.n_forests = self.effort.n_forests if settings.n_forests == "auto" else settings.n_forests
        self.weight = np.ones(len(self.train)) if self.train.weight is None else self.train.weight.astype(np.float64)

    def labels(self, rows: Rows, output: int) -> np.ndarray:
        if not self.schema.classes:
            return rows.y[:, 0].astype(np.float64)
        return np.where(rows.y[:, 0] == (output if self.n_outputs > 1 else 1), 1.0, -1.0)

    def base(self, output: int) -> float:
        y, normalize = self.labels(self.train, output), self.settings.normalize
        if not self.is_random:
            return float(y.mean()) if (not self.schema.classes if normalize == "auto" else normalize) else 0.0
        if not normalize:
            return 0.0
        if self.loss == "Abs":
            return float(np.quantile(y, 0.5, weights=self.weight, method="inverted_cdf"))
        mean = float(np.average(y, weights=self.weight))
        if self.loss == "LS":
            return mean
        half_log_odds = math.atanh(mean * len(y) / (len(y) + 1))  # Finite even if a class has no training rows.
        return half_log_odds * (2 if self.loss == "Log" else 1)

    def link(self) -> Link:
        if self.n_outputs > 1:
            return Link("softmax" if self.settings.calc_prob == "softmax" else "one_vs_rest")
        return Link("logistic" if self.schema.classes else "identity")

    def error(self, y: np.ndarray, scores: np.ndarray, weight: np.ndarray | None) -> float:
        if self.loss in ("LS", "Abs"):
            return (metrics.rmse if self.loss == "LS" else metrics.mae)(y[:, None], scores[:, None], weight)
        misfit = np.exp(np.minimum(-y * scores, MAX_EXPONENT))
        return float(np.average(np.log1p(misfit) if self.loss == "Log" else misfit, weights=weight))

    def first_l2(self) -> float:
        return 0.1 if self.loss == "LS" else 0.01

    def max_leaf(self, output: int) -> int | None:
        given = self.settings.max_leaf
        return None if given == "auto" else given[output] if isinstance(given, tuple) else given

    def leaf_limit(self) -> int:
        return 50_000

    def next_refit(self, n_leaves: int) -> int:
        interval = self.settings.opt_interval
        if interval == "auto":
            return max(n_leaves + 50, int(n_leaves * self.effort.growth))
        return (n_leaves // interval + 1) * interval

    def rules(self, l2: float, max_leaf: int, forest: int, output: int, threaded: bool) -> Rules:
        settings, effort, mass = self.settings, self.effort, float(self.weight.sum())
        fewest = settings.min_samples_leaf
        return Rules(
            loss=LOSSES[self.loss],
            algorithm=ALGORITHMS[settings.algorithm],
            refit_penalty=mass * float(l2),
            search_penalty=mass * float(l2 * effort.sl2 if settings.sl2 is None else settings.sl2),
            reg_depth=float(settings.reg_depth),
            min_samples_leaf=math.ceil(fewest * len(self.train) if fewest < 1 else fewest),
            n_iter=int(settings.n_iter or (effort.n_iter if self.is_random else 10 if self.loss == "LS" else 5)),
            n_tree_search=int(settings.n_tree_search),
            learning_rate=float(settings.learning_rate),
            max_trees=int(max(1, max_leaf if self.is_random else max_leaf // 2)),
            quick=self.is_random,
            search_rate=effort.search_rate,
            new_tree_ratio=effort.new_tree_ratio,
            feature_share=effort.feature_share,
            cut_share=effort.cut_share,
            row_share=effort.row_share,
            seed=int(np.random.default_rng([self.seed, forest, output]).integers(2**61)),
            threaded=threaded,
        )
