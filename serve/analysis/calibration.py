"""Fitting a slope and an intercept that bring a model's scores in line with recent rows."""

from pathlib import Path
from typing import Any

import numpy as np

from growboost.models import InputError, Schema
from growboost.models.graph.decision import Calibration, Decision
from growboost.serve.scoring.drift import DriftCounter
from growboost.serve.scoring.predictor import Predictor
from growboost.tables import Table, as_table, conform, fingerprint, open_table, read_truth, to_inputs

FEWEST_ROWS = 30
MAX_NEWTON_STEPS = 100


def calibration_table(data: Any, schema: Schema) -> Table:
    """Open a path or a frame that holds the model's columns and its target, if the model can be calibrated."""
    if schema.task == "ranking" or schema.quantiles:
        kind = "quantiles" if schema.quantiles else "ranking scores"
        raise InputError(f"Calibration fits probabilities and means, and this model predicts {kind}; leave it out.")
    return open_table(data, schema=schema) if isinstance(data, str | Path) else as_table(data)


def fit_calibration(predictor: Predictor, table: Table, *, bounded: bool) -> Decision:
    """A `bounded` regression, such as one of counts, gets a slope alone: an intercept could take it below zero."""
    schema, drift = predictor.schema, DriftCounter(predictor.schema)
    identifier = fingerprint(conform(chunk, schema.columns) for chunk in table.chunks())
    if identifier == predictor.training.fingerprint:
        raise InputError(
            f"{table.name} is the training table, on which the model looks surer than it is; "
            "calibrate on rows that it has not seen."
        )
    parts = []
    for chunk in table.chunks():
        truth, inputs = read_truth(chunk, schema), to_inputs(chunk, schema)
        drift.update(*inputs)
        scores = predictor.scores(*inputs)[truth.known]
        weight = np.ones(len(scores)) if truth.weight is None else truth.weight
        parts.append((scores[weight > 0], truth.y[weight > 0], weight[weight > 0]))
    if sum(len(part[0]) for part in parts) < FEWEST_ROWS:
        raise InputError(f"{table.name} has fewer than {FEWEST_ROWS} rows with a target; calibrate on more rows.")
    scores, y, weight = map(np.concatenate, zip(*parts, strict=True))
    weight = weight / weight.mean()

    if schema.classes:
        y = y[:, 0].astype(np.int64)
        sizes = np.bincount(y, minlength=len(schema.classes))
        if not sizes.all():
            raise InputError(
                f"{table.name} has no row of class {schema.classes[sizes.argmin()]!r} in column {schema.targets[0]!r}; "
                "calibrate on rows that hold every class."
            )
        slope, intercept = _fit_probabilities(scores, y, weight)
        intercept = intercept - intercept[1 - schema.positive if schema.task == "binary" else 0]
    else:
        slope, intercept = _fit_line(scores, y, weight, through_zero=bounded)
    if not np.all(slope > 0):
        raise InputError(
            f"The model's scores do not rise with the target in {table.name}, so no slope can calibrate them; "
            "check that table, or train again on recent rows."
        )
    calibration = Calibration(tuple(slope.tolist()), tuple(intercept.tolist()), len(y))
    return Decision(None, calibration, {"fingerprint": identifier, "table_rows": drift.n_rows, "drift": drift.counts})


def _fit_line(
    scores: np.ndarray, y: np.ndarray, weight: np.ndarray, *, through_zero: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return each output's slope and intercept: by least squares, or the ratio of the means."""
    mean_score, mean_y = weight @ scores / len(y), weight @ y / len(y)
    if through_zero:
        return mean_y / mean_score, np.zeros_like(mean_y)
    centred = scores - mean_score
    varies = np.ptp(scores, axis=0) > 0
    slope = np.divide(weight @ (centred * (y - mean_y)), weight @ centred**2, np.ones_like(mean_y), where=varies)
    return slope, mean_y - slope * mean_score


def _fit_probabilities(scores: np.ndarray, y: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return one slope and each class's intercept that minimise the log loss, by Newton's method.

    A standard normal prior around no change keeps them finite where the rows separate perfectly.
    """
    logs = np.log(np.maximum(scores, Calibration.SMALLEST_PROBABILITY))
    rows = np.arange(len(y))
    unchanged = np.r_[1.0, np.zeros(logs.shape[1])]

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        z = logs * point[0] + point[1:]
        z -= np.logaddexp.reduce(z, axis=1, keepdims=True)
        return float(((point - unchanged) ** 2).sum() / 2 - weight @ z[rows, y]), np.exp(z)

    point = unchanged
    loss, p = evaluate(point)
    for _ in range(MAX_NEWTON_STEPS):
        weighted = p * weight[:, None]
        centred = logs - (p * logs).sum(axis=1, keepdims=True)
        gradient = np.r_[-weight @ centred[rows, y], weighted.sum(axis=0) - np.bincount(y, weight)] + point - unchanged
        hessian = np.eye(len(point))
        hessian[0, 0] += (weighted * centred**2).sum()
        hessian[0, 1:] = hessian[1:, 0] = (weighted * centred).sum(axis=0)
        hessian[1:, 1:] += np.diag(weighted.sum(axis=0)) - weighted.T @ p
        step = np.linalg.solve(hessian, gradient)
        while np.abs(step).max() > 1e-7 and (trial := evaluate(point - step))[0] > loss:
            step /= 2
        if np.abs(step).max() <= 1e-7:
            break
        point, (loss, p) = point - step, trial
    return point[:1], point[1:]
