"""A category's channels: indicators of its commonest levels, and each level's count and mean target."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from growboost.train.core.folds import blocks
from growboost.train.core.problem import Problem

_MAX_INDICATORS = 32
_ALL_INDICATORS = 512  # Many category columns share this many.
_MAX_STATISTICS = 12  # With more classes than this, each mean is the share of a random half of them.
_N_FOLDS = 8
_PRIOR_ROWS = 10.0  # A level's mean is pulled towards the overall mean, as by this many rows.
_ROWS_A_LEVEL = 200  # With fewer rows than this for each level, a row's own target would show in its level's mean.
_MAX_PLAIN_LEVELS = 255
_RARE_ROWS = 3  # A level of so few rows looks to training as an unseen one will,
_TEACHING_ROWS = 100  # and this many such rows teach what that means.


@dataclass(frozen=True, eq=False)
class Channel:
    """Float32 values: `by_code` for the model's table, and `for_training[code, fold]` for the training rows.

    The two differ where a training row gets the mean of the other folds only.
    """

    by_code: np.ndarray
    for_training: np.ndarray

    @staticmethod
    def of(by_code: np.ndarray, for_training: np.ndarray | None = None) -> "Channel":
        by_code = by_code.astype(np.float32)
        own = by_code[:, None] if for_training is None else for_training.astype(np.float32)
        return Channel(by_code, np.broadcast_to(own, (len(by_code), _N_FOLDS)))


class CategoryCoder:
    def __init__(self, problem: Problem, seed: int) -> None:
        train, n_classes, random = problem.train, len(problem.schema.classes), np.random.default_rng(seed)
        self.y = train.y[:, 0]
        self.weight = np.ones(len(train)) if train.weight is None else train.weight / train.weight.mean()
        block = blocks(train)  # A row's copies would give its target away from another fold.
        self.n_blocks = int(block.max()) + 1
        self.folds = random.integers(_N_FOLDS, size=self.n_blocks, dtype=np.uint8)[block]
        self.n_indicators = min(_MAX_INDICATORS, max(3, _ALL_INDICATORS // max(1, len(problem.schema.categorical))))
        # Each row holds the number that one statistic averages for each class.
        self.class_values = np.eye(n_classes) if n_classes <= _MAX_STATISTICS else _random_halves(n_classes, random)

    def channels(self, codes: np.ndarray, counts: np.ndarray) -> Iterator[Channel]:
        """Yield the channels of one column, from the training rows' codes. A code with no rows gets all zeros."""
        n_codes, n_seen = len(counts), int(np.count_nonzero(counts))
        commonest = np.argsort(-counts, kind="stable")[: min(n_seen, self.n_indicators)]
        if n_seen > self.n_indicators:
            commonest = commonest[counts[commonest] >= _ROWS_A_LEVEL]
            yield Channel.of(np.append(0, counts[1:]))  # Code 0 gathers the texts that are too rare to be levels.
        for code in commonest[1:] if n_seen == 2 else commonest:
            yield Channel.of(np.arange(n_codes) == code)
        if n_seen > 3:
            yield from self._means(codes, n_codes, n_seen > min(_MAX_PLAIN_LEVELS, self.n_blocks / _ROWS_A_LEVEL))

    def _means(self, codes: np.ndarray, n_codes: int, out_of_fold: bool) -> Iterator[Channel]:
        cells = codes.astype(np.int64) * _N_FOLDS + self.folds
        masses = np.bincount(cells, self.weight, n_codes * _N_FOLDS).reshape(n_codes, _N_FOLDS)
        mass = masses.sum(axis=1, keepdims=True) + _PRIOR_ROWS
        is_multiclass = len(self.class_values) > 2
        for target in (values[self.y.astype(np.int64)] for values in self.class_values) if is_multiclass else [self.y]:
            centred = self.weight * (target - np.average(target, weights=self.weight))
            sums = np.bincount(cells, centred / (centred.std() or 1.0), masses.size).reshape(masses.shape)
            total = sums.sum(axis=1, keepdims=True)
            yield Channel.of((total / mass)[:, 0], (total - sums) / (mass - masses) if out_of_fold else None)


def teaches_unseen(counts: np.ndarray) -> bool:
    """Whether a column with these counts of its codes has rare texts enough to learn an unseen one from."""
    return bool(counts[0] + counts[1:][counts[1:] <= _RARE_ROWS].sum() >= _TEACHING_ROWS)


def _random_halves(n_classes: int, random: np.random.Generator) -> np.ndarray:
    return random.integers(2, size=(_MAX_STATISTICS, n_classes)).astype(np.float64)
