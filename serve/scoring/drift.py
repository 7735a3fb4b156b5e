"""How new rows differ from the training table: new gaps, unseen categories and values far out of range.

Every gap is new in a column that had none in training. In a column that had some, gaps are new only once there are
clearly more than its training rate explains, and then the surplus is counted. So it is with unseen categories, in a
column whose rarest ones were not stored. A text or a list is unseen if it has none of training's commonest words.
"""

import threading

import numpy as np

from growboost.models import Column, InputError, Schema
from growboost.models.text import has_any

KINDS = ("new_gaps", "unseen_categories", "out_of_range")
FAR = 1.0  # How many widths of its usual range a value must lie outside that range.
USUAL_ODDS = 3.0  # How many times the training odds of a gap, or of a rare category, still count as usual.


class DriftCounter:
    """Counts over any number of batches, from any number of threads."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.n_rows = 0
        bounds = np.array([_bounds(column) for column in schema.numeric]).reshape(-1, 2)
        self._low, self._high = bounds[:, :1], bounds[:, 1:]
        self._infinities = [(line, float(text)) for line, column in enumerate(schema.numeric) for text in column.levels]
        self._known = [frozenset((*column.levels, "")) for column in schema.categorical]
        self._common = [frozenset(column.common) for column in schema.categorical]
        # Each of these is shaped as a `tally`.
        self._rates = np.array([(column.gap_rate, column.rare_rate) for column in schema.columns]).reshape(-1, 2).T
        self._seen, self._new = np.zeros((2, *self._rates.shape), np.int64)
        self._lock = threading.Lock()

    def update(self, numeric: np.ndarray, categorical: np.ndarray) -> None:
        """Count (n_rows, n_numeric) numbers and (n_rows, n_categorical) texts."""
        self.add(len(numeric), self.tally(numeric, categorical))

    def add(self, n_rows: int, tally: np.ndarray) -> None:
        """Count rows that were tallied elsewhere. Tallies add up across processes, which `counts` do not."""
        with self._lock:
            self.n_rows += n_rows
            self._seen += tally.astype(np.int64)

    def refuse(self, numeric: np.ndarray, categorical: np.ndarray, first_row: int = 1) -> None:
        """Raise for the first row that shows drift by itself. Rows are numbered from `first_row`."""
        had_none = self._rates == 0
        drifted = np.flatnonzero((self.tally(numeric, categorical) * had_none).any(axis=0))
        if not len(drifted):
            return
        inside, faults = self._inside(numeric), []
        for index in drifted:
            if index < numeric.shape[1]:
                is_gap, kind = np.isnan(numeric[:, index]), "a value far outside its training range"
                is_strange = ~(inside[index] | is_gap)
            else:
                values, kind = categorical[:, index - numeric.shape[1]], "a category that training never saw"
                kind = "none of training's common words" if self.schema.columns[index].has_words else kind
                unseen = self._unseen(index - numeric.shape[1], set(values))
                is_gap, is_strange = values == "", np.array([text in unseen for text in values])
            row = ((is_gap & had_none[0, index]) | (is_strange & had_none[1, index])).argmax()
            faults.append((row, index, "a gap, of which training saw none," if is_gap[row] else kind))
        row, index, kind = min(faults)
        raise InputError(
            f"Column {self.schema.columns[index].name!r} has {kind} in row {first_row + row}; "
            "correct the row, or score without --strict."
        )

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """Column name to kind to count, for the counts above zero. No count is lower than at an earlier reading."""
        with self._lock:
            rates, n_rows = self._rates, self.n_rows
            highest = USUAL_ODDS * rates / (1 + (USUAL_ODDS - 1) * rates)
            chance = 3 * np.sqrt(n_rows * highest * (1 - highest)) + 3 * (rates > 0)
            surplus = np.where(self._seen > n_rows * highest + chance, self._seen - np.round(n_rows * rates), 0)
            self._new = np.maximum(self._new, surplus.astype(np.int64))
            found = zip(self.schema.columns, *self._new.tolist(), strict=True)
        counts = {}
        for column, gaps, strange in found:
            kinds = {"new_gaps": gaps, "unseen_categories" if column.is_string else "out_of_range": strange}
            if gaps or strange:
                counts[column.name] = {kind: count for kind, count in kinds.items() if count}
        return counts

    def tally(self, numeric: np.ndarray, categorical: np.ndarray) -> np.ndarray:
        """Return (2, n_columns): each column's gaps, and its values that are unseen or far out."""
        counts = np.zeros((2, len(self.schema.columns)), np.int64)
        inside = self._inside(numeric)
        if not inside.all():
            suspects = np.flatnonzero(~inside.all(axis=1))
            counts[0, suspects] = np.isnan(numeric.T[suspects]).sum(axis=1)
            counts[1, suspects] = len(numeric) - inside[suspects].sum(axis=1) - counts[0, suspects]
        for index, column in enumerate(categorical.T, numeric.shape[1]):
            texts = column.tolist()
            distinct = set(texts)
            if "" in distinct:
                counts[0, index] = len(texts) - np.count_nonzero(column)
            if unseen := self._unseen(index - numeric.shape[1], distinct):
                counts[1, index] = sum(map(unseen.__contains__, texts))
        return counts

    def _unseen(self, index: int, texts: set[str]) -> set[str]:
        """Return those of a categorical column's texts that are strange to it."""
        unseen = texts - self._known[index]
        if common := self._common[index]:
            return {text for text in unseen if not has_any(text, self.schema.categorical[index].type, common)}
        return unseen

    def _inside(self, numeric: np.ndarray) -> np.ndarray:
        """Return the (n_numeric, n_rows) mask of values that are neither gaps nor far out."""
        inside = (self._low <= numeric.T) & (self._high >= numeric.T)
        for line, infinity in self._infinities:
            inside[line] |= numeric[:, line] == infinity
        return inside


def _bounds(column: Column) -> tuple[float, float]:
    """The lowest and highest values that are not far out. What training saw never is, however long the tail."""
    if column.usual is None:
        return -np.inf, np.inf
    (low, high), (least, greatest) = column.usual, column.extremes or column.usual
    margin = FAR * (high - low)
    return min(low - margin, least), max(high + margin, greatest)
