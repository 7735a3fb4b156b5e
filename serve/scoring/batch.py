"""Scoring a table of any length, a chunk at a time."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from growboost.models import InputError
from growboost.serve.scoring.drift import DriftCounter
from growboost.serve.scoring.predictor import Predictor
from growboost.tables import Table, table_writer, to_inputs
from growboost.tables.scores import score_frame

SCORES_A_WRITE = 4_000_000  # Bounds memory where a narrow table gets hundreds of probabilities a row.
EXPLAINED_ROWS_A_WRITE = 1024  # A row's reasons cost hundreds of scores, and progress should still move.


def predict_table(
    predictor: Predictor,
    table: Table,
    output: str | Path | None,
    *,
    keep: Sequence[str] = (),
    n_reasons: int | None = None,
    adverse: bool = False,
    strict: bool = False,
    on_progress: Callable[[float], None] = lambda done: None,
) -> DriftCounter:
    """Write a row of scores for each row of `table`, to a file or to stdout. Return what drifted."""
    if adverse and n_reasons is None:
        raise InputError("--adverse chooses among a row's reasons, and none were asked for; add --explain K.")
    schema = predictor.schema
    keep = list(dict.fromkeys(table.find(name) for name in keep))
    step = EXPLAINED_ROWS_A_WRITE if n_reasons else SCORES_A_WRITE // (len(schema.classes) + len(schema.outputs))
    drift, done = DriftCounter(schema), 0.0
    with table_writer(output) as writer:
        for chunk in table.chunks():
            numeric, categorical = to_inputs(chunk, schema)
            if strict:
                drift.refuse(numeric, categorical, chunk.first_row)
            drift.update(numeric, categorical)
            kept = chunk.keep(keep).get_columns() if keep else []
            for start in range(0, max(len(chunk), 1), step):
                rows = slice(start, start + step)
                scored = _score(predictor, numeric[rows], categorical[rows], n_reasons, adverse)
                if clashes := [column.name for column in scored if column.name in keep]:
                    raise InputError(
                        f"Column {clashes[0]!r} of {table.name} cannot be kept, because the output has a column of "
                        "that name; rename it, or do not keep it."
                    )
                writer.write(pl.DataFrame([*(column[rows] for column in kept), *scored]))
                on_progress(done + (chunk.done - done) * min(1, rows.stop / max(len(chunk), 1)))
            done = chunk.done
        if strict and (counts := drift.counts):
            name, kinds = next(iter(counts.items()))
            kind, surplus = next(iter(kinds.items()))
            found, cure = ("gaps", "fill") if kind == "new_gaps" else ("unseen categories", "correct")
            raise InputError(
                f"Column {name!r} of {table.name} has {surplus:,} more {found} in {drift.n_rows:,} rows than "
                f"its training rate explains; {cure} them, or score without --strict."
            )
    return drift


def _score(
    predictor: Predictor, numeric: np.ndarray, categorical: np.ndarray, n_reasons: int | None, adverse: bool
) -> list[pl.Series]:
    schema, outputs = predictor.schema, predictor.run(numeric, categorical)
    columns = score_frame(schema, outputs[predictor.outputs[-1].name], outputs["prediction"]).get_columns()
    if n_reasons is not None:
        columns += predictor.reasons(numeric, categorical, n_reasons, adverse=adverse).get_columns()
    return columns
