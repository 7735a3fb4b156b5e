"""A bootstrap that passes over the rows once, however many samples it draws.

Rows, or whole entities, are dealt at random into blocks, and the blocks are resampled. Every metric here is a function
of weighted sums, so its value on a sample follows from each block's sums. Up to `MAX_BLOCKS` rows, this is the textbook
bootstrap.

*Draws* are (1 + n_samples,) values of one metric: first on the rows as they are, then on each sample.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from growboost.metrics.averages import ratio, run_starts
from growboost.metrics.classification import Sweep, Tally

CONFIDENCE = 0.95
N_SAMPLES = 1000
MAX_BLOCKS = 256
MAX_CURVE_STEPS = 128


Draws = dict[str, np.ndarray]  # By metric name.


@dataclass(frozen=True, eq=False)
class Curve:
    """The `exact` tally of a score, and a `coarse` one for the rows as they are and for each sample."""

    exact: Tally
    coarse: Tally

    def draws(self, metric: Callable[[Tally], np.ndarray]) -> np.ndarray:
        """The first is exact; each sample's distance from it is that of the coarser curve."""
        draws = metric(self.coarse)
        return np.clip(draws - draws[0] + metric(self.exact), 0, 1)


class Bootstrap:
    """Seeded samples of rows, or of queries, with their `weight`. Those of one `entity` are drawn together."""

    def __init__(
        self, n_rows: int, weight: np.ndarray | None, n_samples: int = N_SAMPLES, entity: np.ndarray | None = None
    ) -> None:
        self.weight = np.ones(n_rows) if weight is None else weight
        unit = np.arange(n_rows) if entity is None else np.unique(entity, return_inverse=True)[1]
        self.n_units = int(unit.max(initial=-1)) + 1
        self._n_blocks = min(max(self.n_units, 1), MAX_BLOCKS) if n_samples else 1
        self._block = np.zeros(n_rows, np.intp)
        if n_samples:
            self._block = (np.random.default_rng(0).permutation(self.n_units) % self._n_blocks)[unit]
        self._counts = _block_counts(self._n_blocks, n_samples)
        self._total = self.sum(np.ones(n_rows))

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Draws of the weighted sum of (n_rows,) values."""
        return self._counts @ np.bincount(self._block, values * self.weight, self._n_blocks)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return ratio(self.sum(values), self._total)

    def totals(self, bins: np.ndarray, n_bins: int, values: np.ndarray | float = 1.0) -> np.ndarray:
        """(n_bins, 1 + n_samples): draws of the weighted sum of the values in each bin, given each row's bin."""
        totals = np.bincount(bins * self._n_blocks + self._block, values * self.weight, n_bins * self._n_blocks)
        return totals.reshape(n_bins, self._n_blocks) @ self._counts.T

    def shares(self, bins: np.ndarray, n_bins: int) -> np.ndarray:
        """As `totals`, of the share of the weight."""
        return ratio(self.totals(bins, n_bins), self._total)

    def curve(self, sweep: Sweep) -> Curve:
        # The curve loses least if its steps are spent where the classes alternate.
        has_positives, has_negatives = sweep.tally.positives > 0, sweep.tally.negatives > 0
        turns = sweep.starts[run_starts(has_positives, np.cumsum(has_positives & has_negatives), has_negatives)]
        cuts = turns[_thinned(len(turns))]
        step, by_row = sweep.stretches(cuts), sweep.by_row
        coarse = (self.totals(step, len(cuts), part).T for part in (by_row.positives, by_row.negatives))
        return Curve(sweep.tally, Tally(*coarse))

    def interval(self, draws: np.ndarray) -> tuple[float, float]:
        """The percentile interval, over the samples that define the metric; NaN if there is nothing to resample."""
        samples = draws[1:][np.isfinite(draws[1:])]
        if self._n_blocks < 2 or not len(samples) or not math.isfinite(draws[0]):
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


def _tail_share(n_blocks: int) -> float:
    """The share of samples to cut from each end. It shrinks with few blocks, whose spread looks smaller than it is."""
    normal, freedom = NormalDist(), n_blocks - 1
    z = normal.inv_cdf((1 + CONFIDENCE) / 2)
    student_t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)  # As a series.
    return normal.cdf(-student_t * math.sqrt(n_blocks / freedom))
