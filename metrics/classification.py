"""Metrics of class probabilities. With two classes, `positive` is the index of the one that they are about."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from growboost.metrics.averages import average, average_defined, ratio, run_starts

SMALLEST_PROBABILITY = np.finfo(np.float64).eps


def log_loss(y: np.ndarray, scores: np.ndarray, weight: np.ndarray | None = None) -> float:
    return float(average(log_losses(y, scores), weight))


def accuracy(y: np.ndarray, scores: np.ndarray, weight: np.ndarray | None = None) -> float:
    return float(average(decide(scores) == class_indices(y), weight))


def auc(y: np.ndarray, scores: np.ndarray, weight: np.ndarray | None = None) -> float:
    """The area under the ROC curve. With more than two classes, the mean of each present class against the rest."""
    return float(average_defined(np.array([sweep.tally.auc() for sweep in _sweeps(y, scores, weight)])))


def pr_auc(y: np.ndarray, scores: np.ndarray, weight: np.ndarray | None = None, positive: int = 1) -> float:
    """Average precision, over the same classes as `auc`."""
    return float(average_defined(np.array([sweep.tally.pr_auc() for sweep in _sweeps(y, scores, weight, positive)])))


def class_indices(y: np.ndarray) -> np.ndarray:
    return np.asarray(y).reshape(-1).astype(np.intp, copy=False)


def decide(scores: np.ndarray, threshold: float | None = None, positive: int = 1) -> np.ndarray:
    """Each row's class: the likeliest, or the positive one where its probability reaches `threshold`."""
    if threshold is None:
        return scores.argmax(axis=1)
    return np.where(scores[:, positive] >= threshold, positive, 1 - positive)


def judged_classes(n_classes: int, positive: int) -> range:
    """The classes that precision, recall and the curves are about: the positive one of two, or else all."""
    return range(positive, positive + 1) if n_classes == 2 else range(n_classes)


def log_losses(y: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(n_rows,)"""
    return -np.log(np.maximum(_true_probabilities(y, scores), SMALLEST_PROBABILITY))


def brier_losses(y: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(n_rows,): the squared error of the positive class's probability, or summed over more than two classes."""
    summed = np.einsum("ij,ij->i", scores, scores, dtype=np.float64) - 2 * _true_probabilities(y, scores) + 1
    return np.maximum(summed, 0) / (2 if scores.shape[1] == 2 else 1)


@dataclass(frozen=True, eq=False)
class Tally:
    """The weight of the positive and the negative rows at each score, highest first: (..., n_scores) each."""

    positives: np.ndarray
    negatives: np.ndarray

    def recall(self) -> np.ndarray:
        """At each score, of flagging the rows that reach it; so too `precision` and `false_positive_rate`."""
        return _running_share(self.positives)

    def false_positive_rate(self) -> np.ndarray:
        return _running_share(self.negatives)

    def precision(self) -> np.ndarray:
        found = self.positives.cumsum(axis=-1)
        return ratio(found, found + self.negatives.cumsum(axis=-1))

    def auc(self) -> np.ndarray:
        outranking = self.positives.cumsum(axis=-1) - self.positives / 2
        return ratio(np.vecdot(outranking, self.negatives), self.positives.sum(axis=-1) * self.negatives.sum(axis=-1))

    def ks(self) -> np.ndarray:
        """Kolmogorov-Smirnov: the widest gap between the two classes' distributions of the score."""
        return np.abs(self.recall() - self.false_positive_rate()).max(axis=-1)

    def pr_auc(self) -> np.ndarray:
        return ratio(np.nansum(self.precision() * self.positives, axis=-1), self.positives.sum(axis=-1))


@dataclass(frozen=True, eq=False)
class Sweep:
    """Rows in falling `order` of a score. Each run of equal scores, from `starts`, is one step of `tally`.

    by_row: what each row adds to the tally before it is weighted, in the rows' own order
    """

    order: np.ndarray
    starts: np.ndarray
    tally: Tally
    by_row: Tally

    @classmethod
    def of(cls, positive: np.ndarray, score: np.ndarray, weight: np.ndarray | None) -> Self:
        """positive: (n_rows,) bool; score: (n_rows,)"""
        return cls.of_amounts(positive, ~positive, score, weight)

    @classmethod
    def of_amounts(cls, found: np.ndarray, spent: np.ndarray, score: np.ndarray, weight: np.ndarray | None) -> Self:
        """A row is `found` positives and `spent` negatives. With amounts and exposure, ROC is the Lorenz curve."""
        falling = -score
        order = np.argsort(falling)
        starts = run_starts(falling[order])
        parts = (part if weight is None else part * weight for part in (found, spent))
        tally = Tally(*(np.add.reduceat(part[order].astype(np.float64, copy=False), starts) for part in parts))
        return cls(order, starts, tally, Tally(found, spent))

    def stretches(self, cuts: np.ndarray) -> np.ndarray:
        """(n_rows,): the stretch that each row is in, where they start at the ascending places `cuts` of `order`."""
        stretch = np.empty(len(self.order), dtype=np.intp)
        stretch[self.order] = np.repeat(np.arange(len(cuts)), np.diff(cuts, append=len(self.order)))
        return stretch


def _sweeps(y: np.ndarray, scores: np.ndarray, weight: np.ndarray | None, positive: int = 1) -> Iterator[Sweep]:
    actual = class_indices(y)
    return (Sweep.of(actual == index, scores[:, index], weight) for index in judged_classes(scores.shape[1], positive))


def _true_probabilities(y: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return scores[np.arange(len(scores)), class_indices(y)].astype(np.float64, copy=False)


def _running_share(weights: np.ndarray) -> np.ndarray:
    running = weights.cumsum(axis=-1)
    return ratio(running, running[..., -1:])
