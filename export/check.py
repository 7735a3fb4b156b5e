"""Running a finished graph on the model's probe rows, so that a file that disagrees with its trainer never leaves."""

import numpy as np

from growboost.export.graph import build_graph, score_floor
from growboost.export.monotone import check_monotone
from growboost.models import InputError, Model
from growboost.models.graph.decision import Decision
from growboost.models.graph.tensors import Layout
from growboost.serve import Predictor

# As a share of the target's spread plus the score's distance from the others. Probe rows sit at extremes, where
# float32 rounding is several times what it is on real rows; a wiring fault is thousands of times larger.
TOLERANCE = 1e-4


def checked_graph(model: Model, layout: Layout, decision: Decision) -> bytes:
    """Return the ONNX file's bytes."""
    check_monotone(model)
    content = build_graph(model, layout, decision)
    schema, probe = model.schema, model.probe
    numeric, expected = probe.numeric, probe.scores
    categorical = np.array(probe.categorical, object).reshape(len(expected), len(schema.categorical))
    if layout.input_dtype != "float64":
        # The trainer has not scored the rounded rows, so the default graph, itself checked, answers for it.
        with np.errstate(over="ignore"):
            numeric = numeric.astype(layout.input_dtype).astype(np.float64)
        expected = _load(checked_graph(model, Layout(), Decision())).scores(numeric, categorical)
    allowed = TOLERANCE * (model.training.spread + np.abs(expected - np.median(expected, axis=0)))
    if calibration := decision.calibration:
        expected = np.maximum(calibration.apply(expected, probabilities=bool(schema.classes)), score_floor(model))
        allowed = allowed * np.maximum(1, np.abs(calibration.slope))
    actual = _load(content).scores(numeric, categorical)
    wrong = ~(np.abs(actual - expected) <= allowed + 4 * np.spacing(np.abs(expected)))
    if wrong.any():
        row, output = np.argwhere(wrong)[0]
        raise InputError(
            f"The graph scores probe row {row + 1} as {actual[row, output]:.9g} where the trainer had "
            f"{expected[row, output]:.9g}, so nothing was exported; train again with this growboost, and report it "
            "as a bug if that does not help."
        )
    return content


def _load(content: bytes) -> Predictor:
    return Predictor(content, threads=1, device="cpu")
