"""How new rows differ from the training table: new gaps, unseen categories and values far out of range."""

import threading

import numpy as np

from growboost.models import InputError, Schema

KINDS = ("new_gaps", "unseen_categories", "out_of_range")
FAR = 1.0  # How many widths of its usual range a value must lie outside that range.


class DriftCounter:
    """Counts over any number of batches, from any number of threads."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.n_rows = 0
        usual = np.array([column.usual or (-np.inf, np.inf) for column in schema.numeric], np.float64).reshape(-1, 2)
        margin = FAR * (usual[:, 1] - usual[:, 0])
        self._low, self._high = usual[:, 0] - margin, usual[:, 1] + margin
        self._known = [frozenset(column.levels) - {""} for column in schema.categorical]
        self._gaps = np.zeros(len(schema.columns), np.int64)
        self._strange = np.zeros(len(schema.columns), np.int64)
        self._lock = threading.Lock()

    def update(self, numeric: np.ndarray, categorical: np.ndarray) -> None:
        gaps = [*np.isnan(numeric).sum(axis=0)]
        strange = [*((numeric < self._low) | (numeric > self._high)).sum(axis=0)]
        for known, texts in zip(self._known, categorical.T.tolist(), strict=True):
            others = [] if known.issuperset(texts) else [text for text in texts if text not in known]
            gaps.append(others.count(""))
            strange.append(len(others) - gaps[-1])
        with self._lock:
            self.n_rows += len(numeric)
            self._gaps += gaps
            self._strange += strange

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """Column name to kind to count, with only the counts above zero."""
        counts = {}
        for column, gaps, strange in zip(self.schema.columns, self._gaps, self._strange, strict=True):
            kinds = {
                "new_gaps": int(gaps) if column.gap_rate == 0 else 0,
                "unseen_categories" if column.type == "category" else "out_of_range": int(strange),
            }
            if any(kinds.values()):
                counts[column.name] = {kind: count for kind, count in kinds.items() if count}
        return counts


def refuse_drift(schema: Schema, numeric: np.ndarray, categorical: np.ndarray, first_row: int = 1) -> None:
    counter = DriftCounter(schema)
    counter.update(numeric, categorical)
    if counter.counts:
        raise InputError(f"Column {next(iter(counter.counts))!r} differs from the training table.")
