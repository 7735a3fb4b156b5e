"""Judging an exported model on a labelled table, which is read a chunk at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from growboost.metrics.display import with_names
from growboost.metrics.summary import summarise
from growboost.models import InputError, Schema
from growboost.serve.analysis.columns import has_entities, read_entities
from growboost.serve.analysis.importance import permutation_importance, rows_needed
from growboost.serve.analysis.rival import compare_with, find_rival
from growboost.serve.analysis.sample import LabelledRows, Sampler
from growboost.serve.analysis.segments import read_segments, segment_figures
from growboost.serve.scoring.drift import DriftCounter
from growboost.serve.scoring.predictor import Predictor
from growboost.tables import Table, conform, conformed_inputs, fingerprint, read_truth

OnProgress = Callable[[float, str], None]  # The share of a step that is done, and the step's name.


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`figures` is what `evaluate --json` prints. It judges `scores`, which are those of `rows`.

    `rows` have their features only where a sample was asked for.
    """

    figures: dict[str, Any]
    rows: LabelledRows
    scores: np.ndarray


def evaluate_table(
    predictor: Predictor,
    table: Table,
    *,
    importance: bool = False,
    against: str | None = None,
    by: str | None = None,
    fewest_segment_rows: int = 1,
    sample_rows: int | None = None,
    on_progress: OnProgress = lambda done, step: None,
) -> Evaluation:
    """Judge the model on every row that has a target, or on a sample of at most `sample_rows` of them.

    against: another ONNX file, or a column of scores, to compare the model with
    by:      a column to break the figures down by
    Each of these reads the table once more.
    """
    schema, drift = predictor.schema, DriftCounter(predictor.schema)
    rival = None if against is None else find_rival(against, table, schema)
    by = None if by is None else table.find(by)
    entity = schema.entity if has_entities(table, schema) else None
    sampler = Sampler(max(sample_rows or 0, rows_needed(predictor) if importance else 0))
    scored: list[tuple[LabelledRows, np.ndarray]] = []
    n_known = 0

    def read() -> Iterator[pl.DataFrame]:
        """Take in each chunk, and pass its features on to be fingerprinted."""
        nonlocal n_known
        for chunk in table.chunks():
            features, truth = conform(chunk, schema.columns), read_truth(chunk, schema)
            inputs = conformed_inputs(features, schema)
            drift.update(*inputs)
            entities = None if entity is None else read_entities(chunk, entity)
            examples = LabelledRows.of(*inputs, truth, chunk.first_row, entities).with_exposure(schema, table.name)
            n_known += len(examples)
            sampler.add(examples)
            if sample_rows is None:
                scored.append((examples.without_features(), predictor.scores(examples.numeric, examples.categorical)))
            on_progress(chunk.done, "Reading")
            yield features

    identifier, calibrated_on = fingerprint(read()), predictor.metadata.get("calibrated_on") or {}
    sample = sampler.sample()
    if sample_rows is None:
        rows, scores = LabelledRows.join([part[0] for part in scored]), np.concatenate([part[1] for part in scored])
    else:
        rows = sample.head(sample_rows)
        rows = rows[np.argsort(rows.position)]  # So that a sample of every row gets the whole table's intervals.
        scores = predictor.scores(rows.numeric, rows.categorical)
    _check_judgeable(rows, schema, table)

    outcomes, baseline, threshold = rows.outcomes(schema), predictor.training.baseline, predictor.threshold
    figures = with_names(summarise(outcomes, scores, baseline, threshold), schema)
    figures |= {"table_rows": drift.n_rows, "rows_without_target": drift.n_rows - n_known}
    figures |= {"in_sample": identifier == predictor.training.fingerprint, "drift": drift.counts}
    figures["in_calibration"] = identifier == calibrated_on.get("fingerprint")
    if entity != schema.entity:
        figures["entities_missing"] = schema.entity
    if rival is not None:
        on_progress(0.0, "Comparing")
        figures |= compare_with(rival, schema, threshold, table, rows.position, outcomes, scores)
    if by is not None:
        on_progress(0.0, "Dividing")
        codes = table.match([*(column.name for column in schema.categorical), *filter(None, [entity])])
        segments = read_segments(
            table, by, rows.position, fewest_rows=fewest_segment_rows, are_codes=by in codes, entity=rows.entity
        )
        figures |= {"segmented_by": by, "segments": segment_figures(segments, outcomes, scores, baseline, threshold)}
    if importance:
        figures["importance"] = permutation_importance(predictor, sample, lambda done: on_progress(done, "Shuffling"))
    return Evaluation(figures, rows, scores)


def _check_judgeable(rows: LabelledRows, schema: Schema, table: Table) -> None:
    target = " and ".join(map(repr, schema.targets))
    if not len(rows):
        raise InputError(f"{table.name} has no row with a value for {target}; pass rows whose outcome is known.")
    if rows.weight is not None and not rows.weight.any():
        raise InputError(f"Every weight in column {schema.weight!r} of {table.name} is 0; give some rows more.")
    if schema.task == "ranking" and rows.y.max() <= 0:
        raise InputError(f"No row of {table.name} has a grade above 0 in column {target}; pass some relevant rows.")
