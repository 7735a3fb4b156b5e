"""A table's rows in segments by one column, and the figures of each."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from growboost.metrics.outcomes import Outcomes
from growboost.metrics.summary import metrics_of
from growboost.serve.analysis.columns import chunks_with, read_texts
from growboost.tables import Table
from growboost.tables.core.missing import without_gaps

MAX_SEGMENTS = 100
N_RANGES = 10
GAP, OTHER = "(gap)", "(other)"

_ISO_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"
_PERIODS = (len("2024-01-31"), len("2024-01"), len("2024"))

Segments = list[tuple[str, np.ndarray]]  # Each one's name, and the indices of its rows.


def read_segments(
    table: Table,
    name: str,
    positions: np.ndarray,
    *,
    fewest_rows: int = 1,
    are_codes: bool = False,
    entity: np.ndarray | None = None,
) -> Segments:
    """Divide the rows with these ascending numbers. Values with under `fewest_rows` rows are pooled and not named.

    Numbers and dates come in their own order, and other values by size. Numbers that `are_codes` are never cut
    into ranges. Rows with the same `entity` count once towards `fewest_rows`.
    """
    texts = pl.concat([read_texts(chunk, name).gather(rows) for chunk, rows in chunks_with(table, positions)])
    names, places = _name_and_place(texts, without_gaps(texts, table.options.gaps), are_codes)
    owner = positions if entity is None else entity
    rows = pl.DataFrame({"name": names, "place": places, "owner": owner}).with_row_index("rows")
    groups = (
        rows.drop_nulls("name")
        .group_by("name")
        .agg("rows", pl.col("place").min(), pl.col("owner").n_unique(), size=pl.len())
    )
    groups = groups.filter(pl.col("owner") >= fewest_rows).sort(["size", "name"], descending=[True, False])
    groups = groups.head(MAX_SEGMENTS).sort("place", maintain_order=True)
    segments = [(label, members.to_numpy()) for label, members in zip(groups["name"], groups["rows"], strict=True)]
    pooled = names.is_not_null() & ~names.is_in(groups["name"].implode())
    rest = [(OTHER, pooled.arg_true().to_numpy()), (GAP, names.is_null().arg_true().to_numpy())]
    return segments + [
        (label, members) for label, members in rest if pl.Series(owner[members]).n_unique() >= fewest_rows
    ]


def segment_figures(
    segments: Segments, outcomes: Outcomes, scores: np.ndarray, baseline: Sequence[float], threshold: float | None
) -> list[dict[str, Any]]:
    return [
        {"name": name, "rows": len(rows), "metrics": metrics_of(outcomes[rows], scores[rows], baseline, threshold)}
        for name, rows in segments
    ]


def _name_and_place(texts: pl.Series, filled: pl.Series, are_codes: bool) -> tuple[pl.Series, pl.Series]:
    """Each row's segment, and what the segments are sorted by. `filled` has null for words such as NA too."""
    numbers, is_few = filled.cast(pl.Float64, strict=False), filled.drop_nulls().n_unique() <= MAX_SEGMENTS
    if numbers.null_count() == filled.null_count() < len(texts):
        return (filled if is_few or are_codes or not numbers.is_finite().any() else _ranges(numbers)), numbers
    if filled.null_count() < len(texts) and filled.str.contains(_ISO_DATE).all():
        length = next((n for n in _PERIODS if filled.str.head(n).n_unique() <= MAX_SEGMENTS), _PERIODS[-1])
        return (filled if is_few else filled.str.head(length)), filled
    return texts, pl.zeros(len(texts), eager=True)


def _ranges(numbers: pl.Series) -> pl.Series:
    """Name ranges of about equal size. Their edges have no more digits than it takes to tell them apart."""
    finite = numbers.filter(numbers.is_finite()).to_numpy()
    marks = np.unique(np.quantile(finite, np.linspace(0, 1, N_RANGES + 1)))
    digits = 1 - math.floor(math.log10(np.diff(marks).min())) if len(marks) > 1 else 0
    edges = np.unique(np.round(marks[1:-1] if len(marks) > 2 else marks[:1], digits))
    spelled = [f"{edge:z,.12g}" for edge in edges]
    names = [f"up to {spelled[0]}", *(f"over {low} to {high}" for low, high in pairwise(spelled))]
    ranges = pl.Series([*names, f"over {spelled[-1]}"]).gather(np.searchsorted(edges, numbers.to_numpy()))
    return ranges.set(numbers.is_null(), None)
