"""What export can add after a model's own scores: a calibration, and then a threshold."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from growboost.models import LINKS


@dataclass(frozen=True)
class Calibration:
    """`slope * score + intercept`; for probabilities, that of their logarithms, followed by a softmax.

    Each holds one value, or one for each score. With two classes only the positive one has an intercept, so that its
    log-odds become `slope * log_odds + intercept`.
    """

    SMALLEST_PROBABILITY: ClassVar[float] = 1e-30

    slope: tuple[float, ...]
    intercept: tuple[float, ...]
    n_rows: int

    def __str__(self) -> str:
        is_log_odds = (len(self.slope), len(self.intercept)) == (1, 2)
        slope, intercept = (
            ", ".join(f"{value:.4g}" for value in values[:8]) + ", ..." * (len(values) > 8)
            for values in (self.slope, (sum(self.intercept),) if is_log_odds else self.intercept)
        )
        return f"slope {slope}; intercept {intercept}; fitted on {self.n_rows:,} rows"

    def apply(self, scores: np.ndarray, *, probabilities: bool) -> np.ndarray:
        if not probabilities:
            return scores * self.slope + self.intercept
        return LINKS["softmax"](np.log(np.maximum(scores, self.SMALLEST_PROBABILITY)) * self.slope + self.intercept)


@dataclass(frozen=True)
class Decision:
    """What export adds after the model's own scores.

    calibrated_on: the calibration table's `fingerprint`, and its `table_rows` and `drift` as `evaluate` gives them
    """

    threshold: float | None = None
    calibration: Calibration | None = None
    calibrated_on: dict[str, Any] | None = None
