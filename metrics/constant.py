"""The best that a model can do without reading a feature."""

from collections.abc import Sequence

import numpy as np

from growboost.metrics.averages import as_columns, average
from growboost.metrics.classification import class_indices


def best_constant(
    task: str,
    y: np.ndarray,
    weight: np.ndarray | None = None,
    n_classes: int = 0,
    quantiles: Sequence[float] = (),
    exposure: np.ndarray | None = None,
) -> tuple[float, ...]:
    """(n_scores,): the classes' shares, the target's quantiles or the targets' means. For ranking, one tie.

    With an `exposure`, the mean is that for one unit of it.
    """
    if task == "ranking":
        return (0.0,)
    if task != "regression":
        totals = np.bincount(class_indices(y), weight, n_classes)
        constant = totals / totals.sum()
    elif quantiles:
        constant = np.quantile(as_columns(y)[:, 0], quantiles, weights=weight, method="inverted_cdf")
    else:
        constant = average(as_columns(y), weight) / (1 if exposure is None else average(exposure, weight))
    return tuple(constant.tolist())
