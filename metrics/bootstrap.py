"""A bootstrap that passes over the rows once, however many samples it draws.

Rows are dealt at random into blocks, and the blocks are resampled. Every metric here is a function of weighted sums,
so its value on a sample follows from each block's sums. Up to `MAX_BLOCKS` rows, this is the textbook bootstrap.

*Draws* are (1 + n_samples,) values of one metric: first on the rows as they are, then on each sample.
"""

import functools
import math
from statistics import NormalDist

import numpy as np

from growboost.metrics.averages import ratio, run_starts
from growboost.metrics.classification import Sweep, Tally

CONFIDENCE = 0.95
N_SAMPLES = 1000
MAX_BLOCKS = 256
MAX_CURVE_STEPS = 128


class Bootstrap:
    """Seeded samples of rows, or of queries, with their `weight`."""

    def __init__(self, n_rows: int, weight: np.ndarray | None, n_samples: int = N_SAMPLES) -> None:
        self.weight = np.ones(n_rows) if weight is None else weight
        self._n_blocks = min(max(n_rows, 1), MAX_BLOCKS)
        self._block = np.random.default_rng(0).permutation(n_rows) % self._n_blocks
        self._counts = _block_counts(self._n_blocks, n_samples)
        self._total = self.sum(np.ones(n_rows))

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Draws of the weighted sum of (n_rows,) values."""
        return self._counts @ np.bincount(self._block, values * self.weight, self._n_blocks)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return ratio(self.sum(values), self._total)

    def shares(self, bins: np.ndarray, n_bins: int) -> np.ndarray:
        """(n_bins, 1 + n_samples): draws of the share of the weight in each bin, given each row's bin."""
        totals = np.bincount(bins * self._n_blocks + self._block, self.weight, n_bins * self._n_blocks)
        return ratio(totals.reshape(n_bins, self._n_blocks) @ self._counts.T, self._total)

    def areas(self, positive: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Draws of AUC and of PR-AUC. The first is exact; each sample's distance from it is that of a coarser curve."""
        sweep = Sweep.of(positive, score, self.weight)
        # The curve loses least if its steps are spent where the classes alternate.
        has_positives, has_negatives = sweep.tally.positives > 0, sweep.tally.negatives > 0
        turns = sweep.starts[run_starts(has_positives, np.cumsum(has_positives & has_negatives), has_negatives)]
        cuts = turns[_thinned(len(turns))]
        step = np.empty(len(score), dtype=np.intp)
        step[sweep.order] = np.repeat(np.arange(len(cuts)), np.diff(cuts, append=len(score)))
        shares = self.shares(2 * step + positive, 2 * len(cuts)).T
        coarse = Tally(positives=shares[:, 1::2], negatives=shares[:, ::2])
        return _recentre(coarse.auc(), sweep.tally.auc()), _recentre(coarse.pr_auc(), sweep.tally.pr_auc())

    def interval(self, draws: np.ndarray) -> tuple[float, float]:
        """The percentile interval, over the samples that define the metric; NaN if there is nothing to resample."""
        samples = draws[1:][np.isfinite(draws[1:])]
        if self._n_blocks < 2 or not len(samples):
            return math.nan, math.nan
        tail = _tail_share(self._n_blocks)
        low, high = np.quantile(samples, [tail, 1 - tail])
        # PR-AUC runs high with few positives. The samples lie above the value by about half of what the value lies
        # above the truth, so reach back over all three steps. An unbiased metric's interval hardly moves.
        bias = 3 * (samples.mean() - draws[0])
        return min(low, low - bias, draws[0]), max(high, high - bias, draws[0])


@functools.lru_cache(maxsize=4)
def _block_counts(n_blocks: int, n_samples: int) -> np.ndarray:
    """(1 + n_samples, n_blocks): how often each block is drawn. The first row takes each once."""
    samples = np.random.default_rng(1).multinomial(n_blocks, np.full(n_blocks, 1 / n_blocks), size=n_samples)
    return np.vstack([np.ones(n_blocks), samples])


def _thinned(n_turns: int) -> np.ndarray:
    """At most `MAX_CURVE_STEPS` ascending indices, closest together at the start, where precision moves most."""
    n_steps = min(n_turns, MAX_CURVE_STEPS)
    return np.arange(n_steps) + ((n_turns - n_steps) * np.linspace(0, 1, n_steps) ** 3).astype(int)


def _recentre(draws: np.ndarray, exact: np.ndarray) -> np.ndarray:
    return np.clip(draws - draws[0] + exact, 0, 1)


def _tail_share(n_blocks: int) -> float:
    """The share of samples to cut from each end. It shrinks with few blocks, whose spread looks smaller than it is."""
    normal, freedom = NormalDist(), n_blocks - 1
    z = normal.inv_cdf((1 + CONFIDENCE) / 2)
    student_t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)  # As a series.
    return normal.cdf(-student_t * math.sqrt(n_blocks / freedom))
