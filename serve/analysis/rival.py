"""What a model is compared with: another ONNX file, or a column of scores from any model."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from growboost.metrics.comparison import compare
from growboost.metrics.outcomes import Outcomes
from growboost.metrics.summary import summarise
from growboost.models import Column, InputError, Model, Schema
from growboost.models.wording import listed
from growboost.serve.analysis.columns import chunks_with
from growboost.serve.scoring.predictor import Predictor
from growboost.tables import Table, conform, conformed_inputs, fingerprint
from growboost.tables.columns.conform import doubles
from growboost.tables.core.missing import without_gaps
from growboost.tables.core.table import BadValue
from growboost.tables.parsing.categories import spell


@dataclass(frozen=True, eq=False)
class Rival:
    """A column of the table that is called `name`, or else the `predictor` in a file of that name."""

    name: str
    predictor: Predictor | None = None


def find_rival(other: str, table: Table, schema: Schema) -> Rival:
    """Refuse, before any row is read, what cannot be compared with a model of this schema."""
    if other not in table.columns and (other.lower().endswith(".onnx") or Path(other).is_file()):
        rival = Predictor(other)
        check_comparable(other, rival.schema, schema)
        table.match(column.name for column in rival.schema.columns)
        return Rival(Path(other).name, rival)
    name = table.find(other)
    if len(schema.classes) > 2 or len(schema.outputs) > 1:
        raise InputError(
            f"The model gives each row {len(schema.classes or schema.outputs):,} scores, and column {name!r} holds "
            "one; compare it with another ONNX file."
        )
    return Rival(name)


def check_comparable(name: str, other: Schema, schema: Schema) -> None:
    if _predicts(other) != _predicts(schema):
        raise InputError(
            f"{name} predicts {_describe(other)}, and the model predicts {_describe(schema)}; "
            "compare two models of the same thing."
        )


def compare_with(
    rival: Rival,
    schema: Schema,
    threshold: float | None,
    table: Table,
    positions: np.ndarray,
    outcomes: Outcomes,
    scores: np.ndarray,
) -> dict[str, Any]:
    """Return what `compare` does, for the rows whose ascending numbers are `positions`."""
    other_threshold, in_sample, in_calibration = threshold, False, False
    if rival.predictor is None:
        other_scores = _read_scores(table, rival.name, positions)
    else:
        other_scores, identifier = _score(rival.predictor, table, positions)
        in_sample = identifier == rival.predictor.training.fingerprint
        in_calibration = identifier == (rival.predictor.metadata.get("calibrated_on") or {}).get("fingerprint")
        other_scores, other_threshold = _in_our_classes(rival.predictor, other_scores, schema)
    result = compare(outcomes, scores, threshold, other_scores, other_threshold)
    result["comparison"] |= {"name": rival.name, "in_sample": in_sample, "in_calibration": in_calibration}
    return result


def judge_against(
    rival: Rival, model: Model, table: Table, positions: np.ndarray, outcomes: Outcomes, scores: np.ndarray
) -> dict[str, Any]:
    """Return the figures of scores that stand for a model with no graph yet, and their comparison with the rival's."""
    threshold = model.training.export.get("threshold")
    figures = summarise(outcomes, scores, model.training.baseline, threshold, by_band=False)
    return figures | compare_with(rival, model.schema, threshold, table, positions, outcomes, scores)


def _predicts(schema: Schema) -> tuple[object, ...]:
    return schema.task, schema.targets, schema.quantiles, set(map(spell, schema.classes))


def _describe(schema: Schema) -> str:
    kinds = f"classes {listed(schema.classes)}" if schema.classes else f"quantiles {listed(schema.quantiles)}"
    return f"{listed(schema.targets)} ({kinds if schema.classes or schema.quantiles else schema.task})"


def _read_scores(table: Table, name: str, positions: np.ndarray) -> np.ndarray:
    parts = []
    for chunk, rows in chunks_with(table, positions):
        values = chunk.frame.get_column(name)
        if _holds_no_numbers(values, table):
            raise InputError(f"Column {name!r} of {table.name} is not a column of numbers; compare with one of scores.")
        scores = doubles(chunk, values, Column(name, "number")).to_numpy()
        wrong = np.zeros(len(chunk), bool)
        wrong[rows] = ~np.isfinite(scores[rows])
        if wrong.any():
            fault = BadValue(pl.Series(wrong), "but a comparison needs each row's score", "fill or remove that row")
            raise chunk.refusal(chunk.verbatim([name])[name], fault)
        parts.append(scores[rows])
    return np.concatenate(parts)[:, None]


def _holds_no_numbers(values: pl.Series, table: Table) -> bool:
    if values.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return values.dtype.is_nested()
    texts = without_gaps(values.cast(pl.String), table.options.gaps).drop_nulls()
    return len(texts) > 0 and not texts.str.contains(r"\d").any()


def _score(rival: Predictor, table: Table, positions: np.ndarray) -> tuple[np.ndarray, str]:
    """Return the rival's scores, and the table's fingerprint as the rival reads it."""
    parts = []

    def read() -> Iterator[pl.DataFrame]:
        for chunk, rows in chunks_with(table, positions):
            features = conform(chunk, rival.schema.columns)
            numeric, categorical = conformed_inputs(features, rival.schema)
            parts.append(rival.scores(numeric[rows], categorical[rows]))
            yield features

    identifier = fingerprint(read())
    return np.concatenate(parts), identifier


def _in_our_classes(rival: Predictor, scores: np.ndarray, schema: Schema) -> tuple[np.ndarray, float | None]:
    """The rival's probabilities in the order of our classes, and its threshold as one on our positive class."""
    if not schema.classes:
        return scores, None
    places = {spell(label): index for index, label in enumerate(rival.schema.classes)}
    order = [places[spell(label)] for label in schema.classes]
    if rival.threshold is None or order[schema.positive] == rival.schema.positive:
        return scores[:, order], rival.threshold
    return scores[:, order], 1 - rival.threshold
